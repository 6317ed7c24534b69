"""Processes that a rank leaves behind, with data that they have not read."""
import os
import time

import pytest

LEAVE_A_READER = """import subprocess, sys
reader = subprocess.Popen(["sleep", "600"], stdin=subprocess.PIPE if sys.argv[1] == "filter" else None)
if reader.stdin:
    reader.stdin.write(b"never shown\\n")
    reader.stdin.close()
"""


def test_output_that_a_filter_never_read_fails_the_run(launch):
    launch.write("leave.py", LEAVE_A_READER)
    assert "left a process behind" in launch("1", "leave.py", "filter", status=125).stderr


def test_output_that_a_filter_never_read_fails_a_task_too(launch):
    launch.write("leave.py", LEAVE_A_READER)
    assert "task 1 left a process behind" in launch("1", "--grid", "kind=filter", "leave.py", "%%kind%%", status=125).stderr


def test_input_that_nobody_wanted_does_not(launch):
    launch.write("leave.py", LEAVE_A_READER)
    assert "behind" not in launch("--mpi", "mpich", "1:2", "leave.py", "helper", input="unread\n").stderr


def test_a_filter_that_the_kernel_holds_up_is_not_taken_for_idle(launch):
    """posix_spawn keeps its caller in state D, as a slow disk would, until the child has opened the FIFO."""
    os.mkfifo(launch.cwd / "gate")
    launch.write("filter.py", """import os, sys
print("held", flush=True)
os.posix_spawnp("true", ["true"], {}, file_actions=[(os.POSIX_SPAWN_OPEN, 9, "gate", os.O_RDONLY, 0)])
print(sys.stdin.read(), end="")
""")
    process = launch.start("launch", "1", "bash", "-c", "exec > >(python3 filter.py); echo late")
    assert process.stdout.readline() == "held\n"
    time.sleep(4)  # An idle filter gets 3 seconds.
    gate = os.open(launch.cwd / "gate", os.O_RDWR)
    assert (process.stdout.read(), process.wait(30)) == ("late\n", 0)
    os.close(gate)


@pytest.mark.parametrize("options", [[], ["--runtime", "none"], ["--grid", "n=1"]], ids=["rank", "script", "task"])
@pytest.mark.parametrize("script, status", [("./work 0 & echo started $!", 0), ("./work 0 &>log", 0), ("timeout 60 ./work 4 &", 4), ("./missing &", 127),
                                            ("sh -c 'sleep 0.2; kill -SEGV $$' &", 139)])
def test_work_that_a_script_does_not_wait_for_is_finished_and_counts(launch, options, script, status):
    launch.write("work", "#!/bin/sh\nsleep 0.2; touch made; exit $1\n")
    launch(*options, "1", "sh", "-c", script, status=status)
    assert (launch.cwd / "made").exists() == ("./work" in script)


@pytest.mark.parametrize("job", ["./work", "sh work"])
def test_the_last_command_of_a_subshell_in_the_background_counts(launch, job):
    launch.write("work", "#!/bin/sh\n: >up; while kill -0 $PPID 2>&-; do sleep 0.05; done; sleep 0.5; exit 4\n")
    launch("1", "bash", "-c", f"(cd . && {job}) & until [ -e up ]; do :; done", status=4)


@pytest.mark.slow
def test_busy_work_that_is_left_for_long_fails_the_run(launch):
    assert "left 'cksum' running" in launch("1", "python3", "-c", "import subprocess; subprocess.Popen(['cksum', '/dev/zero'])", status=125).stderr


def test_a_monitor_ends_with_the_work_beside_it(launch):
    launch("1", "sh", "-c", "tail -f /dev/null & while sleep 1; do date; done | cat >log & sleep 1.5")


def test_a_helper_that_the_script_has_killed_has_not_failed(launch):
    launch("1", "sh", "-c", "tail -f /dev/null & sleep 0.2; kill $!")


def test_a_child_that_a_program_never_asks_about_is_its_own_business(launch):
    launch.write("spawn.py", """import os, subprocess
helper = subprocess.Popen(["tail", "-f", "/dev/null"], process_group=0)
failed = subprocess.Popen(["false"])
os.waitid(os.P_PID, failed.pid, os.WEXITED | os.WNOWAIT)
os._exit(0)
""")
    launch("1", "spawn.py")
