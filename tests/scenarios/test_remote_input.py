"""Input that mpirun has to carry to a rank 0 on another host."""
import hashlib

import pytest
from test_hosts_and_containers import cluster, two_hosts  # noqa: F401

LINES = "".join(f"{number}\n" for number in range(100_000))

SLOW_READER = """import hashlib, os, time
if os.environ["LAUNCH_RANK"] == "0":
    digest = hashlib.sha256()
    while some := os.read(0, 3000):
        digest.update(some)
        time.sleep(0.001)
    print(digest.hexdigest())
"""


@pytest.fixture(params=["openmpi", "mpich"])
def words(request, two_hosts):
    two_hosts.write("slow.py", SLOW_READER)
    two_hosts.env["PRTE_MCA_plm_ssh_agent"] = two_hosts.env["HYDRA_LAUNCHER_EXEC"]
    return "--quiet", "--mpi", request.param, "--hostfile", "hosts", "2:1"


def test_a_slow_reader_gets_a_pipe_unchanged(two_hosts, words):
    result = two_hosts(*words, "slow.py", input=LINES)
    assert result.stdout == hashlib.sha256(LINES.encode()).hexdigest() + "\n"
    assert "launch-" not in result.stderr


def test_a_file_need_not_be_on_the_other_host(two_hosts, words):
    """Each host of the sandbox has a /dev/shm of its own."""
    two_hosts.write("lines", LINES)
    result = two_hosts.run("sh", "-c", 'cp lines /dev/shm; launch "$@" slow.py </dev/shm/lines', "sh", *words)
    assert result.stdout == hashlib.sha256(LINES.encode()).hexdigest() + "\n"


def test_labels_show_nothing_but_the_output(two_hosts, words):
    result = two_hosts("--label", *words, "slow.py", input=LINES)
    assert hashlib.sha256(LINES.encode()).hexdigest() in result.stdout
    assert "launch-" not in result.stderr


def test_input_may_come_after_rank_0_has_ended(two_hosts, words):
    feeder = "echo first; until [ -e ended ]; do sleep 0.05; done; echo late; touch sent"
    ranks = "if [ $LAUNCH_RANK = 0 ]; then head -n 1; touch ended; else until [ -e sent ]; do sleep 0.05; done; fi"
    assert two_hosts.run("sh", "-c", f'{{ {feeder}; }} | launch "$@"', "sh", *words, "sh", "-c", ranks).stdout == "first\n"


def test_endless_input_need_not_be_read(two_hosts, words):
    assert two_hosts.run("sh", "-c", 'yes | launch "$@" head -n 1', "sh", *words).stdout == "y\n"


@pytest.fixture
def merged(words):
    """Has mpirun send the ranks' standard error, on which rank 0 says what it has got, somewhere else."""
    option = "--merge-stderr-to-stdout" if "openmpi" in words else "-errfile-pattern=errors.%r"
    return "--starter-arg", option, *words


def test_a_file_is_read_in_place_where_rank_0_cannot_be_heard(two_hosts, merged):
    two_hosts.write("lines", LINES)
    assert hashlib.sha256(LINES.encode()).hexdigest() in two_hosts("--input", "lines", *merged, "slow.py").stdout


def test_a_pipe_fails_the_run_where_rank_0_cannot_be_heard(two_hosts, merged):
    assert "save the input in a file" in two_hosts(*merged, "slow.py", input=LINES, status=125).stderr
