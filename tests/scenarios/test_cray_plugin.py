"""A site whose default is Slurm's plugin for Cray MPICH, and programs that have another MPI."""
import pytest
from conftest import ranks_in, reports, slurm_cluster, world


@pytest.fixture(scope="module")
def cluster():
    with slurm_cluster("--set", "MpiDefault=cray_shasta") as cluster:
        yield cluster


@pytest.mark.parametrize("family", ["openmpi", "mpich"])
def test_a_hidden_mpi_forms_one_world(site, mpi_hello, family):
    result = site("1:2", "sh", "-c", f"cd / && {mpi_hello[family]}")
    assert ranks_in(result.stdout) == world(2)


def test_the_plugin_in_a_variable_gives_way_too(site, mpi_hello):
    result = site("1:2", mpi_hello["mpich"], env={"SLURM_MPI_TYPE": "cray_shasta"})
    assert ranks_in(result.stdout) == world(2)


def test_mpich_that_is_named_as_crays_fails(site, mpi_hello):
    result = site("--mpi", "cray", "1:2", mpi_hello["mpich"], status=125)
    assert "world of its own" in result.stderr
    assert not result.stdout


def test_another_program_keeps_the_sites_plugin(site):
    found = reports(site("1:2", "report.py").stdout)
    assert [rank["env"]["PALS_RANKID"] for rank in found] == ["0", "1"]
