"""A real Slurm that signals only the first process of each task, as with proctrack/cgroup.

stand_ins/first_process_kill.c makes it do so. test_slurm_guest.py tries the commonest cases with the real plugin.
"""
import shutil
import time

import pytest
from conftest import eventually, preloaded_cluster

pytestmark = pytest.mark.extra

# It takes longer to save than the 3 seconds that launch gives a process which is left over.
SAVER = """
notes=notes.$(hostname).$$
trap 'echo TERM >>"$notes"; signalled=1' TERM
trap 'echo USR1 >>"$notes"; signalled=1' USR1
: >"$notes"
until [ "$signalled" ]; do sleep 1 & wait; done
sleep "${1:-4}"
# The real plugin would have killed it when its watcher ended.
[ -z "$WATCHER" ] || kill -0 "$WATCHER" || exit
echo saving
echo saved >>"$notes"
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with preloaded_cluster(tmp_path_factory, "first_process_kill.c", "--set", "KillWait=60") as cluster:
        yield cluster


def running(site, words, ranks):
    site.command("saver", SAVER)
    job = site.submit(*words)
    eventually(lambda: len(list(site.cwd.glob("notes.*"))) == ranks)
    return job


def signalled(site, words, ranks, *scancel_options):
    job = running(site, words, ranks)
    site.cluster("scancel", *scancel_options, job)
    return ending(site, job)


def ending(site, job):
    """The job's status, and what each rank has noted."""
    status = site("wait", job, status=None).returncode
    eventually(lambda: site.cluster("squeue", "--noheader") == "")
    return status, [path.read_text().split() for path in site.cwd.glob("notes.*")]


UNEQUAL = "saver $((12 * LAUNCH_RANK)); true"
CANCELLED = {
    "ranks": (["2", "saver"], 2),
    "a wrapper": (["1", "--wrapper", "sh -c '\"$@\"; true' sh", "saver"], 1),
    "mpirun on one node": (["1:2", "--starter", "mpirun", "--mpi", "openmpi", "saver"], 2),
    "a task below a shell": (["1", "--grid", "n=1", "sh", "-c", "saver; true"], 1),
    "a shell with an EXIT trap": (["1", "bash", "-c", "trap : EXIT; saver; true"], 1),
    "a task line with a pipe": (["1", "--tasks", "lines"], 1),
    "ranks that take unequal times": (["2", "sh", "-c", UNEQUAL], 2),
    "forked ranks that take unequal times": (["1:2", "--starter", "fork", "sh", "-c", UNEQUAL], 2),
    "a task's world": (["1:2", "--ranks-per-task", "2", "--grid", "n=1", "saver"], 2),
    "a task's step": (["2", "--ranks-per-task", "2", "--grid", "n=1", "saver"], 2),
    "a script": (["1", "--runtime", "none", "sh", "-c", "saver; true"], 1),
    "a set-up with traps": (["1", "--runtime", "none", "--setup", "trap : EXIT", "saver"], 1),
}


@pytest.mark.parametrize("case", CANCELLED)
def test_a_cancelled_program_gets_one_sigterm_and_time_to_save(site, case):
    words, ranks = CANCELLED[case]
    site.write("lines", "saver | tee log\n")
    assert signalled(site, words, ranks) == (143, [["TERM", "saved"]] * ranks)


def test_a_program_gets_one_sigterm_at_the_time_limit(site):
    job = running(site, ["2", "saver"], 2)
    site.cluster.end_time_of(job)

    assert ending(site, job) == (124, [["TERM", "saved"]] * 2)


def test_a_program_whose_shell_has_died_still_saves_after_a_second_sigterm(site):
    script = "export WATCHER=$PPID; trap 'trap - TERM' TERM; sh -c 'saver 16; true'; sleep 600"
    job = running(site, ["1", "sh", "-c", script], 1)
    site.cluster("scancel", "--signal", "TERM", job)
    eventually(lambda: next(site.cwd.glob("notes.*")).read_text())
    time.sleep(8)  # Much sooner, and it would be taken for a repeat of the first.
    site.cluster("scancel", job)

    assert ending(site, job) == (143, [["TERM", "saved"]])


def test_a_rank_that_starts_after_the_cancel_gets_the_signal(site):
    # Like a slow mpirun, it starts the ranks only when the job is being ended.
    site.command("mpirun", f"""
        if [[ $* == *bind* ]]; then touch starting; until [ -e go ]; do sleep 0.1; done; fi
        exec {shutil.which("mpirun")} "$@"
    """)
    job = site.submit("1:2", "--starter", "mpirun", "--mpi", "openmpi", "sh", "-c", "sleep 30; touch finished")
    eventually((site.cwd / "starting").exists)
    site.cluster("scancel", job)
    time.sleep(2)
    (site.cwd / "go").touch()

    assert ending(site, job)[0] == 143
    assert not (site.cwd / "finished").exists()


def test_an_ended_step_is_no_success_where_the_watcher_is_slow(site):
    # These two signals are how Slurm ends a step. With its witness stopped, the watcher takes 10 seconds over each.
    site.command("rank", """
        until pkill -STOP -P "$PPID" launch-witness; do sleep 0.1; done
        (kill -CONT "$PPID"; kill -TERM "$PPID")
        sleep 15
    """)

    assert "a signal from outside" in site("1", "rank", status=143).stderr


def test_the_shells_above_a_cancelled_program_do_not_go_on(site):
    words = ["1", "sh", "-c", "sh -c 'saver && touch inner' && touch outer"]

    assert signalled(site, words, 1) == (143, [["TERM", "saved"]])
    assert not (site.cwd / "inner").exists()
    assert not (site.cwd / "outer").exists()


def test_a_script_cleans_up_only_after_the_ranks_of_its_srun_have_saved(site):
    site.write("job", "#!/bin/bash\ntrap 'cat notes.* >seen' EXIT\nsrun -n 1 saver\ntrue\n")

    assert signalled(site, ["1", "--runtime", "none", "./job"], 1)[0] == 143
    assert (site.cwd / "seen").read_text().split() == ["TERM", "saved"]


def test_a_script_that_is_running_srun_gets_the_sigterm_that_it_traps(site):
    site.write("job", "#!/bin/bash\ntrap 'touch trapped' TERM\nsrun -n 1 saver 12 &\nwait\nwait\n")

    assert signalled(site, ["1", "--runtime", "none", "./job"], 1) == (143, [["TERM", "saved"]])
    assert (site.cwd / "trapped").exists()


@pytest.mark.parametrize("farm", [[], ["--grid", "n=1"]], ids=["rank", "task"])
def test_a_users_signal_passes_through_a_shell(site, farm):
    assert signalled(site, ["1", *farm, "sh", "-c", "saver; true"], 1, "--signal", "USR1") == (0, [["USR1", "saved"]])


@pytest.mark.parametrize("start", [["--runtime", "none"], ["--starter", "mpirun", "--mpi", "openmpi"]], ids=["script", "mpirun"])
def test_a_users_signal_reaches_the_batch_step_with_full(site, start):
    assert signalled(site, ["1", *start, "saver"], 1, "--full", "--signal", "USR1") == (0, [["USR1", "saved"]])
