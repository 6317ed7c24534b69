"""The built-in machines, and users' own, as dry runs and plans. TEST_REWRITE=1 rewrites the golden files."""
import os
import re
import subprocess

import pytest
from conftest import LAUNCH, TESTS, need, reports, value_of

MACHINES = "summit lassen perlmutter pizdaint sapling2 frontier lumi alps polaris aurora tuolumne leonardo juwels-booster jupiter".split()


def cpus(text):
    ranges = [[int(end) for end in part.split("-")] for part in text.split(",")]
    return {cpu for ends in ranges for cpu in range(ends[0], ends[-1] + 1)}


@pytest.mark.parametrize("name, mode", [(name, "batch") for name in MACHINES] + [(name, "interactive") for name in MACHINES[:5]])
def test_the_dry_run_is_as_recorded(launch, name, mode):
    emulator = os.environ.get("TEST_EMULATOR", "").split()
    env = {"PATH": "", "DRY_RUN": "1", "PLATFORM": name, "ACCOUNT": "x", "INTERACTIVE": str(mode == "interactive"), "SCRATCH": "/runs"}
    text = launch.run(*emulator, LAUNCH, "2:4", "prog.py", env=env, cwd="/").stdout.replace(LAUNCH, "/bin/launch")
    text = re.sub(r"launch-[0-9a-f]{16}", "launch-0000000000000000", re.sub(r"\d{4}/\d\d/\d\d/\d{6}", "YYYY/MM/DD/HHMMSS", text))
    golden = TESTS / f"golden/{name}.{mode}.txt"
    if os.environ.get("TEST_REWRITE"):
        golden.write_text(text)
    assert text == golden.read_text() and not os.path.exists("/runs")


FRONTIER = {"4": "1-7", "5": "9-15", "2": "17-23", "3": "25-31", "6": "33-39", "7": "41-47", "0": "49-55", "1": "57-63"}
GRACE = {"0": "0-71", "1": "72-143", "2": "144-215", "3": "216-287"}
RECOMMENDED = {
    "summit": {str(gpu): ",".join(str(first + 4 * core) for core in range(7)) for gpu, first in enumerate([0, 28, 56, 88, 116, 144])},
    "lassen": {str(gpu): ",".join(str(first + 4 * core) for core in range(10)) for gpu, first in enumerate([8, 48, 96, 136])},
    "perlmutter": {"3": "0-15", "2": "16-31", "1": "32-47", "0": "48-63"}, "frontier": FRONTIER, "lumi": FRONTIER, "alps": GRACE, "jupiter": GRACE,
    "polaris": {"3": "0-7", "2": "8-15", "1": "16-23", "0": "24-31"},
    "tuolumne": {str(gpu): ",".join(f"{24 * gpu + first}-{24 * gpu + first + 6}" for first in (1, 9, 17)) for gpu in range(4)},
    "juwels-booster": {"0": "18-23", "1": "6-11", "2": "42-47", "3": "30-35"}}


@pytest.mark.parametrize("name", RECOMMENDED)
def test_each_gpu_gets_the_cores_that_its_site_recommends(launch, name):
    ranks = {rank["gpus"][0]["id"]: set(rank["cpus"]) for rank in launch.json("plan", "2:gpu", "--platform", name)["ranks"]}
    assert ranks.keys() == RECOMMENDED[name].keys()
    for gpu, recommended in RECOMMENDED[name].items():
        assert cpus(recommended) <= ranks[gpu]


@pytest.mark.parametrize("env, count, least", [({}, 6, 16), ({"ZE_FLAT_DEVICE_HIERARCHY": "FLAT"}, 12, 8)])
def test_aurora_keeps_cards_and_tiles_on_their_socket(launch, env, count, least):
    ranks = launch.json("plan", "2:gpu", "--platform", "aurora", env=env)["ranks"]
    assert [rank["env"]["ZE_AFFINITY_MASK"] for rank in ranks] == [str(gpu) for gpu in range(count)]
    for gpu, rank in enumerate(ranks):
        assert rank["cores"] >= least and set(rank["cpus"]) <= cpus("1-51,105-155" if gpu < count // 2 else "53-103,157-207")


def test_the_plan_has_the_promised_json(launch):
    plan = launch.json("plan", "2:8", "--platform", "frontier")
    assert {"schema": 1, "platform": "frontier", "nodes": 2, "ranks_per_node": 8, "hosts": [], "idle": {"cores": 0, "gpus": 0}, "notes": []}.items() <= plan.items()
    rank = plan["ranks"][0]
    assert (rank["local_rank"], rank["cpus"], rank["numa"], rank["gpus"], rank["nics"]) == (0, list(range(1, 8)), [0], [{"id": "4", "pci": "0000:d1:00.0"}], ["cxi2"])
    assert {"ROCR_VISIBLE_DEVICES": "4", "OMP_NUM_THREADS": "7"}.items() <= rank["env"].items()


@pytest.mark.parametrize("host, env, name", [
    ("login1.summit.olcf.ornl.gov", {}, "summit"), ("lassen708", {}, "lassen"), ("login07", {"NERSC_HOST": "perlmutter"}, "perlmutter"),
    ("daint103", {}, "pizdaint"), ("daint-ln001", {}, "alps"), ("nid005001", {"CLUSTER_NAME": "daint"}, "alps"), ("sapling2.stanford.edu", {}, "sapling2"),
    ("login03.frontier.olcf.ornl.gov", {}, "frontier"), ("login03", {"LMOD_SYSTEM_NAME": "frontier"}, "frontier"), ("uan01", {}, "local"),
    ("polaris-login-02", {}, "polaris"), ("aurora-uan-0009", {}, "aurora"), ("tuolumne1001", {}, "tuolumne"), ("login01.leonardo.local", {}, "leonardo"),
    ("aurora", {}, "local"), ("jupiter", {}, "local"), ("laptop", {"SLURM_CONF": "/x"}, "slurm"), ("laptop", {"PLATFORM": "Generic"}, "local")])
def test_machines_are_told_apart(launch, host, env, name):
    need(subprocess.run(["unshare", "-ru", "true"]).returncode == 0, "needs a private host name")
    launch.command("sbatch", "exit 1")
    script = 'python3 -c "import socket, sys; socket.sethostname(sys.argv[1])" "$0" && launch platform detect'
    assert launch.run("unshare", "-ru", "sh", "-c", script, host, env=env).stdout == name + "\n"


def test_platform_list_and_show_say_what_is_retired_or_unverified(launch):
    listed = launch("platform", "list").stdout
    assert all(f"\n{name} " in listed for name in [*MACHINES, "slurm", "lsf", "pbs", "flux", "local"])
    text = launch("platform", "show", "summit").stdout
    assert "(retired)" in text and "unverified" in text and "42 cores" in text and "sources" in text
    assert "retired" not in launch("platform", "show", "frontier").stdout


def test_perlmutter_picks_its_node_type_and_queue(launch):
    submit = lambda *args: launch.dry("--platform", "perlmutter", "-A", "x", *args, "true")["submit"]
    assert value_of(submit("--no-gpu", "1:8"), "-C") == "cpu" and "--gpus-per-node" not in submit("--no-gpu", "1:8")
    assert value_of(submit("--node-type", "GPU40", "1"), "-C") == "gpu&hbm40g"
    assert value_of(submit("--queue", "debug", "1"), "-t") == "30"
    for part in submit("1/4"), submit("--gpus-per-rank", "1", "1"), submit("--cores-per-rank", "16", "1"):
        assert [value_of(part, flag) for flag in ("-q", "-c", "--gpus-per-node")] == ["shared", "32", "1"] and "--exclusive" not in part
    assert value_of(submit("010"), "-N") == "10"


def test_gpus_are_asked_for_per_node_and_the_login_nodes_mask_is_ignored(launch):
    job = launch.dry("--platform", "sapling2", "2:4", "true", env={"CUDA_VISIBLE_DEVICES": ""})
    assert value_of(job["submit"], "--gpus-per-node") == "4" and not re.search("per-task|gpu-bind|-G", job["script"] + " ".join(job["submit"]))
    assert [rank["env"]["CUDA_VISIBLE_DEVICES"] for rank in job["plan"]["ranks"]] == list("0123")


def test_all_gpus_are_listed_in_local_rank_order(launch):
    for args in ["--gpu-visibility", "all"], ["--runtime", "torch"]:
        assert {rank["env"]["CUDA_VISIBLE_DEVICES"] for rank in launch.json("plan", "1:4", "--platform", "polaris", *args)["ranks"]} == {"3,2,1,0"}
    three = launch.json("plan", "1:3", "--platform", "polaris", "--gpu-visibility", "all")["ranks"][0]
    assert three["env"]["CUDA_VISIBLE_DEVICES"] == "3,2,1,0"


def test_a_queue_is_chosen_or_named_that_takes_the_job(launch):
    queue = lambda *args: value_of(launch.dry("--platform", "polaris", "-A", "x", *args, "true")["submit"], "-q")
    assert [queue("2"), queue("8"), queue("64"), queue("-t", "24h", "2")] == ["debug", "debug-scaling", "prod", "capacity"]
    launch.refused("--platform", "polaris", "-A", "x", "--queue", "prod", "2", "true", saying=["at least 10 nodes", "--queue debug"])
    debug = launch.dry("--platform", "frontier", "-A", "x", "--queue", "debug", "1", "true")["submit"]
    assert (value_of(debug, "-p"), value_of(debug, "-q")) == ("batch", "debug")


def test_a_dry_run_without_an_account_shows_a_placeholder(launch):
    result = launch("--dry-run", "--platform", "lassen", "1", "true")
    assert "-G YOUR_ACCOUNT" in result.stdout and "warning" in result.stderr


def test_the_wrappers_line_does_not_grow_with_the_nodes(launch):
    size = lambda spec: len(" ".join(launch.dry("--platform", "frontier", "-A", "x", spec, "true")["steps"][0]["argv"]))
    assert size("9000:8") - size("2:8") < 12
    job = launch.dry("--hosts", "n[00001-20000]", "20000", "true")
    assert max(map(len, job["steps"][0]["argv"])) < 500 and job["files"]["hosts"].count("\n") == 20000


def test_a_users_profile_extends_a_built_in_one(launch):
    launch.write("profiles/mine.toml", 'extends = "perlmutter"\ndetect = [{variable = "SITE=mine"}]\n[settings]\nsetup = "echo site"\naccount = "m1"\n'
                                       '[node_types.gpu80]\nreserved_cpus = "0,16,32,48"')
    job = launch.dry("--setup", "echo own", "1:4", "true", env={"LAUNCH_PLATFORM_PATH": "profiles", "SITE": "mine"})
    assert job["plan"]["platform"] == "mine" and value_of(job["submit"], "-A") == "m1" and job["plan"]["ranks"][0]["cores"] == 15
    assert job["script"].index("echo site") < job["script"].index("echo own")
    launch.write("own.toml", 'extends = "perlmutter"\n[settings]\nqueue = "debug"')
    assert value_of(launch.dry("--platform", "own.toml", "--interactive", "1", "true")["submit"], "-q") == "interactive"


@pytest.mark.parametrize("text, saying", [
    ('scheduler = "slurm"\n[site]\nneeds_acount = true', ["p.toml:3", "did you mean needs_account?"]), ('shceduler = "slurm"', ["did you mean scheduler?"]),
    ("", ["scheduler is missing"]), ('scheduler = "slurm"\nretired = "no"', ["p.toml:2", "true or false"]), ('extends = "sumit"', ["did you mean summit?"]),
    ('scheduler = "none"\n[node_types.a]\nsibling_offsets = [1]\ncores = [{cpus = "0-3"}]', ["p.toml:4", "CPU 1 belongs to two cores"])])
def test_a_mistake_in_a_profile_is_placed(launch, text, saying):
    launch.write("p.toml", text)
    launch.refused("plan", "1", "--platform", "p.toml", saying=saying)


def test_a_stale_profile_gives_a_smaller_binding_and_one_warning(launch):
    launch.write("big.toml", 'scheduler = "none"\n[node_types.a]\ncores = [{cpus = "0-4095", numa = 0}]\ngpus = [{numa = 0}]\nnics = [{name = "mlx5_9"}]')
    result = launch("--platform", "big.toml", "1", "report.py", env={"CUDA_VISIBLE_DEVICES": ""})
    [rank] = reports(result.stdout)
    assert rank["cpus"] == sorted(os.sched_getaffinity(0)) and rank["env"]["CUDA_VISIBLE_DEVICES"] == "" and "UCX_NET_DEVICES" not in rank["env"]
    assert result.stderr.count("the plan was for 4096 cores") == result.stderr.count("the plan was for 1 GPU") == 1


def test_nodes_of_another_architecture_need_their_own_binary(launch):
    launch.write("arm.toml", 'extends = "sapling2"\n[node_types.gpu]\narchitecture = "other"')
    launch.refused("--platform", "arm.toml", "1", "true", saying=["other", "--node-binary"])
    assert "/opt/launch" in launch.dry("--platform", "arm.toml", "--node-binary", "/opt/launch", "1", "true")["steps"][0]["argv"]


def step(launch, spec, **variables):
    job = launch.dry(spec, "true", env={"SLURM_JOB_ID": "7", **variables})
    assert job["submit"] == [] and job["steps"][0]["argv"][0] == "srun"
    return job["steps"][0]["argv"]


def test_a_step_is_sized_by_its_allocation_and_not_by_the_login_node(launch):
    assert value_of(step(launch, "1:4", SLURM_CPUS_PER_TASK="8"), "-c") == "8"
    assert value_of(step(launch, "2:2", SLURM_JOB_CPUS_PER_NODE="20(x2)"), "-c") == "10"
    assert value_of(step(launch, "3:2", SLURM_JOB_CPUS_PER_NODE="72(x2),36", SLURM_TASKS_PER_NODE="2(x2),1"), "-c") == "18"
    assert value_of(step(launch, "1:2", SLURM_JOB_CPUS_PER_NODE="32", NERSC_HOST="perlmutter"), "-c") == "16"
    launch.refused("3", "true", env={"SLURM_JOB_ID": "7", "SLURM_JOB_NODELIST": "b04-[09-10]"}, saying=["job 7", "--new-job"])
    assert launch.json("plan", "2", env={"SLURM_JOB_ID": "7", "SLURM_JOB_NODELIST": "b04-[09-10]"})["hosts"] == ["b04-09", "b04-10"]


@pytest.mark.parametrize("name", MACHINES)
def test_the_picture_fits_80_columns_and_marks_every_core(launch, name):
    for spec in "1:gpu", "1:5", "1:core":
        text = launch("plan", spec, "--platform", name, "--picture").stdout
        assert max(map(len, text.splitlines())) <= 80 and text.isascii() and "package 0" in text
    assert re.search(r"NUMA 3 +6666666 7777777 +GPU 0 \(rank 6\)", launch("plan", "1:8", "--platform", "frontier", "--picture").stdout)


def test_a_bad_topology_file_is_refused_by_name(launch):
    whole = (TESTS / "fixtures/two_sockets.xml").read_text()
    launch.write("cut.xml", whole[:len(whole) // 2])
    launch.write("new.xml", whole.replace('version="2.0"', 'version="3.0"'))
    launch.write("odd.xml", "<topology><object/></topology>")
    for name in "missing.xml", "cut.xml", "new.xml", "odd.xml", "report.py":
        launch.refused("plan", "1", "--topology", name, saying=[name])
    launch.refused("--topology", TESTS / "fixtures/two_sockets.xml", "1", "true", saying=["--topology", "--dry-run"])


def test_a_topology_file_stands_in_and_inherited_masks_still_apply(launch):
    plan = lambda spec, **env: launch.json("plan", spec, "--topology", TESTS / "fixtures/two_sockets.xml", env=env)["ranks"]
    assert [(r["cpus"], r["numa"], r["gpus"][0]["pci"], r["nics"]) for r in plan("1:socket")] == [
        ([0, 1], [0], "0000:17:00.0", ["mlx5_0"]), ([2, 3], [1], "0000:b3:00.0", ["mlx5_3"])]
    assert [(r["cpus"], r["env"]["CUDA_VISIBLE_DEVICES"]) for r in plan("1:2", CUDA_VISIBLE_DEVICES="1")] == [([2], "1"), ([3], "1")]
    assert [r["gpus"] for r in plan("1:numa", CUDA_VISIBLE_DEVICES="-1")] == [[], []]
    assert plan("1:2", UCX_NET_DEVICES="eth0")[0]["env"]["UCX_NET_DEVICES"] == "eth0"


@pytest.mark.parametrize("args, node_type", [(["--constraint", "hbm40g"], "gpu40"), (["--constraint", "gpu"], "gpu40"), (["--constraint", "cpu&ss11"], "cpu"),
                                             (["--no-gpu", "--constraint", "hbm80g&gpu"], "gpu80"), (["--constraint", "ss11"], "gpu80")])
def test_a_constraint_picks_the_node_type(launch, args, node_type):
    assert launch.json("plan", "1", "--platform", "perlmutter", *args)["node_type"] == node_type
    launch.refused("plan", "1", "--platform", "perlmutter", "--node-type", "gpu40", "--constraint", "cpu", saying=["--constraint"])


def test_the_large_machines_quirks(launch):
    variables = lambda *args: launch.json("plan", *args)["ranks"][0]["env"]
    assert variables("1:2", "--platform", "aurora", "--runtime", "torch")["ZE_AFFINITY_MASK"] == "0,3"
    assert variables("2", "--platform", "frontier")["MPICH_OFI_NIC_POLICY"] == "BLOCK"
    launch.refused("--platform", "frontier", "-A", "x", "-t", "10h", "2:8", "true", saying=["2h00m", "--queue extended"])
    launch.refused("--platform", "lumi", "-A", "x", "-t", "60h", "1:8", "true", saying=["--queue small-g"])


def asks(launch, platform, *args, **how):
    return " ".join(launch.dry("--platform", platform, "-A", "x", *args, "true", **how)["submit"])


def test_perlmutters_scarce_nodes_are_the_default_only_where_the_job_fits(launch):
    result = launch("--dry-run", "--platform", "perlmutter", "-A", "x", "256:4", "true")
    assert "hbm80g" in result.stdout and "--node-type gpu has 1792" in result.stderr
    result = launch("--dry-run", "--platform", "perlmutter", "-A", "x", "512:4", "true")
    assert " -C gpu " in result.stdout and "this job is for node type gpu" in result.stderr
    launch.refused("--platform", "perlmutter", "-A", "x", "--node-type", "gpu80", "512:4", "true", saying=["256 nodes", "--node-type gpu"])


@pytest.mark.parametrize("platform, args, has, lacks", [
    ("perlmutter", "--cores-per-rank 4 1", "-q shared -t 60 -N 1 --ntasks-per-node 1 -c 32 --gpus-per-node 1", "--exclusive"),
    ("perlmutter", "--cores-per-rank 20 1", "-c 64 --gpus-per-node 2", "--exclusive"),
    ("perlmutter", "--mem 100G 1/4", "-c 64 --gpus-per-node 2", "--exclusive"),
    ("perlmutter", "1/4:3", "--ntasks-per-node 1 -c 32 --gpus-per-node 1", "--exclusive"),
    ("perlmutter", "--mem 200G 1/4", "-q regular", "shared"),
    ("lumi", "--queue dev-g --gpus-per-rank 1 1", "-c 7 --gpus-per-node 1", "--exclusive"),
    ("lumi", "--queue small-g --gpus-per-rank 1 2:6", "-c 7 --gpus-per-node 6", "--exclusive"),
    ("lumi", "--queue standard 2:8", "-p standard -t 60 -N 2 --ntasks-per-node 8 -c 16", "--gpus"),
    ("lumi", "--no-gpu 1/8", "-p small ", "--gpus"),
    ("alps", "--queue xfer 1", "-p xfer", "--gpus"), ("alps", "--queue xfer 1", "-N 1", "--exclusive"),
    ("frontier", "-t 6h 100", "-t 360", "extended"), ("leonardo", "65:4", "-p boost_usr_prod -q boost_qos_bprod", "dbg"), ("leonardo", "64:4", "-N 64", "bprod"),
    ("sapling2", "--queue cpu 2:2", "-p cpu", "--gpus"), ("aurora", "2", "-q debug", " -V")])
def test_each_queue_is_asked_for_what_it_has(launch, platform, args, has, lacks):
    command = asks(launch, platform, *args.split())
    assert has in command and lacks not in command


def test_what_a_site_forbids_is_refused(launch):
    launch.refused("--platform", "frontier", "-A", "x", "-t", "7h", "100", "true", saying=["6h00m on up to 183"])
    launch.refused("--platform", "frontier", "-A", "x", "-t", "13h", "200", "true", saying=["12h00m"])
    launch.refused("--platform", "summit", "-A", "x", "--constraint", "big", "1", "true", saying=["--constraint", "-nnodes"])


def test_a_uenv_session_reaches_the_job(launch):
    inside = {"UENV_MOUNT_LIST": "a:/user-environment"}
    assert "--uenv-passthrough=use" in asks(launch, "alps", "1", env=inside) and "--uenv" not in asks(launch, "alps", "1")
    assert "passthrough" not in asks(launch, "alps", "--scheduler-arg", "--uenv=b", "1", env=inside)


@pytest.mark.parametrize("name", ["juwels-booster", "jupiter"])
def test_parastation_is_kept_from_dealing_out_the_gpus(launch, name):
    job = launch.dry("--platform", name, "-A", "x", "2:4", "true")
    assert job["steps"][0]["env"]["CUDA_VISIBLE_DEVICES"] == "0,1,2,3" and "unset __AUTO_CUDA_VISIBLE_DEVICES" in job["files"]["steps"]
