"""Which hosts a step gets, and that each of them keeps its own GPUs. Slurm 26.05 orders this cluster's nodes 3, 4, 1, 2."""
import collections

import pytest
from conftest import eventually, meeting, reports, slurm_cluster

TOPOLOGY = "SwitchName=a Nodes=node[3-4]\nSwitchName=b Nodes=node[1-2]\nSwitchName=top Switches=a,b\n"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    topology = tmp_path_factory.mktemp("topology") / "topology.conf"
    topology.write_text(TOPOLOGY)
    with slurm_cluster("--nodes", "4", "--shape", "1x2x1", "--gpus", "2", "--topology", str(topology)) as cluster:
        yield cluster


def ranks_by_task(text):
    tasks = collections.defaultdict(list)
    for rank in reports(text):
        tasks[rank["env"]["LAUNCH_TASK"]].append(rank)
    return sorted(tasks.values(), key=lambda ranks: ranks[0]["host"])


def in_allocation(site, *words):
    return reports(site.run("salloc", "-N4", "--exclusive", "launch", "--no-gpu", *words, "report.py").stdout)


@pytest.mark.parametrize("ranks", [2, 3], ids=["fitting", "overcommitted"])
def test_rank_0_is_where_the_others_look_for_it(site, ranks):
    found = in_allocation(site, "--runtime", "torch", f"4:{ranks}")
    assert {rank["env"]["MASTER_ADDR"] for rank in found} == {found[0]["host"]}
    assert [rank["host"] for rank in found] == [f"node{node}" for node in "1234" for _ in range(ranks)]


@pytest.mark.parametrize("runtime, variable", [("jax", "JAX_COORDINATOR_ADDRESS"), ("ray", "RAY_ADDRESS")])
def test_jax_and_ray_find_rank_0_too(site, runtime, variable):
    site.command("python3", f'echo "$LAUNCH_RANK $(hostname) ${{{variable}%:*}}"')
    lines = site("--runtime", runtime, "--no-gpu", "4:1", "report.py").stdout.splitlines()
    assert sorted(lines) == [f"{rank} node{rank + 1} node1" for rank in range(4)]


@pytest.mark.parametrize("starter", ["srun", "mpirun"])
def test_each_task_meets_on_its_own_first_host(site, starter):
    script = f"{meeting('%%n%%', 2)}; ./report.py"
    text = site("--runtime", "torch", "--starter", starter, "--no-gpu", "4:2", "--ranks-per-task", "4", "--task-time", "1m", "--grid", "n=1-2",
                "sh", "-c", script).stdout
    meetings = [(ranks[0]["host"], {rank["env"]["MASTER_ADDR"] for rank in ranks}) for ranks in ranks_by_task(text)]
    assert meetings == [("node1", {"node1"}), ("node3", {"node3"})]


def test_tasks_that_could_not_find_rank_0_are_refused(launch):
    launch.refused("--dry-run", "--platform", "tuolumne", "-A", "x", "--runtime", "torch", "4:4", "--ranks-per-task", "8", "--grid", "n=1-2", "a.py", "%%n%%",
                   saying=["--runtime", "rank 0", "flux"])


def test_an_overcommitted_last_node_gets_the_rest(site):
    found = in_allocation(site, "--total-ranks", "5", "2:3")
    assert list(collections.Counter(rank["host"] for rank in found).values()) == [3, 2]


@pytest.mark.parametrize("family", ["openmpi", "mpich"])
def test_under_mpirun_each_host_keeps_its_own_gpu_mask(site, cluster, family):
    site.run("sbatch", "-w", "node1", "--gres=gpu:1", "--mem=1", "--wrap", "touch held; sleep 600")
    eventually((site.cwd / "held").exists)
    script = 'echo "$(hostname) $CUDA_VISIBLE_DEVICES $A"'
    text = site("--mpi", family, "--starter", "mpirun", "--scheduler-arg=--nodelist=node[1-2]", "--mem", "1G", "--cores-per-rank", "1", "--gpus-per-rank", "1",
                "2:1", "sh", "-c", script, env={"A": "passed on"}, timeout=60).stdout
    assert sorted(text.splitlines()) == ["node1 1 passed on", "node2 0 passed on"]
