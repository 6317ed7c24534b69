"""launch -n, and CMake's tests through it."""
import shutil

import pytest
from conftest import TESTS, reports, slurm_cluster, value_of

PROJECT = """
cmake_minimum_required(VERSION 3.20)
project(solver C)
find_package(MPI REQUIRED)
add_executable(hello mpi_hello.c)
target_link_libraries(hello MPI::MPI_C)
enable_testing()
foreach(n 1 2 3)
  add_test(NAME np${n} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${n} ${MPIEXEC_PREFLAGS} $<TARGET_FILE:hello> ${MPIEXEC_POSTFLAGS})
  set_tests_properties(np${n} PROPERTIES PASS_REGULAR_EXPRESSION "rank 0 of ${n}" FAIL_REGULAR_EXPRESSION "error")
endforeach()
"""


@pytest.fixture(scope="module")
def cluster():
    with slurm_cluster("--shape", "1x2x1") as cluster:
        yield cluster


@pytest.mark.parametrize("words", [["-n", "3"], ["-np", "3"], ["-n3"], ["--quiet", "-n", "3", "--label=no"]])
def test_that_many_ranks_run_here(launch, words):
    assert [r["args"] for r in reports(launch(*words, "./report.py", "-n", "5").stdout)] == [["-n", "5"]] * 3


@pytest.mark.parametrize("args, expected", [
    ("-n 38", {"-N": "10", "-n": "38", "--ntasks-per-node": "4", "-q": "regular"}), ("-n 2", {"-N": "1", "--gpus-per-node": "2", "-q": "shared"}),
    ("-n 38 --no-gpu", {"-N": "1", "--ntasks-per-node": "38", "-c": "2", "-q": "shared"}), ("-n 256 --no-gpu", {"-N": "2", "--ntasks-per-node": "128"}),
    ("-n 6 --gpus-per-rank 2", {"-N": "3", "--ntasks-per-node": "2"}), ("-n 64 --no-gpu --cores-per-rank 8", {"-N": "4", "-c": "16"})])
def test_the_fewest_nodes_are_asked_for(launch, args, expected):
    submit = launch.dry("--platform", "perlmutter", "-A", "x", *args.split(), "true")["submit"]
    assert {flag: value_of(submit, flag) for flag in expected} == expected


def test_an_allocation_is_divided(launch):
    plan = launch.json("plan", "-n", "38", env={"SLURM_JOB_ID": "7", "SLURM_JOB_NODELIST": "n[1-2]", "SLURM_JOB_CPUS_PER_NODE": "32(x2)"})
    assert (plan["nodes"], plan["ranks_per_node"], plan["total_ranks"]) == (2, 19, 38)


@pytest.mark.parametrize("args, saying", [
    (["-n", "0", "true"], ["-n", "'0'"]), (["-n", "many", "true"], ["'many'"]), (["-n"], ["needs a value"]), (["-n", "2", "1:2", "true"], ["both -n 2 and 1:2"]),
    (["1:2", "-n", "2", "true"], ["both 1:2 and -n 2"]), (["-n", "2", "--total-ranks", "2", "true"], ["--total-ranks"]), (["list", "-n", "5"], ["--last 5"]),
    (["lmp", "-in", "in.melt"], ["'lmp'", "launch 1 lmp"]), (["python3", "-u", "a.py"], ["launch 1 python3"]), (["queue"], ["the verbs are"]), (["1", "-m"], ["-m needs"])])
def test_the_error_names_the_real_mistake(launch, args, saying):
    launch.refused(*args, saying=saying)


def test_sweeps_that_are_mistakes_are_refused(launch):
    launch.refused("--sweep", "1", "--sweep", "2", "1", "true", saying=["given twice"])
    launch.refused("--sweep", "1-300", "1", "true", saying=["--array 1-300"])
    assert launch("--sweep", "0-3,4-7", "1", "echo", "%%VALUE%%").stdout == "0-3\n4-7\n"


@pytest.mark.parametrize("verb, saying", [("watch", "logs --follow"), ("work", "neither a SPEC nor a verb"), ("drive", "neither a SPEC nor a verb")])
def test_the_verbs_of_our_own_processes_are_no_verbs_to_a_person(launch, verb, saying):
    launch.refused(verb, saying=[saying])


def test_a_dry_run_names_the_script_on_path_that_would_run(launch):
    script = launch.command("tool.py", "")
    assert launch.dry("1", "tool.py")["steps"][0]["argv"][-2:] == ["python3", str(script)]


@pytest.mark.parametrize("place", ["local", "login node", "allocation"])
def test_ctest_works_unchanged_and_leaves_nothing(launch, request, place):
    launch.write("CMakeLists.txt", PROJECT)
    shutil.copy(TESTS / "programs/mpi_hello.c", launch.cwd)
    launch.run("sh", "-c", "cmake -B build -DMPIEXEC_EXECUTABLE:FILEPATH=launch && cmake --build build")
    if place != "local":
        request.getfixturevalue("cluster").serve(launch)
    files = lambda: {path for path in launch.cwd.rglob("*") if "Testing" not in path.parts}
    before = files()
    salloc = ["salloc", "-N2", "--exclusive"] if place == "allocation" else []
    launch.run(*salloc, "ctest", "--test-dir", "build", "-j2", "--output-on-failure", env={"LAUNCH_KEEP_FILES": "failed"})
    assert files() == before
