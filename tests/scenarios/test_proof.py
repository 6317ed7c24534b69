"""A step succeeds only when every rank says so, and a good one is never failed for it. On a real Slurm."""
import time

import pytest
from conftest import eventually, slurm_cluster

# Ends cleanly when it is told to stop, as a program that saves its state does.
POLITE = ["sh", "-c", 'trap "exit 0" TERM USR1; echo "$SLURM_JOB_ID" >up.$LAUNCH_RANK; while sleep 0.1; do :; done; exit 0']
MODES = {"batch": ["launch"], "interactive": ["launch", "--interactive"], "step": ["salloc", "-N2", "--exclusive", "launch"]}


@pytest.fixture(scope="module")
def cluster():
    with slurm_cluster("--nodes", "5", "--set", "PreemptType=preempt/partition_prio", "--set", "PreemptMode=CANCEL") as cluster:
        cluster("scontrol", "create", "partitionname=urgent", "nodes=ALL", "prioritytier=9")
        cluster("scontrol", "update", "partitionname=batch", "gracetime=60")
        yield cluster


def started(site, *argv):
    process = site.start(*argv, "2", *POLITE)
    return process, eventually(lambda: all((site.cwd / f"up.{rank}").exists() for rank in (0, 1)) and (site.cwd / "up.0").read_text().strip())


@pytest.mark.parametrize("mode", MODES)
def test_a_cancel_is_no_success_though_every_rank_exits_0(site, cluster, mode):
    process, job = started(site, *MODES[mode])
    cluster("scancel", job)
    process.wait(60)
    assert eventually(lambda: (state := site.state()) != "running" and state) == "cancelled"
    assert process.returncode == 143 or mode == "step"  # salloc has a status of its own.


@pytest.mark.parametrize("mode", ["batch", "interactive"])
def test_preemption_with_a_grace_time_is_no_success(site, cluster, mode):
    process, _ = started(site, *MODES[mode], "--scheduler-arg", "--nodelist=node[1-2]")
    cluster("sbatch", "-p", "urgent", "--exclusive", "-w", "node1", "-o", "/dev/null", "--wrap", "true")
    assert process.wait(90) == 125 and site.state() == "preempted"


def test_preemption_is_no_success_though_no_watcher_saw_its_signal(site):
    """On the real Slurm that is a race, lost about once in 100 runs on a busy machine. So squeue's answer is put in."""
    site.command("squeue", 'case "$*" in *PreemptTime*) echo "$SLURM_JOB_ID|RUNNING|None|2026-03-02T17:40:00" ;; *) exec /usr/bin/squeue "$@" ;; esac')
    site("2", "true", status=125)
    assert site.state() == "preempted"


def test_a_script_may_handle_sigquit_to_the_whole_job(site, cluster):
    job = site.submit("--runtime", "none", "1", "sh", "-c", 'trap "touch quit" QUIT; touch up; until [ -e quit ]; do sleep 0.1; done; true')
    eventually((site.cwd / "up").exists)
    cluster("scancel", "--full", "--signal=QUIT", job)
    site("wait", job)


def test_a_users_signal_that_the_program_handles_keeps_its_status(site, cluster):
    process, job = started(site, "launch")
    cluster("scancel", "--full", "--signal=USR1", job)
    assert process.wait(60) == 0


@pytest.mark.parametrize("mode", MODES)
def test_a_starters_0_proves_nothing(site, mode):
    site.command("srun", '[ "$1" = -N ] || exec /usr/bin/srun "$@"\n/usr/bin/srun -N1 -n1 "${@:7}"')
    assert "no report from rank 1" in site.run(*MODES[mode], "--file-wait", "1s", "2", "true", status=125).stderr


@pytest.mark.parametrize("options, script", [
    ([], "exec >&- 2>&-; sleep 0.3"), (["--starter-arg", "--output=ranks.txt"], "echo to the file; echo too >&2"),
    (["--starter-arg", "--output=/dev/null"], "true"), (["--label"], "printf 'no line end' >&2"),
    (["--starter", "mpirun"], "true"), (["--starter-arg", "--ntasks=3", "--starter-arg", "--distribution=cyclic"], "true")])
def test_a_good_job_succeeds(site, options, script):
    site(*options, "2:2", "sh", "-c", script)
    assert sorted(path.name for path in site.directory().iterdir() if path.name != "streams" and not path.name.startswith(".said")) == [
        ".gitignore", "job.json", "job.sh", "out.txt", "recipe", "scheduler.txt", "status", "steps", "usage"]


def test_reports_cost_a_file_for_each_node(site):
    script = '[ "$LAUNCH_RANK" = 0 ] || exit 0; until [ "$(cat "$LAUNCH_RUN_DIR"/reports.*/* | grep -c "^[0-9].* \\.$")" = 15 ]; do sleep 0.1; done 2>/dev/null; ls "$LAUNCH_RUN_DIR"/reports.*'
    assert site("2:8", "sh", "-c", script).stdout.split() == ["node1", "node2"]


@pytest.mark.parametrize("label", [[], ["--label"]])
@pytest.mark.parametrize("status", [0, 3])
def test_a_host_that_shares_no_files_reports_through_the_starter(site, cluster, label, status):
    (site.cwd / "out").mkdir()
    cluster.on("node2", "mount", "-t", "tmpfs", "none", site.cwd / "out")
    result = site.run("salloc", "-w", "node[1-2]", "--exclusive", "launch", "--output-dir", "out", *label, "2", "sh", "-c",
                      f'echo words >&2; [ "$LAUNCH_RANK" = 0 ] || exit {status}', status=status)
    assert "launch-reports" not in result.stderr + site("logs").stdout and ("rank 1 on node2" in result.stderr) == (status != 0)


def test_nothing_that_the_setup_does_to_bash_reaches_the_outcome(site):
    setup = "IFS=:; set -a -u -o noclobber; trap 'exit 0' EXIT; exec() { :; }; exit() { :; }; alias builtin=:; PATH=/usr/bin"
    assert site("--setup", setup, "--env", "GROUPS=4", "1", "/usr/bin/printenv", "GROUPS").stdout == "4\n"
    site("--setup", setup, "1", "sh", "-c", "exit 3", status=3, env={"SHELLOPTS": "errexit:nounset:pipefail"})
    assert "before the program started" in site("--setup", "exit 0", "1", "true", status=125).stderr


def test_ranks_never_start_on_the_login_node(site):
    site.refused("--interactive", "--starter", "fork", "1:2", "hostname", saying=["login node"])
    result = site("--interactive", "--runtime", "none", "1", "hostname")
    assert result.stdout == "login\n" and "runs on the login node" in result.stderr


def test_a_lost_node_is_no_success_where_slurm_lets_the_job_go_on(site, cluster):
    process, _ = started(site, "launch", "--scheduler-arg", "--no-kill", "--scheduler-arg", "--nodelist=node[4-5]", "--file-wait", "2s")
    cluster.lose("node5")
    time.sleep(1)
    assert process.wait(120) != 0 and site.state() in ("failed", "node lost")
