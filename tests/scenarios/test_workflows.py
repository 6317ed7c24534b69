"""Sweeps, arrays, chains and checkpoints on this machine, and checkpoints and PyTorch through Slurm."""
import re
import subprocess

import pytest
from conftest import eventually, need, slurm_cluster

SAVER = """import os, signal, sys, time
rank, attempt = os.environ["LAUNCH_RANK"], os.environ["LAUNCH_ATTEMPT"]
def save(*_):
    print(f"rank {rank} saved in attempt {attempt}")
    sys.exit(0)
signal.signal(signal.SIGUSR1, save)
if attempt == "1":
    time.sleep(600)
print(f"rank {rank} finished in attempt {attempt}")
"""
BOTH_ATTEMPTS = sorted(f"rank {rank} {what}" for rank in "01" for what in ("saved in attempt 1", "finished in attempt 2"))

ALL_REDUCE = """import os, torch, torch.distributed as dist
dist.init_process_group("gloo")
total = torch.tensor([dist.get_rank() + 1.0])
dist.all_reduce(total)
print("sum", int(total), "local", os.environ["LOCAL_RANK"], "of", os.environ["LOCAL_WORLD_SIZE"])
"""


def lines_of(text, start):
    return sorted(line for line in text.splitlines() if line.startswith(start))


@pytest.fixture(scope="module")
def cluster():
    with slurm_cluster("--nodes", "3") as cluster:
        yield cluster


def test_a_sweep_runs_each_value_with_its_own_log(launch):
    result = launch("--sweep", "8..40, big", "1:2", "sh", "-c", 'echo "$0 $LAUNCH_VALUE"', "n=%%VALUE%%")
    values = ["8", "16", "32", "big"]
    assert [(launch.directory() / f"{run}/out.txt").read_text() for run in range(4)] == [f"n={value} {value}\n" * 2 for value in values]
    assert re.findall(r"^\d +(\w+) +0 +[\d.]+s$", result.stderr, re.M) == values


def test_a_sweep_stops_at_a_failure_unless_told_to_keep_going(launch):
    for options, statuses in ([], [0, 4]), (["--keep-going"], [0, 4, 5, 0]):
        launch(*options, "--sweep", "0,4,5,0", "1", "sh", "-c", "exit %%VALUE%%", status=4)
        assert [step["status"] for step in launch.json("status")["steps"]] == statuses


def test_array_tasks_take_turns(launch):
    script = 'mkdir busy || exit 99; echo "$LAUNCH_TASK %%VALUE%%"; rmdir busy; [ "$LAUNCH_TASK" != 3 ] || exit 7'
    result = launch("--array", "1-5", "1", "sh", "-c", script, status=7)
    assert "task 3" in result.stderr and "--array 3 repeats" in result.stderr
    assert [(launch.directory() / f"{task}/out.txt").read_text() for task in range(1, 6)] == [f"{task} {task}\n" for task in range(1, 6)]
    assert "==> task 5 <==\n5 5\n" in launch("logs").stdout


def test_cancel_ends_a_local_array(launch):
    process = launch.start("launch", "--array", "1-3", "1", "sh", "-c", "echo $$; exec sleep 300")
    pid = int(process.stdout.readline())
    launch("cancel")
    assert process.wait(30) == 143 and process.stdout.read() == "" and not launch.is_running(pid)


def test_a_local_run_waits_for_another(launch):
    first = launch.start("launch", "1", "sh", "-c", "echo up; sleep 1; touch done; exit 2")
    first.stdout.readline()
    run = launch.json("status")["id"]
    launch("--after-any", run, "1", "test", "-e", "done")
    assert "never started" in launch("--after", run, "1", "touch", "ran", status=125).stderr and not (launch.cwd / "ran").exists()
    launch("wait", status=125)


@pytest.mark.parametrize("starter", ["fork", "mpirun"])
def test_a_local_checkpoint_runs_again(launch, starter):
    launch.write("saver.py", SAVER)
    result = launch("--starter", starter, "-t", "1", "--signal", "usr1@57s", "--requeue", "1:2", "saver.py")
    assert lines_of((launch.directory() / "out.txt").read_text(), "rank") == BOTH_ATTEMPTS and "in attempt 2" in result.stderr


def test_a_job_that_never_finishes_is_no_success(launch):
    result = launch("-t", "1", "--signal", "USR1@59s", "--requeue", "--attempts", "2", "1", "sh", "-c",
                    'trap "exit 0" USR1; echo "$LAUNCH_ATTEMPT"; sleep 300 & wait', status=124)
    assert result.stdout == "1\n2\n" and "time limit" in result.stderr


def test_a_warning_that_is_nearly_due_waits_for_the_handler(launch):
    assert launch("-t", "1", "--signal", "USR1@58s", "1", "sh", "-c", 'sleep 2.1; trap "echo saved; exit 0" USR1; sleep 300 & wait').stdout == "saved\n"


def test_a_sweep_of_short_steps_stops_when_the_warning_is_due(launch):
    result = launch("-t", "1", "--signal", "USR1@58s", "--iterations", "20", "1", "sh", "-c", "trap '' USR1; echo run; sleep 0.5", status=124)
    assert 1 <= result.stdout.count("run") <= 5
    launch("-t", "1", "--signal", "USR1@59s", "--iterations", "2", "1", "sh", "-c", "trap '' USR1; sleep 1.1; exit 3", status=3)


@pytest.mark.slow
def test_the_local_time_limit_and_a_program_that_outstays_its_warning(launch):
    plain = launch.start("launch", "-t", "1s", "1:2", "sh", "-c", "echo $$; exec sleep 300")
    pids = [int(plain.stdout.readline()) for _ in range(2)]
    deaf = launch("-t", "1", "--signal", "USR1@50s", "--requeue", "1", "sh", "-c", 'trap "" USR1; [ "$LAUNCH_ATTEMPT" = 2 ] || exec sleep 300')
    assert "in attempt 2" in deaf.stderr
    assert plain.wait(120) == 124 and "time limit" in plain.stderr.read() and not any(map(launch.is_running, pids))


def test_what_a_local_job_used(launch):
    launch("1", "python3", "-c", "import time\nx = bytearray(200 << 20)\nwhile time.process_time() < 0.5: pass")
    status = launch.json("status")
    assert 200 <= status["peak_memory_mib"] < 260 and 0 < status["cpu_share"] <= 1 and status["elapsed_seconds"] >= 0.5


def test_a_checkpointed_job_is_requeued_and_stays_one_run(site, cluster):
    site.write("saver.py", SAVER)
    job = site.submit("-t", "1", "--signal", "USR1@55s", "--requeue", "2", "saver.py")
    follower = site.start("launch", "logs", "-f", job)
    eventually(lambda: "requeue" in "".join(path.read_text() for path in site.cwd.glob("*/*/*/*/status")))
    cluster.hurry(job)
    site("wait", job)
    assert lines_of(follower.communicate(timeout=60)[0], "rank") == BOTH_ATTEMPTS == lines_of((site.directory() / "out.txt").read_text(), "rank")


@pytest.mark.extra
def test_two_all_reduces_at_once(site):
    need(subprocess.run(["/usr/bin/python3", "-c", "import importlib.util as u; exit(not u.find_spec('torch'))"]).returncode == 0, "needs python3-torch")
    site.write("sum.py", ALL_REDUCE)
    assert "--runtime torch" in site("--dry-run", "2", "sum.py").stderr
    nodes = ["--cores-per-rank", "1", "--scheduler-arg", "--nodelist=node[1-2]"]
    jobs = [site.start("launch", "--runtime", "torch", *nodes, spec, "sum.py") for spec in ("2:2", "2:1")]
    assert [lines_of(job.communicate(timeout=240)[0], "sum") for job in jobs] == [
        [f"sum 10 local {rank} of 2" for rank in "0011"], ["sum 3 local 0 of 1"] * 2]


def test_a_job_that_loses_its_node_runs_again(site, cluster):
    job = site.submit("--requeue", "1", "sh", "-c", '[ "$LAUNCH_ATTEMPT" = 2 ] || { hostname >up.part; mv up.part up; exec sleep 600; }')
    eventually((site.cwd / "up").exists)
    follower = site.start("launch", "wait", job)
    cluster.lose((site.cwd / "up").read_text().strip())
    cluster.hurry(job)
    assert follower.wait(120) == 0 and "in attempt 2" in follower.stderr.read()


def test_every_rank_has_the_whole_lead_time_even_behind_a_shell(launch):
    launch.write("save.sh", "#!/bin/bash\ntrap '[ $LAUNCH_RANK = 0 ] || sleep 4; echo saved; exit 99' USR1\nwhile :; do sleep 0.1; done")
    result = launch("-t", "1", "--signal", "USR1@58s", "1:2", "bash", "-c", "./save.sh; exit $?", status=99)
    assert result.stdout == "saved\n" * 2
    nested = launch("-t", "1", "--signal", "USR1@58s", "--runtime", "none", "1", "sh", "-c", "launch 1 ./save.sh; exit $?", status=99)
    assert nested.stdout == "saved\n"


@pytest.mark.parametrize("options", [["--requeue", "--attempts", "1"], ["--sweep", "1,2"]])
def test_a_warned_job_with_work_left_has_reached_its_limit(launch, options):
    result = launch("-t", "1", "--signal", "USR1@58s", *options, "1", "sh", "-c", 'trap "exit 0" USR1; echo run; sleep 300 & wait', status=124)
    assert result.stdout == "run\n" and "end 124" in (launch.directory() / "status").read_text()


def test_a_sweep_can_set_a_variable(launch):
    assert launch("--sweep", "a,b", "--env", "X=%%VALUE%%!", "1:2", "sh", "-c", "echo $X").stdout == "a!\na!\nb!\nb!\n"


@pytest.mark.slow
def test_what_slurm_has_forgotten_still_counts(launch):
    with slurm_cluster("--set", "MinJobAge=2") as cluster:
        site = cluster.serve(launch)
        failed = site.submit("1", "sh", "-c", "exit 3")
        array = site.submit("--array", "1-2", "1", "sh", "-c", "touch up$LAUNCH_TASK; while [ ! -e go ]; do sleep 0.1; done")
        eventually((site.cwd / "up1").exists)
        cluster("scancel", f"{array}_1")
        eventually(lambda: site.json("status", array)["tasks"][0]["state"] == "cancelled")
        eventually(lambda: "FAILED" not in (known := cluster("squeue", "-h", "-t", "all", "-o", "%T")) and "CANCELLED" not in known, 120)
        never = site.submit("--after", failed, "1", "touch", "ran")
        site("wait", never, status=125)
        site("--after", never, "1", "touch", "ran", status=125)
        site("--interactive", "--after", failed, "1", "touch", "ran", status=125)
        site.refused("--after", "99999", "1", "touch", "ran", saying=["'99999'"])
        waiting = site.submit("--after", array, "1", "touch", "ran")
        site("cancel", waiting)
        site("wait", waiting, status=143)
        (site.cwd / "go").touch()
        site("wait", array, status=143)
        assert not (site.cwd / "ran").exists()
