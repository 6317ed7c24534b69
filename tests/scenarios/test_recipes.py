"""The commands of docs/recipes.md, as they stand there. test_rank_count.py runs CTest in all three places."""
import re
import shutil

import pytest
from conftest import ROOT, TESTS, need, ranks_in, slurm_cluster, with_package, world
from test_rank_count import PROJECT
from test_until import ARGON


def blocks(title):
    section = (ROOT / "docs/recipes.md").read_text().split(f"\n## {title}\n")[1].split("\n## ")[0]
    return re.findall(r"(?ms)^```\w+\n(.*?)^```", section)


@pytest.fixture
def cook(launch):
    shutil.copytree(ROOT / "docs/examples", launch.cwd / "docs/examples")
    launch.follow = lambda title, block=0: launch.run("bash", "-ec", blocks(title)[block], timeout=300).stdout
    return launch


@pytest.fixture
def private(cook):
    """Dask and torch listen on ports, so they run inside the sandbox's network."""
    with slurm_cluster("--shape", "1x4x1") as cluster:
        cook.env["LAUNCH_OVERSUBSCRIBE"] = "1"
        yield cluster.serve(cook)


def test_conda(cook):
    prefix = with_package(cook, "conda").conda_prefix
    (cook.home / "miniforge3").symlink_to(prefix)
    cook.write("../.conda/envs/science/conda-meta/history", "")
    cook.write("analyse.py", "import os; print(os.environ['CONDA_DEFAULT_ENV'])")
    assert cook.follow("conda") == "science\n" * 2


@pytest.mark.extra
def test_gromacs(cook):
    need(shutil.which("gmx_mpi"), "needs Debian's gromacs")
    for name, text in ARGON.items():
        cook.write(name, text.replace("100000000", "20").replace("= 0.9", "= 0.4"))
    cook.run("gmx", "grompp", "-o", "md.tpr")
    cook.follow("GROMACS")
    assert "Using 4 MPI processes" in (cook.cwd / "md.log").read_text() and (cook.cwd / "md.gro").exists()


@pytest.mark.extra
def test_lammps(cook):
    need(shutil.which("lmp"), "needs Debian's lammps")
    example = (ROOT / "docs/examples/in.continue").read_text()
    cook.write("in.melt", example.split("timer")[0] + "run 10\n")
    assert "on 4 procs for 10 steps" in cook.follow("LAMMPS")
    # In place of twelve hours, each attempt has 400 steps.
    cook.write("docs/examples/in.continue", re.sub("timer .*", "variable late equal step>=$(step+400)\nfix 2 all halt 100 v_late == 1 error continue", example))
    assert re.findall(r"on 2 procs for (\d+) steps", cook.follow("LAMMPS", 1)) == ["400", "400", "200"]


def test_lightning(private):
    assert ranks_in(with_package(private, "lightning").follow("Lightning")) == world(2)


def test_dask(private):
    assert "sum 328350\n" in with_package(private, "dask_mpi").follow("Dask")


def test_ctest(cook):
    cook.write("CMakeLists.txt", PROJECT)
    shutil.copy(TESTS / "programs/mpi_hello.c", cook.cwd)
    assert "0 tests failed out of 3" in cook.follow("CTest")


@pytest.mark.parametrize("title, file, command", [("Make", "Makefile", ["make"]), ("Snakemake", "Snakefile", ["snakemake", "--cores", "2"])])
def test_a_workflow_tool_keeps_only_good_results(cook, title, file, command):
    if not shutil.which(command[0]):
        pytest.skip(f"needs Debian's {command[0]}; scripts/test leaves snakemake out for its size")
    cook.write(file, blocks(title)[0])
    cook.write("solver", '#!/bin/sh\ngrep good "$1"\n')
    cook.write("a.in", "good\n")
    cook.write("b.in", "bad\n")
    cook.run(*command, "a.out")
    assert (cook.cwd / "a.out").read_text() == "good\n" * 2 and not list(cook.cwd.rglob("out.txt"))
    assert cook.run(*command, "b.out", status=None).returncode != 0
    assert not (cook.cwd / "b.out").exists() and len(list(cook.cwd.rglob("out.txt"))) == 1
