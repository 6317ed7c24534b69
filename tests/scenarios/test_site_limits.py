"""Requests that a real Slurm without a profile cannot take as they are."""
import os

import pytest
from conftest import slurm_cluster

DOMAINS = sum(1 for name in os.listdir("/sys/devices/system/node") if name[4:].isdigit()
              and any(os.path.exists(f"/sys/devices/system/node/{name}/cpu{cpu}") for cpu in os.sched_getaffinity(0)))


@pytest.fixture(scope="module")
def cluster():
    # Slurm is told of more sockets than there are NUMA domains.
    with slurm_cluster("--nodes", "2", "--shape", f"{DOMAINS + 1}x2x1", "--set", "MaxArraySize=5") as cluster:
        yield cluster


@pytest.mark.parametrize("spec, ranks", [("1", 1), ("2", 2)])
def test_an_array_above_the_limit_is_refused_with_a_command_that_runs_it(site, spec, ranks):
    result = site.refused(spec, "--array", "8-12:2,3", "--env", "A=a b", "sh", "-c", 'echo "$A %%VALUE%% $LAUNCH_TASK $SLURM_ARRAY_TASK_ID"', saying=["limit of 4"])
    printed = site.run("bash", "-c", result.stderr.splitlines()[-1]).stdout
    assert sorted(printed.splitlines()) == sorted([f"a b {task} {task} {task}" for task in (3, 8, 10, 12)] * ranks)


def offered_command(site, *words):
    return site.refused("--array", *words, saying=["limit of 4"]).stderr.splitlines()[-1]


def test_an_array_that_no_farm_can_run_is_offered_as_a_job_for_each_task(site):
    site.write("deck", "cards")
    command = offered_command(site, "8,9", "--input", "deck", "--until", "done.%%VALUE%%", "--setup", "prepare",
                              "1", "sh", "-c", 'echo "$(cat) %%VALUE%% $LAUNCH_TASK $SEEN $SLURM_CPUS_ON_NODE"; touch done.%%VALUE%%')
    printed = site.run("bash", "-c", "prepare() { export SEEN=$SLURM_ARRAY_TASK_ID; }; export -f prepare; " + command).stdout
    assert sorted(printed.splitlines()) == ["cards 8 8 8 1", "cards 9 9 9 1"]


def test_the_command_for_a_large_array_goes_on_after_a_failed_task_and_then_fails(site):
    command = offered_command(site, "8,9%1", "--no-wait", "--input", "/dev/null", "1", "sh", "-c", "echo %%VALUE%%; [ %%VALUE%% = 9 ] || exit 255")
    assert site.run("bash", "-c", f"{command}; echo status $?").stdout == "8\n9\nstatus 123\n"


@pytest.mark.parametrize("piped, env, way_out", [("deck\n", {}, "with --input"), (None, {"LAUNCH_SETUP": "cd $SLURM_ARRAY_TASK_ID"}, "with --setup")])
def test_no_command_is_offered_that_would_do_something_else_than_the_array(site, piped, env, way_out):
    result = site.refused("1", "--array", "1-9", "true", input=piped, env=env, saying=["limit of 4", way_out])
    assert "seq" not in result.stderr


@pytest.mark.parametrize("around", [[], ["salloc", "-Q", "-N", "2", "--exclusive"]], ids=["batch", "salloc"])
def test_the_domains_are_counted_on_a_node(site, around):
    result = site.run(*around, "launch", "2:numa", "sh", "-c", "echo $LAUNCH_SIZE")
    assert result.stdout.split() == [str(2 * DOMAINS)] * 2 * DOMAINS
