"""Ranks never run on a login node, and a machine that merely has a scheduler's client is none."""
import os
import sys

import pytest
from conftest import TESTS, need, slurm_cluster


@pytest.fixture(scope="module")
def cluster():
    with slurm_cluster("--set", "SlurmctldParameters=enable_configless") as cluster:
        yield cluster


@pytest.fixture
def unconfigured(site):
    """The login host has munge's socket, and no slurm.conf. Its name server, if any, is on its own loopback."""
    need(not os.path.exists("/etc/slurm/slurm.conf"), "this machine has a slurm.conf")
    site.write("resolv.conf", "nameserver 127.0.0.1\n")
    site.prefix = [*site.prefix, "sh", "-c", 'mount --bind resolv.conf /etc/resolv.conf && exec env -u SLURM_CONF "$@"', "sh"]
    site.command("scontrol", 'echo "$1" >>asked; exec /usr/bin/scontrol "$@"')
    return site


def test_slurm_that_is_found_through_dns_gets_the_job(unconfigured):
    for _ in range(2):
        result = unconfigured.run(sys.executable, TESTS / "stand_ins/name_server.py", "launch", "2", "hostname")
        assert sorted(result.stdout.split()) == ["node1", "node2"]
    assert (unconfigured.cwd / "asked").read_text().count("ping") == 1


def test_a_client_without_a_configuration_is_asked_once_and_runs_here(unconfigured):
    for _ in range(2):
        assert unconfigured("2:4", "hostname").stdout == "login\n" * 8
    assert (unconfigured.cwd / "asked").read_text() == "ping\n"


def test_any_other_failure_is_an_error(unconfigured):
    unconfigured.command("scontrol", 'echo "scontrol: error: Munge encode failed" >&2; exit 1')
    unconfigured.refused("1", "touch", "ran", status=125, saying=["Munge encode failed", "--platform local"])


def test_without_a_socket_nothing_is_asked(unconfigured):
    unconfigured.run("sh", "-c", "umount /run/munge; exec launch 1 true")
    assert not (unconfigured.cwd / "asked").exists()


@pytest.mark.parametrize("variable, name", [("PBS_DEFAULT", "Torque"), ("SGE_ROOT", "Grid Engine")])
def test_a_scheduler_that_we_cannot_drive(launch, variable, name):
    launch.command("qsub", "exit 1")
    launch.env[variable] = "somewhere"
    for request in ["1"], ["2"], ["--queue", "q", "1"], ["-A", "x", "1"]:
        launch.refused(*request, "touch", "ran", saying=[name, "--platform local"])
    launch("1", "true", env={"JOB_ID": "7"})
    assert name not in launch("--platform", "local", "2", "true").stderr
