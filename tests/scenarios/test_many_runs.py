"""wait, cancel and list --watch, for several runs, on a real Slurm."""
import time

import pytest
from conftest import eventually, slurm_cluster


@pytest.fixture(scope="module")
def cluster():
    with slurm_cluster() as started:
        yield started


def held(site, *args):
    return site.submit("--scheduler-arg", "--hold", *args, "1", "true")


def test_wait_waits_for_all_and_has_the_status_of_the_first_that_failed(site):
    runs = [site.submit("1", "sh", "-c", program) for program in ("true", "sleep 1; exit 3", "exit 4", "sleep 2; touch last")]
    site("wait", *runs, status=3)
    assert (site.cwd / "last").exists()
    site("wait", runs[0], runs[3])
    site.refused("wait", runs[0], "", saying=["empty word"])


def test_a_timeout_leaves_the_job_alone(site):
    failed, waiting = site.submit("1", "false"), held(site)
    site("wait", failed, status=1)
    site("wait", "--timeout", "1s", waiting, failed, status=75)
    assert site.state(waiting) == "pending"
    site("wait", "--timeout", "0", failed, status=1)


def test_cancel_does_nothing_where_one_word_is_wrong(site):
    runs = [held(site), held(site)]
    site.refused("cancel", runs[0], "nosuch", saying=["nosuch"])
    assert site.state(runs[0]) == "pending"
    site("cancel", *runs)
    assert [site.state(run) for run in runs] == ["cancelled"] * 2


def test_cancel_all_ends_our_runs_and_no_other_job(site):
    other = site.run("sbatch", "--parsable", "--hold", "--wrap", "true").stdout.strip()
    first = held(site)
    second = site.submit("--after-any", first, "1", "touch", "ran")
    local = site.start("launch", "--platform", "local", "1", "sh", "-c", "touch up; exec sleep 600")
    eventually((site.cwd / "up").exists)
    assert len(site("cancel", "--all", "--dry-run").stdout.split()) == 3
    site("cancel", "--all")
    assert local.wait(30) == 143
    site("wait", first, second, status=143)
    assert site.cluster("squeue", "-h", "-o", "%i").split() == [other]
    assert not (site.cwd / "ran").exists()


def test_watch_prints_each_change(site):
    run = held(site)
    watcher = site.start("launch", "list", "--watch")
    assert "pending" in [watcher.stdout.readline() for _ in range(3)][1]
    site("cancel", run)
    assert "cancelled" in [watcher.stdout.readline() for _ in range(3)][1]


def test_watch_keeps_to_the_sites_polling_limit(site):
    site.write("site.toml", 'schema = 1\nscheduler = "slurm"\n[site]\nmin_poll_seconds = 600\n')
    held(site, "--platform", "./site.toml")
    site.command("squeue", 'echo >>"$HOME/asked"; exec /usr/bin/squeue "$@"')
    site.start("launch", "list", "--watch").stdout.readline()
    time.sleep(7)
    assert (site.home / "asked").read_text() == "\n"
