"""--on and launch pull, against a real sshd: in front of a real Slurm, and on a machine with no scheduler."""
import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from conftest import AWKWARD, ROOT, TESTS, eventually, need, slurm_cluster
from projects import AS_SUBMITTED, edit_everything, make_project, store_of
from terminal import Terminal

pytestmark = pytest.mark.extra

ON = ["--on", "cluster"]


class Host:
    """The other machine. Its login scripts talk, and only they know of Slurm and SCRATCH."""

    def __init__(self, user, cluster):
        need(os.geteuid() == 0, "the private sshd needs root")
        need((ROOT / "build/sshd/usr/sbin/sshd").exists(), "needs the sshd that scripts/test --all unpacks")
        self.directory = Path(tempfile.mkdtemp(prefix="host"))
        self.home, self.scratch = self.directory / "home", self.directory / "scratch"
        subprocess.run([TESTS / "tools/ssh-host", "make", self.directory, *([cluster.directory] if cluster else [])], check=True)
        self.scratch.mkdir()
        variables = {"SCRATCH": self.scratch, "LAUNCH_OVERSUBSCRIBE": 1, "LAUNCH_OUTPUT_SHARED": 1}
        if cluster:
            variables["SLURM_CONF"] = cluster("printenv", "SLURM_CONF").strip()
        (self.home / ".bashrc").write_text("printf 'Welcome, with no line end'; echo quota is low >&2\n")
        (self.home / ".cshrc").write_text("echo Welcome\n")
        (self.home / ".bash_profile").write_text("echo News\nmodule() { export LOADED=$2; }\nexport -f module\nulimit -Ss 23456\n"
                                                 + "".join(f"export {name}={value}\n" for name, value in variables.items()))
        (self.home / ".login").write_text("echo News\n" + "".join(f"setenv {name} {value}\n" for name, value in variables.items()))
        user.command("ssh", f'exec /usr/bin/ssh -F {self.directory}/ssh_config "$@"')

    def logins(self):
        return (self.directory / "log").read_text().count("Accepted ")

    def project(self):
        return next(self.scratch.glob("launch-projects/*"))

    def processes(self):
        """Those of the launch that was sent."""
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            try:
                if str((process / "exe").readlink()).startswith(str(self.home)):
                    found.append(int(process.name))
            except OSError:
                continue
        return found


@pytest.fixture(scope="module")
def cluster():
    with slurm_cluster() as started:
        yield started


def laptop_for(user, cluster):
    user.host = Host(user, cluster)
    yield make_project(user)
    for pid in user.host.processes():
        os.kill(pid, signal.SIGKILL)
    shutil.rmtree(user.host.directory, ignore_errors=True)


@pytest.fixture
def laptop(launch, cluster):
    launch.cluster = cluster
    yield from laptop_for(launch, cluster)


@pytest.fixture
def plain(launch):
    """Its host has no scheduler."""
    yield from laptop_for(launch, None)


def once(user, *words, **options):
    """A command that logs in once."""
    before = user.host.logins()
    result = user(*words, **options)
    assert user.host.logins() == before + 1
    return result


def listed(user):
    before = user.host.logins()
    runs = user.json("list")["runs"]
    assert user.host.logins() == before
    return runs


def wire(limit):
    return {"SSH_HOST_RELAY": f"{sys.executable} -S {TESTS}/stand_ins/cut_wire.py {limit}"}


@pytest.mark.parametrize("host", ["cluster", "cshell"])
def test_submit_follow_rerun_and_pull_take_one_login_each(laptop, host):
    result = once(laptop, "--on", host, "1", "train.py")
    assert result.stdout == AS_SUBMITTED + "\n"
    assert result.stderr.startswith(f"launch: connecting to {host}\n") and "sending launch itself" in result.stderr
    (run,) = listed(laptop)
    assert (run["host"], run["scheduler"], run["state"], run["status"]) == (host, "slurm", "succeeded", 0)
    assert f"on {host}" in laptop("list").stdout
    assert not (laptop.cwd / "results").exists()
    once(laptop, "pull", run["id"], "results/")
    assert (laptop.cwd / "results/out.txt").read_text() == AS_SUBMITTED

    edit_everything(laptop)
    result = once(laptop, "rerun", run["id"])
    assert result.stdout == AS_SUBMITTED + "\n" and "sent 0 files" in result.stderr and "launch itself" not in result.stderr
    assert once(laptop, "rerun", "--snapshot").stdout == "train 2 helper 2 conf 2\n"
    assert "-conf 1\n+conf 2\n" in laptop("diff", run["id"]).stdout
    assert AS_SUBMITTED in once(laptop, "logs", run["id"]).stdout
    assert json.loads(once(laptop, "status", "--json", run["id"]).stdout)["state"] == "succeeded"
    once(laptop, "usage", run["id"], "--svg", "use.svg")
    assert "<svg" in (laptop.cwd / "use.svg").read_text()
    eventually(lambda: not laptop.host.processes())


def test_wait_and_cancel_go_there_by_themselves(laptop):
    failing = once(laptop, *ON, "--no-wait", "1", "sh", "-c", "exit 7").stdout.strip()
    held = [once(laptop, *ON, "--no-wait", "--scheduler-arg", "--hold", "1", "true").stdout.strip() for _ in range(2)]
    assert [run["state"] for run in listed(laptop)][1:] == ["pending", "pending"]
    once(laptop, "wait", failing, status=7)
    once(laptop, "wait", "--timeout", "1s", held[0], status=75)
    once(laptop, "cancel", held[0])
    once(laptop, "cancel", "--all")
    once(laptop, "wait", *held, status=143)
    assert [run["state"] for run in listed(laptop)] == ["failed", "cancelled", "cancelled"]
    eventually(lambda: laptop("clean", *ON, "--older-than", "1s") and not store_of(laptop.host.project()).exists())
    assert "removed 3 runs" in laptop("clean", "--older-than", "1s").stderr
    assert listed(laptop) == []


def test_the_job_has_the_sites_login_and_none_of_the_laptops_variables(plain):
    result = plain(*ON, "--setup", "module load x", "1", "bash", "-c", "echo $LOADED ${SECRET-none} $HOME $(ulimit -Ss) $(hostname)",
                   env={"SECRET": "1", "SCRATCH": "/nowhere", "LAUNCH_LABEL": "1"})
    assert result.stdout.endswith(f"x none {plain.host.home} 23456 server\n") and result.stdout.startswith(("0", "["))


def test_names_arguments_and_input_arrive_unchanged(plain):
    names = [name for name in AWKWARD if name] + [os.fsdecode(b"\xff")]
    for name in names:
        plain.write(f"in/{name}", os.fsencode(name))
    plain.write("echo.py", "import json, shutil, sys; shutil.copytree('in', 'out'); print(json.dumps([sys.argv[1:], sys.stdin.read()]))")
    assert json.loads(plain("--on", "cshell", "1", "echo.py", *AWKWARD, input="piped\n").stdout) == [AWKWARD, "piped\n"]
    plain("pull")
    assert {path.name: path.read_bytes() for path in (plain.cwd / "out").iterdir()} == {name: os.fsencode(name) for name in names}
    slow = plain.run("sh", "-c", "(echo a; sleep 2; head -c 3000000 /dev/zero) | launch --on cluster 1 wc -c")
    assert slow.stdout == "3000002\n"
    assert plain.run("sh", "-c", "printf 'a\\nb\\n' | while read x; do launch --on cluster 1 echo $x; done").stdout == "a\nb\n"


def test_a_second_factor_is_asked_for_once_on_the_terminal(laptop):
    terminal = Terminal(laptop, "launch", "--on", "guarded", "1", "train.py")
    for text in "connecting to guarded", "Authorised use only.", "Password:":
        terminal.expect(text)
    terminal.type("424242\n")
    for text in "sending to guarded", AS_SUBMITTED, "launch pull":
        terminal.expect(text)
    assert terminal.process.wait(30) == 0 and laptop.host.logins() == 1


def test_ctrl_c_at_the_password_prompt_spends_no_try_and_leaves_the_echo_on(plain):
    terminal = Terminal(plain, "sh", "-c", "trap : INT; launch --on guarded 1 true; echo status $?; sleep 1; stty -a")
    terminal.expect("Password:")
    terminal.type("\x03")
    for text in "status 130", " echo ":
        terminal.expect(text)
    assert "error: PAM" not in (plain.host.directory / "log").read_text()


def test_ctrl_c_at_a_prompt_leaves_the_job_and_a_programs_signal_cancels_it(laptop):
    terminal = Terminal(laptop, "bash", "--norc", "-i")
    terminal.type("launch --on cluster 1 sh -c 'echo $((6 * 7)); sleep 100'; echo status $?\n")
    terminal.expect("42")
    terminal.type("\x03")
    terminal.expect("come back:  launch logs --follow")
    terminal.type("echo status $?\n")
    terminal.expect("status 130")
    assert laptop.state() == "running"
    laptop("cancel")

    job = laptop.start("launch", *ON, "1", "sh", "-c", "echo started; sleep 100")
    assert job.stdout.readline() == "started\n"
    job.terminate()
    assert job.wait(60) == 143 and laptop.state() == "cancelled"


def test_named_jobs_scripts_and_farms_go_where_the_config_says_and_no_further(laptop):
    laptop.write(".launch.toml", 'on = "cluster"\nsnapshot = true\nremote-dir = "$SCRATCH/mine"\n'
                                 '[jobs.script]\ncommand = "jobs/run.sbatch"\n[jobs.farm]\nspec = "1:2"\ntasks = "data/tasks"\n', 0o644)
    laptop.write("jobs/run.sbatch", f"#!/bin/sh\n#SBATCH -t 5\n{laptop.bin}/launch 1 python3 train.py\n")
    laptop.write("data/tasks", "cat conf/run.ini\nexit 3\n")
    assert AS_SUBMITTED in once(laptop, "run", "script", cwd=laptop.cwd / "conf").stdout
    assert (laptop.host.scratch / "mine/results/out.txt").read_text() == AS_SUBMITTED
    assert "conf 1" in once(laptop, "run", "farm", status=3).stdout
    laptop.write("data/tasks", "cat conf/run.ini\necho mended\n")
    result = once(laptop, "rerun", "--failed", "--tasks", "data/tasks")
    assert "mended" in result.stdout and "conf 1" not in result.stdout
    assert "slurm" in once(laptop, "plan", "--json", "2:2").stdout
    assert len(listed(laptop)) == 3

    # The user has logged in there, and works in a clone.
    there = laptop.cluster("env", f"HOME={laptop.host.home}", "sh", "-c", f'cd "$0" && {laptop.bin}/launch --dry-run 1 true 2>&1', laptop.cwd)
    assert "names cluster, which is this machine" in there
    assert laptop("--on", "local", "1", "hostname").stdout == os.uname()[1] + "\n"


@pytest.mark.parametrize("place", [".launch.toml", "../.launch.toml"])
def test_a_config_goes_along_though_git_ignores_it_or_it_lies_above(plain, place):
    plain.write(".gitignore", ".launch.toml\n")
    plain.write(place, f'on = "cluster"\nenv = ["A={plain.cwd}/data:{plain.cwd}/more"]\n', 0o644)
    assert plain("1", "printenv", "A").stdout == "{0}/data:{0}/more\n".format(plain.host.project())
    assert plain("diff").stdout == ""


def test_a_rerun_stays_on_its_machine(plain):
    plain(*ON, "-J", "there", "1", "true")
    plain("1", "true")
    for words in [*ON], ["there", "--on", "local"], ["there", "--on", "cshell"]:
        plain.refused("rerun", *words, saying=["stays on a run's machine"])
    once(plain, "rerun", "there", *ON)


def test_streams_behave_as_for_a_local_run(plain):
    assert plain.run("sh", "-c", "launch --on cluster 1 sh -c 'while echo y; do sleep 0.1; done' | head -1").stdout == "y\n"
    plain("wait", status=143)

    job = plain.start("launch", *ON, "1", "cat", stdin=subprocess.PIPE)
    job.stdin.write("a part\n")
    job.stdin.flush()
    assert job.stdout.readline() == "a part\n"
    assert plain("shell", plain.json("list")["runs"][-1]["id"], "cat", input="piped\n").stdout == "piped\n"
    job.kill()
    plain("wait", status=143)


def test_nothing_connects_for_a_dry_run_or_a_bad_request(plain):
    assert re.search(r"(?m)^#.* conf/run.ini$", plain(*ON, "--dry-run", "1", "train.py").stdout)
    assert plain.dry(*ON, "1", "train.py")["host"] == "cluster"
    for host in "-oProxyCommand=id", "a b", "$(id)", "":
        plain.refused(f"--on={host}" if host else "--on", *([] if host else [""]), "1", "true", saying=["is not the name of a host"])
    plain.refused("status", "--on=-x", saying=["is not the name of a host"])
    plain.refused(*ON, "--no-snapshot", "1", "true", saying=["--on local"])
    plain.refused(*ON, "--array", "1-2", "--sweep", "a,b", "1", "true")
    assert plain.host.logins() == 0
    assert "was not found" in plain(*ON, "1", "./missing", status=127).stderr
    assert listed(plain) == [] and not list(store_of(plain.host.project()).glob("runs/*"))


def test_only_changes_are_sent_and_data_and_results_stay_between_runs(plain):
    plain.write("large", os.urandom(3_000_000))
    plain(*ON, "1", "sh", "-c", "echo first >log")
    (plain.host.project() / "data").mkdir()
    (plain.host.project() / "data/set").write_text("put there\n")
    plain.write("helper.py", "changed")
    count = plain.home / "count"
    result = plain(*ON, "1", "cat", "log", "data/set", env={**wire(10**9), "WIRE_COUNT": str(count)})
    assert result.stdout == "first\nput there\n" and "sent 1 file (7 bytes)" in result.stderr
    assert int(count.read_text()) < 30_000


def test_pull_fetches_what_that_run_wrote_and_keeps_local_changes(plain):
    plain(*ON, "-J", "first", "1", "sh", "-c", "mkdir results; echo 1 | tee results/a results/b conf/run.ini helper.py $LAUNCH_RUN_DIR/own")
    plain.write("helper.py", "edited here")
    result = plain("pull", "first", status=1)
    beside = re.search(r"'helper.py' has changes here, so the run's version is in '(.*)'", result.stderr)[1]
    assert [(plain.cwd / name).read_text() for name in ("helper.py", beside, "conf/run.ini", "results/a")] == ["edited here", *3 * ["1\n"]]
    assert [path.name for path in plain.cwd.glob("2*/*/*/*/*")] == ["own"]

    shutil.rmtree(plain.cwd / "results")
    plain(*ON, "--keep-files", "never", "1", "sh", "-c", "echo 2 | tee results/b results/c")
    plain("pull")
    assert sorted(path.name for path in (plain.cwd / "results").iterdir()) == ["b", "c"]
    assert "a later run has overwritten them: 'results/b'" in plain("pull", "first", "results", status=1).stderr
    assert (plain.cwd / "results/b").read_text() == "2\n"
    assert "has written nothing in 'typo'" in plain("pull", "first", "typo", status=1).stderr
    plain.refused("pull", "first", "../x", saying=["outside the project"])


def test_pull_does_not_pass_off_another_runs_file_and_follows_a_linked_directory(plain):
    plain(*ON, "1", "mkdir", "results")
    (plain.host.scratch / "large").mkdir()
    (plain.host.project() / "linked").symlink_to(plain.host.scratch / "large")
    for name in "abc":
        plain(*ON, "-J", name, "1", "sh", "-c", f"echo {name} | tee results/out linked/out")
    assert plain("pull", "b", status=1).stderr.count("not fetched") == 2
    assert not (plain.cwd / "results").exists() and not (plain.cwd / "linked").exists()
    plain("pull", "c")
    assert [(plain.cwd / name / "out").read_text() for name in ("results", "linked")] == ["c\n", "c\n"]
    assert plain("diff").stdout == ""


def test_a_pulled_result_does_not_hide_the_newer_one_there(plain):
    count = [*ON, "1", "sh", "-c", "echo x >>steps; wc -l <steps"]
    plain(*count)
    plain("pull")
    assert [plain(*count).stdout for _ in range(2)] == ["2\n", "3\n"]
    (plain.host.project() / "steps").unlink()
    assert "no longer has 1 file that you pulled" in plain(*count, status=2).stderr
    assert plain(*count).stdout == "2\n"
    plain.write("steps", "")
    assert plain(*count).stdout == "1\n"


def test_a_run_that_is_gone_there_does_not_keep_the_others_from_being_cancelled(laptop):
    held = laptop.submit(*ON, "--scheduler-arg", "--hold", "1", "true")
    laptop.submit(*ON, "1", "true")
    eventually(lambda: "removed 1 run" in laptop("clean", *ON, "--older-than", "1s").stderr)
    once(laptop, "cancel", "--all")
    laptop("wait", held, status=143)
    assert len(listed(laptop)) == 1


def test_with_a_shared_home_a_run_counts_once(plain):
    plain.env["HOME"] = str(plain.host.home)
    plain(*ON, "1", "true")
    (run,) = listed(plain)
    once(plain, "status", run["id"])
    plain.refused("--after", run["id"], "1", "true", saying=["which is on cluster"])


def test_pull_writes_nothing_outside_the_project(plain):
    outside = plain.home / "outside"
    outside.mkdir()
    plain(*ON, "1", "sh", "-c", f"mkdir -p out .git/hooks; touch out/a .git/hooks/b ../c good; ln -s {outside} absolute; ln -s ../outside up")
    (plain.cwd / "out").symlink_to(outside)
    plain("pull", status=1)
    assert list(outside.iterdir()) == [] and (plain.cwd / "good").exists()
    assert not any(os.path.lexists(plain.cwd / name) for name in ("absolute", "up", ".git/hooks/b", "../c"))


@pytest.mark.parametrize("machine", ["laptop", "plain"])
def test_a_connection_that_is_cut_never_submits_twice_or_passes_for_a_success(request, machine):
    user = request.getfixturevalue(machine)
    ran = user.host.directory / "ran"
    ran.mkdir()
    count = user.home / "count"

    def attempt(name, limit):
        user.write("changed", name)
        job = f"echo >>{ran}/{name}; echo begun; sleep 1; head -c 1000 /dev/zero; exit 0"
        return user(*ON, "-J", name, "1", "sh", "-c", job, status=None, env={**wire(limit), "WIRE_COUNT": str(count)})

    assert attempt("cut", 200_000).returncode == 125
    assert [attempt(name, 10**9).returncode for name in ("first", "whole")] == [0, 0]
    total = int(count.read_text())
    seeded = random.Random(int(os.environ.get("TEST_SEED", 23)))
    endings = set()
    for number, limit in enumerate(seeded.randrange(low, low + (total - 3000) // 12) for low in range(3000, total, (total - 3000) // 12)):
        result = attempt(f"n{number}", limit)
        if result.returncode == 0:
            assert len(result.stdout) == 1006
            ending = "whole"
        elif back := re.search(r"come back:  launch logs --follow (\S+)", result.stderr):
            waited = user("wait", back[1], status=None)
            assert waited.returncode == 0 or "it was never submitted" in waited.stderr, waited.stderr
            ending = "went on" if waited.returncode == 0 else "never"
        else:
            assert "so nothing was" in result.stderr, result.stderr
            ending = "never"
        assert result.returncode in (0, 125)
        endings.add(ending)
        if ending != "never":
            (ran / f"n{number}").rename(ran / f"done{number}")
    eventually(lambda: not user.host.processes())
    assert {"never", "went on"} <= endings
    assert not list(ran.glob("n*")) and all(path.read_text() == "\n" for path in ran.iterdir())


def test_a_closed_lid_does_not_hold_up_a_job_that_prints_much(plain):
    done = plain.host.directory / "done"
    job = plain.start("launch", *ON, "1", "sh", "-c", f"echo begun; sleep 1; head -c 30000000 /dev/zero; touch {done}", start_new_session=True)
    assert job.stdout.readline() == "begun\n"
    os.killpg(job.pid, signal.SIGSTOP)
    eventually(done.exists, 100)
    os.killpg(job.pid, signal.SIGCONT)
    assert "come back" in job.communicate(timeout=60)[1] and job.returncode == 125
    plain("wait")
    assert len(plain("logs").stdout) == 30_000_006


@pytest.mark.parametrize("place", ["home/.cache", "scratch"])
def test_a_full_disk_there_is_an_error_and_leaves_nothing(plain, place):
    small = plain.host.directory / place
    small.mkdir(exist_ok=True)
    plain.write("large", os.urandom(2_000_000))
    result = plain.run("unshare", "--mount", "sh", "-c", f"""mount -t tmpfs -o size=1m tmpfs {small}
        launch --on cluster 1 true; echo $?; find {small} -type f""")
    assert result.stdout in ("2\n", "125\n") and "No space left" in result.stderr
    assert listed(plain) == []


def test_a_full_disk_here_stops_a_snapshot_and_a_pull_with_nothing_half_written(plain):
    plain(*ON, "1", "sh", "-c", "mkdir results; head -c 2000000 /dev/zero >results/large")
    plain.write("large", os.urandom(2_000_000))
    result = plain.run("unshare", "--mount", "sh", "-c", """mkdir results; mount -t tmpfs -o size=1m tmpfs results
        launch pull; echo $?; XDG_STATE_HOME=$PWD/results launch --on cluster 1 true; echo $?; find results -type f""")
    assert result.stdout == "2\n2\n" and result.stderr.count("No space left") == 2
    assert plain.host.logins() == 2


def test_another_architecture_needs_its_own_binary(plain):
    (plain.host.directory / "mounts").write_text(f"mount --bind {plain.bin}/other-uname /usr/bin/uname\n")
    plain.command("other-uname", "echo aarch64")
    assert "scripts/build-static aarch64" in plain(*ON, "1", "true", status=2).stderr
