"""What a caller leaves in the process that runs launch must not change the job."""
import os
import select
import signal
import socket
import subprocess
import time

import pytest
from conftest import eventually


@pytest.mark.parametrize("closed", ["<&-", ">&-", "2>&-", "<&- >&- 2>&-"])
def test_closed_standard_streams(launch, closed):
    launch.run("sh", "-c", f"exec launch 1:2 sh -c 'cat; echo out; echo err >&2' {closed}")
    assert sorted(launch("logs").stdout.split()) == ["err", "err", "out", "out"]


def test_ignored_signals_are_not_passed_on(launch):
    text = launch.run("env", "--ignore-signal=TERM,USR1,PIPE,CHLD", "launch", "1", "grep", "SigIgn", "/proc/self/status").stdout
    assert int(text.split()[1], 16) & 0x7fffffff == 0


@pytest.mark.parametrize("kind", ["terminal", "socket"])
def test_stalled_outputs_do_not_make_us_deaf(launch, kind):
    ends = os.openpty() if kind == "terminal" else socket.socketpair()
    process = launch.start("launch", "1", "yes", stdout=ends[1], stderr=ends[1])
    eventually(lambda: not select.select([], [ends[1]], [], 0)[1])
    process.send_signal(signal.SIGTERM)
    assert process.wait(30) == 143


def test_a_daemon_that_a_tool_leaves_does_not_hold_us(launch):
    launch.command("sbatch", 'sleep 300 & echo $! >daemon; echo 7')
    try:
        assert launch("--platform", "sapling2", "--no-wait", "1", "true", timeout=60).stdout == "7\n"
    finally:
        subprocess.run(["kill", (launch.cwd / "daemon").read_text().strip()], check=True)


@pytest.mark.parametrize("family", ["openmpi", "mpich"])
def test_a_secret_is_on_no_command_line(launch, mpi_hello, family):
    script = f'{mpi_hello[family]} >/dev/null; echo $TOKEN; cat /proc/[0-9]*/cmdline 2>/dev/null | grep -c "sesame[2]"; true'
    launch.write("job", f"#!/bin/sh\n{script}\n")
    launch.use_mpirun(family)
    assert sorted(launch("1:2", "./job", env={"LAUNCH_ENV": "TOKEN=sesame" + "2"}).stdout.split()) == ["0", "0", "sesame2", "sesame2"]


def test_hydra_gets_more_arguments_than_it_can_hold(launch, mpi_hello):
    launch.use_mpirun("mpich")
    assert launch("1:2", "sh", "-c", 'echo $# "${1500}"', "sh", *(f"a {n}" for n in range(1, 3001))).stdout == "3000 a 1500\n" * 2


def test_a_low_limit_on_open_files_is_raised_or_named(launch):
    launch.run("prlimit", "--nofile=40:4096", "launch", "--oversubscribe", "1:16", "true")
    assert "ulimit -Hn" in launch.run("prlimit", "--nofile=40", "launch", "--oversubscribe", "1:16", "true", status=125).stderr


def test_a_job_under_nohup_outlives_its_terminal(launch):
    process = launch.start("nohup", "launch", "1:2", "sh", "-c", "echo up; until [ -e go ]; do sleep 0.05; done", start_new_session=True)
    assert process.stdout.readline() == "up\n"
    os.killpg(process.pid, signal.SIGHUP)
    time.sleep(1.5)
    (launch.cwd / "go").touch()
    assert process.wait(30) == 0


def test_a_stop_that_reaches_the_program_before_its_watcher_is_no_success(launch):
    """Slurm's order, slowed down: SIGCONT to all, and then SIGTERM to the youngest first."""
    process = launch.start("launch", "1", "sh", "-c", 'trap "exit 0" TERM; echo $PPID $$; while sleep 0.05; do :; done')
    watcher, program = map(int, process.stdout.readline().split())
    os.kill(watcher, signal.SIGCONT)
    os.kill(program, signal.SIGTERM)
    time.sleep(0.4)
    os.kill(watcher, signal.SIGTERM)
    assert process.wait(30) == 143


def test_a_stop_that_comes_while_a_step_is_prepared_is_obeyed(launch):
    """Only the driver is there to get it, as it asks mpirun for its version."""
    launch.command("mpirun", '[ "$1" != --version ] || [ -z "$LAUNCH_RUN_DIR" ] || kill -TERM $PPID; exec /usr/bin/mpirun.openmpi "$@"')
    launch("--setup", ":", "--starter", "mpirun", "1:2", "sleep", "600", status=143, timeout=30)


def test_a_stop_that_reaches_the_watcher_before_the_program_starts_is_passed_on(launch):
    line = launch.dry("1", "sleep", "600")["steps"][0]["argv"]
    line[line.index("--reports") + 1] = str(launch.cwd)
    pending = "import os, signal as s, sys; s.pthread_sigmask(s.SIG_BLOCK, [15]); os.kill(os.getpid(), 15); os.execvp(sys.argv[1], sys.argv[1:])"
    launch.run("python3", "-c", pending, *line, status=-signal.SIGTERM, timeout=30)
