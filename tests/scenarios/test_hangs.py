"""launch stacks, --idle-limit, and a time limit that follows a silence."""
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import TESTS, eventually, need, slurm_cluster
from test_until import follow_without_delays


@pytest.fixture(scope="module")
def cluster():
    with slurm_cluster("--shape", "1x2x1") as cluster:
        yield cluster


@pytest.fixture(scope="module")
def deadlock(tmp_path_factory):
    need(all(map(shutil.which, ["mpicc.openmpi", "gdb", "eu-stack"])), "needs Debian's openmpi, gdb and elfutils")
    program = tmp_path_factory.mktemp("deadlock") / "deadlock"
    subprocess.run(["mpicc.openmpi", "-o", program, TESTS / "programs/deadlock.c"], check=True)
    return program


def test_the_odd_rank_of_a_real_deadlock_is_named(site, deadlock):
    site.submit("2:2", deadlock)
    eventually(lambda: site("logs", status=None).stdout.count("is ready") == 4, 60)
    stacks = ("rank 2 on node2: deadlock\n    MPI_Recv\n    await_halo\n    main\n\n"
              "ranks 0-1,3 on node[1-2]: deadlock\n    MPI_Barrier\n    end_time_step\n    main\n")
    site("stacks")  # A rank may not have reached its call yet.
    assert site("stacks").stdout == stacks and site.state() == "running"
    site("cancel")
    site("wait", status=143)
    assert "only a live run" in site("stacks", status=125).stderr


@pytest.mark.parametrize("tools, saying", [(["gdb"], "nanosleep\n"), (["eu-stack"], "nanosleep\n"), ([], "sleep is sleeping in clock_nanosleep\n\nSome nodes have neither")])
def test_each_tool_or_none_finds_the_program_below_a_script(launch, deadlock, tools, saying):
    launch.only("sleep", *tools)
    run = launch.start("launch", "1:2", "sh", "-c", "[ $LAUNCH_RANK = 0 ] || { echo up; sleep 600; }; true")
    run.stdout.readline()
    eventually(lambda: "rank 0: ended" in (text := launch("stacks").stdout) and saying in text)
    assert run.poll() is None


def test_a_silent_job_is_ended_with_its_stacks(launch):
    result = launch("--idle-limit", "5s", "1:2", "sleep", "600", status=124)
    assert "ranks 0-1 on" in result.stderr and "ranks 0-1 on" in launch("logs").stdout and launch.state() == "stalled"


def test_output_without_line_ends_keeps_a_job_alive(launch):
    launch("--idle-limit", "4s", "--starter", "fork", "1:2", "sh", "-c", "for i in $(seq 12); do printf .; sleep 0.5; done")


SECOND_TIME = ["sh", "-c", "echo attempt $LAUNCH_ATTEMPT; [ $LAUNCH_ATTEMPT != 1 ] || sleep 600"]


def test_requeue_runs_a_stalled_job_again(launch):
    assert launch("--idle-limit", "5s", "--requeue", "1", *SECOND_TIME).stdout == "attempt 1\nattempt 2\n"
    launch("--idle-limit", "1s", "--requeue", "--attempts", "2", "1", "sleep", "600", status=124)
    assert (launch.state(), launch.json("status")["attempt"]) == ("stalled", 2)


def test_the_same_on_slurm(site, cluster):
    """The limit also counts the time that srun takes to start, which is seconds on a busy machine."""
    assert "ranks 0-1 on node[1-2]" in site("--idle-limit", "10s", "2", "sleep", "600", status=124).stderr and site.state() == "stalled"
    job = site.submit("--idle-limit", "10s", "--requeue", "1", *SECOND_TIME)
    status, attempt = follow_without_delays(site, cluster, job)
    assert status == 0 and attempt >= 2


@pytest.mark.slow
def test_a_time_limit_after_a_long_silence_does_not_ask_for_more_time(launch):
    quiet = launch.start("launch", "--time", "1m", "1", "sleep", "600")
    assert "ask for more" in launch("--time", "1m", "1", "sh", "-c", "while sleep 1; do echo; done", status=124).stderr
    errors = quiet.communicate()[1]
    assert quiet.returncode == 124 and "had printed nothing for" in errors and "ask for more" not in errors


def test_a_farm_refuses_an_idle_limit(launch):
    launch.refused("--idle-limit", "1m", "--grid", "n=1-2", "1", "echo", "%%n%%", saying=["--idle-limit", "--task-time"])


def test_a_progress_bar_keeps_a_job_alive_under_srun(site):
    site("--idle-limit", "10s", "1", "sh", "-c", 'for i in $(seq 28); do printf "\\rstep $i" >&2; sleep 0.5; done')


def test_no_debugger_attaches_where_that_would_fail_the_program(launch, deadlock):
    launch.write("waits.c", '#include <stdio.h>\n#include <sys/epoll.h>\n#include <unistd.h>\n'
                            'int main() { struct epoll_event e; printf("%d\\n", getpid()); fflush(0); return epoll_wait(epoll_create(1), &e, 1, -1); }')
    launch.run("gcc", "waits.c")
    run = launch.start("launch", "1", "./a.out")
    status = Path(f"/proc/{int(run.stdout.readline())}/status")
    eventually(lambda: "State:\tS" in status.read_text())
    assert "sleeping in epoll" in launch("stacks").stdout and launch.state() == "running"
