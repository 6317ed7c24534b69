"""The status is right under every fault that a real Slurm can be made to have, with and without accounting."""
import os
import re
import subprocess

import pytest
from conftest import SANDBOX, eventually, slurm_cluster


@pytest.fixture(scope="module", params=["plain", pytest.param("accounting", marks=pytest.mark.extra)])
def cluster(request):
    with slurm_cluster("--nodes", "4", *(["--accounting", "a:normal2", "--set", "JobAcctGatherType=jobacct_gather/linux"] if request.param == "accounting" else [])) as cluster:
        cluster.has_accounting = request.param == "accounting"
        yield cluster


def running(site, *options):
    job = site.submit(*options, "1", "sh", "-c", "hostname >up.part; mv up.part up; exec sleep 600")
    eventually((site.cwd / "up").exists)
    return job


@pytest.mark.parametrize("spec, script, status, saying", [
    ("1", "exit 3", 3, "rank 0 on node1 exited with status 3"), ("1", "kill -SEGV $$", 139, "SIGSEGV"),
    ("2:2", '[ "$LAUNCH_RANK" != 2 ] || exit 3; exec sleep 600', 3, "rank 2 on node2 exited with status 3"),
    ("2", '[ "$LAUNCH_RANK" = 1 ] || sleep 1', 0, "succeeded")])
def test_the_first_failure_gives_the_status(site, spec, script, status, saying):
    assert saying in site(spec, "sh", "-c", script, status=status).stderr
    site("wait", status=status)


def test_cancelled_while_pending(site, cluster):
    follower = site.start("launch", "--scheduler-arg", "--hold", "1", "true")
    job = re.search(r"job (\d+)", eventually(lambda: (line := follower.stderr.readline()) and "pending (JobHeldUser)" in line and line))[1]
    cluster("scancel", job)
    assert follower.wait(60) == 143 and "before it started" in follower.stderr.read()


def test_cancelled_while_running(site):
    job = running(site)
    site("cancel", job)
    assert "was cancelled" in site("wait", job, status=143).stderr
    assert "nothing to cancel" in site("cancel", job).stderr


def test_a_refused_submission_leaves_nothing(site):
    site.refused("--scheduler-arg", "--nodelist=nowhere", "1", "true", saying=["sbatch", "Invalid node name"])
    assert site.json("list")["runs"] == []


def test_a_killed_follower_is_picked_up(site):
    follower = site.start("launch", "1", "sh", "-c", "echo up; while [ ! -e go ]; do sleep 0.1; done; exit 5")
    while follower.stdout.readline() != "up\n":
        assert follower.poll() is None
    follower.kill()
    (site.cwd / "go").touch()
    site("wait", status=5, cwd="/")


def test_a_lost_reply_is_looked_for_and_not_repeated(site):
    site.command("sbatch", 'echo >>submissions; /usr/bin/sbatch "$@" >/dev/null; echo "Socket timed out on send/recv operation" >&2; exit 1')
    assert "the job is in the queue" in site("1", "sh", "-c", "exit 8", status=8).stderr
    assert (site.cwd / "submissions").read_text() == "\n"


# The file "down" makes squeue fail.
QUEUES_THEN_FAILS = 'echo >>submissions; /usr/bin/sbatch --hold "$@" >id; touch down; echo "cannot write the log" >&2; exit 1'
FAILS_ONCE = 'rm down 2>/dev/null || exec /usr/bin/squeue "$@"; echo "Unable to contact slurm controller" >&2; exit 1'


def test_the_job_of_a_wrapper_that_fails_late_is_found_once_the_queue_answers(site):
    site.command("sbatch", QUEUES_THEN_FAILS)
    site.command("squeue", FAILS_ONCE)
    job = site.submit("1", "true")

    assert job == (site.cwd / "id").read_text().strip()
    assert (site.cwd / "submissions").read_text() == "\n"
    site("cancel", job)


@pytest.mark.parametrize("complaint", ["Unable to contact slurm controller", "Protocol authentication error"])
def test_a_wrapper_that_fails_late_is_no_refusal_while_the_queue_does_not_answer(site, complaint):
    site.command("sbatch", QUEUES_THEN_FAILS)
    site.command("squeue", f'[ -e down ] || exec /usr/bin/squeue "$@"; echo "{complaint}" >&2; exit 1')
    assert "it may yet appear" in site("1", "true", status=125).stderr

    (site.cwd / "down").unlink()
    assert site.json("status")["id"] == (site.cwd / "id").read_text().strip()
    assert (site.cwd / "submissions").read_text() == "\n"
    site("cancel")


def test_a_refusal_stands_once_the_queue_answers(site):
    site.command("sbatch", '[[ $* == *--test-only* ]] || touch down; exec /usr/bin/sbatch "$@"')
    site.command("squeue", FAILS_ONCE)

    site.refused("--scheduler-arg", "--nodelist=nowhere", "1", "true", saying=["Invalid node name"])
    assert site.json("list")["runs"] == []


def test_the_questions_about_the_cluster_survive_a_closed_socket(site):
    for name in "sinfo", "scontrol":
        site.command(name, f'kill -PIPE $$; exec /usr/bin/{name} "$@"')

    assert "warning" not in site("plan", "1").stderr


def test_a_banner_is_not_taken_for_the_id(site):
    site.command("sbatch", 'echo "Welcome to Stampede3"; echo "3 jobs"; exec /usr/bin/sbatch "$@"')
    job = site.submit("1", "sh", "-c", "exit 4")
    site("wait", job, status=4)


def test_without_our_measurements_usage_comes_from_accounting(site, cluster):
    site("--no-usage", "1", "python3", "-c", "import time\nx = bytearray(50 << 20)\nwhile time.process_time() < 1: pass")
    status = site.json("status")
    assert status["elapsed_seconds"] >= 1
    assert (status["cpu_share"] is not None and 0 < status["cpu_share"] < 0.2) if cluster.has_accounting else status["cpu_share"] is status["peak_memory_mib"] is None


def test_the_time_limit(site, cluster):
    job = running(site)
    cluster.end_time_of(job)
    assert "time limit" in site("wait", job, status=124).stderr


def test_a_lost_node(site, cluster):
    job = running(site, "--scheduler-arg", "--nodelist=node4")
    cluster.lose("node4")
    assert "lost a node" in site("wait", job, status=125).stderr


@pytest.mark.slow
def test_a_controller_that_is_down_for_a_while(site, cluster):
    job = site.submit("1", "sh", "-c", "touch up; while [ ! -e go ]; do sleep 0.1; done; exit 6")
    eventually((site.cwd / "up").exists)
    cluster("scontrol", "shutdown", "slurmctld")
    follower = site.start("launch", "wait", job)
    refusal = site.start("launch", "1", "touch", "ran")
    assert "does not answer" in follower.stderr.readline() and follower.poll() is None
    assert refusal.wait(30) == 125 and "--platform local" in refusal.stderr.read() and not (site.cwd / "ran").exists()
    subprocess.run([SANDBOX, "on", cluster.directory, "login", "setsid", "--fork", "slurmctld", "-D"], check=True,
                   stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    (site.cwd / "go").touch()
    assert follower.wait(120) == 6
