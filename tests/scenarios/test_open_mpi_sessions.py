"""No Open MPI that we start uses the session directory that all of a user's mpiruns share, and may remove."""
import os
import socket
import subprocess

import pytest
from conftest import ranks_in, reports, world

SESSION = "OMPI_MCA_orte_top_session_dir"


@pytest.fixture
def user(launch):
    """A link to nowhere stands where the shared directory would be made, so whoever needs that fails every time."""
    launch.temporary = launch.home / "tmp"
    launch.temporary.mkdir()
    launch.shared = launch.temporary / f"ompi.{socket.gethostname().split('.')[0]}.{os.getuid()}"
    launch.shared.symlink_to("/nonexistent/ompi")
    launch.env["TMPDIR"] = str(launch.temporary)
    return launch


@pytest.fixture
def open_mpi_4(mpi_hello):
    if "libopen-rte" not in subprocess.check_output(["ldd", mpi_hello["openmpi"]], text=True):
        pytest.skip("a lone rank of Open MPI 5 never removes the shared directory, and has no setting for another")
    return mpi_hello["openmpi"]


def test_mpirun_does_without_it(user, mpi_hello):
    assert ranks_in(user("1:2", mpi_hello["openmpi"]).stdout) == world(2)
    assert list(user.temporary.iterdir()) == [user.shared]


def test_lone_ranks_do_without_it(user, open_mpi_4):
    assert ranks_in(user("--mpi", "none", "1:2", open_mpi_4).stdout) == 2 * world(1)


@pytest.mark.parametrize("ranks", [1, 2])
def test_tasks_do_without_it(user, open_mpi_4, ranks):
    text = user("1:2", "--ranks-per-task", ranks, "--grid", "n=1-2", open_mpi_4).stdout
    assert ranks_in(text) == sorted(2 * world(ranks))


def test_lone_ranks_do_not_share_one(user):
    first, second = reports(user("--mpi", "none", "1:2", "report.py").stdout)
    assert first["env"][SESSION] != second["env"][SESSION]


def test_the_program_keeps_the_users_tmpdir(user):
    assert user("--mpi", "openmpi", "1:2", "printenv", "TMPDIR").stdout.splitlines() == 2 * [str(user.temporary)]


@pytest.mark.parametrize("family", ["openmpi", "none"])
def test_nothing_is_left_by_a_rank_that_is_killed(user, family):
    script = f'mkdir -p "${SESSION}/left"; echo "${SESSION}"; kill -9 $$'
    directories = user("--mpi", family, "1:2", "sh", "-c", script, status=137).stdout.split()
    assert directories
    assert not any(map(os.path.exists, directories))


def test_the_users_own_place_is_kept(launch, open_mpi_4):
    text = launch("--mpi", "openmpi", "--mca", f"orte_tmpdir_base={launch.home}", "1:2", "printenv", SESSION).stdout
    assert text.startswith(f"{launch.home}/ompi.")
