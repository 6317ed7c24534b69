"""What tables and closing lines say."""

import pytest

ONE_CANDIDATE = ["tune", "1", "--ranks", "1", "--no-openmp"]


def test_a_table_lines_up_whatever_its_characters(launch):
    result = launch("--sweep", "abcdef,caf\u00e9,\u8a08\u7b97", "1", "true", "%%VALUE%%")
    for row in "0    abcdef  0", "1    caf\u00e9    0", "2    \u8a08\u7b97    0":
        assert row in result.stderr


@pytest.mark.parametrize("words, status, detail", [
    (["--metric", r"rate (\S+)", "true"], 1, "no candidate worked; 1:1: it printed nothing that --metric matches"),
    (["--budget", "1s", "sleep", "600"], 124, "--budget is too small for one trial of each candidate")])
def test_a_tuning_run_without_an_answer_says_why(launch, words, status, detail):
    closing_line = launch(*ONE_CANDIDATE, *words, status=status).stderr.splitlines()[-1]
    assert detail in closing_line
    assert launch.json("status")["detail"] == detail
    assert launch.json("list")["runs"][0]["detail"] == detail


def test_each_trial_gets_the_data_of_a_pipe(launch):
    launch(*ONE_CANDIDATE, "sh", "-c", "wc -c >>read", input="rate 4\n")
    assert set((launch.cwd / "read").read_text().split()) == {"7"}
