"""One table of scenarios against all four schedulers. Slurm is real; LSF, PBS and Flux are stand-ins unless TEST_REAL is set."""
import json
import shlex
import shutil

import pytest
from conftest import AWKWARD, eventually, reports, slurm_cluster, value_of

SUBMIT = {"slurm": "sbatch", "lsf": "bsub", "pbs": "qsub", "flux": "flux"}


@pytest.fixture(scope="module")
def cluster():
    with slurm_cluster() as cluster:
        yield cluster


@pytest.fixture(params=SUBMIT)
def site(request, launch):
    if request.param != "slurm":
        return launch.use_scheduler(request.param)
    launch.scheduler, launch.is_real = "slurm", True
    launch.env.update(LAUNCH_PLATFORM="slurm", LAUNCH_OVERSUBSCRIBE="1", LAUNCH_FILE_WAIT="2s")
    return request.getfixturevalue("cluster").serve(launch)


@pytest.fixture
def lsf(launch):
    launch.stand_in_schedulers()
    launch.env.update(LAUNCH_PLATFORM="summit", LAUNCH_ACCOUNT="x", LAUNCH_OVERSUBSCRIBE="1", LAUNCH_FILE_WAIT="2s")
    return launch


def running(site, *options):
    job = site.submit(*options, "1", "sh", "-c", "touch up; exec sleep 600")
    eventually((site.cwd / "up").exists)
    return job


def edit(path, **changes):
    path.write_text(json.dumps({**json.loads(path.read_text()), **changes}))


@pytest.mark.parametrize("mode", ["batch", "interactive"])
def test_success_with_everything_whole(site, mode):
    if site.is_real and (site.scheduler, mode) == ("pbs", "interactive"):
        pytest.skip("qsub -I needs a terminal")
    result = site(f"--interactive={mode == 'interactive'}", "--output-dir", "out 1%J{{id}}", "--setup", "export A=1", "2:2", "./report.py", *AWKWARD)
    found = reports(result.stdout)
    assert [(r["env"]["LAUNCH_RANK"], r["env"]["LAUNCH_LOCAL_RANK"], r["env"]["A"], r["cwd"], r["args"]) for r in found] == [
        (str(rank), str(rank % 2), "1", str(site.cwd), AWKWARD) for rank in range(4)]
    assert all(int(r["env"]["OMP_NUM_THREADS"]) <= len(r["cpus"]) for r in found)


def test_failure(site):
    assert "rank 1" in site("2", "sh", "-c", '[ "$LAUNCH_RANK" != 1 ] || exit 3; exec sleep 600', status=3).stderr
    assert "SIGKILL" in site("1", "sh", "-c", "kill -9 $$", status=137).stderr


def test_a_rank_ends_while_its_starter_keeps_signalling_it(lsf):
    # The stand-in repeats SIGTERM every 20 ms. With its witness gone, the watcher takes longer than that to pass one on.
    lsf.command("rank", """
        if [ "$LAUNCH_RANK" = 0 ]; then
          until pkill -KILL -P "$PPID" launch-witness; do sleep 0.1; done
          touch up
          exec sleep 600
        fi
        until [ -e up ]; do sleep 0.1; done
        exit 3
    """)

    assert "rank 1" in lsf("2", "rank", status=3).stderr


def test_time_limit(site):
    site.env.update(STAND_IN_HISTORY="1", LAUNCH_FILE_WAIT="35s")
    job = running(site, "--time", "1" if site.is_real else "5")
    if site.scheduler == "slurm":
        site.cluster.end_time_of(job)
    elif not site.is_real:
        (site.queue / "late").touch()
    assert "time limit" in site("wait", job, status=124, timeout=300).stderr


def test_cancel(site):
    site.prefix = [*site.prefix, "nohup"]  # The stand-ins hand the ignored SIGHUP down to the job.
    job = running(site)
    assert site.state(job) == "running"
    site("cancel", job)
    site("wait", job, status=143)
    assert [(run["id"], run["state"], run["status"]) for run in site.json("list")["runs"]] == [(job, "cancelled", 143)]


@pytest.mark.parametrize("ending, status, saying", [("kill -ABRT $$", 125, "killed by SIGABRT"), ("exit 7", 2, "exited with status 7")])
def test_a_submit_command_that_fails_in_silence_is_explained(lsf, ending, status, saying):
    lsf.command("bsub", "ulimit -c 0; " + ending)

    assert saying in lsf("1", "true", status=status).stderr


def test_the_schedulers_commands_survive_a_closed_socket(lsf):
    for name in "bsub", "bkill":
        real = (lsf.bin / name).rename(lsf.bin / f"real-{name}")
        lsf.command(name, f'kill -PIPE $$; exec {shlex.quote(str(real))} "$@"')
    job = running(lsf)

    lsf("cancel", job)
    lsf("wait", job, status=143)


def test_a_banner_before_the_id(site):
    name = SUBMIT[site.scheduler]
    real = shutil.which(name) if site.is_real else (site.bin / name).rename(site.bin / "real")
    site.command(name, f'echo "Welcome to Frontera3"; echo "7 messages, 1.5 TB free"; exec {real} "$@"')
    site("wait", site.submit("1", "sh", "-c", "exit 4"), status=4)


def test_an_unknown_job_is_not_a_success_and_cannot_be_hit(site):
    job = running(site)
    site.env["LAUNCH_FILE_WAIT"] = "2s"
    record = site.directory(job) / "job.json"
    for path in record, *site.home.glob(".local/state/launch/*.json"):
        edit(path, id={"pbs": "9999." + job.partition(".")[2], "flux": "f9999"}.get(site.scheduler, "9999"))
    assert "outcome unknown" in site("wait", status=125).stderr
    assert "nothing to cancel" in site("cancel").stderr
    edit(record, id=job)
    site("cancel", record.parent)
    site("wait", record.parent, status=143)


def test_a_chain_stops_at_a_failure(site):
    first = site.submit("1", "sh", "-c", "sleep 0.5; exit 1")
    assert "depends on" in site("--after", first, "1", "touch", "ran", status=125).stderr and not (site.cwd / "ran").exists()


def test_a_step_inside_an_allocation(site):
    result = site("--runtime", "none", "1:2", "launch", "1:2", "./report.py")
    assert len(reports(result.stdout)) == 2 and site.json("status")["id"].startswith("step-")


@pytest.mark.parametrize("platform", ["lsf", "pbs", "flux"])
def test_a_plain_site_settles_the_shape_on_the_node(launch, platform):
    launch.stand_in_schedulers()
    assert len(reports(launch("--platform", platform, "--oversubscribe", "1:2", "./report.py").stdout)) == 2
    launch.refused("--platform", platform, "2:gpu", "true", saying=["capture"])


@pytest.mark.parametrize("platform, args, saying", [("flux", ["--array", "1-3"], "--array"), ("flux", ["--mem", "1G"], "--mem"), ("pbs", ["--requeue"], "--requeue"),
                                                    ("pbs", ["--cluster", "x"], "--cluster"), ("lsf", ["--qos", "x"], "--qos"), ("lsf", ["--array", "0-3"], "--array")])
def test_what_a_scheduler_lacks_is_refused_by_name(launch, platform, args, saying):
    launch.refused("--platform", platform, *args, "1", "true", saying=[saying])


def test_lsf_cancelled_while_pending(lsf):
    (lsf.queue / "hold").touch()
    job = lsf.submit("1", "true")
    assert lsf.state(job) == "pending"
    lsf.run("bkill", job)
    assert "before it started" in lsf("wait", status=143).stderr


@pytest.mark.parametrize("reason, status, saying", [("TERM_ZOMBIE: job exited while LSF is not available", 125, "lost a node"),
                                                    ("TERM_MEMLIMIT: job killed after reaching LSF memory usage limit", 137, "out of memory")])
def test_lsf_own_verdicts(lsf, reason, status, saying):
    job = running(lsf)
    lsf.run("bkill", job)
    eventually(lambda: json.loads((lsf.queue / f"{job}.json").read_text())["state"] == "cancelled")
    edit(lsf.queue / f"{job}.json", reason=reason)
    assert saying in lsf("wait", status=status).stderr


def test_lsf_refuses_or_is_down(lsf):
    lsf.refused("--queue", "nowhere", "1", "true", saying=["No such queue"])
    job = lsf.submit("1", "sh", "-c", "touch up; while [ ! -e go ]; do sleep 0.1; done; exit 6")
    eventually((lsf.cwd / "up").exists)
    (lsf.queue / "down").touch()
    follower = lsf.start("launch", "wait", job)
    assert "does not answer" in follower.stderr.readline()
    lsf("cancel", job, status=125)
    assert "launch status" in lsf("1", "true", status=125).stderr
    follower.kill()
    (lsf.queue / "down").unlink()
    (lsf.cwd / "go").touch()
    lsf("wait", job, status=6)


def test_a_reused_id_is_another_job(lsf):
    job = running(lsf)
    edit(lsf.queue / f"{job}.json", output="/elsewhere/2001/01/01/000000/out.txt", cwd="/elsewhere")
    assert "nothing to cancel" in lsf("cancel", job).stderr and not (lsf.queue / f"{job}.cancel").exists()
    lsf.run("bkill", job)


def test_a_site_may_want_the_script_on_standard_input(lsf):
    lsf.write("stdin.toml", 'extends = "summit"\n[site]\nscript_on_stdin = true')
    assert "hi\n" in lsf("--platform", "stdin.toml", "1", "echo", "hi").stdout


def test_lsfs_first_host_is_a_launch_node_only_under_jsrun(launch):
    job = {"LSB_JOBID": "5", "LSB_MCPU_HOSTS": "a 1 b 3"}
    assert launch.json("plan", "2", env=job)["hosts"] == ["a", "b"]
    assert launch.json("plan", "1", env={**job, "CSM_ALLOCATION_ID": "9"})["hosts"] == ["b"]


def test_a_slot_of_lsfs_may_have_several_cores(launch):
    job = {"LSB_JOBID": "5", "LSB_MCPU_HOSTS": "a 2", "LSB_AFFINITY_HOSTFILE": str(launch.write("affinity", "a 0,1,2,3 0 1\na 4,5,6,7 0 1\n"))}
    assert [rank["cores"] for rank in launch.json("plan", "1:4", env=job)["ranks"]] == [2] * 4
