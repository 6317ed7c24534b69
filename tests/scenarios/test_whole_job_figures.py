"""status and usage cover every step and attempt of a job, and the steps that its script starts."""
import pytest
from conftest import eventually, slurm_cluster

# usage: burn CPU-SECONDS MIB. It counts CPU time, so a busy machine changes no figure.
BURN = """#!/usr/bin/python3 -S
import sys, time
held = b"x" * (int(sys.argv[2]) << 20)
while time.process_time() < float(sys.argv[1]):
    pass
"""


@pytest.fixture(scope="module")
def cluster():
    with slurm_cluster("--shape", "1x2x1") as cluster:
        yield cluster


@pytest.fixture(autouse=True)
def burn(launch):
    launch.write("burn", BURN)


def check_figures(user, run, cpu_seconds, mib, cores):
    """The upper bounds leave room for our own processes, and none for counting a rank twice."""
    status, usage = user.json("status", *run), user.json("usage", *run)
    assert 0.95 * cpu_seconds <= usage["cpu_seconds"] < 1.45 * cpu_seconds
    assert 0.95 * cpu_seconds <= status["cpu_share"] * status["elapsed_seconds"] * cores < 1.45 * cpu_seconds
    assert mib <= usage["peak_memory_mib"] < mib + 30
    assert mib <= status["peak_memory_mib"] < mib + 30


def test_every_step_of_a_sweep_counts(launch):
    launch("--cores-per-rank", "1", "--sweep", "60,1", "1", "./burn", "0.5", "%%VALUE%%")
    check_figures(launch, [], cpu_seconds=1, mib=60, cores=1)
    assert "in 2 starts of the ranks" in launch("usage").stdout


def test_every_attempt_counts(launch):
    launch("--cores-per-rank", "1", "--until", "done", "1", "sh", "-c", "if [ $LAUNCH_ATTEMPT = 1 ]; then ./burn 0.7 60; else touch done; fi")
    check_figures(launch, [], cpu_seconds=0.7, mib=60, cores=1)
    assert launch.json("status")["elapsed_seconds"] >= 0.7


def await_cpu_seconds(user, job, seconds):
    def has_them():
        result = user("usage", job, "--json", status=None)
        return result.returncode == 0 and user.json("usage", job)["cpu_seconds"] >= seconds
    eventually(has_them, 60)


def test_a_cancelled_job_counts_the_step_that_was_running(site):
    job = site.submit("--sweep", "60,1", "2", "sh", "-c", "./burn 0.4 %%VALUE%%; [ %%VALUE%% = 60 ] || sleep 600")
    await_cpu_seconds(site, job, 1.55)
    site("cancel", job)
    site("wait", job, status=143)
    check_figures(site, [job], cpu_seconds=1.6, mib=60, cores=4)


@pytest.mark.parametrize("mode, starter", [("--interactive=no", "srun"), ("--interactive=no", "mpirun"), ("--interactive", "srun")])
def test_the_steps_of_a_script_count_once(site, mode, starter):
    site(mode, "-J", "outer", "--runtime", "none", "2", "sh", "-c", f"launch --starter {starter} 2 ./burn 1 60; true")
    check_figures(site, ["outer"], cpu_seconds=2, mib=60, cores=4)
    outer, _ = site.json("list")["runs"]
    assert outer["cpu_share"] == site.json("status", "outer")["cpu_share"]


def test_an_attempt_that_was_killed_with_its_node_counts(site, cluster):
    job = site.submit("--scheduler-arg", "--nodelist=node2", "1", "sh", "-c", "./burn 1 60; sleep 600")
    await_cpu_seconds(site, job, 0.97)
    cluster.lose("node2")
    site("wait", job, status=125)
    check_figures(site, [job], cpu_seconds=1, mib=60, cores=2)


def test_a_result_of_the_programs_that_is_called_usage_is_kept(launch):
    launch("1", "sh", "-c", 'echo mine >"$LAUNCH_RUN_DIR/usage"')
    assert (launch.directory() / "usage").read_text() == "mine\n"
