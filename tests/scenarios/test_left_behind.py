"""Processes that a rank leaves behind, with data that they have not read."""
import os
import time

LEAVE_A_READER = """import subprocess, sys
reader = subprocess.Popen(["sleep", "600"], stdin=subprocess.PIPE if sys.argv[1] == "filter" else None)
if reader.stdin:
    reader.stdin.write(b"never shown\\n")
    reader.stdin.close()
"""


def test_output_that_a_filter_never_read_fails_the_run(launch):
    launch.write("leave.py", LEAVE_A_READER)
    assert "left a process behind" in launch("1", "leave.py", "filter", status=125).stderr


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
