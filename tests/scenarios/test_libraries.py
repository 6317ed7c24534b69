"""The variables and flags that communication libraries, PyTorch and Legate are given."""
import json

import pytest
from conftest import CPUS, TESTS, need_two_cores, reports, slurm_cluster

TWO_SOCKETS = ["--topology", TESTS / "fixtures/two_sockets.xml"]


def variables(launch, *args, **env):
    return launch.json("plan", *args, env=env)["ranks"][0]["env"]


def test_no_nic_is_hidden_from_nccl(launch):
    assert "FI_CXI_DEVICE_NAME" not in variables(launch, "2:4", "--platform", "perlmutter")
    assert "NCCL_IB_HCA" not in variables(launch, "1:2", *TWO_SOCKETS)
    assert launch("bind", "--launcher", "local", "--nics", "cxi1", "--", "printenv", "FI_CXI_DEVICE_NAME").stdout == "cxi1\n"


@pytest.mark.parametrize("place, env", [("../ucx.conf", {}), ("ucx.conf", {}), ("conf/ucx.conf", {"UCX_CONFIG_DIR": "conf"}), ("ucx/etc/ucx/ucx.conf", {"LD_LIBRARY_PATH": "ucx/lib"})])
def test_a_ucx_conf_wins(launch, place, env):
    launch.write("ucx/lib/libucs.so", "")
    launch.write(place, "# UCX_NET_DEVICES=mlx5_7:1\nUCX_TLS=rc\n")
    assert variables(launch, "1:2", *TWO_SOCKETS, **env)["UCX_NET_DEVICES"] == "mlx5_0:1"
    launch.write(place, "UCX_NET_DEVICES = mlx5_7:1\r\n")
    assert "UCX_NET_DEVICES" not in variables(launch, "1:2", *TWO_SOCKETS, **env)


def test_legate_is_given_no_nics_where_the_site_names_them(launch):
    argv = lambda platform: launch.dry("--platform", platform, "--runtime", "legate", "2:4", "a.py")["steps"][0]["argv"]
    assert "--nic-bind" in argv("lassen") and "--nic-bind" not in argv("perlmutter")
    launch.write("../.nccl.conf", "NCCL_IB_HCA=mlx5_0\n")
    assert "--nic-bind" not in argv("lassen")


@pytest.mark.parametrize("args, policy", [(["2:1"], "BLOCK"), (["2:8", "--no-bind"], "BLOCK"), (["2:8"], "NUMA")])
def test_frontiers_nic_policy_holds_where_it_can(launch, args, policy):
    assert variables(launch, *args, "--platform", "frontier", MPICH_OFI_NIC_POLICY="NUMA").get("MPICH_OFI_NIC_POLICY", "NUMA") == policy


def test_no_gpu_hides_intels_too(launch):
    assert variables(launch, "1", "--platform", "aurora", "--no-gpu")["ZE_AFFINITY_MASK"] == "-1"


def test_ranks_look_as_under_torchrun(launch):
    env = reports(launch("--runtime", "torch", "1:2", "report.py", env={"MASTER_ADDR": "gone"}).stdout)[1]["env"]
    assert {"MASTER_ADDR": "127.0.0.1", "ROLE_RANK": "1", "ROLE_WORLD_SIZE": "2", "ROLE_NAME": "default", "TORCHELASTIC_RESTART_COUNT": "0",
            "TORCHELASTIC_MAX_RESTARTS": "0"}.items() <= env.items() and env["TORCHELASTIC_RUN_ID"]
    assert launch("--runtime", "torch", "--env", "MASTER_ADDR=mine", "1", "printenv", "MASTER_ADDR", env={"MASTER_ADDR": "gone"}).stdout == "mine\n"


def test_torch_reaches_a_node_whose_name_is_no_host(launch):
    with slurm_cluster("--set", "NodeName=cloud-[1-2] NodeHostName=node[1-2] NodeAddr=10.213.0.[1-2] CPUs=2") as cluster:
        assert cluster.serve(launch)("--runtime", "torch", "2", "printenv", "MASTER_ADDR").stdout == "10.213.0.1\n" * 2


def test_legate_is_sized_on_a_node_that_nobody_described(launch):
    launch.stand_in_schedulers()
    launch.stand_in("legate", "legate")
    [rank] = reports(launch("--platform", "lsf", "--no-openmp", "1", "report.py", env={"CUDA_VISIBLE_DEVICES": "0,1"}).stdout)
    flags = json.loads(rank["env"]["LEGATE_FLAGS"])
    assert flags["gpus"] == 2 and flags["sysmem"] > 0


def test_check_tries_the_tables_that_legate_binds_by(launch):
    need_two_cores()
    launch.stand_in("legate", "legate")
    launch.write("two.toml", f'scheduler = "slurm"\n[node_types.a]\ncores = [{{cpus = "{CPUS[0]},{CPUS[-1]}", numa = 0}}]')
    with slurm_cluster() as cluster:
        check = lambda **how: cluster.serve(launch)("check", "1:2", "--platform", "two.toml", "--runtime", "legate", **how).stdout
        assert "ok: 2 ranks" in check(env={"STAND_IN_BINDS": "1"})
        assert f"not the planned {CPUS[0]}" in check(status=1)


def test_legate_finds_its_rank_under_fork(launch):
    launch.stand_in("legate", "legate")
    found = reports(launch("--starter", "fork", "1:2", "report.py").stdout)
    assert [rank["env"]["MV2_COMM_WORLD_LOCAL_RANK"] for rank in found] == ["0", "1"]
