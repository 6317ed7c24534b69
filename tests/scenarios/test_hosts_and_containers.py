"""Two hosts without a scheduler, in the sandbox's private network; and containers, whose engines are stand-ins."""
import json

import pytest
from conftest import AWKWARD, SANDBOX, meeting, need_two_cores, ranks_in, reports, slurm_cluster, value_of, world


@pytest.fixture(scope="module")
def cluster():
    with slurm_cluster() as cluster:
        yield cluster


@pytest.fixture
def two_hosts(launch, cluster):
    """Like ssh, the agent starts a shell in the home directory with nothing of our environment."""
    agent = launch.command("agent", f'while [[ $1 == -* ]]; do shift; done; host=$1; shift; cd; '
                                    f'exec {SANDBOX} on {cluster.directory} "$host" env -i PATH=/usr/bin:/bin HOME="$HOME" sh -c "$*"')
    launch.write("hosts", b"# two\r\nnode1 slots=2\r\n\r\nnode2:2")
    launch.env.update(LAUNCH_PLATFORM="local", OMPI_MCA_plm_rsh_agent=str(agent), HYDRA_LAUNCHER="ssh", HYDRA_LAUNCHER_EXEC=str(agent))
    return cluster.serve(launch)


@pytest.mark.parametrize("family", ["openmpi", "mpich"])
def test_ranks_on_two_hosts_get_the_environment_and_their_words(two_hosts, family):
    need_two_cores()
    two_hosts.command("mpirun", f'exec /usr/bin/mpirun.{family} "$@"')
    for setup in [], ["--setup", "export B=set"]:
        found = reports(two_hosts(*setup, "--hostfile", "hosts", "2:2", "./report.py", *AWKWARD, env={"A": "in herited", "B": "old"}).stdout)
        assert [(r["host"], r["env"]["A"], r["env"]["B"], r["cwd"], r["args"]) for r in found] == [
            (f"node{n}", "in herited", "set" if setup else "old", str(two_hosts.cwd), AWKWARD) for n in "1122"]
        assert not set(found[2]["cpus"]) & set(found[3]["cpus"])
    assert [r["host"] for r in reports(two_hosts("--hosts", "node[1-2]", "--distribution", "cyclic", "2:2", "./report.py").stdout)] == ["node1", "node2"] * 2
    assert "rank 3 on node2" in two_hosts("--hostfile", "hosts", "2:slot", "sh", "-c", '[ "$LAUNCH_RANK" != 3 ] || exit 3; exec sleep 300', status=3).stderr


def test_task_lines_on_another_host_have_the_callers_functions(two_hosts):
    two_hosts.use_mpirun("openmpi")
    two_hosts.write("tasks", "where\n" * 2)
    env = {"BASH_FUNC_where%%": "() { hostname;\n" + meeting("$(hostname)", 2) + "\n}"}
    assert sorted(two_hosts("--hostfile", "hosts", "2", "--tasks", "tasks", env=env).stdout.split()) == ["node1", "node2"]


def test_one_world_and_a_check_on_two_hosts(two_hosts, mpi_hello):
    need_two_cores()
    assert ranks_in(two_hosts("--hostfile", "hosts", "--transport", "ucx", "2:2", mpi_hello["openmpi"]).stdout) == world(4)
    assert "node[1-2] (2 nodes)" in two_hosts("check", "2:2", "--hostfile", "hosts").stdout
    two_hosts.refused("--hostfile", "hosts", "2:3", "true", saying=["node1", "2 slots"])


def test_hosts_with_unlike_slots_each_plan_for_themselves(two_hosts):
    need_two_cores()
    found = reports(two_hosts("--hosts", "node1:2,node2:1", "2:slot", "./report.py").stdout)
    assert [(r["host"], r["env"]["LAUNCH_LOCAL_SIZE"]) for r in found] == [("node1", "2"), ("node1", "2"), ("node2", "1")]
    assert len(found[2]["cpus"]) > len(found[0]["cpus"])


@pytest.mark.parametrize("engine, mount", [("apptainer", "/data:/d"), ("shifter", "--volume=/data:/d"), ("podman-hpc", "/data:/d")])
def test_binding_and_variables_reach_the_program_in_a_container(launch, engine, mount):
    need_two_cores()
    launch.stand_in("containers", engine)
    outside = reports(launch("1:2", "./report.py", env={"CUDA_VISIBLE_DEVICES": "GPU-a,GPU-b"}).stdout)
    env = {"CUDA_VISIBLE_DEVICES": "GPU-a,GPU-b", "IMAGE": "image.sif", "MOUNTS": "/data:/d"}
    inside = reports(launch("--container", engine, "1:2", "./report.py", *AWKWARD, env=env).stdout)
    holdings = lambda found: [(r["cpus"], r["env"]["OMP_NUM_THREADS"], r["env"]["CUDA_VISIBLE_DEVICES"], r["env"]["LAUNCH_RANK"]) for r in found]
    assert holdings(inside) == holdings(outside) and inside[0]["args"] == AWKWARD and mount in json.loads(inside[0]["env"]["ENGINE_WORDS"])


def test_under_pyxis_the_wrapper_is_mounted(launch):
    argv = launch.dry("--platform", "sapling2", "--container", "pyxis", "--image", "reg#img", "--mount", "/a", "--env", "K=v", "1", "app")["steps"][0]["argv"]
    binary = argv[argv.index("bind") - 1]
    [mounts] = [word.split("=")[1].split(",") for word in argv if word.startswith("--container-mounts=")]
    assert {f"{binary}:{binary}", "/a:/a"} <= set(mounts) and {"--container-image=reg#img", "--container-env=K"} <= set(argv[:argv.index("bind")])
    launch.only()
    launch.refused("--image", "x.sif", "1", "app", saying=["x.sif", "--container"])
    launch.refused("--container", "apptainer", "--image", "x", "--mount", "data", "1", "app", saying=["--mount", "'data'"])


def test_hydra_is_told_of_a_failure_that_it_missed(launch):
    launch.command("mpirun", 'exec /usr/bin/mpirun.mpich "$@"')
    # The child keeps the failed rank's streams to Hydra open, so Hydra has no cause to look.
    script = '[ "$LAUNCH_RANK" = 1 ] || exec sleep 300; sleep 300 >/proc/$PPID/fd/1 2>/proc/$PPID/fd/2 & sleep 0.2; exit 3'
    assert "rank 1" in launch("1:2", "sh", "-c", script, status=3, timeout=30).stderr


def test_a_hostfile_keeps_how_its_hosts_are_reached(launch):
    launch.write("ssh", 'a port=2222\nb slots=2\na username=me\n')
    launch.write("hydra", "a:2 ifhn=a-ib user=me\nb:2\n")
    written = lambda file, family: launch.dry("--hostfile", file, "--mpi", family, "2:2", "true")["files"]["hosts"]
    assert written("ssh", "openmpi") == "a slots=2 username=me port=2222\nb slots=2\n"
    assert written("hydra", "mpich") == "a:2 user=me ifhn=a-ib\nb:2\n"
    launch.refused("--hostfile", "ssh", "--mpi", "mpich", "2:2", "true", saying=["port=2222", ".ssh/config"])


def test_ssh_is_told_the_port_and_the_user(two_hosts):
    agent = two_hosts.command("agent", 'echo "$@" >>"$HOME/calls"; exit 255')
    two_hosts.write("hosts", "node1 slots=2 port=2222 username=me\n")
    two_hosts("--hostfile", "hosts", "1:2", "true", status=None, env={"OMPI_MCA_plm_rsh_agent": str(agent)})
    assert "me@node1 -p 2222 " in (two_hosts.home / "calls").read_text()


@pytest.mark.parametrize("family", ["openmpi", "mpich"])
@pytest.mark.parametrize("ranks", [1, 2, 4])
def test_tasks_on_two_hosts(two_hosts, mpi_hello, family, ranks):
    text = two_hosts("--hostfile", "hosts", "2:2", "--ranks-per-task", ranks, "--grid", "n=1-3", mpi_hello[family]).stdout
    assert ranks_in(text) == sorted(world(ranks) * 3)
