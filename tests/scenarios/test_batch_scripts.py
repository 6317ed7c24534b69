"""A batch script as a run, on a real Slurm. test_batch_scripts_match.py compares what it does with sbatch."""
import pytest
from conftest import eventually, slurm_cluster

ARRAY = """#SBATCH --array=1-3 -o logs/%j.out
echo "task $SLURM_ARRAY_TASK_ID"
echo "$SLURM_ARRAY_TASK_ID" >>ran
[ "$SLURM_ARRAY_TASK_ID" != 2 ] || [ -e mended ] || exit 4
"""


@pytest.fixture(scope="module", params=["plain", pytest.param("accounting", marks=pytest.mark.extra)])
def cluster(request):
    # Only the backfill scheduler starts a heterogeneous job.
    settings = ["--set", "AuthInfo=cred_expire=5", "--set", "SchedulerParameters=batch_sched_delay=0,sched_interval=1,bf_interval=1"]
    with slurm_cluster("--nodes", "4", *settings, *(["--accounting", "a:normal2"] if request.param == "accounting" else [])) as started:
        started.has_accounting = request.param == "accounting"
        yield started


def script(user, body, name="job.sbatch"):
    user.write(name, "#!/bin/bash\n" + body, 0o644)
    return name


def job_of(site, run):
    return dict(field.split("=", 1) for field in site.cluster("scontrol", "show", "job", run).split() if "=" in field)


def start_holding(site, body=""):
    """A job that has started, and would exit with 0 if it were told to end."""
    run = site.submit(script(site, f"#SBATCH -N 1\ntrap 'exit 0' TERM\n{body}\nhostname >host\nsleep 600 & wait\n"))
    eventually(lambda: (site.cwd / "host").exists() and (site.cwd / "host").read_text())
    return run


def test_it_is_followed_and_listed(site):
    result = site(script(site, "#SBATCH -J relax -o out -e err\necho $1\necho warning >&2\nexit 3\n"), "in.dat", status=3)
    assert result.stdout == "in.dat\n"
    assert "warning\n" in result.stderr
    assert f"output in {site.cwd}/out" in result.stderr
    [run] = site.json("list")["runs"]
    assert (run["name"], run["state"], run["status"]) == ("relax", "failed", 3)
    assert site("logs", "relax").stdout == "in.dat\nwarning\n"
    assert site.json("status")["command"] == "launch job.sbatch in.dat"


@pytest.mark.parametrize("mode, kept", [("truncate", ""), ("append", "old\n")])
def test_what_an_earlier_job_left_in_the_log_is_not_shown(site, mode, kept):
    site.write("out", "old\n")
    assert site(script(site, f"#SBATCH -o out --open-mode={mode}\necho new\n")).stdout == "new\n"
    assert (site.cwd / "out").read_text() == kept + "new\n"


def test_a_log_that_a_requeue_empties_is_shown_again_from_its_start(site):
    body = """#SBATCH --requeue
echo "attempt ${SLURM_RESTART_COUNT:-0}"
[ -z "$SLURM_RESTART_COUNT" ] || exit 0
until [ -e seen ]; do sleep 0.1; done
scontrol requeue $SLURM_JOB_ID; sleep 600
"""
    process = site.start("launch", script(site, body))
    assert process.stdout.readline() == "attempt 0\n"
    site.write("seen", "")
    assert process.stdout.read().endswith("attempt 1\n")
    assert process.wait() == 0


def test_our_options_win_and_our_defaults_stay_out(site):
    site.write(".launch.toml", 'time = "3h"\nsetup = "false"\n', 0o644)
    name = script(site, "#SBATCH -t 7 -J old -o old.out --hold\n")
    result = site("--no-wait", name)
    assert job_of(site, result.stdout.strip())["TimeLimit"] == "00:07:00"
    assert "gets no defaults" in result.stderr
    job = job_of(site, site.submit("-t", "9", "-J", "new", "-N", "2", "-o", "logs/%x.out", name))
    assert (job["TimeLimit"], job["JobName"], job["NumNodes"]) == ("00:09:00", "new", "2-2")
    assert (site.cwd / "logs").is_dir()


def test_it_waits_for_another_run(site):
    first = site.submit(script(site, "#SBATCH -N 1\nsleep 1; exit 1\n"))
    assert "never started" in site("--after", first, script(site, "#SBATCH -N 1\ntouch ran\n", "next.sh"), status=125).stderr
    assert not (site.cwd / "ran").exists()


def test_a_rerun_runs_the_failed_tasks_of_the_copy(site):
    site(script(site, ARRAY), status=4)
    assert site("logs", "--failed").stdout == "==> task 2, status 4 <==\ntask 2\n"
    site.write("mended", "")
    site.write("ran", "")
    script(site, "#SBATCH -N 1\nexit 9\n")
    assert "has changed" in site("rerun", "--failed").stderr
    assert (site.cwd / "ran").read_text() == "2\n"


def test_a_rerun_is_refused_where_it_would_change_a_tasks_share(site):
    site(script(site, "#SBATCH -a 0-1\nexit $((SLURM_ARRAY_TASK_ID % SLURM_ARRAY_TASK_COUNT))\n"), status=1)
    site.refused("rerun", "--failed", saying=["SLURM_ARRAY_TASK_COUNT", "--array 1"])


def test_windows_line_ends_and_a_bom_change_nothing(site):
    site.write("job.sbatch", b"\xef\xbb\xbf#!/bin/bash\r\n#SBATCH -o out\r\n\r\necho $SLURM_JOB_NAME\r\n")
    assert site("job.sbatch").stdout == "job.sbatch\n"


def test_a_script_that_asks_sbatch_to_wait_can_be_left_running(site):
    assert site.state(site.submit(script(site, "#SBATCH --wait --hold --quiet\n"))) == "pending"


def test_a_failed_step_is_named(site):
    name = "step 1, " if site.cluster.has_accounting else "a step"
    closing = site(script(site, "#SBATCH -N 1\nsrun true\nsrun sh -c 'exit 4'\ntrue\n")).stderr.splitlines()[-1]
    assert name in closing
    assert "exited with status 4, and the script went on" in closing


def test_its_launch_lines_are_its_steps(site):
    assert site(script(site, "#SBATCH -N 2\nlaunch --quiet 2 echo step\n")).stdout.count("step\n") == 2
    rows = site("list").stdout.splitlines()
    assert [row.split()[-1] for row in rows[1:]] == ["job.sbatch", "echo"]
    assert rows[2].startswith("  step-")


def test_a_launch_line_that_failed_is_named(site):
    assert "its launch of 'false', run step-" in site(script(site, "#SBATCH -N 1\nlaunch 1 false\ntrue\n")).stderr


def test_a_cancel_is_no_success(site):
    run = start_holding(site)
    site("cancel", run)
    site("wait", run, status=143)


@pytest.mark.parametrize("command, status", [("true", 0), ("scancel $SLURM_JOB_ID+1; sleep 1", 143)])
def test_each_part_of_a_heterogeneous_job_counts(site, command, status):
    site(script(site, f"#SBATCH -n 1\n#SBATCH hetjob\n#SBATCH -n 1\n{command}\n"), status=status)


def test_clean_leaves_its_output(site):
    site("--keep-files", "never", script(site, "#SBATCH -o out\necho result\n"))
    assert sorted(path.name for path in site.cwd.iterdir()) == ["job.sbatch", "out", "report.py"]


def test_usage_and_stacks_say_why_a_script_has_none(site):
    site(script(site, "#SBATCH -N 1\n"))
    for verb in "usage", "stacks":
        site.refused(verb, status=125, saying=["is a batch script", "launch list"])


def test_what_would_be_dropped_is_refused(site):
    site.refused(script(site, "#SBATCH -N 1\nmodule load gcc\n#SBATCH -t 5\n"), saying=["line 4", "line 3 has a command"])
    site.refused(script(site, "#PBS -l select=1\n"), saying=["no #SBATCH", "#PBS"])
    site.refused(script(site, "#SBATCH -p nowhere\n"), saying=["invalid partition"])
    site.refused("--setup", "true", script(site, "#SBATCH -N 1\n"), saying=["--setup"])
    site.refused("--env", "A=1", script(site, "#SBATCH --export=NONE\n"), saying=["--env"])
    site.refused("--platform", "local", "job.sbatch", saying=["no scheduler"])
    site.refused("2", "job.sbatch", saying=["leave out SPEC"])
    site.refused(script(site, "#SBATCH -N 1\n"), input="data\n", saying=["standard input"])


def test_a_time_limit_is_no_success(site):
    run = start_holding(site)
    site.cluster.end_time_of(run)
    site("wait", run, status=124)


def test_a_lost_node_is_no_success(site):
    run = start_holding(site, "scontrol update job=$SLURM_JOB_ID requeue=0")
    site.cluster.lose((site.cwd / "host").read_text().strip())
    assert "lost a node" in site("wait", run, status=125).stderr


def test_nor_is_one_that_the_script_outlives(site):
    run = site.submit(script(site, "#SBATCH -N 2 --no-kill\nsrun sh -c '[ $SLURM_PROCID = 0 ] || hostname >host; sleep 600'\ntrue\n"))
    site.cluster.lose(eventually(lambda: (site.cwd / "host").exists() and (site.cwd / "host").read_text().strip()))
    assert "lost a node" in site("wait", run, status=125).stderr
