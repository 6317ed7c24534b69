"""Input, the two outputs and the terminal: locally, and on a real Slurm."""
import os
import re
import subprocess
import termios
import time

import pytest
from conftest import eventually, need, slurm_cluster
from terminal import Terminal

COUNT = ["sh", "-c", 'echo "$LAUNCH_RANK:$(wc -c)"']


@pytest.fixture(scope="module")
def cluster():
    with slurm_cluster() as cluster:
        yield cluster


@pytest.fixture(params=["local", "slurm"])
def anywhere(request, launch):
    return launch if request.param == "local" else request.getfixturevalue("site")


def test_a_file_reaches_rank_0_of_a_batch_job_as_it_was_at_submission(site, cluster):
    deck = site.write("deck", "skipped\n12345")
    with open(deck, "rb", buffering=0) as file:
        file.seek(8)
        job = site.submit("--scheduler-arg", "--hold", "--iterations", "2", "2", *COUNT, stdin=file)
        assert file.tell() == 8
    deck.write_text("changed since then")
    cluster("scontrol", "release", job)
    assert sorted(re.findall(r"(?m)^\d:\d+$", site("logs", "--follow", job).stdout)) == ["0:5", "0:5", "1:0", "1:0"]
    assert (site.directory() / "input").stat().st_mode & 0o077 == 0


def test_a_large_file_is_read_in_place(site):
    size = (16 << 20) + 1
    with open(site.write("big", bytes(size))) as file:
        result = site("--iterations", "2", "1", *COUNT, stdin=file)
    assert result.stdout == f"0:{size}\n" * 2 and "in place" in result.stderr and not (site.directory() / "input").exists()


@pytest.mark.parametrize("change, saying", [(os.unlink, "cannot open the input"), (lambda path: os.truncate(path, 0), "now has 0")])
def test_an_input_that_has_changed_fails_the_job(site, cluster, change, saying):
    big = site.write("big", bytes(17 << 20))
    job = site.submit("--input", "big", "--scheduler-arg", "--hold", "1", "cat")
    change(big)
    cluster("scontrol", "release", job)
    assert saying in site("logs", "--follow", job, status=None).stdout
    site("wait", job, status=125)


@pytest.mark.parametrize("source", ["printf 'a\\nb\\n' | while read x; do {}; done", "while read x; do {}; done <list"])
@pytest.mark.parametrize("place", [[], ["launch", "--runtime", "none", "1"]], ids=["batch", "step"])
def test_a_loop_around_us_keeps_its_lines(site, place, source):
    site.write("list", "a\nb\n")
    assert site.run(*place, "sh", "-c", source.format("launch 1 echo $x")).stdout == "a\nb\n"


def test_a_local_mpirun_leaves_a_loop_its_lines(launch):
    assert launch.run("sh", "-c", "printf 'a\\nb\\n' | while read x; do launch 1:2 echo $x; done").stdout == "a\na\nb\nb\n"


@pytest.mark.parametrize("place, spec", [([], "1:2"), (["salloc", "-Q"], "1")], ids=["mpirun", "step"])
def test_a_loop_keeps_the_lines_that_come_while_a_job_runs(request, launch, place, spec):
    user = request.getfixturevalue("site") if place else launch
    producer = "echo a; until [ -e began ]; do sleep 0.1; done; echo b; echo c"
    loop = f"while read x; do echo $x >>seen; launch {spec} sh -c 'touch began; sleep 1'; done"
    user.run(*place, "sh", "-c", f"({producer}) | {loop}")
    assert (user.cwd / "seen").read_text() == "a\nb\nc\n"


@pytest.mark.parametrize("lines", [10, 2000000])
def test_a_script_passes_a_slow_pipe_on_whole(launch, lines):
    reader = "launch 1:2 sh -c 'touch began; [ $LAUNCH_RANK = 1 ] || cksum'"
    result = launch.run("sh", "-c", f"(until [ -e began ]; do sleep 0.1; done; seq {lines}) | {{ {reader}; seq {lines} | cksum; }}")
    got, sent = result.stdout.splitlines()
    assert got == sent


def test_data_for_a_farm_is_refused_behind_timeout_too(launch):
    assert "would not get it" in launch.run("timeout", "60", "launch", "--grid", "n=1-2", "1", "wc", "-c", input="data\n", status=2).stderr


def test_data_that_comes_while_a_farm_runs_fails_it(anywhere):
    feeder = "until [ -e began ]; do sleep 0.05; done; echo data; exec >&-; touch sent"
    task = "touch began; until [ -e sent ]; do sleep 0.05; done"
    result = anywhere.run("sh", "-c", f'{{ {feeder}; }} | launch --grid n=1 1 sh -c "$0"', task, status=125)
    assert "none of them got" in result.stderr and "--failed" not in result.stderr
    anywhere("wait", status=125)


def test_a_pipe_reaches_each_step(anywhere):
    assert anywhere("--iterations", "2", "1", "wc", "-c", input="x" * 500000).stdout == "500000\n" * 2


def test_a_pipe_that_ends_while_the_job_is_queued_reaches_it(site, cluster):
    process = site.start("launch", "--scheduler-arg", "--hold", "1", "cat", stdin=subprocess.PIPE)
    job = eventually(lambda: cluster("squeue", "-h", "-t", "pending", "-o", "%i")).strip()
    process.stdin.write("late\n")
    process.stdin.close()
    eventually(lambda: list(site.cwd.rglob("input")))
    cluster("scontrol", "release", job)
    assert (process.stdout.read(), process.wait(60)) == ("late\n", 0)
    assert f"--input '{site.directory()}/input'" in site.json("status")["command"]


@pytest.mark.parametrize("program, status", [(["true"], 0), (["cat"], 125), (["cat", "/dev/stdin"], 125), (["sh", "-c", "cat; sleep 600"], 125)])
def test_a_pipe_that_stays_open_fails_only_a_job_that_reads_it(site, program, status):
    process = site.start("launch", "1", *program, stdin=subprocess.PIPE)
    assert process.wait(100) == status
    assert ("--input -" in process.stderr.read()) == (status != 0)


def test_a_script_that_only_starts_steps_may_have_an_idle_pipe(site):
    assert site.start("launch", "--runtime", "none", "1", "srun", "true", stdin=subprocess.PIPE).wait(100) == 0


def test_any_other_script_may_not_read_one(site):
    site.run("sh", "-c", "mkfifo idle; exec 3<>idle; sh -c 'exec launch --runtime none 1 cat <idle' && true", status=125)


def test_a_pipe_that_is_too_long_to_copy_is_no_success(site):
    assert "--input -" in site.run("sh", "-c", "head -c 2000000 /dev/zero | launch 1 wc -c", status=125).stderr


def test_a_rerun_does_not_go_without_the_pipe(launch):
    launch("1", "cat", input="deck\n")
    launch.refused("rerun", saying=["was given a pipe", "--input"])
    assert launch("rerun", input="again\n").stdout == "again\n"


def test_input_may_come_from_the_job_that_this_one_waits_for(site, cluster):
    site.write("deck", "old\n")
    first = site.submit("--scheduler-arg", "--hold", "1", "sh", "-c", "echo new >deck")
    second = site.submit("--after", first, "--input", "deck", "1", "cat")
    cluster("scontrol", "release", first)
    lines = site("logs", "--follow", second).stdout.splitlines()
    assert "new" in lines and "old" not in lines


@pytest.mark.parametrize("options, steps", [([], 1), (["--iterations", "2"], 2)])
def test_input_names_a_pipe_or_a_file(anywhere, options, steps):
    assert anywhere("--input", "-", *options, "1", "cat", input="piped\n").stdout == "piped\n" * steps
    anywhere.write("a deck", "named\n")
    assert anywhere("--input", "a deck", *options, "1", "cat", input="other\n").stdout == "named\n" * steps
    anywhere.refused("--input", "missing", "1", "cat", saying=["--input", "missing"])
    anywhere.refused("--input", ".", "1", "cat", saying=["directory"])


def test_each_task_and_attempt_reads_the_file_from_the_start(launch):
    with open(launch.write("deck", "abc")) as file:
        assert launch("--array", "1-2", "1", *COUNT, stdin=file).stdout == "0:3\n0:3\n"
    script = 'cat; [ "$LAUNCH_ATTEMPT" = 2 ] || { trap "exit 0" USR1; while sleep 0.1; do :; done; }'
    with open(launch.cwd / "deck") as file:
        assert launch("-t", "1", "--signal", "USR1@59s", "--requeue", "1", "sh", "-c", script, stdin=file, status=None).stdout.startswith("abcabc")


def test_input_is_not_handed_to_a_launch_inside_the_job(launch):
    launch.write("deck", "abc")
    assert launch("1", "sh", "-c", "echo ${LAUNCH_INPUT-unset}", env={"LAUNCH_INPUT": "deck"}).stdout == "unset\n"


@pytest.mark.parametrize("piped", [False, True])
def test_hydra_is_spared_a_long_input(launch, mpi_hello, piped):
    launch.write("big", bytes(3 << 20))
    launch.write("slow", f'#!/bin/sh\n{mpi_hello["mpich"]} >/dev/null </dev/null\nsleep 1\n[ $LAUNCH_RANK != 0 ] || wc -c\n')
    launch.use_mpirun("mpich")
    assert launch.run("sh", "-c", "cat big | launch 1:2 ./slow" if piped else "launch 1:2 ./slow <big").stdout == f"{3 << 20}\n"


def test_the_outputs_stay_apart_and_the_log_has_both(anywhere):
    logged = 'logged() { until grep -qx $1 "$LAUNCH_RUN_DIR/out.txt"; do sleep 0.05; done; }'
    result = anywhere("1", "sh", "-c", f"{logged}; echo one; logged one; echo two >/dev/stderr; logged two; echo three >/dev/stdout")
    assert result.stdout == "one\nthree\n" and "two\n" in result.stderr
    assert anywhere("logs").stdout == (anywhere.directory() / "out.txt").read_text()
    assert re.findall("(?m)^(one|two|three)$", anywhere("logs").stdout) == ["one", "two", "three"]


def test_a_filter_behind_a_rank_gets_to_finish(anywhere):
    assert anywhere("1", "bash", "-c", "exec > >(sleep 1; cat); echo last words").stdout == "last words\n"


@pytest.mark.parametrize("spec", ["1", "2"])
def test_interactive_gives_rank_0_a_terminal(anywhere, spec):
    anywhere.write("shell", '#!/bin/sh\n[ "$LAUNCH_RANK" != 0 ] || PS1="ready> " exec bash --norc\n[ -t 0 ] || echo "no terminal for 1"\n')
    terminal = Terminal(anywhere, "launch", "--interactive", spec, "./shell")
    terminal.expect("ready> ")
    terminal.type("stty size; echo sleeping $((6 * 7)); sleep 600\r")
    terminal.expect("31 97")
    terminal.expect("sleeping 42")
    time.sleep(0.3)
    terminal.type("\x03")
    terminal.expect("ready> ")
    eventually(lambda: spec == "1" or "no terminal for 1" in anywhere("logs").stdout)
    terminal.type("exit 7\r")
    terminal.expect("exited with status 7")
    assert terminal.process.wait(30) == 7 and termios.tcgetattr(terminal.fd) == terminal.mode
    assert ("no terminal for 1" in anywhere("logs").stdout) == (spec == "2")


def test_a_prompt_shows_before_its_line_ends(launch):
    terminal = Terminal(launch, "launch", "1:2", "sh", "-c", '[ "$LAUNCH_RANK" = 1 ] || { printf "name? "; read x; echo "hello $x"; }')
    terminal.expect("name? ")
    terminal.type("you\n")
    terminal.expect("hello you")
    assert terminal.process.wait(30) == 0


def test_a_log_that_cannot_grow_fails_a_run_only_if_it_was_the_only_copy(launch):
    limited = ["prlimit", "--fsize=65536", "launch", "1", "head", "-c", "200000", "/dev/zero"]
    shown = launch.run(*limited)
    assert len(shown.stdout) == 200000 and "only shown" in shown.stderr
    assert "output is lost" in launch.run(*limited, stdout=subprocess.DEVNULL, status=125).stderr


def test_a_batch_job_whose_log_is_deleted_is_no_success(site):
    assert "output is lost" in site("1", "sh", "-c", 'echo result; sleep 0.5; rm "$LAUNCH_RUN_DIR/out.txt"', "", status=125,
                                    env={"LAUNCH_FILE_WAIT": "1s"}).stderr


def test_a_batch_job_on_a_full_disk_is_no_success(launch):
    need(os.geteuid() == 0, "mounting a small file system needs root")
    launch.command("sbatch", 'bash "${@: -1}" >/dev/null 2>&1; echo $? >status; echo 7')
    script = "mkdir out; mount -t tmpfs -o size=1m,noexec none out; launch --platform sapling2 --runtime none --no-wait --output-dir out 1 head -c 2M /dev/zero"
    launch.run("unshare", "--mount", "sh", "-c", script)
    assert eventually((launch.cwd / "status").read_text) == "125\n"


def test_ctrl_c_cancels_the_run_once_rank_0_has_ended(anywhere):
    terminal = Terminal(anywhere, "launch", "--interactive", "2", "sh", "-c", '[ "$LAUNCH_RANK" = 0 ] || { sleep 1; echo alone; sleep 600; }')
    terminal.expect("alone")
    eventually(lambda: termios.tcgetattr(terminal.fd)[3] & termios.ISIG)
    terminal.type("\x03")
    terminal.expect("cancelled")
    assert terminal.process.wait(30) == 130 and "terminal closed" not in anywhere("logs").stdout


def test_a_script_that_has_missed_late_data_is_no_success(site):
    site.write("script", "#!/bin/sh\nsrun cat; touch up; until [ -e $LAUNCH_RUN_DIR/input ]; do sleep 0.1; done\n")
    line = "(until [ -e up ]; do sleep 0.1; done; echo data) | launch --runtime none 1 ./script"
    assert "--input -" in site.run("sh", "-c", line, status=125).stderr


def test_a_file_without_a_size_is_not_taken_for_empty(site):
    with open("/proc/version") as file:
        assert site("1", "cat", stdin=file).stdout.startswith("Linux")


def test_a_config_files_input_is_for_the_outermost_launch(launch):
    launch.write("deck", "deck\n")
    launch.write(".launch.toml", 'input = "deck"', 0o644)
    assert launch("--runtime", "none", "1", "sh", "-c", "cat; echo piped | launch 1 cat").stdout == "deck\npiped\n"


def test_under_hydra_the_other_ranks_read_nothing(launch):
    launch.use_mpirun("mpich")
    assert sorted(launch("1:2", *COUNT, input="abc").stdout.split()) == ["0:3", "1:0"]
