"""--output and --error."""
import pytest
from conftest import slurm_cluster

BOTH = ["sh", "-c", "echo out; sleep 0.1; echo err >&2"]


@pytest.fixture(scope="module")
def cluster():
    with slurm_cluster() as started:
        yield started


def logs_in(user, directory="logs"):
    return {str(path.relative_to(user.cwd / directory)): path.read_text() for path in (user.cwd / directory).rglob("*") if path.is_file()}


def test_one_file_gets_both_streams_and_its_directories_are_made(launch):
    result = launch("1", "-J", "my job", "-o", "logs/%x/%j.out", *BOTH)
    name = f"my job/{launch.json('status')['id']}.out"
    assert logs_in(launch) == {name: "out\nerr\n"}
    assert result.stdout == "out\n"
    assert f"output in {launch.cwd}/logs/{name}" in result.stderr
    assert launch("logs").stdout == "out\nerr\n"


def test_errors_get_a_file_of_their_own_and_an_old_file_is_replaced(launch):
    launch.write("logs/o", "from an earlier run\n")
    launch("1", "-o", "logs/o", "-e", "logs/e", *BOTH)
    assert logs_in(launch) == {"o": "out\n", "e": "err\n"}


def test_later_attempts_append(launch):
    launch("1", "-o", "logs/o", "--until", "done", "sh", "-c", "echo $LAUNCH_ATTEMPT; [ $LAUNCH_ATTEMPT = 1 ] || touch done")
    assert logs_in(launch) == {"o": "1\n2\n"}


@pytest.mark.parametrize("tasks", ["1-2", "1-2%2"])
def test_each_task_of_a_local_array_has_its_file(launch, tasks):
    launch("1", "--array", tasks, "-o", "logs/%A_%2a", "echo", "%%VALUE%%")
    run = launch.json("status")["id"]
    assert logs_in(launch) == {f"{run}_01": "1\n", f"{run}_02": "2\n"}


def test_a_full_disk_is_no_success(launch):
    assert "/dev/full" in launch("1", "-o", "/dev/full", "echo", "result", status=125).stderr


def test_a_launch_inside_the_job_leaves_the_file_of_a_config_alone(launch):
    launch.write(".launch.toml", 'output = "logs/o"\n', 0o644)
    launch("1", "--runtime", "none", "sh", "-c", "echo first; sleep 0.2; launch --quiet 1 echo second")
    assert logs_in(launch) == {"o": "first\nsecond\n"}


def test_what_could_not_be_written_is_refused(launch):
    (launch.cwd / "logs").mkdir()
    launch.refused("1", "-o", "logs", "true", saying=["is a directory"])
    launch.refused("1", "-o", "report.py/out", "true", saying=["--output", "report.py"])
    launch.refused("1", "--array", "1-2", "-e", "all.err", "true", saying=["overwrite each other", "%a"])
    launch.refused("1", "-o", "report.py", "./report.py", saying=["would overwrite"])
    launch.refused("1", "--grid", "k=1-2", "-o", "out.%a", "true", saying=["%a is for an array"])
    launch.refused("1", "--sweep", "1,2", "-o", "%%VALUE%%.out", "true", saying=["--output"])


def test_slurm_fills_in_its_own_ids(site):
    site("1", "--array", "1-2", "-o", "logs/%A_%a_%j", "printenv", "SLURM_JOB_ID")
    run = site.json("status")["id"]
    found = logs_in(site)
    assert sorted(name.rsplit("_", 1)[0] for name in found) == [f"{run}_1", f"{run}_2"]
    # Tasks that share a node are warned about, and the warning may reach the log before or after their output.
    printed = [[line for line in text.splitlines() if line.isdigit()] for text in found.values()]
    assert printed == [[name.rsplit("_", 1)[1]] for name in found]


@pytest.mark.parametrize("name", ["flux", "pbs", "lsf"])
def test_every_scheduler_has_them(launch, name):
    site = launch.use_scheduler(name)
    site("1", "-J", "job", "-o", "logs/%x-%j.out", "-e", "logs/err", *BOTH)
    found = logs_in(site)
    assert found.pop("err").endswith("err\n")
    assert found == {f"job-{site.json('status')['id']}.out": "out\n"}


def test_q_is_the_queue_where_there_is_no_qos(launch):
    assert "-q debug" in launch("--dry-run", "--platform", "pbs", "1", "-q", "debug", "true").stdout
