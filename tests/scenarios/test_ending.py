"""What becomes of a batch job when its launch gets a signal, on a real Slurm."""
import signal

import pytest
from conftest import eventually, slurm_cluster
from terminal import Terminal

WAITS = ["1", "sh", "-c", "echo be''gan; sleep 600"]


@pytest.fixture(scope="module")
def cluster():
    with slurm_cluster("--nodes", "2", "--shape", "1x2x1") as cluster:
        yield cluster


def follower(site, *words):
    """Starts launch from a program, and returns the process and its id inside the cluster once the job runs."""
    process = site.start("sh", "-c", 'echo $$; exec launch "$@"', "sh", *words)
    pid = process.stdout.readline().strip()
    eventually(lambda: "began" in site("logs", status=None).stdout)
    return process, pid


@pytest.mark.parametrize("name", ["TERM", "INT"])
def test_a_program_that_ends_launch_ends_the_job(site, cluster, name):
    process, pid = follower(site, *WAITS)
    cluster("kill", f"-{name}", pid)
    assert process.wait(60) == 128 + signal.Signals[f"SIG{name}"]
    assert site.state() == "cancelled"


def test_ending_the_shell_that_a_program_put_before_launch_ends_the_job(site, cluster):
    site.write("job", "#!/bin/sh\necho began; sleep 600\n")
    pid = site.start("sh", "-c", "echo $$; launch 1 ./job >log; true").stdout.readline().strip()
    eventually(lambda: "began" in site("logs", status=None).stdout)
    cluster("kill", pid)
    eventually(lambda: site.state() == "cancelled")


def test_a_shell_that_leaves_launch_in_the_background_may_end(site):
    site.run("sh", "-c", "launch 1 sh -c 'touch began; sleep 2' >log 2>&1 & until [ -e began ]; do sleep 0.1; done")
    site("wait")


def test_a_hangup_leaves_the_job_running(site, cluster):
    process, pid = follower(site, *WAITS)
    cluster("kill", "-HUP", pid)
    assert process.wait(60) == 129
    assert site.state() == "running"


@pytest.mark.parametrize("verb", [["wait"], ["logs", "--follow"]])
def test_coming_back_to_a_run_never_cancels_it(site, cluster, verb):
    site.submit(*WAITS)
    process, pid = follower(site, *verb)
    process.stderr.readline()  # It holds its signals by the time that it says anything.
    cluster("kill", "-TERM", pid)
    assert process.wait(60) == 143
    assert site.state() == "running"


def at_a_prompt(site, line):
    site.write("job", "#!/bin/sh\necho began; sleep 600\n")
    terminal = Terminal(site, "env", "PS1=ready>", "bash", "--norc", "-i")
    terminal.expect("ready>")
    terminal.type(line + "\n")
    terminal.expect("began")
    return terminal


@pytest.mark.parametrize("line", ["launch 1 ./job", "launch 1 ./job 2>&1 | tee log", "(cd . && launch 1 ./job; true)", "x=$(launch 1 ./job >&2)"])
def test_ctrl_c_at_a_prompt_detaches_and_says_how_to_cancel(site, line):
    terminal = at_a_prompt(site, line)
    terminal.type("\x03")
    terminal.expect("launch cancel")
    assert site.state() == "running"
    terminal.type("exit\n")


def test_killing_a_launch_that_was_typed_detaches(site):
    terminal = at_a_prompt(site, "launch 1 ./job &")
    terminal.type("kill %1\n")
    terminal.expect("launch cancel")
    assert site.state() == "running"
    terminal.type("wait; exit\n")


def test_ctrl_c_under_make_cancels(site):
    site.write("Makefile", "all:\n\tlaunch 1 ./job\n")
    terminal = at_a_prompt(site, "make")
    terminal.type("\x03")
    terminal.expect("was cancelled")
    assert site.state() == "cancelled"
    terminal.type("exit\n")
