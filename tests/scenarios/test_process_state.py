"""What a caller leaves in the process that runs launch must not change the job."""
import os
import signal
import socket
import subprocess
import time

import pytest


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
    time.sleep(1)
    process.send_signal(signal.SIGTERM)
    assert process.wait(30) == 143


def test_a_daemon_that_a_tool_leaves_does_not_hold_us(launch):
    launch.command("sbatch", 'sleep 300 & echo $! >daemon; echo 7')
    try:
        assert launch("--platform", "sapling2", "--no-wait", "1", "true", timeout=60).stdout == "7\n"
    finally:
        subprocess.run(["kill", (launch.cwd / "daemon").read_text().strip()], check=True)
