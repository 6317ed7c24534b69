"""scancel --signal on a real Slurm with proctrack/linuxproc, which signals a program before the processes above it.

stand_ins/slow_kill.c widens the gap between the two. test_missed_signals.py has proctrack/cgroup.
"""
import pytest
from conftest import eventually, preloaded_cluster

pytestmark = pytest.mark.extra


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with preloaded_cluster(tmp_path_factory, "slow_kill.c") as cluster:
        yield cluster


def await_ranks(site, count):
    eventually(lambda: len(list(site.cwd.glob("up.*"))) == count)


@pytest.mark.parametrize("ranks", [1, 2], ids=["in a worker's step", "in a step of its own"])
def test_a_task_that_ends_well_before_the_signal_reaches_launch_is_not_done(site, cluster, ranks):
    task = "sh -c 'touch up.$(hostname); exec sleep 600' & wait"
    job = site.submit(str(ranks), "--ranks-per-task", str(ranks), "--grid", "n=1", "sh", "-c", task)
    await_ranks(site, ranks)

    cluster("scancel", "--signal", "TERM", job)

    assert site("wait", job, status=None).returncode != 0
    assert site.json("status", job)["tasks"][0]["state"] != "succeeded"


# Prints each signal that it gets, and ends a second after the last.
COUNTER = """
import os, signal
wanted = {signal.SIGUSR1, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
open(f"up.{os.environ['LAUNCH_RANK']}", "w").close()
got = signal.sigwaitinfo(wanted)
while got:
    print(signal.Signals(got.si_signo).name, flush=True)
    got = signal.sigtimedwait(wanted, 1)
"""


def test_a_signal_that_slurm_sends_to_every_process_is_not_sent_again(site, cluster):
    job = site.submit("2", "python3", "-c", COUNTER)
    await_ranks(site, 2)

    cluster("scancel", "--signal", "USR1", job)

    site("wait", job)
    assert site("logs", job).stdout.count("SIGUSR1") == 2
