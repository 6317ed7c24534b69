"""Our files beside the user's, in a git checkout: locally, and on a real Slurm."""
import pytest
from conftest import slurm_cluster

SAVE = 'echo "my $0" >"$LAUNCH_RUN_DIR/$0"'


@pytest.fixture(scope="module")
def cluster():
    with slurm_cluster("--nodes", "2", "--shape", "1x2x1") as cluster:
        yield cluster


def git(user, *words):
    return user.run("git", "-c", "user.name=a", "-c", "user.email=a@example.org", *words).stdout


def commit(user):
    git(user, "commit", "-q", "--allow-empty", "-m", "change")
    return git(user, "rev-parse", "HEAD").strip()


@pytest.fixture(autouse=True)
def checkout(launch):
    git(launch, "init", "-q")
    git(launch, "add", "-A")
    commit(launch)


def untracked(user):
    return [path.rsplit("/", 1)[-1] for path in git(user, "ls-files", "--others", "--exclude-standard").splitlines()]


@pytest.mark.parametrize("words", [["1"], ["1", "--output-dir", "deep/down"], ["1", "--sweep", "1,2"], ["1", "--array", "1-2"],
                                   ["1:2", "--grid", "n=1-2", "--ranks-per-task", "2"], ["tune", "1", "--ranks", "1", "--budget", "1s"]])
def test_git_sees_results_and_no_file_of_ours(launch, words):
    launch(*words, "sh", "-c", SAVE, "result")
    assert set(untracked(launch)) == {"result"}


@pytest.mark.parametrize("words", [[], ["--array", "1-2"], ["--starter", "mpirun"]])
def test_git_sees_no_file_of_a_batch_job(site, words):
    site(*words, "2", "true", input="piped\n")
    assert untracked(site) == []


def test_only_the_logs_of_a_sweeps_own_steps_are_hidden(launch):
    launch("1", "--sweep", "a,b", "sh", "-c", 'mkdir -p "$LAUNCH_RUN_DIR/7"; ' + SAVE, "7/out.txt")
    assert untracked(launch) == ["out.txt"]


def test_the_users_own_ignore_file_is_left_alone(site):
    site.write(".launch/.gitignore", "theirs\n")
    site("1", "true")
    assert (site.cwd / ".launch/.gitignore").read_text() == "theirs\n"
    assert untracked(site) == [".gitignore"]


@pytest.mark.parametrize("name", ["usage", "steps", "recipe", "input", "out.txt", "streams", "cancelled", "revision", "job.sh"])
def test_a_result_with_a_name_of_ours_stays_the_users(launch, name):
    launch("--keep-files", "never", "1", "sh", "-c", SAVE + "; sleep 0.2", name)
    assert [path.read_text() for path in launch.cwd.glob(f"2*/**/{name}")] == [f"my {name}\n"]
    launch("1", "sh", "-c", SAVE, name)
    assert untracked(launch) == [name] * 2


@pytest.mark.parametrize("name", ["usage", "cancelled", "input"])
def test_a_directory_with_a_name_of_ours_stays_the_users(site, name):
    site("1", "sh", "-c", f'mkdir "$LAUNCH_RUN_DIR/{name}"; {SAVE}', f"{name}/result")
    assert untracked(site) == ["result"]


@pytest.mark.parametrize("name", ["streams", "scheduler.txt"])
def test_a_result_with_the_name_of_a_batch_jobs_file_stays_the_users(site, name):
    site("1", "sh", "-c", SAVE + "; echo out; sleep 0.1; echo error >&2", name)
    assert untracked(site) == [name]
    assert (site.directory() / name).read_text() == f"my {name}\n"


def test_our_files_stay_out_of_git_where_the_program_brings_its_own_ignore_file(launch):
    launch("1", "sh", "-c", 'cd "$LAUNCH_RUN_DIR"; printf "*.o" >.gitignore; touch a.o result')
    assert untracked(launch) == [".gitignore", "result"]


@pytest.mark.parametrize("name", ["status", "job.json"])
def test_a_result_in_place_of_a_record_is_moved_aside(launch, name):
    assert f"{name}.saved" in launch("1", "sh", "-c", SAVE, name, status=125).stderr
    assert (launch.directory() / f"{name}.saved").read_text() == f"my {name}\n"
    assert launch.state(str(launch.directory())) == "failed"


def test_the_commit_is_the_one_that_the_setup_left(launch):
    launch("--setup", "git -c user.name=a -c user.email=a@example.org commit -q --allow-empty -m later", "1", "true")
    assert launch.json("status")["git"] == {"commit": git(launch, "rev-parse", "HEAD").strip(), "dirty": False}


def test_a_queued_job_has_the_commit_that_it_started_with(site, cluster):
    job = site.submit("--scheduler-arg", "--hold", "1", "true")
    later = commit(site)
    cluster("scontrol", "release", job)
    site("wait", job)
    assert site.json("status")["git"] == {"commit": later, "dirty": False}


def test_a_short_job_whose_steps_ran_two_commits_is_not_clean(site):
    site("--sweep", "1,2", "1", "git", "-c", "user.name=a", "-c", "user.email=a@example.org", "commit", "-q", "--allow-empty", "-m", "next")
    assert site.json("status")["git"]["dirty"] is True


def test_an_array_whose_tasks_ran_two_commits_is_not_clean(site):
    site("--array", "1-2%1", "1", "git", "-c", "user.name=a", "-c", "user.email=a@example.org", "commit", "-q", "--allow-empty", "-m", "next")
    assert site.json("status")["git"]["dirty"] is True
