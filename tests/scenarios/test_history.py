"""The morning after: what was run, running it again, finding runs and tidying up."""
import json
import time
from pathlib import Path

import pytest
from conftest import eventually, reports, slurm_cluster, tree


@pytest.fixture(scope="module")
def cluster():
    with slurm_cluster() as cluster:
        yield cluster


def field(launch, name, *run):
    return next(line.split(None, 1)[1] for line in launch("status", *run).stdout.splitlines() if line.startswith(f"  {name} "))


def test_a_rerun_has_just_the_changes_given(launch):
    launch.write(".launch.toml", 'setup = ["N=x$N; export N"]', mode=0o644)
    launch("--setup", "export S=set", "--env", "A=a", "--env", "B=b\n", "1:2", "./report.py", "it's", env={"LAUNCH_JOB_NAME": "mine"})
    launch.write(".launch.toml", 'env = ["NEW=1"]', mode=0o644)
    [rank] = reports(launch("rerun", "1:1", "--env", "A=z", cwd="/", env={"NOW": "here", "LAUNCH_ITERATIONS": "3"}).stdout)
    assert (rank["cwd"], rank["args"]) == (str(launch.cwd), ["it's"])
    assert [rank["env"].get(name) for name in ("S", "A", "B", "N", "NOW", "NEW")] == ["set", "z", "b\n", "x", "here", None]
    assert [(run["name"], run["spec"]) for run in launch.json("list")["runs"]] == [("mine", "1:2"), ("mine", "1:1")]


def test_the_command_in_status_does_the_same_when_pasted(launch):
    deck = launch.write("deck", "old\n")
    script = 'echo "$A $S $LAUNCH_SIZE $PWD"; [ $LAUNCH_RANK != 0 ] || cat'
    first = launch("--setup", "export S='a b'", "--no-gpu", "-n", "2", "sh", "-c", script, stdin=open(deck), env={"LAUNCH_ENV": "A=$x"}).stdout
    deck.write_text("new\n")
    command = launch.json("status", cwd="/")["command"]
    for again in launch.run("bash", "-c", command, cwd="/"), launch("rerun"):
        assert sorted(again.stdout.splitlines()) == sorted(first.splitlines()) and "old" in first


def test_secrets_are_for_the_owner_alone(launch):
    launch("--env", "TOKEN=hunter2", "--setup", ": hunter2", "1", "true")
    holders = [path for path in launch.home.rglob("*") if path.is_file() and not path.is_symlink() and b"hunter2" in path.read_bytes()]
    assert holders and all(path.stat().st_mode & 0o077 == 0 for path in holders)


def test_changed_code_and_modules_are_named(launch):
    git = lambda *words: launch.run("git", "-c", "user.name=a", "-c", "user.email=a@example.org", *words).stdout.strip()
    git("init"), git("add", "report.py"), git("commit", "-m", "one")
    launch("1", "true", env={"LOADEDMODULES": "gcc/12:fftw"})
    assert eventually(lambda: launch.json("status")["git"]) == {"commit": git("rev-parse", "HEAD"), "dirty": False}
    first = launch.json("status")["id"]
    assert " changed " not in launch("rerun", first, env={"LOADEDMODULES": "gcc/12:fftw"}).stderr
    launch.write("report.py", "")
    said = launch("rerun", first, env={"LOADEDMODULES": "gcc/13:fftw"}).stderr
    assert "the code has changed" in said and "-gcc/12 +gcc/13" in said


def test_a_git_that_hangs_delays_nothing(launch):
    (launch.cwd / ".git").mkdir()
    launch.command("git", "until [ -e go ]; do sleep 0.1; done")
    launch("1", "true")
    assert launch.json("status")["git"] is None
    (launch.cwd / "go").touch()


def test_a_run_of_the_first_release_is_not_repeated(launch):
    launch("1", "true")
    directory = launch.directory()
    (directory / "recipe").unlink()
    for path in directory / "job.json", *launch.home.glob(".local/state/launch/*.json"):
        path.write_text(json.dumps({key: value for key, value in json.loads(path.read_text()).items() if key not in ("working_directory", "keep_files")}))
    launch.refused("rerun", saying=["options were not recorded"])


def test_a_live_job_shows_its_nodes_and_its_time(site):
    job = site.submit("-t", "10", "2", "sh", "-c", "echo up; exec sleep 600")
    eventually(lambda: "up" in site("logs", job).stdout)
    assert field(site, "nodes") == "node[1-2]" and "left" in field(site, "time") and "ago" in field(site, "output") and "-N 2" in field(site, "submitted")
    other = site.submit("1", "sh", "-c", "true")
    site.refused("cancel", "sh", saying=[job, other])
    site("cancel", other), site("wait", other, status=143)
    site("cancel", "sh")
    site("wait", job, status=143)


def test_steps_are_listed_under_their_job(site):
    site("--runtime", "none", "1", "sh", "-c", "for i in 1 2 3 4 5 6; do launch 1 true; done; launch 1 false; true")
    job, failed, rest = site("list").stdout.splitlines()[1:]
    assert job[0].isdigit() and failed.startswith("  step-") and "failed" in failed and rest.split() == ["6", "steps", "succeeded", "0"]
    assert len(site.json("list")["runs"]) == 8


def test_runs_are_found_by_state_place_and_name(launch):
    launch("-J", "good", "1", "true"), launch("-J", "bad", "1", "false", status=1), launch("-J", "away", "1", "true", cwd=launch.home)
    launch.start("launch", "-J", "live", "1", "sh", "-c", "touch up; exec sleep 600")
    eventually((launch.cwd / "up").exists)
    names = lambda *args: [run["name"] for run in launch.json("list", *args)["runs"]]
    assert [names("--last", "2"), names("--failed"), names("--running"), names("--here", "--last=2")] == [["away", "live"], ["bad"], ["live"], ["bad", "live"]]
    assert launch.state("bad") == "failed"


@pytest.mark.parametrize("when, program, kept", [("failed", "true", False), ("failed", "false", True), ("never", "false", False)])
def test_files_are_kept_as_asked(launch, when, program, kept):
    result = launch("--keep-files", when, "--array", "1-2", "--iterations", "2", "1", program, status=None)
    assert bool(list(launch.cwd.glob("2*"))) == kept == ("output in" in result.stderr)
    assert launch.state() == ("succeeded" if program == "true" else "failed")


def test_clean_removes_only_what_we_wrote_for_runs_that_have_ended(launch):
    launch("1", "true"), launch("1", "sh", "-c", 'echo 42 >"$LAUNCH_RUN_DIR/result"')
    launch.start("launch", "1", "sh", "-c", "touch up; exec sleep 600")
    eventually((launch.cwd / "up").exists)
    first, second, live = [run["directory"] for run in launch.json("list")["runs"]]
    assert "removed 0 runs" in launch("clean", "--older-than", "30d").stderr
    time.sleep(2)
    # The live run keeps replacing its reports.
    eventually(lambda: any(Path(live).glob("reports.*")))
    files = lambda: set(map(str, tree(launch.cwd, lambda directory: str(directory).startswith(f"{live}/reports."))))
    before = files()
    listed = set(launch("clean", "--older-than", "1s", "--dry-run").stdout.splitlines())
    assert files() == before
    launch("clean", "--older-than", "1s")
    after = files()
    assert before - after == listed | {first} and {f"{second}/result", f"{live}/status"} <= after and len(launch.json("list")["runs"]) == 1


@pytest.mark.parametrize("args, saying", [(["clean"], "--older-than"), (["clean", "--older-than", "30"], "30d"), (["list", "--last", "0"], "--last"),
                                          (["status", "--failed"], "launch list"), (["--keep-files", "some", "1", "true"], "always"), (["rerun", "nothing"], "'nothing'")])
def test_bad_input_is_refused(launch, args, saying):
    launch.refused(*args, saying=[saying])


def test_a_programs_files_stay_whatever_their_names(launch):
    mine = ["reports.202612261047/result.csv", "100/out.txt", "100/status", "input", "environment", "hosts", "failed.3"]
    script = 'cd "$LAUNCH_RUN_DIR"; mkdir reports.202612261047 100; for name; do echo mine >$name; done'
    launch("--keep-files", "never", "1", "sh", "-c", script, "sh", *mine)
    directory = launch.directory()
    assert sorted(str(path.relative_to(directory)) for path in directory.rglob("*") if path.is_file()) == sorted(mine)


def test_a_rerun_does_not_take_the_callers_input(launch):
    launch("1", "cat")
    assert launch("rerun", input="for the loop\n").stdout == ""
    assert launch("rerun", "--input", "-", input="mine\n").stdout == "mine\n"


def test_a_rerun_refuses_a_large_input_that_has_changed(launch):
    launch.write("big", bytes(17 << 20))
    launch("--input", "big", "1", "true")
    launch.write("big", bytes(18 << 20))
    launch.refused("rerun", saying=["now has", "--input"])


def test_a_rerun_does_not_change_platform_unasked(launch):
    launch("1", "true")
    launch.refused("rerun", "--dry-run", env={"NERSC_HOST": "perlmutter"}, saying=["--platform local", "--platform perlmutter"])
    launch("rerun", "--platform", "local", env={"NERSC_HOST": "perlmutter"})
