"""The check before the start, spares and the memory of bad nodes, on a real Slurm of four nodes."""
import os
import shutil
import subprocess
import time

import pytest
from conftest import TESTS, eventually, need, slurm_cluster

NOT_NODE2 = ["--node-check", "[ $(hostname) != node2 ] || { echo /tmp is full; exit 1; }"]
SAY_WHERE = ["sh", "-c", "echo $(hostname) attempt ${LAUNCH_ATTEMPT-none}"]


def four_nodes(*options):
    return slurm_cluster("--nodes", "4", "--shape", "1x2x1", *options)


@pytest.fixture(scope="module")
def cluster():
    with four_nodes() as cluster:
        yield cluster


@pytest.fixture
def own_cluster(launch):
    """For a test that breaks it."""
    launch.env["LAUNCH_OVERSUBSCRIBE"] = "1"
    with four_nodes("--set", "SlurmdTimeout=6") as cluster:
        cluster.serve(launch)
        yield cluster


def bad_nodes(user, *run):
    return {node["host"]: node["reason"] for node in user.json("status", *run)["bad_nodes"]}


def remembered(user):
    return [node["host"] for node in user.json("nodes")["nodes"]]


def lines(result):
    return sorted(result.stdout.splitlines())


def remember(user, host, age=0, cluster="sandbox"):
    user.write(user.home / f".local/state/launch-nodes/{cluster}/{host}",
               f"launch-node-1 blamed {cluster} {host} {int(time.time()) - age} 1 0 =lacks%20a%20GPU = job 7\n")


def empty_directory(user):
    (user.home / "empty").mkdir(exist_ok=True)
    return user.home / "empty"


def test_a_node_that_lacks_the_working_directory_starts_nothing_and_is_named(site, cluster):
    with cluster.mounted("node2", empty_directory(site), site.cwd):
        (site.cwd / "deep").mkdir()
        result = site("--output-dir", site.home, "3", "sh", "-c", "hostname; sleep 60", cwd=site.cwd / "deep", status=125)
    assert "node2" not in result.stdout and f"node2 lacks the working directory {site.cwd}/deep" in result.stderr.splitlines()[-1]
    assert list(bad_nodes(site)) == remembered(site) == ["node2"]


def test_a_node_that_cannot_even_start_launch_is_named(site, cluster):
    with cluster.mounted("node3", empty_directory(site), site.cwd):
        site("4", "sleep", "60", status=125)
        assert bad_nodes(site)["node3"].startswith("lacks the output directory")
        site("nodes", "forget")
        site("4", "--grid", "n=1-20", "true", "%%n%%")
        assert list(bad_nodes(site)) == ["node3"]


@pytest.mark.parametrize("program", ["app", "app.py"])
def test_a_node_that_lacks_the_program_is_named(site, cluster, program):
    path = site.write(f"tools/{program}", "#!/usr/bin/python3\nimport time; time.sleep(60)\n")
    with cluster.mounted("node2", empty_directory(site), path.parent):
        site("3:2", path, status=127)
    assert bad_nodes(site) == {"node2": f"lacks the program {path}"}


def test_what_every_node_lacks_is_no_nodes_fault(site):
    site("3", "--spares", "1", "no-such-program", status=127)
    assert bad_nodes(site) == {}
    assert "3 of 3 nodes failed the check" in site("3", "--spares", "1", "--node-check", "false", "true", status=125).stderr
    assert bad_nodes(site) == {} and remembered(site) == [] and site.json("status")["attempt"] == 1


def test_a_node_with_less_memory_than_its_peers_is_named(site, cluster):
    with cluster.mounted("node3", site.write("meminfo", "MemTotal: 1048576 kB\n"), "/proc/meminfo"):
        site("3", "--node-check", "off", "sleep", "1")
        site("3", "sleep", "60", status=125)
    assert bad_nodes(site)["node3"].startswith("has 1.0 GiB of memory, where its peers have")


def test_a_node_that_slurm_knows_to_be_smaller_is_fine(site, cluster):
    sinfo = shutil.which("sinfo")
    site.command("sinfo", f"{sinfo} \"$@\" | sed '/^node3|/s/256000/1000/'")
    with cluster.mounted("node3", site.write("meminfo", "MemTotal: 1048576 kB\n"), "/proc/meminfo"):
        site("3", "sleep", "1")
    assert bad_nodes(site) == {}


@pytest.mark.extra
def test_a_node_that_lacks_a_gpu_is_named(launch):
    launch.env["LAUNCH_OVERSUBSCRIBE"] = "1"
    with four_nodes("--gpus", "2") as cluster:
        for node in range(1, 5):
            for gpu in range(1 if node == 2 else 2):
                launch.write(f"driver{node}/nvidia/gpus/0000:0{gpu}:00.0/information", f"Device Minor: {gpu}\n")
            cluster.on(f"node{node}", "mount", "--bind", launch.cwd / f"driver{node}", "/proc/driver")
        result = cluster.serve(launch)("3:gpu", "--spares", "1", "sh", "-c", "[ $LAUNCH_ATTEMPT = 2 ] || exec sleep 60; hostname")
        assert lines(result) == ["node1", "node1", "node3", "node3", "node4", "node4"]
        assert bad_nodes(launch) == {"node2": "has 1 GPU, where its peers have 2"}
        launch("together", "2:gpu", "sleep", "2", ":", "1:2", "--no-gpu", "sleep", "2")


@pytest.mark.extra
def test_a_node_that_hangs_on_its_hardware_is_named(site, cluster):
    gpu = site.write("driver/nvidia/gpus/0000:00:00.0/name", "").parent
    os.mkfifo(gpu / "information")
    with cluster.mounted("node2", site.cwd / "driver", "/proc/driver"):
        site("3", "--file-wait", "5s", "sleep", "100", status=125)
    assert bad_nodes(site)["node2"].startswith("hung for 10s on its CPUs")


@pytest.mark.extra
def test_a_node_that_hangs_before_its_watcher_starts_is_named(launch, own_cluster):
    os.mkfifo(launch.cwd / "never")
    own_cluster.on("node3", "mount", "--bind", launch.cwd / "never", "/proc/meminfo")
    launch("3", "--file-wait", "2s", "sleep", "100", status=125)
    assert bad_nodes(launch) == {"node3": "had not started its ranks 20s after its peers"}


def test_the_users_check_runs_once_on_each_node_before_any_of_its_ranks(site):
    check = "sleep 1; echo $(hostname) >>checked.$(hostname)"
    result = site("2:2", "--node-check", check, "--sweep", "1,2", "sh", "-c", ": %%VALUE%%; cat checked.$(hostname)")
    assert lines(result) == ["node1"] * 4 + ["node2"] * 4


def test_the_users_check_has_a_time_limit(site):
    site("3", "--deadline", "2s", "--node-check", "[ $(hostname) != node3 ] || sleep 600", "sleep", "60", status=125)
    assert "did not finish the check" in bad_nodes(site)["node3"]


def test_the_users_check_also_runs_without_a_scheduler(launch):
    assert "failed the check 'echo no disk; false' with status 1: 'no disk'" in launch("1", "--node-check", "echo no disk; false", "true", status=125).stderr
    assert launch("1", "--node-check", "touch checked", "ls", "checked").stdout == "checked\n" and remembered(launch) == []


def test_a_spare_replaces_a_node_that_fails_the_check(site):
    result = site("3", "--spares", "1", *NOT_NODE2, *SAY_WHERE)
    assert "4 whole nodes (1 rank each; 1 of them spare)" in result.stderr and "at most 4 node-hours" in result.stderr
    assert [line for line in lines(result) if line.endswith("2")] == [f"node{n} attempt 2" for n in (1, 3, 4)]
    assert "node2 attempt 1" not in result.stdout and "which cost a spare" in result.stderr.splitlines()[-1]
    assert "/tmp is full" in bad_nodes(site)["node2"] and site.json("status")["attempt"] == 2


def test_calling_the_nodes_after_a_failure_leaves_the_users_logs_alone(site):
    site("3", "--spares", "1", "--starter-arg=--output=rank%t.log", "sh", "-c", "echo mine; sleep 1; kill -9 $PPID; sleep 60", status=None)
    assert (site.cwd / "rank1.log").read_text().startswith("mine") and bad_nodes(site) == {}


def test_spares_and_exclude_work_inside_an_allocation(site):
    site.write("job", "#!/bin/bash\nlaunch 2 --spares 1 \"$@\" >spare && launch 2 --exclude node[1,3] hostname >left\n"
                      "launch 3 --spares 2 true 2>refusal; true\n")
    site.run("sbatch", "--wait", "-N4", "--exclusive", "job", *NOT_NODE2, *SAY_WHERE)
    assert {"node1 attempt 2", "node3 attempt 2"} <= set((site.cwd / "spare").read_text().splitlines())
    assert sorted((site.cwd / "left").read_text().split()) == ["node2", "node4"]
    assert "--spares for 2 more" in (site.cwd / "refusal").read_text()


def test_a_spare_that_is_too_small_and_a_name_that_is_no_node_are_refused(site):
    assert "has only 1 CPU on node3" in site.run("salloc", "-N3", "-n5", "launch", "2:2", "--spares", "1", "true", status=2).stderr
    site.refused("--exclude", "node[4-5]", "1", "true", saying=["--exclude", "no node node5"])


def test_a_requeued_job_is_kept_off_the_node_that_failed_its_check(site, cluster):
    job = site.submit("3", "--requeue", *NOT_NODE2, *SAY_WHERE)
    eventually(lambda: cluster("squeue", "-h", "-j", job, "-o", "%T %x").strip() == "PENDING node2", 60)
    cluster.hurry(job)
    site("wait", job)
    assert "node4 attempt 2" in site("logs", job).stdout and list(bad_nodes(site, job)) == ["node2"]


def test_the_next_jobs_leave_a_blamed_node_out_until_it_is_forgotten(site):
    site("2", *NOT_NODE2, "sleep", "60", status=125)
    ticket = site("nodes").stdout
    assert "node2 (cluster sandbox), 20" in ticket and f"job {site.json('status')['id']}" in ticket and "/tmp is full" in ticket
    result = site("3", "hostname")
    assert lines(result) == ["node1", "node3", "node4"] and result.stderr.count("leaving out node2") == 1
    assert lines(site("rerun")) == ["node1", "node3", "node4"]
    site("nodes", "forget", "node2")
    assert remembered(site) == [] and lines(site("2", "hostname")) == ["node1", "node2"]


def test_what_is_remembered_gives_way(site):
    for host in "node1", "gone":
        remember(site, host)
    remember(site, "node2", age=25 * 3600)
    remember(site, "node3", cluster="another")
    site.write(site.home / ".local/state/launch-nodes/sandbox/node4", "launch-node-2 whatever\n")
    assert lines(site("3", "hostname")) == ["node2", "node3", "node4"]
    assert len(lines(site("4", "hostname"))) == 4
    assert lines(site("1", "--scheduler-arg", "--nodelist=node1", "hostname")) == ["node1"]
    assert lines(site("2", "--scheduler-arg", "--exclude=node2", "hostname")) == ["node3", "node4"]
    assert lines(site("1", "--exclude", "node[2-3]", "hostname")) == ["node4"]
    assert "a later launch wrote it" in site("nodes").stderr


@pytest.mark.extra
def test_a_remembered_node_is_used_where_the_others_are_down(launch, own_cluster):
    remember(launch, "node1")
    own_cluster("scontrol", "update", "nodename=node4", "state=drain", "reason=test")
    assert lines(launch("3", "hostname")) == ["node1", "node2", "node3"]


@pytest.mark.parametrize("platform, words, saying", [
    ("polaris", "--spares 1", "PBS"), ("summit", "--spares 1", "LSF"), ("tuolumne", "--spares 1", "Flux"),
    ("polaris", "--exclude a", "PBS"), ("summit", "--exclude a", "LSF"), ("tuolumne", "--exclude a", "Flux"),
    ("local", "--hosts a,b,c --spares 1", "named hosts"), ("local", "--hosts a,b --exclude b", "--exclude"),
    ("perlmutter", "--spares 1 --runtime none", "--runtime none"), ("perlmutter", "--spares -1", "'-1'"),
    ("perlmutter", "--exclude a[", "--exclude"), ("perlmutter", "--node-check true --runtime none", "--node-check")])
def test_what_cannot_be_done_is_refused_by_name(launch, platform, words, saying):
    launch.refused("--dry-run", "--platform", platform, "-A", "x", *words.split(), "2", "app", saying=[saying])


def lose_node_halfway(user, lose, *words):
    user.write("hold", "")
    job = user.submit(*words)
    eventually(lambda: "halfway" in user("logs", job).stdout, 120)
    lose("node2")
    (user.cwd / "hold").unlink()
    user("wait", job)
    return job


def result_in(text):
    return [line for line in text.splitlines() if line.startswith(("result", "from step"))]


@pytest.mark.extra
@pytest.mark.parametrize("starter", ["srun", "mpirun"])
def test_an_mpi_program_goes_on_with_a_spare_and_gets_the_same_result(launch, own_cluster, starter):
    """Not with MPICH 4.0, in which such a program hangs in MPI_Finalize over TCP about one time in three, under any starter."""
    need(shutil.which("mpicc.openmpi"), "needs Debian's openmpi")
    subprocess.run(["mpicc.openmpi", "-o", launch.cwd / "md", TESTS / "programs/checkpointing.c"], check=True)
    launch.use_mpirun("openmpi")
    undisturbed = result_in(launch("3", "--starter", starter, "./md", "first", "10").stdout)[-1]
    job = lose_node_halfway(launch, own_cluster.lose, "3", "--starter", starter, "--spares", "1", "./md", "second", "10")
    assert result_in(launch("logs", job).stdout) == ["from step 0", "from step 5", undisturbed]
    assert list(bad_nodes(launch, job)) == remembered(launch) == ["node2"]


TRAINING = """import os, time, torch, torch.distributed as dist
dist.init_process_group("gloo")
step, weight = torch.load("state") if os.path.exists("state") else (0, torch.ones(1))
leads = dist.get_rank() == 0
leads and print("from step", step, "after restarts:", os.environ["TORCHELASTIC_RESTART_COUNT"])
for step in range(step + 1, 11):
    weight = weight * 0.9 + dist.get_rank() * step
    dist.all_reduce(weight)
    leads and torch.save((step, weight), "state")
    leads and step == 5 and print("halfway")
    while step == 5 and os.path.exists("hold"):
        time.sleep(0.05)
leads and print("result", weight.item())
dist.barrier()
"""


@pytest.mark.extra
def test_pytorch_goes_on_with_a_spare_and_gets_the_same_result(launch, own_cluster):
    need(subprocess.run(["/usr/bin/python3", "-c", "import torch"], check=False).returncode == 0, "needs Debian's python3-torch")
    launch.write("train.py", TRAINING)
    undisturbed = result_in(launch("2", "--runtime", "torch", "train.py").stdout)[-1]
    (launch.cwd / "state").unlink()
    # Its other rank fails at once, long before Slurm notices.
    job = lose_node_halfway(launch, own_cluster.crash, "2", "--runtime", "torch", "--spares", "1", "train.py")
    assert result_in(launch("logs", job).stdout) == ["from step 0 after restarts: 0", "from step 5 after restarts: 1", undisturbed]


@pytest.mark.parametrize("starter, family", [("srun", "openmpi"), ("mpirun", "openmpi"), ("mpirun", "mpich")])
def test_ranks_meet_at_the_spare_that_replaces_their_first_node(site, starter, family):
    site.use_mpirun(family)
    show = ["sh", "-c", "echo $LAUNCH_ATTEMPT $RANK $(hostname) $MASTER_ADDR"]
    result = site("2", "--spares", "1", "--runtime", "torch", "--starter", starter, "--node-check", "[ $(hostname) != node1 ]", *show)
    assert [line for line in lines(result) if line.startswith("2")] == ["2 0 node2 node2", "2 1 node3 node2"]


def start_sleepers(user, *words):
    job = user.submit(*words, "sh", "-c", "touch up.$LAUNCH_ATTEMPT.$(hostname); sleep 600")
    return job, lambda count: eventually(lambda: len(list(user.cwd.glob("up.*"))) == count, 60)


@pytest.mark.extra
def test_with_no_spare_left_the_run_has_lost_a_node(launch, own_cluster):
    job, await_ranks = start_sleepers(launch, "3", "--spares", "1")
    await_ranks(3)
    own_cluster.lose("node2")
    await_ranks(6)
    own_cluster.lose("node3")
    assert "no spare could take its place" in launch("wait", job, status=125).stderr
    assert launch.state(job) == "node lost" and sorted(bad_nodes(launch, job)) == ["node2", "node3"]


@pytest.mark.extra
def test_losing_the_first_node_loses_the_run_and_says_so(launch, own_cluster):
    job, await_ranks = start_sleepers(launch, "2", "--spares", "1")
    await_ranks(2)
    own_cluster.lose("node1")
    assert "the run was lost" in launch("wait", job, status=125).stderr
    assert launch.state(job) == "node lost" and remembered(launch) == ["node1"]


@pytest.mark.extra
def test_a_job_without_a_driver_is_ended_though_nobody_follows_it(launch, own_cluster):
    job = launch.submit("2", "--spares", "1", "sleep", "600")
    eventually(lambda: "launch-guard" in own_cluster("squeue", "-s", "-o", "%j"))
    eventually(lambda: own_cluster.on("node3", "sh", "-c", "pgrep -f 'drive .* guard$' || true"))
    own_cluster.lose("node1")
    eventually(lambda: own_cluster("squeue", "-h", "-t", "running") == "", 60)
    assert "the run was lost" in launch("wait", job, status=125).stderr


@pytest.mark.extra
def test_a_plain_job_that_loses_a_node_names_it(launch, own_cluster):
    job, await_ranks = start_sleepers(launch, "3")
    await_ranks(3)
    own_cluster.lose("node3")
    assert "set aside: node3 was lost" in launch("wait", job, status=125).stderr and remembered(launch) == ["node3"]


@pytest.mark.extra
def test_losing_the_first_node_falls_back_on_requeueing(launch, own_cluster):
    job = launch.submit("2", "--spares", "1", "--requeue", "sh", "-c", "touch up; [ $LAUNCH_ATTEMPT = 2 ] || sleep 600")
    eventually((launch.cwd / "up").exists)
    own_cluster.lose("node1")
    eventually(lambda: launch.state(job) == "pending", 60)
    own_cluster.hurry(job)
    launch("wait", job)
    assert list(bad_nodes(launch, job)) == ["node1"]
