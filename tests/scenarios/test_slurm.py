"""Jobs through a real Slurm, in private namespaces."""
import json
import os
import re
import signal

import pytest
from conftest import AWKWARD, CPUS, eventually, need, need_two_cores, ranks_in, reports, slurm_cluster, value_of, world


@pytest.fixture(scope="module")
def perlmutter_cluster():
    with slurm_cluster("--like", "perlmutter") as cluster:
        yield cluster


@pytest.fixture
def perlmutter(launch, perlmutter_cluster):
    launch.env.update(NERSC_HOST="perlmutter", ACCOUNT="x", LAUNCH_OVERSUBSCRIBE="1")
    return perlmutter_cluster.serve(launch)


@pytest.fixture(scope="module")
def plain_cluster():
    with slurm_cluster("--nodes", "3", "--partition", "Odd_name-7", "--gpus", "2", "--set", "SelectTypeParameters=CR_Core_Memory",
                       "--set", "DefMemPerCPU=100", "--set", "PartitionName=tiny Nodes=node1 MaxTime=10") as cluster:
        yield cluster


@pytest.fixture
def site(launch, plain_cluster):
    need_two_cores()
    return plain_cluster.serve(launch)


def test_each_rank_has_its_own_gpu_and_everything_arrives(perlmutter):
    output = perlmutter.home / "out 100%j"
    result = perlmutter("--output-dir", output, "--setup", "export A=set", "2:4", "./report.py", *AWKWARD, env={"B": "inherited"})
    found = reports(result.stdout)
    assert [(r["host"], r["env"]["CUDA_VISIBLE_DEVICES"]) for r in found] == [(f"node{n}", str(gpu)) for n in (1, 2) for gpu in range(4)]
    assert all((r["args"], r["cwd"], r["env"]["A"], r["env"]["B"]) == (AWKWARD, str(perlmutter.cwd), "set", "inherited") for r in found)
    kept = (perlmutter.directory() / "out.txt").read_text()
    assert reports(kept) == found and output in perlmutter.directory().parents
    assert result.stderr.count("the plan was for 64 cores") == kept.count("the plan was for 64 cores") == (len(CPUS) < 128)
    assert len(list(output.glob(".launch/launch-*"))) == 1


def test_a_backslash_in_the_output_directory_is_text(perlmutter):
    assert "hi\n" in perlmutter("--output-dir", "a\\b%j", "1", "echo", "hi").stdout


@pytest.mark.parametrize("family", ["openmpi", "mpich"])
def test_an_mpi_program_is_one_world(perlmutter, mpi_hello, family):
    # Debian's MPICH hangs between sandbox nodes.
    assert ranks_in(perlmutter("2:2" if family == "openmpi" else "1:4", mpi_hello[family]).stdout) == world(4)


def test_mpirun_can_start_the_ranks(perlmutter):
    found = reports(perlmutter("--starter", "mpirun", "2:2", "./report.py", *AWKWARD).stdout)
    assert [(r["host"], r["env"]["LAUNCH_LOCAL_RANK"], r["args"]) for r in found] == [(f"node{n}", rank, AWKWARD) for n in (1, 2) for rank in "01"]


def test_an_interactive_job_runs_attached(perlmutter):
    assert [r["args"] for r in reports(perlmutter("--interactive", "2", "./report.py", *AWKWARD).stdout)] == [AWKWARD] * 2
    perlmutter("--interactive", "1", "sh", "-c", "exit 6", status=6)


def test_a_failed_setup_ends_the_job(perlmutter):
    assert "set-up" in perlmutter("--setup", "false", "1", "touch", "ran", status=1).stderr and not (perlmutter.cwd / "ran").exists()


def test_too_few_cores_on_the_node_is_an_error(perlmutter):
    ranks = min(64, len(CPUS) + 1)
    result = perlmutter("--oversubscribe=no", f"1:{ranks}", "true", status=125 if ranks > len(CPUS) else 0)
    assert result.stderr.count("--oversubscribe") == (ranks > len(CPUS))


def test_a_hangup_detaches_and_says_how_to_come_back(perlmutter):
    process = perlmutter.start("launch", "1", "sh", "-c", "echo started; exec sleep 300")
    while process.stdout.readline() != "started\n":
        assert process.poll() is None
    process.send_signal(signal.SIGHUP)
    said = process.stderr.read()
    job = re.search(r"launch cancel (\d+)", said)[1]
    assert process.wait() == 129 and f"launch logs --follow {job}" in said and perlmutter.state(job) == "running"
    perlmutter("cancel", job)
    assert "started" in perlmutter("logs", "--follow", job).stdout


def test_legates_driver_starts_the_ranks_and_the_true_status_comes_back(perlmutter):
    perlmutter.stand_in("legate", "legate")
    del perlmutter.env["LAUNCH_OVERSUBSCRIBE"]
    found = reports(perlmutter("2:2", "report.py", *AWKWARD).stdout)
    assert [r["args"] for r in found] == [AWKWARD] * 4 and json.loads(found[0]["env"]["LEGATE_FLAGS"])["gpu_bind"] == "3,2/1,0"
    perlmutter.write("fail.py", "import os, sys, time\nsys.exit(3) if os.environ['SLURM_PROCID'] == '2' else time.sleep(300)")
    assert "rank 2 on node2" in perlmutter("2:2", "fail.py", status=3).stderr


def test_a_site_without_a_profile_works_at_once(site, mpi_hello):
    assert ranks_in(site("3:2", mpi_hello["openmpi"]).stdout) == world(6)
    result = site.json("check", "2:2")
    assert result["ok"] and [group["hosts"] and len(group["hosts"]) for group in result["groups"]] == [2]
    submit = site.dry("2:gpu", "true")["submit"]
    assert [value_of(submit, flag) for flag in ("-p", "--ntasks-per-node", "-c", "--gpus-per-node", "--mem")] == ["Odd_name-7", "2", "8", "2", "0"]


def test_what_the_site_cannot_do_is_refused_at_once(site):
    assert value_of(site.dry("1", "true", env={"SBATCH_PARTITION": "tiny"})["submit"], "-p") == "tiny"
    site.refused("--queue", "tinny", "1", "true", saying=["'tinny'", "did you mean tiny?"])
    site.refused("--queue", "tiny", "2", "true", saying=["tiny", "--queue Odd_name-7"])
    site.refused("--queue", "tiny", "-t", "1h", "1", "true", saying=["at most 10m", "--queue Odd_name-7"])
    site.refused("4", "true", saying=["4 nodes", "3 nodes of 8 cores"])
    site.refused("--gpu-type", "h100", "1", "true", saying=["h100"])
    site.refused("--constraint", "big", "1", "true", saying=["big"])
    site.refused("--array", "1-5000", "1", "true", saying=["limit of 1000"])


def test_a_captured_profile_gives_the_plan_that_probing_did(site):
    site.write("mine.toml", site("platform", "capture").stdout)
    planned = site.json("plan", "1:2", "--platform", "mine.toml")["ranks"]
    probed = reports(site("1:2", "report.py").stdout)
    assert [(r["cpus"], r["env"]["CUDA_VISIBLE_DEVICES"]) for r in planned] == [(r["cpus"], r["env"]["CUDA_VISIBLE_DEVICES"]) for r in probed]
    env = {"LAUNCH_PLATFORM_PATH": str(site.cwd)}
    assert site("platform", "detect", env=env).stdout == "mine\n" and site.json("check", "2:2", env=env)["ok"]


def test_two_small_jobs_share_a_node_with_different_gpus(site):
    meet = 'touch "at$1"; while ! [ -e at1 -a -e at2 ]; do sleep 0.1; done; echo "gpu $CUDA_VISIBLE_DEVICES"'
    small = ["--queue", "tiny", "--cores-per-rank", "1", "--gpus-per-rank", "1", "--mem", "100M", "1"]
    jobs = [site.submit(*small, "sh", "-c", meet, "sh", n) for n in "12"]
    assert {line for job in jobs for line in site("logs", "-f", job).stdout.splitlines() if line.startswith("gpu")} == {"gpu 0", "gpu 1"}
    assert "1 shared node (1 rank, 1 core, 1 GPU, 100 MiB) for 10m00s in tiny: at most 0.0833 node-hours" in site("--dry-run", *small, "true").stderr


def test_the_last_node_need_not_be_full(site):
    found = reports(site("--oversubscribe", "--total-ranks", "5", "2:4", "report.py").stdout)
    assert [(r["host"], r["env"]["LAUNCH_LOCAL_SIZE"]) for r in found] == [("node1", "4")] * 4 + [("node2", "1")]


def test_a_script_runs_bound_steps_in_its_allocation(site, plain_cluster):
    site.write("steps.sh", "#!/bin/sh\nlaunch 2:2 ./report.py one && launch 1:2 ./report.py two && srun -n 2 echo own && exit 11")
    result = site("--runtime", "none", "2:2", "./steps.sh", status=11)
    found = reports(result.stdout)
    assert sorted(r["args"][0] for r in found) == ["one"] * 4 + ["two"] * 2 and result.stdout.count("own\n") == 2
    assert all(len(r["cpus"]) < len(CPUS) for r in found)
    assert sorted(run["id"].split("-")[0].isdigit() for run in site.json("list")["runs"]) == [False, False, True]


def test_cancelling_a_step_spares_its_allocation(site):
    site.write("steps.sh", "#!/bin/sh\nlaunch 1 sh -c 'touch up; exec sleep 300'; echo step $?; launch 1 echo next")
    job = site.submit("--runtime", "none", "1", "./steps.sh")
    eventually((site.cwd / "up").exists)
    site("cancel")
    text = site("logs", "-f", job).stdout
    assert "step 143" in text and "next" in text and site.state(job) == "succeeded"


def test_a_new_job_inherits_nothing_of_the_one_around_it(site):
    site.command("sbatch", 'env >sbatch.env; exec /usr/bin/sbatch "$@"')
    stale = {"SLURM_JOB_ID": "7", "SLURM_CPU_BIND": "quiet,mask_cpu:0xF", "SLURM_CPUS_PER_TASK": "2", "SLURM_ARRAY_JOB_ID": "9", "PMIX_RANK": "0", "CUDA_VISIBLE_DEVICES": "5"}
    site("--new-job", "1", "true", env={**stale, "SBATCH_ACCOUNT": "mine"})
    seen = {line.split("=")[0] for line in (site.cwd / "sbatch.env").read_text().splitlines()}
    assert not seen & stale.keys() and {"SLURM_CONF", "SBATCH_ACCOUNT"} <= seen


def test_an_array_reports_the_task_that_failed(site):
    result = site("--array", "1-5%2", "1", "sh", "-c", 'echo "task $LAUNCH_TASK $0"; [ "$0" != 3 ] || exit 7', "%%VALUE%%", status=7)
    assert "task 3" in result.stderr and "--array 3 repeats" in result.stderr and re.search(r"1-2,4-5 +succeeded", result.stderr)
    assert [f"task {n} {n}\n" in (site.directory() / f"{n}/out.txt").read_text() for n in range(1, 6)] == [True] * 5


def test_cancel_ends_every_task_of_an_array(site, plain_cluster):
    job = site.submit("--array", "0-8:2%1", "1", "sh", "-c", "touch up; exec sleep 300")
    eventually((site.cwd / "up").exists)
    assert site.json("status", job)["tasks"] == [{"tasks": "0", "state": "running", "status": None}, {"tasks": "2,4,6,8", "state": "pending", "status": None}]
    site("cancel", job)
    site("wait", job, status=143)
    assert plain_cluster("squeue", "-h", "-j", job) == ""


def test_a_chain_runs_in_order_and_stops_at_a_failure(site):
    first = site.submit("1", "sh", "-c", "sleep 1; echo a >>order")
    second = site.submit("--after", first, "1", "sh", "-c", "echo b >>order; exit 4")
    never = site.submit("--after", second, "1", "sh", "-c", "echo never >>order")
    anyway = site.submit("--after-any", second, "1", "sh", "-c", "echo c >>order")
    assert "depends on" in site("wait", never, status=125).stderr
    site("wait", anyway)
    assert (site.cwd / "order").read_text() == "a\nb\nc\n"


def test_a_large_job_runs_a_copy_on_each_node(site):
    site.write("big.toml", 'scheduler = "slurm"\n[site]\nbroadcast_nodes = 1')
    # The sandbox's nodes share /tmp, so this can show only the way there and back on one of them.
    job = site.dry("--platform", "big.toml", "2", "true")
    assert "broadcast=" in job["files"]["steps"] and "broadcast=" not in site.dry("--platform", "big.toml", "1", "true")["files"]["steps"]
    used = set(re.findall(r"^/.*", site("--platform", "big.toml", "2", "sh", "-c", "readlink /proc/$PPID/exe").stdout, re.M))
    assert len(used) == 1 and re.fullmatch(r"/tmp/launch\.\d+\.\w+", *used)
    site.run("test", "!", "-e", *used)


def test_a_step_has_only_its_allocations_gpus(site):
    salloc = lambda *words, **how: site.run("salloc", "-N1", "-n2", *words, **how)
    assert [r["env"]["CUDA_VISIBLE_DEVICES"] for r in reports(salloc("--gres=gpu:1", "launch", "1:gpu", "./report.py").stdout)] == ["0"]
    assert "has none" in salloc("launch", "--gpu", "1:2", "true", status=2).stderr
    assert "cannot fit on 2 GPUs" in salloc("--gres=gpu:2", "launch", "--gpus-per-rank", "2", "1:2", "true", status=2).stderr
    site.refused("--env", "CUDA_VISIBLE_DEVICES=1", "1", "true", saying=["CUDA_VISIBLE_DEVICES", "--gpus-per-rank"])


def test_ranks_stay_inside_what_slurm_itself_confines_them_to(launch):
    need(len(CPUS) == 2 == os.cpu_count(), "the sandbox's nodes must be declared as they are, here as two cores")
    with slurm_cluster("--shape", "1x2x1", "--set", "TaskPlugin=task/affinity") as cluster:
        site = cluster.serve(launch)
        result = site("--total-ranks", "3", "2:2", "./report.py")
        assert [(r["host"], r["cpus"]) for r in reports(result.stdout)] == [("node1", [0]), ("node1", [1]), ("node2", [0, 1])]
        assert "arning: on" not in result.stderr and site.json("check", "2:2")["ok"]
        assert [len(r["cpus"]) for r in reports(site("--cores-per-rank", "1", "1", "./report.py").stdout)] == [1]


def test_mpirun_is_not_held_to_the_allocations_task_count(site, mpi_hello):
    site("links", site.bin)
    salloc = ["salloc", "-N2", "--nodelist", "node[1-2]", "--ntasks-per-node", "1", "--exclusive"]
    assert ranks_in(site.run(*salloc, "run_mpi.sh", "--ppn", "2", mpi_hello["openmpi"]).stdout) == world(4)
    assert [r["host"] for r in reports(site.run(*salloc, "launch", "--starter", "mpirun", "2:2", "./report.py").stdout)] == ["node1"] * 2 + ["node2"] * 2
