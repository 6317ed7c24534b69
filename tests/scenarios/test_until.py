"""Runs that continue until a file exists."""
import shutil
import time

import pytest
from conftest import need, slurm_cluster

ARGON = {"topol.top": "[ defaults ]\n1 2 no 1.0 1.0\n[ atomtypes ]\nAR 39.948 0.0 A 0.34 0.99\n[ moleculetype ]\nAR 1\n[ atoms ]\n1 AR 1 AR AR 1 0.0\n"
                      "[ system ]\nargon\n[ molecules ]\nAR 216\n",
         "conf.gro": "argon\n216\n" + "".join(f"{i + 1:5}AR      AR{i + 1:5}{i % 6 * .4:8.3f}{i // 6 % 6 * .4:8.3f}{i // 36 * .4:8.3f}\n" for i in range(216)) + "2.4 2.4 2.4\n",
         "grompp.mdp": "nsteps = 100000000\ndt = 0.002\nrcoulomb = 0.9\nrvdw = 0.9\ngen-vel = yes\n"}


def test_a_clean_exit_is_followed_by_another_attempt(launch):
    result = launch("--until", "done", "1:2", "sh", "-c", "[ $LAUNCH_RANK != 0 ] || echo $LAUNCH_ATTEMPT; [ $LAUNCH_ATTEMPT != 3 ] || touch done")
    assert result.stdout == "1\n2\n3\n"
    launch.refused("--until", "done", "1", "true", saying=["--until", "exists already"])


def test_a_failure_stops_it_and_so_do_the_attempts(launch):
    assert launch("--until", "done", "1", "sh", "-c", "echo $LAUNCH_ATTEMPT; [ $LAUNCH_ATTEMPT != 2 ] || exit 3", status=3).stdout == "1\n2\n"
    result = launch("--until", "done", "--attempts", "2", "1", "echo", "ran", status=124)
    assert result.stdout == "ran\nran\n" and "done does not exist after 2 attempts" in result.stderr


def test_each_task_has_its_own_file(launch):
    result = launch("--array", "1-2", "--until", "done%%VALUE%%", "1", "sh", "-c", "echo $LAUNCH_TASK; [ $LAUNCH_ATTEMPT != $LAUNCH_TASK ] || touch done$LAUNCH_TASK")
    assert result.stdout == "1\n2\n2\n"
    launch.refused("--array", "2-3", "--until", "done%%VALUE%%", "1", "true", saying=["'done2' exists already"])
    launch.refused("--sweep", "5,6", "--until", "done%%VALUE%%", "1", "true", saying=["only for an array"])


def test_no_attempt_starts_once_the_file_exists(launch):
    result = launch("--until", "done", "-t", "1", "--signal", "TERM@58s", "1", "sh", "-c", "echo ran; touch done; exec sleep 600", status=124)
    assert result.stdout == "ran\n" and "check that the file is complete" in result.stderr


@pytest.mark.parametrize("platform", ["pbs", "flux"])
def test_a_scheduler_that_cannot_requeue_refuses_it(launch, platform):
    launch.refused("--platform", platform, "--until", "done", "1", "true", saying=["--until"])


def follow_without_delays(site, cluster, job):
    """Slurm holds a requeued job back for two minutes."""
    waiter = site.start("launch", "wait", job)
    while waiter.poll() is None:
        was_pending = cluster("squeue", "-h", "-j", job, "-o", "%T %r") == "PENDING BeginTime\n"
        time.sleep(2)  # A node refuses a job whose credential it revoked in the same second.
        if was_pending:
            cluster("scontrol", "update", f"job={job}", "starttime=now")
    return waiter.returncode, site.json("status", job)["attempt"]


@pytest.mark.slow
def test_the_time_limit_is_followed_by_another_attempt(launch):
    with slurm_cluster() as cluster:
        job = cluster.serve(launch).submit("--until", "done", "-t", "1", "1", "sh", "-c", "[ $LAUNCH_ATTEMPT = 2 ] || exec sleep 600; touch done")
        assert follow_without_delays(launch, cluster, job) == (0, 2)


@pytest.mark.extra
def test_gromacs_reaches_its_last_step_in_three_attempts(launch):
    need(shutil.which("gmx_mpi"), "needs Debian's gromacs")
    for name, text in ARGON.items():
        launch.write(name, text)
    launch.run("gmx", "grompp")
    # However fast the machine, -maxh ends two attempts, and the third has only 100 steps left.
    run = 'exec gmx_mpi mdrun -cpi state.cpt -noappend -c end.gro $([ $LAUNCH_ATTEMPT = 3 ] && echo -nsteps 100 || echo -maxh 0.0005)'
    with slurm_cluster("--shape", "1x2x1") as cluster:
        job = cluster.serve(launch).submit("--until", "end.part0003.gro", "--mpi", "openmpi", "1", "sh", "-c", run)
        assert follow_without_delays(launch, cluster, job) == (0, 3)
