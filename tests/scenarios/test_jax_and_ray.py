"""JAX and Ray on two Slurm nodes. TEST_PYTHON names a prefix that has them, such as one with conda-forge's jax and ray-core."""
import pytest
from conftest import slurm_cluster, with_package

ALL_REDUCE = """import jax
jax.distributed.initialize()
total = jax.pmap(lambda x: jax.lax.psum(x, "i"), axis_name="i")(jax.numpy.array([jax.process_index() + 1]))
print(f"sum {int(total[0])} of {jax.process_count()}")
"""
TASKS = """import os, subprocess, sys, ray
ray.init()
where = ray.remote(lambda: os.uname()[1])
print("hosts", *sorted(ray.get(where.options(resources={"node:" + node["NodeManagerAddress"]: 0.01}).remote()) for node in ray.nodes()))
print("cpus", ray.cluster_resources()["CPU"])
stranger = subprocess.run([sys.executable, "-c", "import ray; ray.init()"], env={**os.environ, "RAY_AUTH_TOKEN": "other"}, capture_output=True)
print("open" if stranger.returncode == 0 else "closed")
sys.exit(7)
"""


@pytest.fixture(scope="module")
def cluster():
    with slurm_cluster("--shape", "1x2x1") as cluster:
        yield cluster


def test_each_rank_is_told_to_use_the_gpus_that_it_sees(launch):
    ids = lambda *args: [rank["env"]["JAX_LOCAL_DEVICE_IDS"] for rank in launch.json("plan", "--platform", "perlmutter", "--runtime", "jax", *args)["ranks"]]
    assert [ids("1:4"), ids("1:2"), ids("1:2", "--gpu-visibility", "all")] == [["0"] * 4, ["0,1"] * 2, ["0,2", "1,3"]]


@pytest.mark.parametrize("args", [["2"], ["--platform", "local", "--mpi", "none", "1:2"]], ids=["srun", "fork"])
def test_a_jax_all_reduce(site, args):
    site.write("sum.py", ALL_REDUCE)
    assert with_package(site, "jax")("--runtime", "jax", *args, "sum.py", timeout=300).stdout.count("sum 3 of 2\n") == 2


def test_a_ray_task_on_each_node(site, cluster):
    site.write("tasks.py", TASKS)
    lines = with_package(site, "ray")("--runtime", "ray", "--mem", "2G", "2", "tasks.py", status=7, timeout=300).stdout.splitlines()
    assert {"hosts node1 node2", "closed"} <= set(lines) and lines.count("cpus 4.0") == 1
    assert not any("raylet" in cluster.on(node, "ps", "-eo", "comm") for node in ("node1", "node2"))
