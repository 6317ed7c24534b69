"""Arrays with %N, and local runs that each take a part of the machine."""
import signal

import pytest
from conftest import eventually, need_two_cores, reports, slurm_cluster

MEET = "touch at$LAUNCH_TASK; timeout 20 sh -c 'until [ -e at1 -a -e at2 ]; do sleep 0.05; done' && ./report.py"


@pytest.fixture(scope="module")
def cluster():
    with slurm_cluster("--shape", "1x2x1") as cluster:
        yield cluster


@pytest.mark.parametrize("words", [["1"], ["1/2"], ["1", "--cores-per-rank", "1"], ["1", "--setup", "true"]])
def test_an_array_runs_side_by_side_on_its_own_cores(launch, words):
    need_two_cores()
    first, second = reports(launch(*words, "--array", "1-2%2", "sh", "-c", MEET).stdout)
    assert not set(first["cpus"]) & set(second["cpus"]) and first["env"]["LAUNCH_SIZE"] == "1"


@pytest.mark.parametrize("words", [["1", "--array", "1-3"], ["1:core", "--array", "1-3%2"]])
def test_otherwise_tasks_run_in_turn(launch, words):
    launch(*words, "sh", "-c", "[ $LAUNCH_RANK != 0 ] || { mkdir busy && sleep 0.2 && rmdir busy; }")


def test_each_has_the_input_and_its_output_in_one_piece(launch):
    need_two_cores()
    launch.write("in", "a\n")
    result = launch("1", "--array", "1-4%2", "--input", "in", "sh", "-c", "cat; sleep 0.1; echo b; test -e fixed || exit $((LAUNCH_TASK % 2 ? 0 : LAUNCH_TASK))", status=2)
    assert result.stdout == "a\nb\n" * 4 and launch("logs", "--task", "3").stdout == "a\nb\n"
    assert launch("logs", "--failed").stdout == "==> task 2, status 2 <==\na\nb\n==> task 4, status 4 <==\na\nb\n"
    assert [line.split(",")[3] for line in launch("status", "--csv").stdout.splitlines()] == ["status", "0", "2", "0", "4"]
    launch.write("fixed", "")
    assert launch("rerun", "--failed").stdout == "a\nb\n" * 2
    assert [group["tasks"] for group in launch.json("status")["tasks"]] == ["2,4"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_ends_them_all(launch, number):
    need_two_cores()
    process = launch.start("launch", "1", "--array", "1-4%2", "sh", "-c", "echo $$ >>pids; exec sleep 600")
    pids = lambda: (launch.cwd / "pids").read_text().split() if (launch.cwd / "pids").exists() else []
    eventually(lambda: len(pids()) == 2)
    process.send_signal(number)
    assert process.wait(30) in (143, -9) and eventually(lambda: not any(map(launch.is_running, pids()))) and len(pids()) == 2


@pytest.mark.parametrize("nodes, starter, hosts", [("2", "srun", 2), ("1", "srun", 1), ("2", "mpirun", 2)])
def test_an_array_runs_side_by_side_in_an_allocation(launch, cluster, nodes, starter, hosts):
    need_two_cores()
    first, second = reports(cluster.serve(launch).run("salloc", "-N", nodes, "--exclusive", "launch", "1", "--starter", starter, "--array", "1-2%2", "sh", "-c", MEET).stdout)
    assert len({first["host"], second["host"]}) == hosts and (hosts == 2 or not set(first["cpus"]) & set(second["cpus"]))


@pytest.mark.parametrize("words", [["1/2"], ["1", "--cores-per-rank", "1"]])
def test_two_runs_that_start_together_take_different_parts(launch, words):
    need_two_cores()
    runs = [launch.start("launch", *words, "sh", "-c", MEET, env={"LAUNCH_TASK": task}) for task in "12"]
    first, second = [reports(run.communicate()[0])[0] for run in runs]
    assert not set(first["cpus"]) & set(second["cpus"])


def test_a_third_half_is_shared_with_a_note_and_a_dead_run_holds_nothing(launch):
    need_two_cores()
    idle = launch.json("plan", "1/2")
    runs = [launch.start("launch", "1/2", "sh", "-c", "echo; exec sleep 600") for _ in range(2)]
    assert all(run.stdout.readline() for run in runs)
    assert "shares the least used" in launch("1/2", "true").stderr and launch.json("plan", "1/2") == idle
    runs[0].kill()
    runs[0].wait()
    assert "least used" not in launch("1/2", "true").stderr


def test_runs_that_remove_their_files_do_not_disturb_those_that_start(launch):
    launch.run("sh", "-c", "seq 300 | xargs -P6 -n1 launch --quiet --keep-files never 1 true")
