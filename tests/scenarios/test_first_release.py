"""What release f0dc5bf stored still opens. It wrote tests/fixtures/first_release, but for the paths."""
import json
import os
import shutil

import pytest
from conftest import LAUNCH, TESTS, slurm_cluster


@pytest.fixture(scope="module")
def cluster():
    with slurm_cluster() as cluster:
        yield cluster


def restore(user, name, **changes):
    """Puts a stored run where it would have been for this user."""
    source = TESTS / "fixtures/first_release" / name
    directory = user.home / json.loads((source / "job.json").read_text())["token"]
    shutil.copytree(source, directory)
    for file in filter(lambda path: path.is_file(), directory.rglob("*")):
        file.write_text(file.read_text().replace("/RUN", str(directory)).replace("/WORK", str(user.home)).replace('"login"', f'"{os.uname()[1]}"'))
    change_record(directory, **changes)
    return directory


def change_record(directory, **changes):
    (directory / "job.json").write_text(json.dumps({**json.loads((directory / "job.json").read_text()), **changes}))


@pytest.mark.parametrize("is_judged", [True, False])
@pytest.mark.parametrize("name, status, detail, steps", [
    ("succeeded", 0, "", [0]), ("sweep", 3, "rank 1 on node2 exited with status 3", [0, 3]),
    ("array", 5, "--array 2 repeats", []), ("setup", 1, "the set-up ended with status 1", [])])
def test_a_stored_run_opens_whole(launch, name, status, detail, steps, is_judged):
    launch.command("squeue", 'echo "slurm_load_jobs error: Invalid job id specified" >&2; exit 1')
    launch.command("sacct", 'echo "Slurm accounting storage is disabled" >&2; exit 1')
    directory = restore(launch, name, **({} if is_judged else {"outcome": None, "tasks": []}))
    run = launch.json("status", directory)
    assert run["status"] == status and detail in (run["detail"] or "") and [step["status"] for step in run["steps"]] == steps
    assert (directory / "out.txt").read_text() in launch("logs", directory).stdout
    launch("wait", directory, status=status)


def test_a_node_binary_that_cannot_drive_the_job_fails_it(site):
    site.write("node-launch", "#!/bin/sh\necho 'not this release' >&2; exit 2\n")
    site("--node-binary", "node-launch", "1", "true", status=125)


def test_under_salloc_the_login_node_never_runs_the_node_binary(site):
    site.write("node-launch", f'#!/bin/sh\n[ "$(hostname)" != login ] || exit 126\nexec "{LAUNCH}" "$@"\n')
    assert site("--interactive", "--node-binary", "node-launch", "1", "hostname").stdout == "node1\n"
