"""--snapshot on a real Slurm: jobs that wait in the queue while the code changes."""
import shutil

import pytest
from conftest import eventually, slurm_cluster
from projects import AS_SUBMITTED, edit_everything, git, make_project, store_of

HOLD = ["--scheduler-arg", "--hold"]


@pytest.fixture(scope="module")
def cluster():
    with slurm_cluster() as started:
        yield started


@pytest.fixture
def project(site):
    site.env["LAUNCH_OUTPUT_SHARED"] = "1"
    return make_project(site)


def leave_queue(user, job):
    """Without asking launch, which would finish what the job left undone."""
    eventually(lambda: not user.cluster("squeue", "-h", "-j", job), 90)


def test_a_held_job_runs_what_was_submitted_and_so_does_its_rerun(project):
    commit = git(project, "rev-parse", "HEAD").strip()
    job = project.submit("--snapshot", *HOLD, "2:1", "train.py")
    assert not list(store_of(project.cwd).rglob("helper.py"))
    git(project, "checkout", "-qb", "other")
    edit_everything(project)
    git(project, "commit", "-qam", "second")
    (project.cwd / "helper.py").unlink()
    project.cluster("scontrol", "release", job)
    leave_queue(project, job)
    assert (project.cwd / "results/out.txt").read_text() == AS_SUBMITTED
    assert project("logs", job).stdout.count(AS_SUBMITTED) == 2
    assert project.json("status", job)["git"] == {"commit": commit, "dirty": False}

    (project.cwd / "train.py").unlink()
    again = project("rerun", job).stdout.strip()
    project.cluster("scontrol", "release", again)
    assert project("logs", "--follow", again).stdout.count(AS_SUBMITTED) == 2


@pytest.mark.extra
def test_all_tasks_of_an_array_see_one_version_and_the_last_brings_the_results(project):
    job = project.submit("--snapshot", "--array", "1-4%2", "1", "sh", "-c", "cat conf/run.ini >task.$LAUNCH_TASK; sleep 1")
    edit_everything(project)
    leave_queue(project, job)
    assert [(project.cwd / f"task.{task}").read_text() for task in range(1, 5)] == 4 * ["conf 1\n"]
    project("wait", job)


@pytest.mark.extra
def test_a_requeued_attempt_has_the_same_code_and_its_checkpoint(project):
    project.write("step.sh", "cat conf/run.ini >>steps; [ $(wc -l <steps) -lt 2 ] || touch done")
    job = project.submit("--snapshot", "--until", "done", "1", "sh", "step.sh")
    edit_everything(project)
    eventually(lambda: "BeginTime" in project.cluster("squeue", "-h", "-j", job, "-o", "%r"), 60)
    project.cluster.hurry(job)
    project("wait", job, timeout=200)
    assert (project.cwd / "steps").read_text() == 2 * "conf 1\n"


@pytest.mark.extra
def test_a_job_goes_on_from_what_the_one_before_it_wrote(project):
    project.write("state", "0\n")
    project.write("first.sbatch", "#!/bin/sh\n#SBATCH --hold\necho 1 >>state; echo new >made\n")
    first = project.submit("--snapshot", "first.sbatch")
    between = project.submit("--snapshot", "--after", first, project.write("between.sbatch", "#!/bin/csh\n#SBATCH -t 5\ncat made\n"))
    second = project.submit("--snapshot", "--after", between, "1", "sh", "-c", "cat made && echo 2 >>state")
    project.refused("--after", first, "first.sbatch", saying=["would not see", "launch wait"])
    project.cluster("scontrol", "release", first)
    leave_queue(project, second)
    assert (project.cwd / "state").read_text() == "0\n1\n2\n"
    assert "new" in project("logs", "--follow", second).stdout.split()


@pytest.mark.extra
def test_a_batch_script_runs_the_frozen_code_and_its_log_comes_home(project):
    project.write("job.sbatch", '#!/bin/bash\n#SBATCH --hold -o logs/%j.out\ncd "$SLURM_SUBMIT_DIR"\nsrun python3 train.py\n')
    job = project.submit("--snapshot", "job.sbatch")
    edit_everything(project)
    project.cluster("scontrol", "release", job)
    result = project("logs", "--follow", job)
    assert result.stdout == AS_SUBMITTED + "\n" and f"output in {project.cwd}/logs/{job}.out" in result.stderr
    assert project("logs", job).stdout == AS_SUBMITTED + "\n"
    assert (project.cwd / "results/out.txt").read_text() == AS_SUBMITTED
    project.write("job.sbatch", f"#!/bin/bash\n#SBATCH -t 5\ncd '{project.cwd}'\npython3 train.py\n")
    project.refused("--snapshot", "job.sbatch", saying=["job.sbatch has", "the live code"])


@pytest.mark.extra
@pytest.mark.parametrize("mode, earlier", [("truncate", ""), ("append", "earlier\n")])
def test_a_batch_script_sees_the_data_of_its_start_and_reuses_its_logs_name(project, mode, earlier):
    project.write("job.sbatch", f"#!/bin/sh\n#SBATCH --hold -o job.log -e data/errors --open-mode={mode}\ncat data/input job.sbatch; echo e >&2\n")
    for name in "job.log", "data/errors", "data/input":
        project.write(name, "earlier\n")
    job = project.submit("--snapshot", "job.sbatch")
    assert not list(store_of(project.cwd).rglob("helper.py"))
    project.write("new", "replaced\n").rename(project.cwd / "data/input")
    project.cluster("scontrol", "release", job)
    assert "warning" not in project("wait", job).stderr
    assert (project.cwd / "job.log").read_text() == earlier + "replaced\n" + (project.cwd / "job.sbatch").read_text()
    assert (project.cwd / "data/errors").read_text() == earlier + "e\n"


@pytest.mark.extra
@pytest.mark.parametrize("directives, directory", [("-o out/log", "out"), ("--chdir=out", "."), ("-o ../large/log", "../large")])
@pytest.mark.parametrize("ignored", ["", "out"])
def test_a_scripts_log_or_start_behind_a_link_hides_no_data(project, directives, directory, ignored):
    checkpoint = project.write(project.home / "large/checkpoint", "old\n")
    (project.cwd / "out").symlink_to(checkpoint.parent)
    project.write(".gitignore", ignored)
    project.write("job.sbatch", f"#!/bin/sh\n#SBATCH {directives}\ncat {directory}/checkpoint && echo new >>{directory}/checkpoint\n")
    assert project("--snapshot", "job.sbatch").stdout == "old\n"
    assert checkpoint.read_text() == "old\nnew\n" and (project.cwd / "out").is_symlink()


@pytest.mark.extra
def test_an_array_script_reads_its_frozen_input_and_appends_to_its_logs(project):
    for task in 1, 2:
        project.write(f"deck.{task}", f"deck {task}\n")
        project.write(f"log.{task}", "old\n")
    project.write("job.sbatch", "#!/bin/sh\n#SBATCH --hold -a 1-2 -i deck.%a -o log.%a --open-mode=append\ncat\n")
    job = project.submit("--snapshot", "job.sbatch")
    project.write("deck.1", "edited\n")
    project.cluster("scontrol", "release", job)
    project("wait", job)
    assert [(project.cwd / name).read_text() for name in ("log.1", "log.2", "deck.1")] == ["old\ndeck 1\n", "old\ndeck 2\n", "edited\n"]


@pytest.mark.extra
def test_a_batch_script_that_cannot_get_its_code_fails_and_says_why(project):
    project.write("job.sbatch", f"#!/bin/sh\n#SBATCH --hold --array 1-2\ntouch {project.home}/ran\n")
    job = project.submit("--snapshot", "job.sbatch")
    shutil.rmtree(store_of(project.cwd) / "objects")
    project.cluster("scontrol", "release", job)
    project("wait", job, status=125)
    assert project("logs", job).stdout.count("the site may purge old files") == 2 and not (project.home / "ran").exists()
    project.write("job.py", "#!/usr/bin/python3\n#SBATCH -t 5\nprint(1)\n")
    assert "is no shell script" in project("--snapshot", "job.py", status=2).stderr


@pytest.mark.extra
def test_the_workspace_stays_for_a_job_that_the_job_has_submitted(project):
    result = project("--snapshot", "--runtime", "none", "1", "sh", "-c", "sbatch --parsable --hold --wrap 'python3 train.py'")
    assert "its results are still in" in result.stderr
    edit_everything(project)
    eventually(lambda: "stays; its results are still in" in project("clean", "--older-than", "1s").stderr)
    project.cluster("scontrol", "release", result.stdout.strip())
    leave_queue(project, result.stdout.strip())
    project("status")
    assert (project.cwd / "results/out.txt").read_text() == AS_SUBMITTED


@pytest.mark.extra
def test_results_come_home_from_nodes_that_cannot_write_there_and_after_a_cancel(project):
    scratch = project.home / "scratch"
    with project.cluster.mounted("node1", project.cwd, project.cwd):
        project.cluster.on("node1", "mount", "-o", "remount,bind,ro", project.cwd)
        project("--snapshot", "--output-dir", scratch, "--exclude", "node2", "1", "train.py")
    assert (project.cwd / "results/out.txt").read_text() == AS_SUBMITTED

    job = project.submit("--snapshot", "1", "sh", "-c", f"echo saved >checkpoint; touch {project.home}/saved; sleep 100")
    eventually((project.home / "saved").exists)
    project.cluster("scancel", job)
    leave_queue(project, job)
    assert (project.cwd / "checkpoint").read_text() == "saved\n"
