"""One MPI world or an error, with Open MPI, MPICH and Intel MPI, wherever the program hides its MPI."""
import os
import subprocess
from pathlib import Path

import pytest
from conftest import TESTS, ranks_in, reports, world, slurm_cluster

FAMILIES = ["openmpi", "mpich"]


@pytest.fixture(scope="module")
def cluster():
    with slurm_cluster("--set", "MpiDefault=pmi2") as cluster:
        yield cluster


@pytest.fixture(scope="module")
def intel(tmp_path_factory, mpi_hello):
    """Its prefix, and the test program. Intel MPI has MPICH's binary interface, and the run-time package has no headers."""
    prefix = Path(os.environ.get("I_MPI_ROOT", "/nonexistent"))
    if not (prefix / "bin/mpirun").exists():
        pytest.skip("needs Intel MPI: set I_MPI_ROOT to its prefix, such as one with conda-forge's impi_rt")
    program = tmp_path_factory.mktemp("intel") / "mpi_hello"
    subprocess.run(["mpicc.mpich", "-c", "-o", f"{program}.o", TESTS / "programs/mpi_hello.c"], check=True)
    subprocess.run(["gcc", "-o", program, f"{program}.o", prefix / "lib/libmpi.so.12", f"-Wl,-rpath,{prefix}/lib"], check=True)
    return prefix, program


def hidden(program):
    return "sh", "-c", f"cd / && {program}"


@pytest.mark.parametrize("default", FAMILIES)
@pytest.mark.parametrize("family", FAMILIES)
def test_a_hidden_mpi_is_found_on_the_node(launch, mpi_hello, default, family):
    launch.use_mpirun(default)
    result = launch("--iterations", "2", "1:2", *hidden(mpi_hello[family]))
    assert ranks_in(result.stdout) == sorted(2 * world(2)) and len(result.stdout.splitlines()) == 4
    assert result.stderr.count(f"--mpi {family}") == (default != family) and "mpirun" not in result.stderr


@pytest.mark.parametrize("family", FAMILIES)
def test_a_named_mpi_starts_once_and_a_wrong_name_fails(launch, mpi_hello, family):
    assert "again" not in launch("--mpi", family, "1:2", *hidden(mpi_hello[family])).stderr
    [other] = set(FAMILIES) - {family}
    result = launch("--mpi", other, "1:2", *hidden(mpi_hello[family]), status=125)
    assert "--mpi" in result.stderr and f"the {family} library" in result.stderr and not result.stdout


@pytest.mark.parametrize("family", FAMILIES)
def test_copies_of_rank_0_run_only_on_request(launch, mpi_hello, family):
    assert ranks_in(launch("--mpi", "none", "1:2", mpi_hello[family]).stdout) == 2 * world(1)
    assert launch.dry("--mpi", "none", "1:2", "true")["steps"][0]["argv"][1:4] == ["bind", "--launcher", "fork"]
    launch.refused("--starter", "fork", "1:2", mpi_hello[family], saying=["--mpi none"])
    assert "--mpi" in launch("--starter", "fork", "1:2", *hidden(mpi_hello[family]), status=125).stderr
    launch.only("ssh")
    assert "--mpi" in launch("1:2", *hidden(mpi_hello[family]), status=125).stderr


def test_an_argument_is_not_the_program(launch, mpi_hello):
    launch.only("ls")
    launch("1:2", "ls", "-l", mpi_hello["openmpi"])


@pytest.mark.parametrize("inner", ["launch 1", "launch --platform local --starter mpirun 1", "mpirun.openmpi --allow-run-as-root -n 1"])
def test_a_rank_may_start_a_world_of_its_own_on_purpose(launch, mpi_hello, inner):
    assert ranks_in(launch("--starter", "fork", "1:2", *hidden(f"cd; {inner} {mpi_hello['openmpi']}")).stdout) == 2 * world(1)


@pytest.mark.parametrize("default, family", [FAMILIES, FAMILIES[::-1]])
def test_piped_input_is_read_again_by_a_second_start(launch, mpi_hello, default, family):
    launch.use_mpirun(default)
    launch.write("read.sh", f'#!/bin/sh\nif [ $LAUNCH_RANK = 0 ]; then read x; touch got; fi; until [ -e got ]; do sleep 0.1; done\n'
                            f'{mpi_hello[family]} </dev/null\n[ $LAUNCH_RANK != 0 ] || echo "$x:$(wc -l)"')
    result = launch.run("sh", "-c", "(sleep 0.5; echo a; until [ -e got ]; do sleep 0.1; done; seq 200000) | launch 1:2 ./read.sh")
    assert "a:200000\n" in result.stdout and ranks_in(result.stdout) == world(2)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_slow_reader_gets_its_input_once(launch, family):
    launch.write("count.py", "import os, time\nlines = 0\nwhile os.environ['LAUNCH_RANK'] == '0' and (some := os.read(0, 3000)):\n"
                             "    lines += some.count(10)\n    time.sleep(0.001)\nlines and print(lines)\n")
    assert launch("--mpi", family, "1:2", "count.py", input="line\n" * 100000).stdout == "100000\n"


def test_a_step_that_has_read_more_than_is_kept_fails(launch, mpi_hello):
    launch.use_mpirun("openmpi")
    script = f"[ $LAUNCH_RANK != 0 ] || {{ cat >/dev/null; touch got; }}; until [ -e got ]; do sleep 0.1; done; {mpi_hello['mpich']}"
    assert "--mpi" in launch("1:2", "sh", "-c", script, input="x" * (17 << 20), status=125).stderr


@pytest.mark.parametrize("family", FAMILIES)
def test_rank_0_alone_may_run_a_serial_tool(launch, mpi_hello, family):
    result = launch("--starter", "fork", "1:2", "sh", "-c", f"[ $LAUNCH_RANK != 0 ] || {{ {mpi_hello[family]} && {mpi_hello[family]}; }}")
    assert ranks_in(result.stdout) == 2 * world(1)


@pytest.mark.parametrize("env", [{}, {"SLURM_MPI_TYPE": "pmix"}, {"SLURM_MPI_TYPE": "none"}], ids=["default", "pmix", "none"])
@pytest.mark.parametrize("family", FAMILIES)
def test_srun_gets_the_plugin_that_the_ranks_need(site, mpi_hello, family, env):
    # Debian's MPICH hangs between sandbox nodes.
    assert ranks_in(site("2" if family == "openmpi" else "1:2", *hidden(mpi_hello[family]), env=env).stdout) == world(2)


def test_open_mpi_5_without_pmix_is_an_error(site, mpi_hello):
    if "libopen-rte" in subprocess.check_output(["ldd", mpi_hello["openmpi"]], text=True):
        pytest.skip("needs Open MPI 5; scripts/test-debian13 has it")
    site.command("srun", '[ "$1" != --mpi=list ] || exec echo none pmi2; exec /usr/bin/srun "$@"')
    for program in [mpi_hello["openmpi"]], hidden(mpi_hello["openmpi"]):
        result = site("2", *program, status=125)
        assert "--starter mpirun" in result.stderr and not result.stdout


def test_unbuffered_output_survives_a_kill(launch, tmp_path):
    launch.write("a.c", "#include <mpi.h>\n#include <stdio.h>\n#include <unistd.h>\nint main(){MPI_Init(0,0);printf(\"half\");MPI_Finalize();_exit(0);}")
    launch.run("mpicc.openmpi", "a.c")
    assert launch("--unbuffered", "--starter", "mpirun", "1", "./a.out").stdout.startswith("half")


def test_intel_mpi_locally(launch, intel):
    prefix, program = intel
    assert ranks_in(launch("1:2", program).stdout) == world(2)
    assert "--mpi intel" in (result := launch("1:2", *hidden(program))).stderr and ranks_in(result.stdout) == world(2)
    launch("1:2", program, env={"ABORT_RANK": "1"}, status=9)
    launch.env["PATH"] = f"{prefix}/bin:{launch.env['PATH']}"
    assert [rank["env"]["I_MPI_PIN"] for rank in reports(launch("1:2", "report.py").stdout)] == ["off"] * 2
    assert launch.json("check", "1:2")["ok"]
    launch("1:2", "sh", "-c", "[ $LAUNCH_RANK = 0 ] || exit 3; exec sleep 600", status=3)


def test_intel_mpi_under_slurm(site, intel):
    prefix, program = intel
    site.env.update(PATH=f"{prefix}/bin:{site.env['PATH']}", FI_PROVIDER="tcp", FI_PROVIDER_PATH=f"{prefix}/lib:{prefix}/libfabric/lib/prov")
    assert ranks_in(site("2:2", program).stdout) == world(4)
    for total, hosts in ("4", "1122"), ("3", "112"):
        found = reports(site("--interactive", "--runtime", "none", "2:2", "launch", "--starter", "mpirun", "--total-ranks", total, "2:2", "./report.py").stdout)
        assert "".join(rank["host"][-1] for rank in found) == hosts


def test_open_mpis_daemon_has_no_threads_that_could_miss_a_ranks_end(site):
    """Open MPI 5 would have 16 of them, and then hangs in about one of 60 such short runs."""
    count = "read -r _ _ _ daemon _ </proc/$PPID/stat; ls /proc/$daemon/task | wc -l"
    counts = site("--starter", "mpirun", "--mpi", "openmpi", "2:1", "sh", "-c", count).stdout.split()
    assert len(counts) == 2 and max(map(int, counts)) < 16
