"""--tasks and --grid on a real Slurm. TEST_SEED picks other disturbances."""
import collections
import os
import random
import time
from pathlib import Path

import pytest
from conftest import eventually, meeting, ranks_in, reports, slurm_cluster, world
from test_until import follow_without_delays


@pytest.fixture(scope="module")
def cluster():
    with slurm_cluster("--nodes", "4", "--shape", "1x4x1", "--gpus", "4") as cluster:
        yield cluster


def steps_of(site, *args):
    """The output, and how often srun was called."""
    site.command("srun", 'case $1 in --mpi=list) ;; *) echo >>"$HOME/sruns" ;; esac; exec /usr/bin/srun "$@"')
    return site(*args, timeout=240).stdout, len((site.home / "sruns").read_text())


def test_idle_slots_take_work_from_a_busy_node(site):
    """All the slow tasks start out as the first node's."""
    text, steps = steps_of(site, "4:2", "--grid", "n=1-64", "sh", "-c", f"[ %%n%% -gt 16 ] || {{ {meeting('$(hostname)', 4)}; sleep 1; }}; echo %%n%%")
    hosts = collections.Counter(task["host"] for task in site.json("status")["tasks"][:16])
    assert sorted(map(int, text.split())) == list(range(1, 65)) and steps == 1 and len(hosts) == 4 and max(hosts.values()) <= 8


@pytest.mark.parametrize("runtime", ["plain", "torch"])
@pytest.mark.extra
def test_twelve_runs_never_have_two_on_one_gpu(site, runtime):
    site.write("train.py", "import os, time, torch\ngpu = os.environ['CUDA_VISIBLE_DEVICES']\nos.mkdir(gpu)\ntime.sleep(0.5)\nos.rmdir(gpu)\nprint(gpu)\n")
    gpus = site("1:gpu", "--runtime", runtime, "--grid", "lr=0.1,0.01,1e-3", "--grid", "seed=1-4", "train.py", "%%lr%%", "%%seed%%", timeout=240).stdout.split()
    assert len(gpus) == 12 and set(gpus) == set("0123")


@pytest.mark.parametrize("family", ["openmpi", "mpich"])
def test_twenty_mpi_tasks_need_one_step(site, mpi_hello, family):
    text, steps = steps_of(site, "2:4", "--ranks-per-task", "2", "--grid", "n=1-20", mpi_hello[family])
    assert ranks_in(text) == sorted(world(2) * 20) and steps == 1


@pytest.mark.parametrize("starter", ["srun", "mpirun"])
@pytest.mark.parametrize("family", ["openmpi", "mpich"])
def test_an_mpi_program_in_a_task_of_one_rank_is_alone(site, mpi_hello, family, starter):
    assert ranks_in(site("2:2", "--starter", starter, "--grid", "n=1-4", mpi_hello[family]).stdout) == world(1) * 4


@pytest.mark.parametrize("starter", ["srun", "mpirun"])
def test_a_task_of_several_nodes_is_a_step(site, mpi_hello, starter):
    assert ranks_in(site("4:2", "--starter", starter, "--ranks-per-task", "3", "--grid", "n=1-3", mpi_hello["openmpi"]).stdout) == sorted(world(3) * 3)
    hosts = collections.defaultdict(str)
    meet = "touch at%%n%%; until [ -e at1 -a -e at2 ]; do sleep 0.1; done; ./report.py"
    for rank in reports(site("4:2", "--starter", starter, "--ranks-per-task", "4", "--task-time", "1m", "--grid", "n=1-2", "sh", "-c", meet).stdout):
        hosts[rank["env"]["LAUNCH_TASK"]] += rank["host"][-1]
    assert sorted(hosts.values()) == ["1122", "3344"]


def test_without_an_mpirun_tasks_share_a_node_as_steps(site):
    meet = "touch at%%n%%; until [ -e at1 -a -e at2 ]; do sleep 0.1; done; echo $CUDA_VISIBLE_DEVICES"
    text, steps = steps_of(site, "1:gpu", "--mpi", "cray", "--ranks-per-task", "2", "--task-time", "1m", "--grid", "n=1-2", "sh", "-c", meet)
    assert sorted(text.split()) == list("0123") and steps == 2


def test_at_most_a_hundred_steps_run_at_once(launch):
    dry = lambda platform: launch("--dry-run", "--platform", platform, "-A", "x", "400:4", "--ranks-per-task", "8", "--grid", "n=1-999", "./a", "%%n%%")
    assert "800 of 1600 slots stay idle" in dry("frontier").stderr and "stay idle" not in dry("tuolumne").stderr


def test_a_refusal_names_the_option_that_was_given(launch):
    launch.refused("--dry-run", "--platform", "summit", "-A", "x", "4:6", "--ranks-per-task", "8", "--grid", "n=1-9", "./a", saying=["--ranks-per-task", "multiple of 6"])


def test_tasks_run_in_an_allocation(site, mpi_hello):
    script = f"launch 2:2 --grid n=1-4 echo %%n%% && launch 2:2 --grid n=1-2 --ranks-per-task 4 {mpi_hello['mpich']}"
    text = site.run("salloc", "-N2", "--exclusive", "sh", "-c", script).stdout
    assert sorted(text.splitlines()[:4]) == list("1234") and ranks_in(text) == sorted(world(4) * 2)


@pytest.mark.slow
def test_a_new_attempt_carries_on_after_the_time_limit(site, cluster):
    job = site.submit("2", "-t", "1", "--requeue", "--grid", "n=1-6", "sh", "-c", "echo %%n%% >>ran; [ %%n%% != 2 -o $LAUNCH_ATTEMPT = 2 ] || exec sleep 600")
    assert follow_without_delays(site, cluster, job) == (0, 2)
    assert sorted((site.cwd / "ran").read_text().split()) == list("1223456")


def test_a_launch_inside_a_task_stays_in_its_slot(site):
    where = "echo $(hostname) $CUDA_VISIBLE_DEVICES"
    lines = site("2:2", "--grid", "n=1-8", "sh", "-c", f"{where}; launch 1 sh -c '{where}'").stdout.splitlines()
    assert len(lines) == 16 and lines[::2] == lines[1::2]


def test_a_step_that_saves_and_ends_well_is_not_done(site, cluster):
    words = ["2", "--ranks-per-task", "2", "--grid", "n=1", "sh", "-c", "trap 'echo saved; kill $!; exit 0' TERM USR1; echo up; sleep 600 & wait"]
    assert site("-t", "1", "--signal", "USR1@54s", *words, status=124).stdout.count("saved") == 2
    job = site.submit(*words)
    eventually(lambda: site("logs", job, "--task", "1", status=None).stdout.split().count("up") == 2)
    cluster("scancel", "-s", "TERM", job)
    assert site("wait", job, status=None).returncode != 0 and site.json("status", job)["tasks"][0]["state"] != "succeeded"


@pytest.mark.slow
def test_after_any_disturbance_reruns_finish_and_repeat_nothing_recorded(launch):
    chance = random.Random(int(os.environ.get("TEST_SEED", 1)))
    disturbances = chance.sample(["crash", "worker", "worker", "time", "cancel"], 5)
    launch.env["LAUNCH_OVERSUBSCRIBE"] = "1"
    ran = lambda: collections.Counter(int(n) for path in launch.cwd.glob("ran.*") for n in path.read_text().split())
    # The last tasks keep each run going until it is disturbed.
    task = "echo %%n%% >>ran.$(hostname); echo $(hostname) $PPID >$LAUNCH_RUN_DIR/worker.%%n%%; sleep 0.1; until [ %%n%% -lt 397 -o -e calm ]; do sleep 0.2; done"
    recorded = {}

    def a_busy_worker(job):
        status = launch.json("status", job)
        paths = [Path(status["directory"], f"worker.{row['task']}") for row in status["tasks"] if row["state"] == "running"]
        return chance.choice([path.read_text().split() for path in paths if path.exists()] or [None])

    with slurm_cluster("--nodes", "3", "--shape", "1x2x1") as cluster:
        job = cluster.serve(launch).submit("2:2", "--grid", "n=1-400", "sh", "-c", task)
        for disturbance in [*disturbances, None]:
            if not disturbance:
                launch.write("calm", "")
            if disturbance:
                eventually(lambda: launch.json("status", job)["task_counts"]["running"] >= 3, 60)
                time.sleep(chance.uniform(0, 0.3))
                host, worker = eventually(lambda: a_busy_worker(job))
            if disturbance == "crash":
                cluster.lose(host)
            elif disturbance == "worker":
                cluster.on(host, "sh", "-c", f"kill -9 {worker}")
            elif disturbance == "time":
                cluster.end_time_of(job)
            elif disturbance == "cancel":
                launch("cancel", job)
            assert (launch("wait", job, status=None).returncode == 0) == (disturbance is None)
            eventually(lambda: not cluster("squeue", "-h"), 60)
            counts = ran()
            done = {row["task"] for row in launch.json("status", job)["tasks"] if row["state"] == "succeeded"}
            assert not done & set(recorded)
            recorded.update({number: counts[number] for number in done})
            if disturbance:
                job = launch("rerun", job, "--failed", "--no-wait").stdout.strip()
    assert recorded == dict(ran()) and sorted(recorded) == list(range(1, 401))
