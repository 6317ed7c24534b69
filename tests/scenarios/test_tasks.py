"""--tasks and --grid on this machine."""
import csv
import io
import os
import pty
import select
import signal
import subprocess

import pytest
from conftest import AWKWARD, eventually, meeting, need, need_two_cores, ranks_in, reports, world

BOM = b"\xef\xbb\xbf"


def tasks(launch, *lines):
    launch.write("tasks.txt", "".join(f"{line}\n" for line in lines))
    return "--tasks", "tasks.txt"


def states(launch, *run):
    return [(task["state"], task["status"]) for task in launch.json("status", *run)["tasks"]]


@pytest.mark.parametrize("text", [b"echo a\necho b\n", b"echo a\necho b", BOM + b"# first\r\n\r\necho a\r\n  # more\r\n \t\r\necho b \r\n", b"echo a\recho b\r",
                                  BOM + b"echo a\n" + BOM + b"echo b\n"])
def test_a_task_file_as_people_save_it(launch, text):
    launch.write("tasks.txt", text)
    assert launch("1", "--tasks", "tasks.txt").stdout == "a\nb\n"
    assert [(task["task"], task["values"]) for task in launch.json("status")["tasks"]] == [(1, {"VALUE": "echo a"}), (2, {"VALUE": "echo b"})]


def test_background_work_of_a_lines_script_is_finished_or_fails_the_task(launch):
    launch.write("lines", "sh quick\nsh failing\nsh endless; sleep 1.2; echo skill\nsh watching\n")
    launch.write("quick", "timeout 60 sh -c 'sleep 0.5; touch made' &\n")
    launch.write("failing", "(sleep 0.5; exit 4) &\n")
    launch.write("endless", "tail -f /dev/null &\n")
    launch.write("watching", "while sleep 600; do :; done & sleep 0.2; kill $!\n")
    assert "left 'tail' running" in launch("1", "--tasks", "lines", status=4).stderr
    assert (launch.cwd / "made").exists()
    assert [task["status"] for task in csv.DictReader(launch("status", "--csv").stdout.splitlines())] == ["0", "4", "125", "0"]


def test_a_line_may_kill_a_monitor_that_runs_in_a_subshell(launch):
    launch("1", *tasks(launch, "cd . && tail -f /dev/null & sleep 1.5; kill $!"))


def test_a_line_waits_for_a_program_behind_setsid(launch):
    launch("1", *tasks(launch, "setsid sh -c 'sleep 0.2; exit 4'"), status=4)


def test_background_work_of_a_line_counts_in_any_shell(launch):
    launch("1:2", *tasks(launch, "(sleep 0.5; touch made) &", "(exit 4) &"), "sh", "-c", "%%VALUE%%", status=4)
    assert (launch.cwd / "made").exists()


def test_the_list_may_be_piped_and_is_frozen(launch):
    assert launch("1", "--tasks", "-", input="cat\necho $LAUNCH_TASK\n").stdout == "2\n"
    assert launch.run("bash", "-c", "launch 1 --tasks <(echo echo x)").stdout == "x\n"
    assert launch("1", *tasks(launch, "echo echo changed >tasks.txt", "echo kept")).stdout == "kept\n"
    assert launch("rerun").stdout == launch.run("bash", "-c", launch.json("status")["command"]).stdout == "kept\n"


def test_with_a_program_each_line_is_one_word(launch):
    words = [word for word in AWKWARD if word and "\n" not in word] + ["%%VALUE%%", "%%RANK%%", "%%n%%"]
    found = reports(launch("1", *tasks(launch, *words), "--grid", "n=1", "--env", "A=<%%VALUE%%>", "report.py", "%%VALUE%%", "%%n%%").stdout)
    assert [(r["args"], r["env"]["A"], r["env"]["LAUNCH_VALUE"], r["env"]["LAUNCH_TASK"]) for r in found] == [
        ([word, "1"], f"<{word}>", word, str(number)) for number, word in enumerate(words, 1)]


def test_a_grid_gives_the_product(launch):
    result = launch("1", "--grid", "lr=0.10,1e-3", "--grid", "seed=08-10:2,4-1", "--grid", "unused=x", "echo", "%%lr%%", "%%seed%%")
    assert result.stdout == "".join(f"{lr} {seed}\n" for lr in ("0.10", "1e-3") for seed in ("08", "10", "4-1"))
    assert "no argument has %%unused%%" in result.stderr
    assert launch("rerun", "--grid", "seed=1").stdout == "0.10 1\n1e-3 1\n"
    assert launch("1", "echo", "%%lr%%").stdout == "%%lr%%\n"


@pytest.mark.parametrize("words, saying", [
    ("--tasks empty", "no tasks"), ("--tasks missing", "'missing'"), ("--tasks .", "directory"), ("--tasks utf16", "UTF-16"), ("--tasks long", "line 2 is longer"),
    ("--grid VALUE=1 true", "own tokens"), ("--grid RANK=1 true", "own tokens"), ("--grid a true", "NAME=LIST"), ("--grid a=1,,2 true", "empty value"),
    ("--grid a=1 --grid a=2 true", "twice"), ("--grid a=1", "--grid needs one"), ("--grid a=1-4:0 true", "step of 0"), ("--grid a=0-10000000 true", "10 million"),
    ("--grid a=1-99999999999999999999999 true", "10 million"), ("--grid a=1-5000 --grid b=1-5000 true", "10 million"), ("--tasks two --grid a=1-6000000 true", "10 million"),
    ("--tasks two --array 1-2", "--array"), ("--tasks two --runtime ray", "runtime ray"),
    ("--tasks two --ranks-per-task 3", "2 slots"), ("--tasks two --retries -1", "'-1'"), ("--task 3 true", "--tasks")])
def test_bad_input_is_refused(launch, words, saying):
    for name, text in {"empty": b"# none\n\n", "utf16": "true\n".encode("utf-16"), "long": b"true\n" + b"x" * 200_000, "two": b"true\ntrue\n"}.items():
        launch.write(name, text)
    launch.refused("1:2", *words.split(), saying=[saying])


def test_a_bad_token_is_refused_before_the_list_is_read(launch):
    reader, writer = os.pipe()
    try:
        assert "%%VALEU%%" in launch("1", "--tasks", "-", "echo", "%%VALEU%%", stdin=reader, status=2).stderr
    finally:
        os.close(reader)
        os.close(writer)


def test_each_task_is_bound_as_its_slot(launch):
    need_two_cores()
    slots = [rank["cpus"] for rank in reports(launch("1:2", "report.py").stdout)]
    found = reports(launch("1:2", "--grid", "n=1-12", "sh", "-c", meeting("$LAUNCH_RANK", 2) + "; exec ./report.py %%n%%", env={"LAUNCH_GRID": "m=1"}).stdout)
    assert len(found) == 12 and all(task["cpus"] == slots[int(task["env"]["LAUNCH_RANK"])] and "LAUNCH_GRID" not in task["env"] for task in found)
    assert {task["env"]["LAUNCH_RANK"] for task in found} == {"0", "1"}


def test_every_task_runs_once_and_leaves_no_file(launch):
    def files(count):
        assert sorted(map(int, launch("1:4", "--grid", f"n=1-{count}", "echo", "%%n%%").stdout.split())) == list(range(1, count + 1))
        return len(list(launch.directory().rglob("*")))
    assert files(3000) == files(4)


def test_long_tasks_among_short_ones_are_given_back(launch):
    """The two long ones can end only side by side."""
    meet = "touch {}; until [ -e {} ]; do sleep 0.05; done"
    launch("1:2", "--task-time", "20s", *tasks(launch, *["true"] * 300, meet.format("a", "b"), meet.format("b", "a"), *["true"] * 300))


def test_a_tasks_output_is_shown_in_one_piece(launch):
    # Two pipes have no order between them, so each line waits until the one before has been read.
    launch.write("lines.py", """import fcntl, os, sys, termios, time
for fd, text in [(1, "{}\\n"), (2, "e{}\\n")] * 3:
    os.write(fd, text.format(sys.argv[1]).encode())
    while time.sleep(0.07) or any(fcntl.ioctl(fd, termios.FIONREAD, bytes(4))): pass
""")
    result = launch("1:2", "--grid", "n=1-4", "python3", "lines.py", "%%n%%")
    assert sorted(result.stdout[i:i + 6] for i in range(0, 24, 6)) == [f"{n}\n" * 3 for n in range(1, 5)]
    assert launch("logs", "--task", "3").stdout == "3\ne3\n" * 3 and "e3\n" * 3 in result.stderr
    assert launch("1", "--label", *tasks(launch, "true", "echo a; echo b")).stdout == "2: a\n2: b\n"
    assert launch("1:2", *tasks(launch, *["seq 300000"] * 2)).stdout == "".join(f"{n}\n" for n in range(1, 300001)) * 2


def test_failures_are_found_and_run_again(launch):
    lines = ["echo 1 >>ran", "sleep 0.3; echo why; test -e fixed || exit 3", "echo 3 >>ran", "test -e fixed || kill -9 0", "test -e fixed || no-such-command"]
    result = launch("1:2", *tasks(launch, *lines), status=3)
    assert "task 2, 'sleep 0.3;" in result.stderr and "2 of 5 done, 3 failed" in result.stderr and "--failed" in result.stderr
    assert states(launch) == [("succeeded", 0), ("failed", 3), ("succeeded", 0), ("failed", 137), ("failed", 127)]
    assert all(line in launch("status").stdout for line in lines[3:])
    assert launch("logs", "--failed").stdout.startswith(f"==> task 2, '{lines[1]}', status 3 <==\nwhy\n==> task 4")
    launch.refused("logs", "--task", "6", saying=["1 to 5"])
    launch("rerun", "--failed", status=3)
    launch.write("fixed", "")
    launch("rerun", "--failed")
    assert [task["task"] for task in launch.json("status")["tasks"]] == [2, 4, 5] and sorted((launch.cwd / "ran").read_text().split()) == ["1", "3"]
    assert "nothing to run" in launch("rerun", "--failed").stderr


def test_a_program_that_cannot_start_fails_only_its_task(launch):
    launch("1", *tasks(launch, "true", "no-such-program", "true"), "%%VALUE%%", status=127)
    assert [status for state, status in states(launch)] == [0, 127, 0]


@pytest.mark.parametrize("ranks", ["1", "2"])
def test_each_task_is_told_why_its_program_cannot_start(launch, ranks):
    launch("1:2", "--ranks-per-task", ranks, *tasks(launch, "./missing", "./missing"), "%%VALUE%%", status=127)
    assert "cannot run './missing'" in launch("logs", "--task", "2").stdout


@pytest.mark.parametrize("program", [[], ["bash", "-c", "%%VALUE%%"], ["--ranks-per-task", "2"]])
def test_a_line_is_bash_and_its_background_jobs_count(launch, program):
    launch("1:2", *tasks(launch, "(sleep 0.2; touch f{1..2}) &>log &", "(exit 4) &", "false | cat"), *program, status=4)
    assert [status for state, status in states(launch)] == [0, 4, 1]
    assert (launch.cwd / "f2").exists()


def test_a_line_has_the_whole_environment(launch):
    env = {"BASH_FUNC_greet%%": "() { echo hello; }", "a.b": "odd", "SSH_CLIENT": "x", "SHLVL": "0"}
    launch.write(launch.home / ".bashrc", "echo read\n")
    assert launch("1", *tasks(launch, "greet; printenv a.b"), env=env).stdout == "hello\nodd\n"


def test_a_command_that_dies_of_sigpipe_is_explained(launch):
    assert "stopped reading" in launch("1", *tasks(launch, "eval 'yes | head -n 1'"), status=141).stderr


@pytest.mark.parametrize("source", [["--tasks", "values"], ["--sweep", "a b;c"]])
def test_a_value_stays_text_inside_shell_text(launch, source):
    launch.write("values", "a b;c\n")
    assert launch("1", *source, "sh", "-c", "printf '<%s>' %%VALUE%%").stdout == "<a b;c>"
    launch.refused("1", *source, "sh", "-c", "eval echo %%VALUE%%", saying=["a b;c", "$LAUNCH_VALUE"])


def test_any_line_that_would_break_a_string_of_the_code_is_refused_at_once(launch):
    launch.refused("1", *tasks(launch, "a b", "c", "it's"), "python3", "-c", "print('%%VALUE%%')", saying=["it's", "as an argument"])


def test_input_that_no_task_would_get_is_refused(launch):
    launch.refused("1", "--grid", "n=1-2", "cat", input="deck\n", saying=["standard input has data"])
    assert launch.run("sh", "-c", "seq 2 | while read x; do launch 1 --grid n=$x echo %%n%%; done").stdout == "1\n2\n"


def test_retries_and_the_task_time_bound_each_task(launch):
    lines = ["echo >>one; test $(wc -l <one) = 3", "echo >>two; false", "trap 'exit 0' TERM; sleep 600 & wait"]
    launch("1:3", "--retries", "2", "--task-time", "3s", *tasks(launch, *lines), status=1)
    assert [(task["status"], task["tries"]) for task in launch.json("status")["tasks"]] == [(0, 3), (1, 3), (124, 3)]
    assert launch("logs", "--task", "3").stdout.count("reached its --task-time of 3s") == 3


def test_stop_after_starts_no_more(launch):
    result = launch("1:2", "--stop-after", "5", "--grid", "n=1-5000", "sh", "-c", "exit $((%%n%% > 200))", status=1)
    counts = launch.json("status")["task_counts"]
    assert counts["failed"] in (5, 6) and counts["waiting"] > 4000 and "--stop-after 5" in result.stderr


def test_what_a_tasks_program_leaves_behind_ends_with_it(launch):
    launch.write("leaves", "#!/bin/sh\nsleep 600 & echo $! >pid\n")
    assert launch("1", *tasks(launch, "./leaves & wait", "! kill -0 $(cat pid) 2>&-", "bash -c 'exec > >(sleep 0.2; cat); echo late'")).stdout == "late\n"


def test_a_filter_that_has_not_taken_its_input_yet_is_awaited(launch):
    script = "exec 3< <(echo late); { for ((i = 0; i < 5000; i++)); do :; done; exec cat <&3; } &"
    assert launch("1", "--grid", "n=1", "bash", "-c", script).stdout == launch("1", "bash", "-c", script).stdout == "late\n"


@pytest.mark.parametrize("how", ["cancel", "worker", "launch"])
def test_a_stopped_task_is_not_done_whatever_its_status(launch, how):
    waits = "test -e again && exit; trap 'exit 0' TERM; echo $$ $PPID; sleep 600 & wait"
    process = launch.start("launch", "1", *tasks(launch, "echo >>ran", waits, "true"))
    task, worker = map(int, eventually(lambda: launch("logs", "--task", "2", status=None).stdout).split())
    assert states(launch) == [("succeeded", 0), ("running", None), ("pending", None)]
    launch.refused("rerun", "--failed", saying=["has not ended"])
    launch("cancel") if how == "cancel" else os.kill(worker if how == "worker" else process.pid, signal.SIGKILL)
    assert process.wait(30) != 0 and eventually(lambda: not launch.is_running(task))
    assert states(launch) == [("succeeded", 0), ("unfinished", None), ("unfinished", None)]
    assert launch("logs", "--failed").stdout.endswith(f", unfinished <==\n{task} {worker}\n")
    assert how == "launch" or process.stdout.read() == f"{task} {worker}\n"
    launch.write("again", "")
    launch("rerun", "--failed")
    assert (launch.cwd / "ran").read_text() == "\n" and states(launch) == [("succeeded", 0)] * 2


def test_near_the_time_limit_a_new_attempt_carries_on(launch):
    lines = ["echo 1 $LAUNCH_ATTEMPT", "trap 'echo saved; exit' USR1; echo 2 $LAUNCH_ATTEMPT; [ $LAUNCH_ATTEMPT = 2 ] || { sleep 600 & wait; }", "echo 3 $LAUNCH_ATTEMPT"]
    words = ["1", "-t", "1", "--signal", "USR1@58s", *tasks(launch, *lines)]
    assert launch("--requeue", *words).stdout == "1 1\n2 1\nsaved\n2 2\n3 2\n"
    assert "it stopped with 2 tasks left, after the signal" in launch(*words, status=124).stderr


@pytest.mark.parametrize("family", ["openmpi", "mpich"])
def test_the_ranks_of_a_task_get_the_time_to_save(launch, family):
    line = "trap 'sleep 3; echo saved; exit' TERM; [ $LAUNCH_ATTEMPT = 2 ] || { sleep 600 & wait; }"
    result = launch("1:2", "--mpi", family, "--ranks-per-task", "2", "-t", "1", "--signal", "TERM@56s", "--requeue", "--attempts", "2", *tasks(launch, line))
    assert result.stdout == "saved\n" * 2 and "in attempt 2" in result.stderr


def test_a_task_that_is_told_to_save_from_outside_runs_again(launch):
    line = "test -e saved && exec echo again; trap 'touch saved; exit' USR1; echo $PPID $$; sleep 600 & wait"
    process = launch.start("launch", "1", "-t", "10", "--signal", "USR1@60s", *tasks(launch, line))
    for pid in eventually(lambda: launch("logs", "--task", "1", status=None).stdout).split():
        os.kill(int(pid), signal.SIGUSR1)
    assert process.communicate(timeout=30)[0].endswith("again\n") and process.returncode == 0


def test_a_task_cannot_wait_for_the_terminal(launch):
    launch.run("script", "-qec", "launch 1 --grid n=1 sh -c '! cat /dev/tty'", "/dev/null", timeout=30)


def test_a_value_stays_text_in_a_task_of_several_ranks(launch):
    text = launch("1:2", "--ranks-per-task", "2", *tasks(launch, "%%RANK%%"), "echo", "%%RANK%%", "%%VALUE%%").stdout
    assert sorted(text.splitlines()) == ["0 %%RANK%%", "1 %%RANK%%"]


def test_a_torn_last_record_runs_its_task_again(launch):
    launch("1", "--grid", "n=1-3", "echo", "%%n%%")
    [journal] = launch.directory().rglob("*.log")
    journal.write_bytes(journal.read_bytes()[:-3])
    assert states(launch)[2] == ("unfinished", None) and launch("rerun", "--failed").stdout == "3\n"


@pytest.mark.parametrize("task", ["head -c 100000 /dev/zero", "cat /dev/zero >small/junk; true"])
def test_a_full_disk_is_no_success(launch, task):
    need(subprocess.run(["unshare", "-rm", "true"]).returncode == 0, "needs a private mount namespace")
    script = 'mkdir small; mount -t tmpfs -o size=400k x small; launch --output-dir small 1 --grid n=1-400 sh -c "$1" >/dev/null; echo $?; launch status --csv | grep succeeded | wc -l'
    result = launch.run("unshare", "-rm", "sh", "-c", script, "sh", task)
    status, done = map(int, result.stdout.split())
    assert status == 125 and done < 400 and "No space left" in result.stderr


def test_csv_has_every_task_and_no_formula(launch):
    launch("1", *tasks(launch, "=1+1", 'a,"b"', "@x"), "--grid", "status=7", "sh", "-c", "exit $((LAUNCH_TASK / 3)) # %%status%%", "%%VALUE%%", status=1)
    rows = list(csv.DictReader(io.StringIO(launch("status", "--csv").stdout)))
    assert [(row["VALUE"], row["grid.status"], row["status"]) for row in rows] == [("'=1+1", "7", "0"), ('a,"b"', "7", "0"), ("'@x", "7", "1")]
    assert all(row["host"] == os.uname()[1] and float(row["seconds"]) >= 0 and int(row["peak_memory_mib"]) > 0 for row in rows)


def test_a_terminal_gets_a_progress_line(launch):
    ours, theirs = pty.openpty()
    process = launch.start("launch", "1", *tasks(launch, "true", "false", "until [ -e go ]; do sleep 0.1; done", "true"), stderr=theirs)
    seen = b""
    while b"1 of 4 done, 1 failed, 1 running, about " not in seen:
        assert select.select([ours], [], [], 30)[0] and len(seen) < 10000, seen
        seen += os.read(ours, 65536)
    launch.write("go", "")
    assert process.wait(30) == 1


@pytest.mark.parametrize("family", ["openmpi", "mpich"])
def test_twenty_mpi_tasks_each_see_a_world_of_two(launch, mpi_hello, family):
    assert ranks_in(launch("1:4", "--ranks-per-task", "2", "--grid", "n=1-20", mpi_hello[family]).stdout) == sorted(world(2) * 20)
    assert ranks_in(launch("1:2", "--ranks-per-task", "2", *tasks(launch, mpi_hello[family])).stdout) == world(2)
    assert ranks_in(launch("1:2", *tasks(launch, *[mpi_hello[family]] * 2)).stdout) == world(1) * 2


def test_a_rank_that_fails_fails_its_task(launch):
    result = launch("1:3", "--ranks-per-task", "2", *tasks(launch, "true", "[ $LAUNCH_RANK = 0 ] && exec sleep 600; exit 7", "true"), status=7)
    assert "1 of 3 slots stay idle" in result.stderr and "rank 1" in launch("logs", "--failed").stdout
    assert [status for state, status in states(launch)] == [0, 7, 0]


@pytest.mark.extra
def test_each_torch_task_is_a_world_of_its_own(launch):
    launch.write("sum.py", "import torch, torch.distributed as d\nd.init_process_group('gloo')\nx = torch.ones(1)\nd.all_reduce(x)\nprint(int(x))\n")
    assert launch("1:4", "--runtime", "torch", "--ranks-per-task", "2", "--env", "GLOO_SOCKET_IFNAME=lo", "--grid", "n=1-2", "sum.py").stdout == "2\n" * 4
    found = reports(launch("1:2", "--runtime", "torch", "--grid", "n=1-4", "report.py").stdout)
    assert {(task["env"]["RANK"], task["env"]["LOCAL_RANK"], task["env"]["WORLD_SIZE"]) for task in found} == {("0", "0", "1")}


def test_each_task_runs_in_the_container(launch):
    launch.stand_in("containers", "apptainer")
    found = reports(launch("1", "--image", "image.sif", "--grid", "n=1-2", "./report.py", "%%n%%").stdout)
    assert [(task["args"], task["env"]["LAUNCH_TASK"]) for task in found] == [(["1"], "1"), (["2"], "2")]


def test_a_dry_run_does_the_same_and_the_files_can_go(launch):
    script = launch("--dry-run", "1", *tasks(launch, "echo a")).stdout
    before = set(launch.cwd.rglob("*"))
    launch("--keep-files", "never", "1:2", "--ranks-per-task", "2", "--tasks", "tasks.txt")
    assert set(launch.cwd.rglob("*")) == before and launch.json("status")["state"] == "succeeded"
    assert launch.run("bash", "-c", script).stdout == "a\n"
