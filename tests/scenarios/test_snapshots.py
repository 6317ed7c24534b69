"""--snapshot on this machine: what the job sees, and where its results go."""
import json
import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest
from conftest import AWKWARD, eventually, need
from projects import AS_SUBMITTED, edit_everything, git, make_project, store_of


@pytest.fixture
def project(launch):
    return make_project(launch)


def shell(user, text, *options, **more):
    return user("--snapshot", *options, "1", "sh", "-ec", text, **more)


def started_and_held(user, text, *options):
    """A job that has its workspace, and runs `text` once it is let go."""
    gate = user.home / f"gate{len(user.started)}"
    job = user.start("launch", "--snapshot", *options, "1", "sh", "-ec", f"touch {gate}.at; until [ -e {gate} ]; do sleep 0.05; done; {text}")
    eventually(Path(f"{gate}.at").exists)

    def finish(status=0):
        gate.touch()
        out, err = job.communicate(timeout=60)
        assert job.returncode == status, err
        return out, err
    return finish


def test_the_job_runs_the_code_as_it_was_and_its_results_come_home(project):
    project.write("data/input", "ignored data\n")
    finish = started_and_held(project, "python3 train.py; cat data/input; echo more >data/output")
    edit_everything(project)
    assert finish()[0] == f"{AS_SUBMITTED}\nignored data\n"
    assert (project.cwd / "results/out.txt").read_text() == AS_SUBMITTED
    assert (project.cwd / "data/output").read_text() == "more\n"
    assert not list(store_of(project.cwd).glob("runs/*/workspace"))
    assert not any(b"ignored data" in path.read_bytes() for path in store_of(project.cwd).glob("objects/*/*"))


def test_a_rerun_has_the_same_code_unless_it_asks_for_todays(project):
    project("--snapshot", "-J", "first", "1", "train.py")
    first = project.json("status")["id"]
    git(project, "checkout", "-qb", "other")
    git(project, "rm", "-rq", "train.py", "helper.py", "conf")
    assert project("rerun", first).stdout == AS_SUBMITTED + "\n"
    edit_everything(project)
    shutil.rmtree(project.cwd / "results")
    assert project("rerun", first, "--snapshot").stdout == "train 2 helper 2 conf 2\n"
    second = project.json("status")["id"]
    patch = project("diff", first, second).stdout
    assert "--- a/helper.py\n+++ b/helper.py\n" in patch and "-conf 1\n+conf 2\n" in patch
    assert "+conf 2" in project("diff", first).stdout and "b/results" not in project("diff", first).stdout
    assert project("diff", second).stdout == ""
    project("1", "true")
    project.refused("diff", saying=["has no snapshot"])


def test_edits_untracked_files_submodules_and_a_built_program_are_frozen_and_git_is_left_alone(project):
    library = project.home / "library"
    library.mkdir()
    (library / "part.txt").write_text("committed\n")
    for words in ["init", "-q"], ["add", "."], ["commit", "-qm", "first"]:
        git(project, *words, cwd=library)
    git(project, "submodule", "-q", "add", str(library), "sub")
    project.write("sub/part.txt", "edited\n")
    project.write("new.txt", "untracked\n")
    project.write("data/app", "#!/bin/sh\necho built 1; cat sub/part.txt new.txt\n")
    before = {path: path.read_bytes() for path in (project.cwd / ".git").rglob("*") if path.is_file()}
    project("--snapshot", "1", "data/app")
    assert {path: path.read_bytes() for path in (project.cwd / ".git").rglob("*") if path.is_file()} == before
    for name in "sub/part.txt", "new.txt", "data/app":
        (project.cwd / name).unlink()
    assert project("rerun").stdout == "built 1\nedited\nuntracked\n"


def test_outside_git_the_working_directory_is_frozen_with_any_names(launch):
    names = [name for name in AWKWARD if name] + [os.fsdecode(b"\xff")]
    for name in names:
        launch.write(f"in/{name}", "old")
    launch.write("copy.py", "import shutil; shutil.copytree('in', 'out', dirs_exist_ok=True)")
    launch("--snapshot", "1", "copy.py")
    shutil.rmtree(launch.cwd / "in")
    shutil.rmtree(launch.cwd / "out")
    launch("rerun")
    assert {path.name: path.read_text() for path in (launch.cwd / "out").iterdir()} == dict.fromkeys(names, "old")


def test_a_job_in_a_subdirectory_reads_and_writes_above_it(project):
    (project.home / "shared.txt").write_text("beside the project\n")
    result = shell(project, "cat ../helper.py ../../shared.txt; echo a >../up.txt; echo b >../../further.txt", cwd=project.cwd / "conf")
    assert result.stdout == "VERSION = 'helper 1'\nbeside the project\n"
    assert (project.cwd / "up.txt").exists() and (project.home / "further.txt").exists()


def test_a_jobs_write_changes_neither_another_run_nor_its_own_snapshot(project):
    other = started_and_held(project, "cat conf/run.ini", "--oversubscribe")
    assert shell(project, "cat conf/run.ini; echo appended >>conf/run.ini", "--oversubscribe").stdout == "conf 1\n"
    assert (project.cwd / "conf/run.ini").read_text() == "conf 1\nappended\n"
    assert project("rerun").stdout == "conf 1\n"
    assert other()[0] == "conf 1\n"


@pytest.mark.parametrize("name", ["conf/run.ini", "new.txt", "data/model"])
def test_a_result_never_replaces_what_the_job_could_not_see_and_clean_keeps_it(project, name):
    project.write("data/model", "")
    finish = started_and_held(project, f"echo result >part; mv part {name}", "--keep-files", "never", "--quiet")
    project.write("typed", "typed meanwhile\n").rename(project.cwd / name)
    kept = Path(re.search(r"is in (.*), since the project has another version", finish()[1])[1])
    project("clean", "--older-than", "1s")
    assert (project.cwd / name).read_text() == "typed meanwhile\n"
    assert kept.read_text() == "result\n"
    assert not store_of(project.cwd).exists()


@pytest.fixture(params=["one file system", "two file systems"])
def output(request, launch):
    """Options for the output directory. From another file system, data cannot be hard-linked."""
    if request.param == "one file system":
        yield []
        return
    with tempfile.TemporaryDirectory(dir="/dev/shm") as directory:
        need(os.stat(directory).st_dev != launch.cwd.stat().st_dev, "needs /dev/shm as a second file system")
        yield ["--output-dir", directory]


def texts(user, *names):
    return [(user.cwd / name).read_text().strip() for name in names]


def test_ignored_directories_behave_as_they_would_without_a_snapshot(launch, output):
    make_project(launch, ignored="template/\nruns/\nout/\ncase*\n")
    launch.write("template/in.dat", "T=\n")
    launch.write("out/stale", "")
    (launch.cwd / "runs/a").mkdir(parents=True)
    text = """cp -r template case; echo 300 >>case/in.dat; find template -type f; rm -r out/; mkdir out; touch out/new
              ln -sf "$PWD/conf/run.ini" runs/in; cd runs/a; cat ../../conf/run.ini"""
    assert shell(launch, text, *output).stdout == "template/in.dat\nconf 1\n"
    assert texts(launch, "template/in.dat", "case/in.dat", "runs/in") == ["T=", "T=\n300", "conf 1"]
    assert [path.name for path in (launch.cwd / "out").iterdir()] == ["new"]
    edit_everything(launch)
    assert launch("rerun").stdout.endswith("conf 1\n")


@pytest.mark.parametrize("padding", [0, 2_000_000])
def test_a_checkpoint_that_the_job_rotates_is_not_lost(launch, output, padding):
    make_project(launch, ignored="ckpt*\nold/\n")
    for name in "ckpt", "ckpt.1", "old/first":
        launch.write(name, name + " " * padding)
    shell(launch, 'mv ckpt.1 old/second; mv ckpt ckpt.1; printf new >ckpt; ln -s "$PWD/ckpt" latest', *output)
    assert texts(launch, "ckpt", "ckpt.1", "old/second", "old/first", "latest") == ["new", "ckpt", "ckpt.1", "old/first", "new"]
    assert sorted(path.name for path in launch.cwd.glob("ckpt*")) == ["ckpt", "ckpt.1"]


def test_what_cannot_be_done_through_a_link_is_said_and_loses_nothing(project):
    for number in range(1001):
        project.write(f"data/many/{number}", "")
        project.write(f"data/more/{number}", "")
    result = shell(project, "echo direct >data/many/new; cp -r data/many copy; rm -r data/more")
    assert "it meant to copy data to copy" in result.stderr and "it removed data/more in its workspace" in result.stderr
    assert texts(project, "data/many/new", "data/more/0") == ["direct", ""]


def test_a_job_that_removes_everything_leaves_the_users_files(project):
    project.write("data/input", "precious")
    assert "yours is still there" in shell(project, "rm -r ./*").stderr
    assert texts(project, "data/input", "conf/run.ini") == ["precious", "conf 1"]


def test_a_build_in_the_job_is_of_the_frozen_sources_and_does_not_fool_the_users_make(launch):
    launch.write("Makefile", "app: app.o\n\tcc -o app app.o\n")
    source = '#include <stdio.h>\nint main(void) { return puts("v%d") < 0; }'
    launch.write("app.c", source % 1, 0o644)
    launch.run("make")
    launch.write("app.c", source % 2, 0o644)
    assert launch("--snapshot", "--setup", "make -s", "1", "./app").stdout == "v2\n"
    launch.write("app.c", source % 3, 0o644)
    for name in "app", "app.o":
        (launch.cwd / name).unlink()
    assert launch("rerun").stdout == "v2\n"
    assert launch.run("sh", "-c", "make -s && ./app").stdout == "v3\n"


def test_a_built_program_is_frozen_with_its_libraries(project):
    def build(version):
        project.write("data/part.c", f"int part(void) {{ return {version}; }}")
        project.run("cc", "-shared", "-o", "data/libpart.so", "data/part.c")
    build(1)
    project.write("data/app.c", '#include <stdio.h>\nint part(void);\nint main(void) { return printf("%d", part()) < 0; }')
    project.run("cc", "-o", "data/app", "data/app.c", "-Ldata", "-lpart", f"-Wl,--enable-new-dtags,-rpath,{project.cwd}/data")
    project("--snapshot", "1", "data/app")
    build(2)
    assert project("rerun").stdout == "1"


def test_until_tune_and_a_jobs_git_work_in_a_workspace(project):
    project("--snapshot", "--until", project.cwd / "done", "--attempts", "2", "1", "touch", "done")
    assert "candidates" in project("tune", "--snapshot", "--budget", "2s", "--ranks", "1", "--json", "1", "true").stdout
    index = (project.cwd / ".git/index").read_bytes()
    shell(project, "git status")
    assert (project.cwd / ".git/index").read_bytes() == index


def test_a_later_job_sees_data_and_results_but_no_later_code(project):
    shell(project, "ls; echo x >>log.txt")
    project.write("later.py", "")
    project.write("later.ini", "")
    project.write("data/later", "")
    assert project("rerun").stdout.split() == ["conf", "data", "helper.py", "log.txt", "report.py", "train.py"]
    assert (project.cwd / "log.txt").read_text() == "x\nx\n"


def test_results_of_a_launch_that_was_killed_are_there_for_the_next_run(project):
    job = project.start("launch", "--snapshot", "1", "sh", "-c", f"echo result >out.txt; touch {project.home}/wrote; sleep 60")
    eventually((project.home / "wrote").exists)
    job.kill()
    job.wait()
    assert project("--oversubscribe", "1", "cat", "out.txt").stdout == "result\n"


def test_absolute_paths_of_code_lead_to_the_snapshot(project):
    project.write("lib/more.py", "VERSION = 1")
    project.write("main.py", "import more, sys; print(more.VERSION, open(sys.argv[1][7:]).read())")
    env = {"PYTHONPATH": f"{project.cwd}/lib"}
    project("--snapshot", "1", project.cwd / "main.py", f"--conf={project.cwd}/conf/run.ini", env=env)
    for name in "main.py", "lib/more.py", "conf/run.ini":
        project.write(name, "raise SystemExit(3)")
    assert project("rerun", env=env).stdout == "1 conf 1\n\n"


def test_a_program_outside_the_project_is_frozen_alone(project):
    program = project.write(project.home / "tools/app", "#!/bin/sh\necho app 1\n")
    assert "frozen alone" in project("--snapshot", "1", program).stderr
    program.write_text("#!/bin/sh\necho app 2\n")
    assert project("rerun").stdout == "app 1\n"


def test_it_is_refused_where_the_live_code_would_run(project):
    project.refused("--snapshot", "--setup", f"cd '{project.cwd}'", "1", "train.py", saying=["--setup has", "the live code"])
    project.write("env.sh", f"export PYTHONPATH='{project.cwd}'\n")
    project.refused("--snapshot", "--setup", "source env.sh", "1", "train.py", saying=["env.sh has"])
    project.refused("--snapshot", "--tasks", "-", "1", input=f"python3 '{project.cwd}/train.py'\n", saying=["--tasks has"])
    project.write("data/CMakeCache.txt", f"CMAKE_HOME_DIRECTORY:INTERNAL={project.cwd}\n")
    project.refused("--snapshot", "--setup", "make -C data", "1", "true", saying=["names the live sources"])
    project.write("src/package/__init__.py", "print('package 1')")
    version = project.run("python3", "-c", "import sys; print('%d.%d' % sys.version_info[:2])").stdout.strip()
    project.write(project.home / f".local/lib/python{version}/site-packages/__editable__.package-1.pth", f"{project.cwd}/src\n")
    project.refused("--snapshot", "1", "python3", "-c", "import package", saying=["editable install", "--env PYTHONPATH="])
    project.refused("--snapshot", "1", "sh", "-c", ". venv/bin/activate; tool", saying=["editable install"])
    project("--snapshot", "--env", f"PYTHONPATH={project.cwd}/src", "1", "python3", "-c", "import package")
    project.write("src/package/__init__.py", "print('package 2')")
    assert project("rerun").stdout == "package 1\n"


def test_a_project_that_is_too_large_or_a_bad_request_leaves_nothing(project):
    project.refused("--snapshot", "1", "./missing", status=127, saying=["not found"])
    os.truncate(project.write("model.h5", ""), 5 << 30)
    project.refused("--snapshot", "1", "train.py", saying=["model.h5 (5.0 GiB)", "1.0 GiB", ".gitignore"])


def test_a_dry_run_lists_the_files_and_stores_nothing(project):
    project.write("data/large", "")
    project.write("a\nrm -rf b", "")
    project.write("venv/pyvenv.cfg", "")
    text = project("--snapshot", "--dry-run", "1", "train.py").stdout
    assert re.search(r"(?m)^#.* conf/run.ini$", text) and "data/large" not in text and "\nrm -rf" not in text and "pyvenv" not in text
    assert {"path": "conf/run.ini", "bytes": 7} in project.dry("--snapshot", "1", "train.py")["snapshot"]["files"]
    assert not store_of(project.cwd).exists()


@pytest.mark.parametrize("job", ["plain", "farm", "script"])
@pytest.mark.parametrize("flag", ["--snapshot", "--on=cluster"])
def test_a_dry_run_of_a_named_job_lists_the_files(project, flag, job):
    project.use_scheduler("flux").write("job.sh", "#!/bin/sh\n# flux: -N 1\n# flux: -t 5m\ntrue\n")
    project.write("tasks.txt", "true\n")
    project.write(".launch.toml", '[jobs.plain]\nspec = "1"\ncommand = "train.py"\n[jobs.farm]\nspec = "1"\ntasks = "tasks.txt"\n'
                                  '[jobs.script]\ncommand = "job.sh"\n', 0o644)
    project.command("ssh", 'touch "$HOME/connected"')

    text = project("run", job, flag, "--dry-run").stdout

    assert re.search(r"(?m)^#.* conf/run.ini$", text)
    assert not store_of(project.cwd).exists()
    assert not (project.home / "connected").exists()


def test_the_config_key_serves_a_named_farm_and_not_a_launch_inside_the_job(project):
    project.write(".launch.toml", 'snapshot = true\n[jobs.farm]\nspec = "1"\ntasks = "tasks.txt"\n', 0o644)
    project.write("tasks.txt", "python3 train.py\nlaunch --oversubscribe 1 cat conf/run.ini\n")
    project("run", "farm", cwd=project.cwd / "conf")
    assert len(list(store_of(project.cwd).glob("runs/*"))) == 1
    edit_everything(project)
    assert [line for line in project("rerun", "farm").stdout.splitlines() if "conf" in line] == [AS_SUBMITTED, "conf 1"]
    assert json.loads(project("status", "farm", "--json").stdout)["working_directory"] == str(project.cwd)


@pytest.mark.parametrize("scheduler, text", [("flux", "#!/bin/sh\ncat conf/run.ini\n# flux: -N 1\n# flux: -t 5m\n"),
                                             ("lsf", "#!/bin/sh\n#BSUB -nnodes 1 -W 5 -o log\ncat conf/run.ini\n")])
def test_a_script_for_another_scheduler_has_its_code_from_its_first_command(project, scheduler, text):
    project.use_scheduler(scheduler).write("job.sh", text)
    assert "conf 1\n" in project("--snapshot", "job.sh").stdout


def test_unchanged_files_are_stored_once_and_a_purged_one_fails_the_rerun(project):
    project("--snapshot", "-J", "first", "1", "true")
    objects = set(store_of(project.cwd).glob("objects/*/*"))
    project("--snapshot", "1", "true")
    assert set(store_of(project.cwd).glob("objects/*/*")) == objects
    damaged = next(path for path in objects if path.read_bytes() == b"conf 1\n")
    damaged.chmod(0o600)
    damaged.write_text("conf X\n")
    assert "damaged" in project("rerun", "first", status=125).stderr
    assert project("--snapshot", "1", "cat", "conf/run.ini").stdout == "conf 1\n"


def test_a_full_disk_is_an_error_and_leaves_no_snapshot(project):
    need(os.geteuid() == 0, "mounting a small disk needs root")
    project.write("large", os.urandom(2_000_000))
    small = project.home / "small"
    small.mkdir()
    result = project.run("unshare", "--mount", "sh", "-c", f"""mount -t tmpfs -o size=1m tmpfs {small}
        launch --snapshot --output-dir {small} 1 touch ran; echo $?; ls -A {small}; rm large
        launch --snapshot --output-dir {small} 1 train.py""")
    assert result.stdout == f"2\n{AS_SUBMITTED}\n" and "No space left" in result.stderr
    assert (project.cwd / "results/out.txt").exists() and not (project.cwd / "ran").exists()
