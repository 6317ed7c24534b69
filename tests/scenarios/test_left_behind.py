"""Processes that a rank leaves behind, with data that they have not read."""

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
