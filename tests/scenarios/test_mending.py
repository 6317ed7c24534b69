"""launch rerun --failed, with an edited list and on fewer nodes."""
import pytest
from conftest import slurm_cluster


@pytest.fixture(scope="module")
def cluster():
    with slurm_cluster("--nodes", "3") as started:
        yield started


def test_only_lines_that_have_not_succeeded_run(launch):
    launch.write("list", "echo a\nehco b\necho c\n")
    launch("1", "--tasks", "list", status=127)
    launch.write("list", "echo new\necho c\r\necho b\n# note\n  echo a\necho a\nfalse\n")
    assert "list has changed" in launch("rerun", "--failed", status=127).stderr
    assert launch("rerun", "--failed", "--tasks", "list", status=1).stdout == "new\nb\na\n"
    launch.write("list", "echo a\necho b\necho c\necho last\n")
    assert launch("rerun", "--failed", "--tasks", "list").stdout == "last\n"
    assert "nothing to run" in launch("rerun", "--failed", "--tasks", "list").stderr


def test_rows_are_matched_by_their_values_however_they_are_saved(launch):
    launch.write("s.csv", "name,status\nliver,0\nlung,3\n")
    launch("1", "--table", "s.csv", "--grid", "k=1,2", "sh", "-c", "echo %%name%% %%k%%; exit %%status%%", status=3)
    launch.write("s.csv", '\ufeff"status";"note";"name"\r\n0;mended;lung\r\n0;;liver\r\n')
    assert launch("rerun", "--failed", "--table", "s.csv").stdout == "lung 1\nlung 2\n"


def test_a_new_grid_is_still_refused(launch):
    launch("1", "--grid", "k=1,2", "test", "%%k%%", "=", "1", status=1)
    launch.refused("rerun", "--failed", "--grid", "k=2,3", saying=["--grid"])


def test_a_named_log_keeps_the_earlier_results(launch):
    launch("1", "--grid", "k=1,2", "-o", "all.txt", "sh", "-c", "[ %%k%% = 1 -o -e mended ] && echo %%k%%", status=1)
    launch.write("mended", "")
    launch("rerun", "--failed")
    assert (launch.cwd / "all.txt").read_text() == "1\n2\n"


def test_it_asks_for_no_more_nodes_than_are_needed(site):
    site("3:2", "--grid", "k=1-8", "sh", "-c", "[ %%k%% -gt 3 -o -e mended ]", status=1)
    site.write("mended", "")
    assert "3 tasks are left, so this asks for 2 nodes and not 3" in site("rerun", "--failed").stderr
    status = site.json("status")
    assert (status["spec"], status["task_counts"]["succeeded"]) == ("2:2", 3)


def test_it_keeps_to_the_least_that_the_queue_takes(launch):
    launch("1", "--grid", "k=1,2", "test", "%%k%%", "=", "1", status=1)
    result = launch("rerun", "--failed", "20:4", "--platform", "polaris", "--queue", "prod", "-A", "x", "--dry-run")
    assert "select=10" in result.stdout
