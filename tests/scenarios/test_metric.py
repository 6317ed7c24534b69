"""--metric, for runs with tasks."""
import csv
import io

import pytest

PATTERN = r"loss: (\S+)"
PRINTS = ["sh", "-c", 'echo "loss: 99"; echo "loss: $0"', "%%VALUE%%"]


def metrics(launch, *args):
    return [row["metric"] for row in csv.DictReader(io.StringIO(launch("status", "--csv", *args).stdout))]


def best(text):
    lines = text[text.index("METRIC"):].splitlines()[1:]
    return [line.split()[1] for line in lines if len(line.split()) == 3]


@pytest.mark.parametrize("work", [["--tasks", "values"], ["--table", "sheet"], ["--sweep", "3,1,2"]])
def test_it_is_a_column_and_the_best_rows_are_shown(launch, work):
    launch.write("values", "3\n1\n2\n")
    launch.write("sheet", "VALUE\n3\n1\n2\n")
    assert best(launch("1", *work, "--metric", PATTERN, *PRINTS).stderr) == ["1", "2", "3"]
    assert metrics(launch) == ["3", "1", "2"]
    assert [task["metric"] for task in launch.json("status")["tasks"]] == [3, 1, 2]


def test_it_is_read_from_a_finished_run(launch):
    launch("1", "--array", "1-7", *PRINTS)
    assert "metric" not in launch("status", "--csv").stdout
    assert best(launch("status", "--metric", PATTERN, "--maximize").stdout) == ["7", "6", "5", "4", "3"]
    assert launch.json("status", "--metric", PATTERN)["tasks"][6]["metric"] == 7


def test_a_task_that_failed_or_printed_no_number_is_never_the_best(launch):
    result = launch("1", "--grid", "x=-1.5e-3,0,nan,-7", "--metric", PATTERN, "sh", "-c", "echo loss: %%x%%; [ %%x%% != -7 ]", status=1)
    assert best(result.stderr) == ["-0.0015", "0"]
    assert "1 task succeeded, but printed no number" in result.stderr
    assert metrics(launch) == ["-0.0015", "0", "", "-7"]


def test_a_pattern_of_digits_keeps_the_sign(launch):
    launch("1", "--grid", "x=-0.5,run-2", "--metric", "([0-9.]+)$", "echo", "%%x%%")
    assert metrics(launch) == ["-0.5", "2"]


def test_the_last_try_counts_however_long_its_output(launch):
    program = "[ -e tried ] || { touch tried; echo loss: 1; exit 1; }; echo loss: 2; seq 1000000"
    launch("1", "--grid", "n=1", "--retries", "1", "--metric", PATTERN, "sh", "-c", program)
    assert metrics(launch) == ["2"]


def test_a_pattern_that_cannot_work_is_refused(launch):
    launch.refused("1", "--sweep", "1,2", "--metric", "loss", "true", saying=["--metric", "parentheses"])
    launch.refused("1", "--metric", PATTERN, "true", saying=["--metric is for"])
    launch("1", "true")
    launch.refused("status", "--metric", PATTERN, saying=["--metric is for a run with tasks"])
