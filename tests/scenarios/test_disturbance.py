"""Kills, stops or signals one process of a run at a random moment. Seeded; TEST_SEED picks other trials."""
import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import User, eventually, slurm_cluster

SEED = int(os.environ.get("TEST_SEED", 11))
SIGNALS = [signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGSTOP, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1, signal.SIGSEGV]

# One process, so that the death of any part of the work is the rank's.
WORK = """#!/usr/bin/perl
$| = 1;
select(undef, undef, undef, 0.01) for 1 .. 100 * $ARGV[0];
print "done $ENV{LAUNCH_RANK}\\n";
"""


def processes_of(user):
    """Every process that has this user's home, which is the trial's own, in its environment."""
    return sorted(int(entry) for entry in os.listdir("/proc") if entry.isdigit() and user.is_running(entry))


def disturb(user, dice):
    victims = processes_of(user)
    number, place, pause = dice.choice(SIGNALS), dice.random(), dice.uniform(0, 0.5)
    if not victims:
        return "nothing"
    pid = victims[int(place * len(victims))]
    try:
        what = f"{number.name} to {Path(f'/proc/{pid}/cmdline').read_text().split(chr(0))[:3]}"
        os.kill(pid, number)
        if number == signal.SIGSTOP:
            time.sleep(pause)
            os.kill(pid, signal.SIGCONT)
        return what
    except OSError:
        return "nothing"


def new_user(directory, name):
    (directory / name).mkdir()
    user = User(directory / name)
    user.env.update(LAUNCH_OVERSUBSCRIBE="1", LAUNCH_FILE_WAIT="3s", TMPDIR=str(user.home))
    user.write("work", WORK)
    return user


def judge(user, process, ranks, steps, story, may_detach=False):
    """Returns whether the run succeeded, after checking all that is promised of it."""
    out, err = process.communicate(timeout=150)
    story = f"{story}\nexit {process.returncode}\n{out}\n{err}"
    work = sorted(f"done {rank}" for rank in range(ranks) for _ in range(steps))
    has_all = lambda text: sorted(line for line in text.splitlines() if line.startswith("done")) == work
    assert process.returncode != 0 or has_all(out), "false success: " + story
    runs = user.json("list")["runs"]
    assert runs or (process.returncode != 0 and "done" not in out), "lost job: " + story
    if runs:
        waited = user("wait", status=None, timeout=150)
        assert waited.returncode != 0 or has_all(user("logs").stdout), "false success in the record: " + story
        assert may_detach or process.returncode < 0 or (waited.returncode == 0) == (process.returncode == 0), "two outcomes: " + story
    deadline = time.time() + 30
    while left := processes_of(user):
        assert time.time() < deadline, f"left behind: {left}: {story}"
        time.sleep(0.1)
    return process.returncode == 0


def local_trial(directory, number, disturbed):
    dice = random.Random(f"{SEED} {number}")
    user = new_user(directory, str(number))
    starter = dice.choice(["fork", "fork", "openmpi", "mpich"])
    if starter != "fork":
        user.use_mpirun(starter)
    ranks, steps = dice.choice([1, 2, 3]), dice.choice([1, 1, 2])
    argv = ["launch", "--starter", "fork" if starter == "fork" else "mpirun", "--iterations", steps,
            *dice.choice([[], ["--setup", "true"]]), f"1:{ranks}", "./work", 0.3 if disturbed else 0.02]
    process = user.start(*argv)
    time.sleep(dice.uniform(0, 0.45) * disturbed)
    return judge(user, process, ranks, steps, f"trial {number}: {starter} {argv}: {disturb(user, dice) if disturbed else ''}")


def trials(count, at_once, trial):
    with ThreadPoolExecutor(at_once) as pool:
        return list(pool.map(trial, range(count)))


def test_a_sample_of_disturbed_local_runs(tmp_path):
    assert not all(trials(30, 4, lambda number: local_trial(tmp_path, number, True))), "the disturbances miss their runs"


@pytest.mark.extra
def test_200_disturbed_local_runs(tmp_path):
    succeeded = trials(200, 4, lambda number: local_trial(tmp_path, number, True))
    assert 10 < sum(succeeded) < 170, "the disturbances miss their runs"


@pytest.mark.extra
def test_200_undisturbed_local_runs(tmp_path):
    assert all(trials(200, 4, lambda number: local_trial(tmp_path, number, False)))


@pytest.fixture(scope="module")
def cluster():
    with slurm_cluster("--nodes", "4", "--shape", "1x16x1") as cluster:
        yield cluster


def slurm_trial(cluster, directory, number, disturbed):
    dice = random.Random(f"{SEED} slurm {number}")
    user = cluster.serve(new_user(directory, str(number)))
    crashes = disturbed and number == 0
    mode = [] if crashes else dice.choice([[], [], ["--interactive"]])
    argv = ["launch", *mode, "--cores-per-rank", "1", "--scheduler-arg", "--nodelist=node[3-4]" if crashes else "--exclude=node4",
            "2:2", "./work", 60 if crashes else 1 if disturbed else 0.02]
    process = user.start(*argv)
    what = ""
    if disturbed:
        # Most trials start once the job has, since it may wait a while in the queue.
        eventually(lambda: process.poll() is not None or (number % 5 == 1) or any(user.cwd.glob("*/*/*/*/status")), 150)
        time.sleep(dice.uniform(0, 1.2))
        what = cluster.lose("node4") if crashes else disturb(user, dice)
    succeeded = judge(user, process, 4, 1, f"trial {number}: {argv}: {what}", may_detach=True)
    assert not (crashes and succeeded)
    recorded = [run["directory"] for run in user.json("list")["runs"]]
    eventually(lambda: str(user.home) + "/" not in cluster("squeue", "--noheader", "--states=pending,running", "--format=%Z") or None, 60)
    assert recorded or not any(user.cwd.glob("*/*/*/*/status")), f"trial {number}: a job ran that no record knows"
    return succeeded


@pytest.mark.extra
def test_30_undisturbed_runs_on_slurm(cluster, tmp_path):
    assert all(trials(30, 5, lambda number: slurm_trial(cluster, tmp_path, number, False)))


@pytest.mark.extra
def test_30_disturbed_runs_on_slurm(cluster, tmp_path):
    assert sum(trials(30, 5, lambda number: slurm_trial(cluster, tmp_path, number, True))) < 28, "the disturbances miss their runs"
