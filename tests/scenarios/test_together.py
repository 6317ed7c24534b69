"""Several programs in one MPI world. TEST_REWRITE=1 rewrites the golden files."""
import os
import re

import pytest
from conftest import AWKWARD, LAUNCH, TESTS, need_two_cores, ranks_in, reports, slurm_cluster, world

WORDS = [word for word in AWKWARD if word != ":"]


@pytest.fixture(scope="module")
def cluster():
    with slurm_cluster("--nodes", "3", "--shape", "1x4x1") as cluster:
        yield cluster


def parts_in(text):
    return sorted(line for line in text.splitlines() if "APPNUM" in line)


@pytest.mark.parametrize("family", ["openmpi", "mpich"])
def test_two_programs_are_one_world_here(launch, mpi_hello, family):
    text = launch("together", "1:2", mpi_hello[family], "model", ":", "1", mpi_hello[family], "server").stdout
    assert ranks_in(text) == world(3) and parts_in(text) == ["model 0 has APPNUM 0", "model 1 has APPNUM 0", "server 2 has APPNUM 1"]


@pytest.mark.parametrize("family, options, nodes", [("openmpi", [], "1"), ("openmpi", ["--same-nodes"], "2"), ("mpich", ["--same-nodes"], "1")])
def test_two_programs_are_one_world_on_slurm(site, mpi_hello, family, options, nodes):
    result = site("together", *options, f"{nodes}:2", mpi_hello[family], "model", ":", nodes, mpi_hello[family], "server")
    text, count = result.stdout, 3 * int(nodes)
    assert ranks_in(text) == world(count) and parts_in(text) == [f"model {r} has APPNUM 0" if r < count * 2 // 3 else f"server {r} has APPNUM 1" for r in range(count)]


@pytest.mark.parametrize("starter", ["srun", "mpirun"])
@pytest.mark.parametrize("options, second, hosts", [([], "1:3", "1122333"), (["--same-nodes"], "2:1", "112212")])
def test_ranks_are_numbered_part_by_part(site, starter, options, second, hosts):
    found = reports(site("together", "--starter", starter, *options, "2:2", "report.py", ":", second, "--env", "A=b", "report.py", *WORDS).stdout)
    assert "".join(rank["host"][-1] for rank in found) == hosts
    assert [(r["env"]["LAUNCH_PART"], r["env"].get("A"), r["args"]) for r in found] == [("0", None, [])] * 4 + [("1", "b", WORDS)] * (len(hosts) - 4)
    assert site.json("check", "together", "--starter", starter, *options, "2:2", "a", ":", second, "b")["ok"]


@pytest.mark.parametrize("starter", ["fork", "mpirun"])
def test_each_part_has_its_own_cores_and_variables(launch, starter):
    need_two_cores()
    first, second = reports(launch("together", "--starter", starter, "--env", "A=all", "1", "report.py", ":", "1", "--cores-per-rank", "1", "--env", "A=own", "report.py").stdout)
    assert not set(first["cpus"]) & set(second["cpus"]) and (first["env"]["A"], second["env"]["A"]) == ("all", "own")
    assert [rank["env"]["A"] for rank in reports(launch("rerun").stdout)] == ["all", "own"]
    assert "rank 1" in launch("together", "--starter", starter, "1", "sleep", "600", ":", "1", "false", status=1).stderr


def test_the_plan_shows_unequal_shares(launch):
    words = ["plan", "together", "--platform", "perlmutter", "--same-nodes", "2:4", "model", ":", "2:4", "--cores-per-rank", "1", "--no-gpu", "server"]
    plan = launch.json(*words)
    assert [(rank["cores"], len(rank["numa"]), len(rank["gpus"])) for rank in plan["ranks"]] == [(15, 1, 1)] * 4 + [(1, 1, 0)] * 4 and len(plan["parts"]) == 2
    assert re.search(r"NUMA 0 +00000000 00000004 ", launch("--picture", *words).stdout)


@pytest.mark.parametrize("name", ["summit", "polaris", "tuolumne"])
def test_the_dry_run_is_as_recorded(launch, name):
    env = {"PATH": "", "DRY_RUN": "1", "PLATFORM": name, "ACCOUNT": "x", "SCRATCH": "/runs"}
    text = launch.run(LAUNCH, "together", "2:4", "./model", ":", "1:2", "--no-gpu", "./server", env=env, cwd="/").stdout.replace(LAUNCH, "/bin/launch")
    text = re.sub(r"launch-[0-9a-f]{16}", "launch-0000000000000000", re.sub(r"\d{4}/\d\d/\d\d/\d{6}", "YYYY/MM/DD/HHMMSS", text))
    golden = TESTS / f"golden/{name}.together.txt"
    if os.environ.get("TEST_REWRITE"):
        golden.write_text(text)
    assert text == golden.read_text()


@pytest.mark.parametrize("words, saying", [
    ("1 true", "two parts"), ("1 true :", "part 2"), ("1 true : true", "part 2: SPEC 'true'"), ("1 true : 1", "no program"), ("1 true : 1 -t 5 true", "before the first SPEC"),
    ("--same-nodes 2 true : 1 true", "same NODES"), ("1 true : 1 --cores-per-rank 0 true", "part 2: --cores-per-rank"), ("--runtime torch 1 true : 1 true", "--runtime plain")])
def test_bad_parts_are_refused(launch, words, saying):
    launch.refused("together", *words.split(), saying=[saying])


def test_a_colon_elsewhere_goes_to_the_program_unless_it_was_meant_for_mpirun(launch):
    assert launch("1", "echo", ":", "2", "b").stdout == ": 2 b\n"
    launch.refused("1", "echo", ":", "-n", "2", "b", saying=["launch together"])


def test_a_rank_for_each_gpu_gets_one_beside_another_part(launch):
    plan = launch.json("plan", "together", "--platform", "perlmutter", "--same-nodes", "2:gpu", "a", ":", "2:8", "--cores-per-rank", "1", "b")
    assert [[gpu["id"] for gpu in rank["gpus"]] for rank in plan["ranks"]] == [["3"], ["2"], ["1"], ["0"]] + [[]] * 8


def test_mpich_shares_several_nodes_through_srun(site, mpi_hello):
    words = ["--same-nodes", "2:1", mpi_hello["mpich"], "a", ":", "2:1", mpi_hello["mpich"], "b"]
    text = site("together", *words).stdout
    assert ranks_in(text) == world(4)
    assert parts_in(text) == ["a 0 has APPNUM 0", "a 1 has APPNUM 0", "b 2 has APPNUM 1", "b 3 has APPNUM 1"]
    site.refused("together", "--starter", "mpirun", *words, saying=["--starter"])


def test_a_script_of_mpichs_gets_its_number_from_srun(site, mpi_hello):
    site.write("run.sh", f'#!/bin/sh\nexec {mpi_hello["mpich"]} "$1"\n')
    text = site("together", "--same-nodes", "1", "./run.sh", "a", ":", "1", "./run.sh", "b").stdout
    assert parts_in(text) == ["a 0 has APPNUM 0", "b 1 has APPNUM 1"]


@pytest.mark.parametrize("program", ["{}", "./run.sh", "./beside.sh", "number.py"])
def test_a_part_that_could_read_a_wrong_number_does_not_start(site, mpi_hello, program):
    site.write("run.sh", f'#!/bin/sh\nexec {mpi_hello["openmpi"]}\n')
    (site.cwd / "linked").symlink_to(mpi_hello["openmpi"])
    site.write("beside.sh", '#!/bin/sh\nexec "$(dirname "$0")/linked"\n')
    site.write("number.py", "from mpi4py import MPI\nprint(MPI.COMM_WORLD.Get_attr(MPI.APPNUM))\n")
    result = site("together", "--starter", "srun", "1", "echo", "ran", ":", "1", program.format(mpi_hello["openmpi"]), status=125)
    assert "MPI_APPNUM=unused" in result.stderr
    assert not result.stdout


def test_the_user_may_say_that_the_number_is_not_needed(site, mpi_hello):
    text = site("together", "--starter", "srun", "--env", "MPI_APPNUM=unused", "1", mpi_hello["openmpi"], ":", "1", mpi_hello["openmpi"]).stdout
    assert ranks_in(text) == world(2)


def test_parts_get_open_mpis_variables(launch):
    found = reports(launch("together", "--mpi", "openmpi", "1", "report.py", ":", "1", "report.py", env={"OMPI_MCA_btl": "self"}).stdout)
    names = "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_MCA_btl"
    assert [[rank["env"][name] for name in names] for rank in found] == [["0", "0", "2", "self"], ["1", "1", "2", "self"]]


def test_a_parts_variable_gets_the_sweeps_value(launch):
    assert launch("together", "--sweep", "1,2", "1", "true", ":", "1", "--env", "A=%%VALUE%%", "printenv", "A").stdout == "1\n2\n"
