"""Traps and helpers of --setup: locally, and on a real Slurm."""
import pytest
from conftest import eventually, slurm_cluster


@pytest.fixture(scope="module")
def cluster():
    with slurm_cluster("--nodes", "2", "--shape", "1x2x1") as cluster:
        yield cluster


@pytest.fixture(params=["local", "slurm"])
def anywhere(request, launch):
    return launch if request.param == "local" else request.getfixturevalue("site")


@pytest.mark.parametrize("status", [0, 3])
def test_an_exit_trap_runs_after_the_program_and_sees_its_status(anywhere, status):
    result = anywhere("--setup", "what=saw; trap 'echo $what $? $(cat made)' EXIT", "1", "sh", "-c", f"cat >made; exit {status}", input="it\n", status=status)
    assert result.stdout == f"saw {status} it\n"


@pytest.mark.parametrize("setup, status", [("trap 'cp missing kept; echo rest' EXIT", 1), ("save() { cp missing kept; echo rest; }; trap save EXIT", 1),
                                           ("trap 'echo rest; cp missing kept && rm kept' EXIT", 1), ("trap 'cat missing | gzip >kept; echo rest' EXIT", 1),
                                           ("trap '(sleep 0.3; echo rest; exit 4) &' EXIT", 4), ("sleep 600 & trap 'echo rest; kill $!; wait $!' EXIT", 0),
                                           ("trap 'echo rest; exit 7' EXIT", 7), ("set -eu; trap '[ -e missing ] && rm missing; echo rest' EXIT", 0)])
def test_each_command_of_an_exit_trap_counts(launch, setup, status):
    result = launch("--setup", setup, "1", "true", status=status)
    assert result.stdout == "rest\n"
    assert ("EXIT trap failed" in result.stderr) == (status != 0)


def test_any_stage_of_a_pipe_fails_the_setup_unless_it_was_cut_off(launch):
    launch("--setup", "(exit 3) | cat", "1", "true", status=3)
    assert launch("--setup", "yes | head -n 1 && echo then", "1", "true").stdout == "y\nthen\n"


def test_a_pipe_in_the_setup_does_not_change_how_a_later_script_is_judged(launch):
    launch.write("sourced", "yes | head -n 1\n")
    assert launch("--setup", "true | cat; . ./sourced", "1", "true").stdout == "y\n"


def test_a_job_that_the_setup_waits_for_counts(launch):
    launch("--setup", "(exit 4) & true & wait; echo never", "1", "true", status=4)


def test_a_trap_cannot_make_a_failure_a_success(launch):
    launch("--setup", "trap 'exit 0' EXIT", "1", "sh", "-c", "exit 3", status=3)


def test_an_err_trap_sees_a_failed_program_and_hides_no_failed_setup(launch):
    assert launch("--setup", "trap 'echo failed' ERR", "1", "false", status=1).stdout == "failed\n"
    launch("--setup", "trap 'echo failed' ERR", "--setup", "(exit 5)", "1", "true", status=5)


def test_traps_run_when_the_job_is_cancelled(anywhere):
    process = anywhere.start("launch", "--setup", "trap 'touch term' TERM; trap 'touch left' EXIT", "1", "sh", "-c", "touch began; exec sleep 600")
    eventually((anywhere.cwd / "began").exists)
    anywhere("cancel")
    assert process.wait(60) == 143
    assert {"term", "left"} <= {path.name for path in anywhere.cwd.iterdir()}


def test_a_trap_gets_the_signal_before_the_time_limit(launch):
    program = "trap '' USR1; until [ -e saved ]; do sleep 0.1; done"
    launch("-t", "1", "--signal", "USR1@59s", "--setup", "trap 'touch saved' USR1", "1", "sh", "-c", program)


def test_a_helper_on_one_of_several_nodes_stops_the_job_before_its_ranks(site):
    site.write("env.sh", "sleep 600 &\n")
    result = site("--setup", ". ./env.sh", "2", "touch", "ran", status=125)
    assert "the other nodes would lack" in result.stderr
    assert not (site.cwd / "ran").exists()


def test_a_launch_in_the_setup_prepares_each_node(site):
    result = site("--setup", "launch --quiet 2 sh -c 'touch ready.$(hostname)'", "2", "sh", "-c", "ls ready.$(hostname)")
    assert sorted(result.stdout.split()) == ["ready.node1", "ready.node2"]
