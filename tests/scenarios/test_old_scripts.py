"""The five scripts that launch replaces, under their own names."""
import json
import os

import pytest
from conftest import CPUS, need_two_cores, ranks_in, reports, value_of, world

DRY = {"LAUNCH_DRY_RUN": "1", "LAUNCH_JSON": "1"}
SUMMIT_JOB = {"LSB_JOBID": "7", "LSB_MCPU_HOSTS": "batch2 1 h1 42 h2 42"}
SLURM_JOB = {"SLURM_JOBID": "7", "SLURM_JOB_NODELIST": "n[1-4]", "SLURM_JOB_CPUS_PER_NODE": "16(x4)"}
RANK_1 = {"OMPI_COMM_WORLD_LOCAL_RANK": "1", "OMPI_COMM_WORLD_RANK": "5"}


@pytest.fixture
def old(launch):
    launch("links", launch.bin)
    launch.job = lambda *argv, **env: json.loads(launch.run(*argv, env={**DRY, **env}).stdout)
    launch.argv = lambda *argv, **env: launch.job(*argv, **env)["steps"][0]["argv"]
    return launch


def parameters(argv):
    return {argv[i + 1]: argv[i + 2] for i, word in enumerate(argv) if word == "--mca"}


def test_links_replace_no_file(launch):
    launch.write("run.sh", "mine")
    launch.refused("links", ".", saying=["run.sh exists"])


# ---- run.sh


@pytest.mark.parametrize("spec, env, flags", [
    ("1", {"PLATFORM": "summit", "USE_CUDA": "0", "USE_OPENMP": "0"}, {"--cpus": "37", "--sysmem": "400000", "--gpus": "0", "--omps": "0", "--launcher": "jsrun"}),
    ("1", {"PLATFORM": "summit", "USE_OPENMP": "1"}, {"--omps": "2", "--ompthreads": "16", "--numamem": "200000", "--gpus": "6", "--fbmem": "14500"}),
    ("1:8", {"PLATFORM": "perlmutter"}, {"--gpus": "1", "--fbmem": "38000", "--gpu-bind": "3/3/2/2/1/1/0/0", "--sysmem": "4000"}),
    ("1:3", {"PLATFORM": "summit", "USE_CUDA": "0"}, {"--numamem": "100000", "--mem-bind": "0/0,8/8"}),
    ("2:4", {"PLATFORM": "sapling2"}, {"--cpu-bind": "0,2,4,6,8,20,22,24,26,28/10,12,14,16,18,30,32,34,36,38/1,3,5,7,9,21,23,25,27,29/11,13,15,17,19,31,33,35,37,39",
                                       "--mem-bind": "0/0/1/1", "--nic-bind": "mlx5_0/mlx5_0/mlx5_0/mlx5_0", "--launcher": "mpirun"}),
    ("1:8", {"PLATFORM": "lassen", "USE_CUDA": "0", "USE_OPENMP": "0"}, {"--cpus": "1"}),
    ("1/2", {"PLATFORM": "sapling2"}, {"--launcher": "none", "--gpus": "2"})])
def test_legates_flags(old, spec, env, flags):
    argv = old.argv("run.sh", spec, "prog.py", "x", **env)
    argv = argv[argv.index("legate"):]
    assert {flag: value_of(argv, flag) for flag in flags} == flags and argv[-2:] == ["prog.py", "x"]


def test_what_is_idle_or_shrunk_is_said_on_stderr(old):
    result = old.run("run.sh", "1:3", "prog.py", env={"PLATFORM": "perlmutter", "DRY_RUN": "true"})
    assert "1 of 4 GPUs idle" in result.stderr and "launch:" not in result.stdout and "-J legate" in result.stdout and not list(old.cwd.glob("2*"))
    assert "reserve is 5 instead of 6" in old.run("run.sh", "2:4", "prog.py", env={"PLATFORM": "sapling2", "DRY_RUN": "1"}).stderr


def test_legate_info_decides_the_mode(old):
    old.stand_in("legate", "legate")
    job = old.job("run.sh", "1", "prog.py", PLATFORM="perlmutter", STAND_IN_CUDA="False")
    assert value_of(job["submit"], "-C") == "cpu" and value_of(job["steps"][0]["argv"], "--omps") == "8" and job["steps"][0]["env"]["LEGATE_DISABLE_MPI"] == "1"
    assert value_of(old.argv("run.sh", "1", "prog.py", PLATFORM="pizdaint", STAND_IN_CUDA="False", STAND_IN_OPENMP="False"), "--cpus") == "7"
    assert old.dry("1", "prog.py")["runtime"] == "legate" and old.dry("1", "prog")["runtime"] == "plain"


def test_a_users_gpus_reach_the_plan_and_the_scheduler(old):
    job = old.job("run.sh", "1:2", "--profile", "--gpus", "1", "prog.py", "--gpus", "9", PLATFORM="perlmutter", USE_CUDA="0")
    argv = job["steps"][0]["argv"]
    assert argv[-6:] == ["--profile", "--gpus", "1", "prog.py", "--gpus", "9"] and value_of(argv, "--gpu-bind") == "3/2" and "--gpus-per-node" in job["submit"]
    assert "--gpus-per-node" not in old.job("run.sh", "1", "--gpus=0", "prog.py", PLATFORM="sapling2")["submit"]


def test_iterations_share_a_job_and_log_apart(old):
    old.stand_in("legate", "legate")
    found = reports(old.run("run.sh", "1", "report.py", env={"EXTRA_ARGS": "--logging 'a b;*' ; --profile", "ITERATIONS": "3"}).stdout)
    flags = [json.loads(report["env"]["LEGATE_FLAGS"]) for report in found]
    assert [(f["logging"], f["profile"], f["logdir"]) for f in flags] == [
        (logging, profile, f"{old.directory()}/{run}") for run, (logging, profile) in enumerate([("a b;*", False), (None, True), (None, False)])]
    assert found[0]["env"]["HOST_OUT_DIR"] == found[0]["env"]["CMD_OUT_DIR"] == str(old.directory())


def test_local_ranks_divide_the_machine(old):
    need_two_cores()
    old.stand_in("legate", "legate")
    one, two = (json.loads(reports(old.run("run.sh", spec, "report.py", env={"USE_OPENMP": "0", "USE_CUDA": "0"}).stdout)[0]["env"]["LEGATE_FLAGS"]) for spec in ("1", "1:2"))
    assert two["launcher"] == "none" and two["sysmem"] == one["sysmem"] // 2 and two["cpus"] >= 1 and two["gpus"] == 0


def test_the_driver_runs_under_lsf_and_nodriver_runs_once(old):
    old.stand_in("legate", "legate")
    old.stand_in_schedulers()
    env = {"PLATFORM": "lassen", "ACCOUNT": "x"}
    assert [r["args"] for r in reports(old.run("run.sh", "2:2", "report.py", ":", "", env=env).stdout)] == [[":", ""]] * 4
    assert len(reports(old.run("run.sh", "2:2", "report.py", env={**env, "NODRIVER": "1"}).stdout)) == 1


@pytest.mark.parametrize("args, env, saying", [
    (["0", "p.py"], {}, ["'0'"]), (["", "p.py"], {}, ["SPEC"]), (["1"], {}, ["no program"]), ([], {}, ["SPEC"]),
    (["2:4", "p.py"], {"PLATFORM": "sapling2", "RESERVED_CORES": "8"}, ["RESERVED_CORES", "reserve at most 3"]),
    (["1", "p.py"], {"ITERATIONS": "0"}, ["ITERATIONS", "'0'"]), (["1", "p.py"], {"ITERATIONS": "1", "EXTRA_ARGS": "-a;-b"}, ["EXTRA_ARGS", "2 groups"]),
    (["1/4", "p.py"], {"PLATFORM": "sapling2", "EXTRA_ARGS": "--gpus 1;--gpus 4"}, ["EXTRA_ARGS", "--gpus 4"]),
    (["1", "p.py"], {"EXTRA_ARGS": "'open"}, ["EXTRA_ARGS", "never closed"]), (["1", "--gpus", "9", "p.py"], {"PLATFORM": "lassen"}, ["4 GPUs"])])
def test_run_sh_refuses(old, args, env, saying):
    old.refused(*args, program="run.sh", env={"DRY_RUN": "1", **env}, saying=saying)


# ---- bind.sh


def test_binding_by_hand(old):
    result = old.run("bind.sh", "--debug", "--cpus", f"{CPUS[0]}/{CPUS[-1]}", "--mems", "0/0", "--gpus", "0/2,3", "--nics", "mlx5_0/mlx5_1:1,mlx5_2", "--",
                     "./report.py", "%%LEGATE_GLOBAL_RANK%%.%%LEGATE_GLOBAL_RANK%%", "%%RANK%%", "--cpus", "", env=RANK_1)
    [rank] = reports(result.stdout)
    assert rank["args"] == ["5.5", "5", "--cpus", ""] and rank["cpus"] == [CPUS[-1]] and result.stdout.count("\n") == 1
    assert {"LEGATE_LOCAL_RANK": "1", "LEGATE_GLOBAL_RANK": "5", "CUDA_VISIBLE_DEVICES": "2,3", "UCX_NET_DEVICES": "mlx5_1:1,mlx5_2:1", "GASNET_NUM_QPS": "2",
            "GASNET_IBV_PORTS": "mlx5_1:1+mlx5_2", "NCCL_IB_HCA": "=mlx5_0,mlx5_1:1,mlx5_2"}.items() <= rank["env"].items()
    assert "CUDA_VISIBLE_DEVICES=2,3" in result.stderr and "memory bind:0" in result.stderr


def test_bind_becomes_the_program_and_says_nothing(old):
    process = old.start("launch", "bind", "--launcher", "local", "--", "sh", "-c", "echo $$")
    assert process.communicate() == (f"{process.pid}\n", "")


@pytest.mark.parametrize("env, ranks", [
    ({"MPI_LOCALRANKID": "1", "PMI_RANK": "5", "SLURM_LOCALID": "0", "SLURM_PROCID": "2"}, "1 5"), ({"SLURM_LOCALID": "08", "SLURM_PROCID": "010", "PMI_RANK": "10"}, "8 10"),
    ({"PALS_LOCAL_RANKID": "2", "PALS_RANKID": "6", "PMI_RANK": "6"}, "2 6"), ({"FLUX_TASK_LOCAL_ID": "0", "FLUX_TASK_RANK": "4"}, "0 4"),
    ({"SLURM_LOCALID": "1", "SLURM_PROCID": "3", "LAUNCH_RANK": "0", "LAUNCH_LOCAL_RANK": "0"}, "1 3")])
def test_the_rank_comes_from_one_launcher(old, env, ranks):
    assert old.run("bind.sh", "--", "sh", "-c", "echo $LEGATE_LOCAL_RANK $LEGATE_GLOBAL_RANK", env=env).stdout == ranks + "\n"


@pytest.mark.parametrize("args, env, saying", [
    (["--gpus", "0//2"], RANK_1, ["--gpus", "empty"]), (["--cpus", "a/b"], RANK_1, ["--cpus", "'a'"]), (["--gpus", "x/y"], RANK_1, ["'x'"]),
    (["--nics", "a b/c"], RANK_1, ["--nics"]), (["--gpus", "0,0/1"], RANK_1, ["different"]), (["--mems", "0"], RANK_1, ["--mems", "local rank 1"]),
    (["--cpus", "0/60000"], RANK_1, ["60000"]), (["--mems", "0/999"], RANK_1, ["999"]), (["--gpus", "0/1"], {**RANK_1, "CUDA_VISIBLE_DEVICES": "2,3"}, ["only 2,3"]),
    ([], {"SLURM_LOCALID": "-1", "SLURM_PROCID": "0"}, ["SLURM_LOCALID", "'-1'"]), ([], {}, ["--launcher local"]),
    ([], {"OMPI_COMM_WORLD_LOCAL_RANK": "1", "SLURM_LOCALID": "0", "SLURM_PROCID": "2"}, ["OMPI_COMM_WORLD_RANK"]), (["--launcher", "aprun"], RANK_1, ["aprun"])])
def test_bind_refuses(old, args, env, saying):
    old.refused(*args, "--", "touch", "ran", program="bind.sh", env=env, saying=saying)
    old.refused("--launcher", "local", "--", program="bind.sh", saying=["no program"])


# ---- upcxx-run-summit


@pytest.mark.parametrize("options, ports", [
    ([], ["1", "0", "3", "2"]), (["-2-hca"], ["0+1", "0+1", "2+3", "2+3"]), (["--high-bandwidth"], ["3", "0", "2", "1"]),
    (["--high-bandwidth", "--2-hca"], ["0+3", "0+3", "1+2", "1+2"]), (["--4-hca"], ["0+1+2+3"] * 4)])
def test_hcas_by_socket_and_parity(old, options, ports):
    ranks = old.job("upcxx-run-summit", *options, "app", **SUMMIT_JOB)["plan"]["ranks"]
    assert [ranks[i]["env"]["GASNET_IBV_PORTS"].replace("mlx5_", "") for i in (0, 1, 22, 21)] == ports


def test_resource_sets(old):
    sets = lambda *options, **env: [value_of(old.argv("upcxx-run-summit", *options, "app", **SUMMIT_JOB, **env), flag)
                                    for flag in ("--rs_per_host", "--cpu_per_rs", "--gpu_per_rs", "--tasks_per_rs", "-d", "--nrs")]
    assert sets() == ["6", "7", "1", "7", "plane:7", "12"] and sets("-by-socket") == ["2", "21", "3", "21", "plane:21", "4"]
    assert sets(RS_PER_HOST="3", CPU_PER_RS="4", GPU_PER_RS="0") == ["3", "4", "0", "4", "plane:4", "6"]


def test_gasnet_settings(old):
    env = lambda *options, **env: old.job("upcxx-run-summit", *options, "app", **{**SUMMIT_JOB, **env})["steps"][0]["env"]
    assert env("--shared-heap", "100%")["GASNET_MAX_SEGSIZE"] == "1.00/H" and env("-shared-heap=1.5gb")["GASNET_MAX_SEGSIZE"] == "1536MB/P"
    assert (env("--use-odp")["GASNET_USE_XRC"], env(GASNET_USE_XRC="mine")["GASNET_USE_XRC"], env("--2-hca")["GASNET_RBUF_COUNT"]) == ("0", "mine", "65352")
    assert env(LSB_MCPU_HOSTS="batch2 1 " + " ".join(f"h{n} 42" for n in range(1000)))["GASNET_RBUF_COUNT"] == "42000"
    for args in ["--shared-heap", "lots", "app"], ["--shared-heap", "128", "app"], ["--shared-heap", "101%", "app"], []:
        old.refused(*args, program="upcxx-run-summit", env=SUMMIT_JOB, saying=args[1:2])
    old.refused("app", program="upcxx-run-summit", saying=["LSB_JOBID"])


def test_upcxx_runs_through_jsrun_without_a_banner(old):
    old.stand_in_schedulers()
    env = {**SUMMIT_JOB, "RS_PER_HOST": "2", "CPU_PER_RS": "1", "GASNET_USE_SRQ": "0"}
    result = old.run("upcxx-run-summit", "./report.py", "-x", env=env)
    assert [(r["args"], r["env"]["GASNET_USE_SRQ"], r["env"]["GASNET_USE_XRC"]) for r in reports(result.stdout)] == [(["-x"], "0", "1")] * 4
    assert result.stdout.count("\n") == 4 and "jsrun --rs_per_host 2" in old.run("upcxx-run-summit", "--verbose", "true", env=env).stderr


# ---- run_mpi.sh


def test_run_mpi_takes_the_job_as_it_is(old):
    argv = old.argv("run_mpi.sh", "-c", "UCX_X=a b", "--mpi-log-level", "5", "my app", "a b", "*", "--", "--tag-output", "-x", "A=b c", **SLURM_JOB, LD_LIBRARY_PATH="/l", NODRIVER="1")
    assert [argv[0], *(value_of(argv, flag) for flag in ("-n", "-H", "--map-by"))] == ["mpirun", "64", "n1:16,n2:16,n3:16,n4:16", "node"]
    assert {"pml": "ucx", "spml": "ucx", "pml_ucx_verbose": "5", "spml_ucx_verbose": "5", "mpi_abort_delay": "-1", "ess_base_stream_buffering": "0"}.items() <= parameters(argv).items()
    assert [argv[i + 1] for i, word in enumerate(argv) if word == "-x"] == ["UCX_HANDLE_ERRORS=freeze", "UCX_X=a b", "LD_LIBRARY_PATH", "A=b c"]
    assert argv[-4:] == ["--", "my app", "a b", "*"] and argv.index("--tag-output") < argv.index("bind")


@pytest.mark.parametrize("options, cpus, total, hosts", [([], "16(x2),8,4", "44", "n1:16,n2:16,n3:8,n4:4"), (["-N", "2", "--ppn", "08"], "16(x4)", "16", "n1:8,n2:8")])
def test_run_mpi_counts(old, options, cpus, total, hosts):
    argv = old.argv("run_mpi.sh", *options, "app", **{**SLURM_JOB, "SLURM_JOB_CPUS_PER_NODE": cpus})
    assert (value_of(argv, "-n"), value_of(argv, "-H")) == (total, hosts)


@pytest.mark.parametrize("args, saying", [(["-N", "8", "app"], "8 nodes"), (["-N", "0", "app"], "'0'"), (["-N", "two", "app"], "'two'"), ([], "program"),
                                          (["--bogus", "app"], "--bogus"), (["-c", "junk", "app"], "junk")])
def test_run_mpi_refuses(old, args, saying):
    old.refused(*args, program="run_mpi.sh", env=SLURM_JOB, saying=[saying])


@pytest.mark.parametrize("family", ["openmpi", "mpich"])
def test_run_mpi_runs_a_real_program_without_slurm(old, mpi_hello, family):
    assert ranks_in(old.run("run_mpi.sh", "--ppn", "2", mpi_hello[family]).stdout) == world(2)


def test_ucx_is_really_used_and_a_library_is_preloaded(old, mpi_hello):
    result = old.run("run_mpi.sh", "--ppn", "2", "--mpi-log-level", "5", mpi_hello["openmpi"])
    assert "pml_ucx" in result.stdout + result.stderr
    [rank] = reports(old.run("run_mpi.sh", "--preload", "libm.so.6", "./report.py").stdout)
    assert rank["env"]["LD_PRELOAD"] == "libm.so.6" and rank["args"] == [] and "LD_LIBRARY_PATH" not in rank["env"]


def test_each_rank_runs_under_valgrind(old):
    result = old.run("run_mpi.sh", "--ppn", "2", "--valgrind", "--valgrind-args", "--log-file='a b.%%RANK%%'", "true")
    assert ["ERROR SUMMARY" in (old.cwd / f"a b.{rank}").read_text() for rank in "01"] == [True, True], result.stderr
    argv = old.argv("run_mpi.sh", "--valgrind", "app")
    assert {"--fair-sched=try", "--track-origins=yes", "--leak-check=yes"} <= set(argv)
    assert all(os.path.exists(word[15:]) for word in argv if word.startswith("--suppressions="))


# ---- mpi-launch.sh


@pytest.fixture
def bench(old):
    old.write(old.bin / "config", '\ufeff# paths\r\nexport HOSTS_PATH="$HOME/the hosts"\r\nBENCH_EXEC_DIR=bench # relative\r\n')
    old.write(old.home / "the hosts", "# rack\nh1\n\nh2\nh3")
    old.only("mpirun")
    old.command("ompi_info", "echo mca:pml:ob1:x mca:btl:openib:x mca:pml:ucx:x mca:pml:yalla:x")
    return old


def test_the_benchmarks_line(bench):
    argv = bench.argv("mpi-launch.sh")
    assert [value_of(argv, flag) for flag in ("-n", "-H", "--map-by")] == ["3", "h1:1,h2:1,h3:1", "node"]
    assert {"coll_hcoll_enable": "0", "pml": "ob1", "btl": "openib,self,vader", "btl_openib_cpc_include": "rdmacm", "btl_openib_rroce_enable": "1"}.items() <= parameters(argv).items()
    assert " ".join(argv).endswith("bench/mpi_exec -b 32 -c 1 -r 1 -m latency -w 0 --mr_count=1 --direction=1-N")
    assert "-c 1000 -r 10 -m throughput" in " ".join(bench.argv("mpi-launch.sh", "--mode", "throughput"))
    assert {"pml": "ucx", "osc": "ucx"}.items() <= parameters(bench.argv("mpi-launch.sh", "-u")).items()
    yalla = bench.argv("mpi-launch.sh", "-y", "-p", "roter")
    assert parameters(yalla)["pml"] == "yalla" and sum(word.startswith("MXM_") for word in yalla) == 2 and yalla[-1] == "bench/rotor_test"
    assert value_of(bench.argv("mpi-launch.sh", "-p", "osu"), "-H") == "h1:1,h2:1" and "latency" in bench.run("mpi-launch.sh", "--help").stdout


def test_what_this_open_mpi_lacks_is_refused(bench):
    bench.command("ompi_info", "echo mca:pml:ob1:x mca:pml:ucx:x")
    for options in [], ["-y"]:
        bench.refused(*options, program="mpi-launch.sh", env=DRY, saying=["Open MPI 5", "UCX"])


def test_without_mpirun_the_sites_script_is_the_setup(bench):
    (bench.bin / "mpirun").unlink()
    bench.write(bench.home / "setup-hpcx.sh", "")
    assert "setup-hpcx.sh" in bench.job("mpi-launch.sh")["script"]


@pytest.mark.parametrize("config, args, saying", [
    (None, [], "config does not exist"), ("HOSTS_PATH=$(touch ran)", [], "config:1"), ("BENCH_EXEC_DIR=b", [], "HOSTS_PATH"), ("HOSTS_PATH=none", [], "'none'"),
    ("HOSTS_PATH=\"~/the hosts\"\nBENCH_EXEC_DIR=b\nMIN_MSG_SIZE=0", [], "MIN_MSG_SIZE"), ("", ["-m", "fast"], "'fast'"), ("", ["-p", "rotor"], "did you mean roter?")])
def test_mpi_launch_refuses(bench, config, args, saying):
    (bench.bin / "config").unlink()
    if config is not None:
        bench.write(bench.bin / "config", config)
    bench.refused(*args, program="mpi-launch.sh", saying=[saying])


def test_mpi_launch_sweeps_a_real_program(old, mpi_hello):
    old.write(old.bin / "config", f"HOSTS_PATH=hosts\nBENCH_EXEC_DIR=.\nMAX_MSG_SIZE=128")
    old.write("hosts", "localhost")
    (old.cwd / "mpi_exec").symlink_to(mpi_hello["openmpi"])
    assert ranks_in(old.run("mpi-launch.sh", "-u").stdout) == world(1) * 3
    assert [step["value"] for step in old.json("status")["steps"]] == ["32", "64", "128"]
