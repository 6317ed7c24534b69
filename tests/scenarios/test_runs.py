"""Records, the verbs about past runs, and a Slurm whose replies are scripted."""
import json
import os
import re
import signal
import subprocess

import pytest
from conftest import TESTS, eventually, need


@pytest.fixture
def scripted(launch):
    """A Slurm that says what the test tells it to. The job runs when the test runs it."""
    launch.env.update(LAUNCH_PLATFORM="sapling2", LAUNCH_RUNTIME="none", LAUNCH_FILE_WAIT="1s")
    launch.command("sbatch", 'echo "Welcome to Stampede3"; echo "519605;clusterb"')
    launch.command("sacct", 'echo "Slurm accounting storage is disabled" >&2; exit 1')
    launch.says = lambda state: launch.command("squeue", f'echo "$*" >>{launch.home}/queries; echo "519605|N/A|{state}|0|None|N/A|$(echo "{launch.cwd}"/*/*/*/*/job.sh)"')
    launch.run_job = lambda: launch.run("bash", *launch.cwd.glob("*/*/*/*/job.sh"), status=None)
    return launch


def test_the_cluster_is_named_in_later_queries(scripted):
    scripted.says("PENDING")
    assert scripted.submit("1", "true") == "519605" and scripted.state() == "pending"
    assert "--clusters=clusterb" in (scripted.home / "queries").read_text()


def test_out_of_memory_spoils_a_clean_exit(scripted):
    scripted.submit("--no-usage", "1", "true")
    scripted.run_job()
    scripted.says("COMPLETED")
    scripted.command("sacct", 'echo "519605|COMPLETED|0:0|5|00:01.000||"; echo "519605.0|OUT_OF_MEMORY|0:125|5|00:01.000|2048K|"')
    assert "out of memory" in scripted("wait", status=137).stderr
    assert scripted.json("status")["peak_memory_mib"] == 2


def test_a_query_that_fails_is_not_a_finished_job(scripted):
    scripted.submit("1", "sh", "-c", "exit 42")
    scripted.command("squeue", f'echo >>{scripted.home}/tries; echo "slurm_load_jobs error: Socket timed out" >&2; exit 1')
    follower = scripted.start("launch", "wait")
    eventually(lambda: (scripted.home / "tries").exists() and len((scripted.home / "tries").read_text()) >= 2)
    assert follower.poll() is None and scripted.json("status")["status"] is None
    scripted.run_job()
    scripted.says("FAILED")
    assert follower.wait(30) == 42


def test_a_job_that_left_no_trace_is_unknown(scripted):
    scripted.submit("1", "true")
    scripted.command("squeue", 'echo "slurm_load_jobs error: Invalid job id specified" >&2; exit 1')
    assert "outcome unknown" in scripted("wait", status=125).stderr
    scripted.says("COMPLETED")
    assert "never came" in scripted("wait", status=125).stderr


def test_late_files_are_awaited_and_printed_whole(scripted):
    scripted.says("COMPLETED")
    follower = scripted.start("launch", "--file-wait", "35s", "1", "seq", "3")
    eventually((scripted.home / "queries").exists)
    [directory] = scripted.cwd.glob("*/*/*/*/")
    (directory / "status").write_text("start 1 node1 519605\nstep 0 0 1 2\nend 0 2 6\n")
    (directory / "out.txt").write_text("1\n")
    assert follower.stdout.readline() == "1\n"
    with pytest.raises(subprocess.TimeoutExpired):
        follower.wait(2)
    (directory / "out.txt").write_text("1\n2\n3\n")
    assert follower.stdout.read() == "2\n3\n" and follower.wait() == 0


def test_a_site_that_allows_few_queries_still_gets_its_answer_from_files(scripted):
    scripted.write("slow.toml", 'extends = "sapling2"\n[site]\nmin_poll_seconds = 120')
    scripted.says("RUNNING")
    follower = scripted.start("launch", "--platform", "slow.toml", "1", "sh", "-c", "echo out; exit 3")
    eventually((scripted.home / "queries").exists)
    scripted.run_job()
    assert follower.wait(30) == 3 and follower.stdout.read() == "out\n" and (scripted.home / "queries").read_text().count("\n") == 1


def test_a_terminal_gets_one_live_line(scripted):
    scripted.command("squeue", f'echo "519605|N/A|PENDING|0|Priority|2031-01-02T03:04:05|$(echo "{scripted.cwd}"/*/*/*/*/job.sh)"')
    scripted.submit("1", "true")
    ours, theirs = os.openpty()
    scripted.start("launch", "wait", stderr=theirs)
    shown = b""
    while shown.count(b"\r") < 2:
        shown += os.read(ours, 4096)
    assert b"\n" not in shown and re.search(rb"\[\d+s\] job 519605 is pending \(Priority\), expected to start 2031", shown)


def test_list_asks_once_for_all_runs(scripted):
    scripted.says("PENDING")
    for _ in range(3):
        scripted.submit("1", "true")
    assert len(scripted.json("list")["runs"]) == 3 and (scripted.home / "queries").read_text().count("\n") == 1


def test_a_run_is_found_by_id_or_directory_from_anywhere(launch):
    launch("1", "sh", "-c", "echo first; exit 3", status=3)
    first = launch.json("status")
    launch("1", "echo", "second")
    for run in first["id"], first["directory"], first["directory"] + "/":
        assert launch("logs", run, cwd="/").stdout == "first\n"
        launch("wait", run, status=3, cwd="/")
        assert "failed (status 3)" in launch("status", run, cwd="/").stdout
    assert launch("logs").stdout == "second\n" and launch("wait").stdout == ""
    assert re.search(rf"{first['id']} .* failed +3 +\d+s +sh\n.* succeeded +0 +\d+s +echo\n", launch("list").stdout)
    launch.refused("wait", "4711", saying=["'4711'", "launch list"])
    launch.refused("cancel", "", saying=["empty"])


def test_a_local_run_can_be_followed_and_cancelled_from_elsewhere(launch):
    process = launch.start("launch", "1", "sh", "-c", "echo $$; exec sleep 300")
    pid = int(process.stdout.readline())
    follower = launch.start("launch", "logs", "--follow")
    assert follower.stdout.readline() == f"{pid}\n" and launch.state() == "running"
    launch("cancel")
    assert (process.wait(30), follower.wait(30)) == (143, 0) and not launch.is_running(pid)
    launch("wait", status=143)


def test_cancel_never_signals_a_process_that_reuses_the_id(launch):
    launch("1", "true")
    bystander = launch.start("sleep", "300")
    directory = launch.directory()
    (directory / "status").unlink()
    for path in directory / "job.json", *launch.home.glob(".local/state/launch/*.json"):
        record = json.loads(path.read_text())
        path.write_text(json.dumps({**record, "outcome": None, "owner": {**record["owner"], "pid": bystander.pid}}))
    assert "nothing to cancel" in launch("cancel").stderr and bystander.poll() is None
    launch("wait", "--file-wait", "1s", status=125)


def test_a_damaged_record_spoils_no_other(launch):
    for _ in range(3):
        launch("1", "true")
    first, second, third = sorted(launch.home.glob(".local/state/launch/*.json"))
    first.write_text(first.read_text()[:40])
    second.write_text('{"schema": 2}')
    result = launch("list", "--json")
    assert len(json.loads(result.stdout)["runs"]) == 1 and "damaged" in result.stderr and "later launch" in result.stderr
    third.write_text("")
    assert "latest run is not known" in launch("wait", status=125).stderr


def test_a_record_of_format_1_opens(launch):
    launch.write("old/job.json", (TESTS / "fixtures/record_1.json").read_text())
    status = launch.json("status", "old")
    assert (status["id"], status["state"], status["status"], status["peak_memory_mib"], status["cpu_share"]) == ("4711", "failed", 7, 2048, 0.5)
    assert status["tasks"] == [{"tasks": "1-2", "state": "succeeded", "status": 0}, {"tasks": "3", "state": "failed", "status": 7}]


def test_a_hundred_launches_at_once_get_a_hundred_runs(launch):
    processes = [launch.start("launch", "1", "true", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) for _ in range(100)]
    assert [process.wait(120) for process in processes] == [0] * 100
    runs = launch.json("list")["runs"]
    assert len(runs) == len({run["directory"] for run in runs}) == len(list(launch.cwd.glob("*/*/*/*/job.json"))) == 100


def test_records_hold_no_secret_and_any_text(launch):
    odd = os.fsdecode(b"caf\xe9")
    launch("--output-dir", odd, "--job-name", "a\"b $(x)", "1", "echo", odd, env={"TOKEN": "hunter2"}, text=False)
    assert not [path for path in launch.home.rglob("*") if path.is_file() and not path.is_symlink() and b"hunter2" in path.read_bytes()]
    assert launch("logs", text=False).stdout == b"caf\xe9\n" and launch.json("status")["name"] == "a\"b $(x)"


def test_a_home_that_cannot_be_written_costs_only_the_index(launch):
    assert "name it by its directory" in launch("1", "true", env={"XDG_STATE_HOME": "/proc/none"}).stderr


@pytest.mark.parametrize("options, before, status, saying", [
    ("ro", "true", 2, "Read-only file system"), ("size=64k", "cat /dev/zero >disk/all 2>/dev/null", 2, "No space left"), ("size=64k", "true", 9, "the job goes on")])
def test_a_full_or_read_only_directory_is_named(launch, options, before, status, saying):
    need(subprocess.run(["unshare", "-rm", "true"]).returncode == 0, "needs a private mount namespace")
    script = f"mkdir disk; mount -t tmpfs -o {options} none disk; {before}; launch --output-dir disk 1 sh -c 'seq 100000; exit 9'"
    assert saying in launch.run("unshare", "-rm", "sh", "-c", script, status=status).stderr


def test_on_a_noexec_mount_the_job_runs_the_installed_file(launch):
    need(subprocess.run(["unshare", "-rm", "true"]).returncode == 0, "needs a private mount namespace")
    script = "mkdir disk; mount -t tmpfs -o noexec none disk; launch --dry-run --platform sapling2 --output-dir disk 1 true"
    result = launch.run("unshare", "-rm", "sh", "-c", script)
    assert "programs cannot run from" in result.stderr and "seems local" in result.stderr and ".launch/" not in result.stdout


def test_a_job_is_asked_about_on_the_cluster_that_it_was_submitted_on(scripted):
    north, south = ({"SLURM_CONF": str(scripted.write(name, f"ClusterName={name} # Ours\n"))} for name in ("north", "south"))
    scripted.command("sbatch", "echo 519605")
    scripted.command("scancel", 'echo "$*" >cancelled')
    scripted.says("PENDING")
    scripted.submit("1", "true", env=north)
    scripted("status", env=north)
    assert "--clusters" not in (scripted.home / "queries").read_text()
    scripted("cancel", env=south)
    assert (scripted.cwd / "cancelled").read_text() == "--clusters=north 519605\n"
    for name in "squeue", "scancel":
        scripted.command(name, 'echo "error: No cluster north known by database." >&2; exit 1')
    (scripted.directory() / "cancelled").unlink()
    assert "north" in scripted("cancel", env=south, status=125).stderr
    assert scripted.json("status", env=south)["status"] is None


def slow_submission(scripted):
    scripted.command("sbatch", "touch asked; until [ -e answer ]; do sleep 0.05; done; echo 519605")
    scripted.command("scancel", 'echo "$*" >cancelled')
    scripted.command("squeue", f'[ ! -e answer ] || echo "519605|N/A|PENDING|0|None|N/A|$(echo "{scripted.cwd}"/*/*/*/*/job.sh)"')
    process = scripted.start("launch", "--no-wait", "1", "true", start_new_session=True)
    eventually((scripted.cwd / "asked").exists)
    return process


def test_a_cancel_during_a_slow_submission_reaches_the_job(scripted):
    process = slow_submission(scripted)
    assert "nothing to cancel" not in scripted("cancel").stderr
    (scripted.cwd / "answer").touch()
    process.wait(30)
    assert (scripted.cwd / "cancelled").read_text() == "519605\n"


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGINT])
def test_a_signal_during_a_submission_does_not_lose_the_job(scripted, number):
    process = slow_submission(scripted)
    os.killpg(process.pid, number)
    assert "waiting up to" in eventually(lambda: (line := process.stderr.readline()) and "waiting" in line and line)
    (scripted.cwd / "answer").touch()
    process.wait(30)
    assert scripted.json("status")["id"] == "519605"


def test_an_id_counts_even_with_a_failing_status(scripted):
    scripted.says("PENDING")
    scripted.command("sbatch", "echo 519605; echo 'hook failed' >&2; exit 1")
    assert scripted.submit("1", "true") == "519605"


@pytest.mark.parametrize("kind", ["writable directory", "other content", "link"])
def test_a_binary_that_someone_else_may_have_put_there_is_not_run(scripted, kind):
    scripted.submit("1", "true")
    [copy] = scripted.cwd.glob(".launch/launch-*")
    copy.unlink()
    planted = scripted.write("planted" if kind == "link" else copy, "#!/bin/sh\ntouch trapped\n")
    if kind == "link":
        copy.symlink_to(planted)
    if kind == "writable directory":
        copy.parent.chmod(0o777)
    scripted.says("PENDING")
    scripted.submit("1", "touch", "ran")
    scripted.run("bash", scripted.directory() / "job.sh")
    assert (scripted.cwd / "ran").exists() and not (scripted.cwd / "trapped").exists()


def test_an_earlier_start_that_failed_does_not_fail_a_later_one(scripted):
    scripted.submit("1", "sh", "-c", "[ -e second ] || { touch second; exit 3; }")
    assert [scripted.run_job().returncode for _ in range(2)] == [3, 0]
    scripted.says("COMPLETED")
    scripted("wait")


def test_a_cancelled_array_keeps_the_task_that_had_succeeded(scripted):
    scripted.submit("--array", "1-3", "1", "true")
    scripted.run("bash", *scripted.cwd.glob("*/*/*/*/job.sh"), env={"SLURM_ARRAY_TASK_ID": "1"})
    scripted.command("squeue", f'echo "519605|1-2|CANCELLED|0|None|N/A|$(echo "{scripted.cwd}"/*/*/*/*/job.sh)"')
    assert [(group["tasks"], group["state"]) for group in scripted.json("status")["tasks"]] == [("1", "succeeded"), ("2-3", "cancelled")]


def test_directories_and_words_stay_text(launch):
    directory = launch.cwd / "a %%VALUE%% b"
    directory.mkdir()
    assert launch("--array", "1-2", "1", "echo", "%%VALUE%%", cwd=directory).stdout == "1\n2\n"
    assert launch("--after", launch.directory(), "--runtime", "none", "1", "echo", "launch-word=x").stdout == "launch-word=x\n"


@pytest.mark.parametrize("refusal", ['echo "squeue: this site takes only -j and -u" >&2; exit 2', "echo Queue: 519605 is waiting; exit 0"])
def test_a_sites_own_squeue_is_asked_more_plainly(scripted, refusal):
    scripted.submit("1", "true")
    scripted.command("squeue", f'[ $# -le 3 ] || {{ {refusal}; }}\necho "JOBID PARTITION NAME USER ST"; echo "519605 gpu true me PD"')
    result = scripted("status")
    assert "is pending" in result.stdout and ("takes only -j" in result.stderr or "cannot read" in result.stderr)


def test_an_sacct_that_lacks_a_field_is_asked_for_fewer(scripted):
    scripted.submit("1", "true")
    scripted.command("squeue", 'echo "slurm_load_jobs error: Invalid job id specified" >&2; exit 1')
    scripted.command("sacct", '[[ $* != *SubmitLine* ]] || { echo "sacct: error: Invalid field requested" >&2; exit 1; }; echo "519605|TIMEOUT|0:0"')
    assert "Invalid field" in scripted("wait", status=124).stderr


def test_a_query_that_always_fails_blocks_neither_cancel_nor_wait(scripted):
    scripted.submit("1", "true")
    scripted.command("squeue", 'echo "squeue: ask the help desk" >&2; exit 1')
    scripted.command("scancel", 'env | grep ^SCANCEL_; echo "$*" >cancelled; ! env | grep -q ^SCANCEL_')
    assert "help desk" in scripted("wait", status=125, timeout=60).stderr
    assert "help desk" in scripted("cancel", env={"SCANCEL_WCKEY": "other"}).stderr and (scripted.cwd / "cancelled").exists()
    scripted("wait", status=143, timeout=60)
