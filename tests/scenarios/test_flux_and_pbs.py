"""What Flux and PBS do in their own way. Against stand-ins, or with TEST_REAL set against the real one on PATH."""
import subprocess

import pytest
from conftest import CPUS, eventually, need_two_cores, ranks_in, reports, world


@pytest.fixture
def flux(launch):
    return launch.use_scheduler("flux")


@pytest.fixture
def pbs(launch):
    return launch.use_scheduler("pbs")


def real(site):
    if not site.is_real:
        pytest.skip("needs the real scheduler: see TEST_REAL in docs/machines.md")
    return site


def test_flux_keeps_a_failing_ranks_last_words_and_ends_the_rest(flux):
    script = 'case $LAUNCH_RANK in 0) exit 0 ;; 3) sleep 1; echo last words; exit 5 ;; esac; exec sleep 600'
    result = flux("2:2", "sh", "-c", script, status=5)
    assert "last words" in result.stdout and "rank 3" in result.stderr


def test_flux_leaves_braces_alone(flux):
    assert flux("--output-dir", "{{id}}", "1", "echo", "{{size}}", "a  b").stdout == "{{size}} a  b\n"


def test_flux_is_reached_from_inside_a_job(flux):
    other = flux.submit("--cores-per-rank", "1", "1", "sh", "-c", "touch up; exec sleep 600")
    eventually((flux.cwd / "up").exists)
    script = f"launch status {other} && launch cancel {other} && launch --new-job --cores-per-rank 1 1 echo fresh"
    result = flux("--runtime", "none", "--cores-per-rank", "1", "1", "sh", "-c", script)
    assert "running" in result.stdout and "fresh" in result.stdout
    eventually(lambda: flux.state(other) == "cancelled")


def test_flux_says_why_a_job_can_never_run(flux):
    assert "unsatisfiable" in flux("--file-wait", "10m", "20000", "true", status=125).stderr


@pytest.mark.parametrize("name", ["flux", "pbs", "lsf"])
def test_an_interactive_job_reaches_its_time_limit(launch, name):
    site = launch.use_scheduler(name)
    # qsub -I wants a terminal, and one whose input stays open.
    terminal = ["script", "-qec"] if site.is_real else ["sh", "-c"]
    process = site.start(*terminal, f"launch --interactive -t {1 if site.is_real else 5} 1 sh -c 'touch up; exec sleep 600' 2>&1", "/dev/null",
                         stdin=subprocess.PIPE, env={"STAND_IN_HISTORY": "1"})
    if not site.is_real:
        eventually((site.cwd / "up").exists)
        (site.queue / "late").touch()
    assert (process.wait(300), "time limit" in process.stdout.read()) == (124, True)


def test_flux_fills_every_node_but_the_last(flux):
    found = reports(flux("--total-ranks", "4", "2:3", "./report.py").stdout)
    assert [(r["env"]["LAUNCH_LOCAL_RANK"], r["env"]["LAUNCH_LOCAL_SIZE"]) for r in found] == [*zip("012", "333"), ("0", "1")]


def test_flux_runs_small_steps_side_by_side(flux):
    flux.write("meet", '#!/bin/sh\ntouch "at$1"; until [ -e at1 -a -e at2 ]; do sleep 0.1; done; exec ./report.py')
    result = real(flux)("--runtime", "none", "1", "sh", "-c", "launch 1/2 ./meet 1 & launch 1/2 ./meet 2; wait")
    first, second = reports(result.stdout)
    assert not set(first["cpus"]) & set(second["cpus"])


def test_a_small_step_does_not_take_the_whole_node(launch):
    launch.stand_in_schedulers()
    argv = launch.dry("1/2", "true", env={"FLUX_URI": "local://job", "FLUX_ENCLOSING_ID": "f1"})["steps"][0]["argv"]
    assert "--cores=1" in argv and "-x" not in argv and "cpu-affinity=off" not in argv


@pytest.mark.parametrize("name", ["flux", "pbs"])
def test_one_mpi_world_on_two_nodes(launch, mpi_hello, name):
    site = real(launch.use_scheduler(name))
    assert ranks_in(site("2:2", "sh", "-c", f"cd && {mpi_hello['openmpi']}").stdout) == world(4)
    assert ranks_in(site("2:1", mpi_hello["openmpi"]).stdout) == world(2)
    assert name != "flux" or ranks_in(site("--mpi", "none", "2:1", mpi_hello["openmpi"]).stdout) == 2 * world(1)
    hosts = [rank["host"] for rank in reports(site("2:2", "./report.py").stdout)]
    assert hosts[0] == hosts[1] != hosts[2] == hosts[3]


def test_pbs_hands_its_hosts_to_mpirun(launch):
    launch.stand_in_schedulers()
    launch("--platform", "pbs", "--oversubscribe", "1:2", "true")
    assert (launch.directory() / "hosts").read_text() == "localhost slots=2\n"
    assert "has 1 host" in launch("--platform", "pbs", "2:2", "true", status=125).stderr


def test_pbs_jobs_keep_the_callers_path(pbs):
    pbs.command("python3", "echo mine")
    pbs.write("a.py", "")
    assert pbs("1", "a.py").stdout == "mine\n"


def test_variables_reach_a_job_without_qsub_v(pbs):
    platform = pbs("platform", "detect").stdout.strip()
    pbs.write("site.toml", ('scheduler = "pbs"' if platform == "pbs" else f'extends = "{platform}"') + "\n[site]\nenvironment_by_file = true")
    assert "-V" not in pbs.dry("--platform", "site.toml", "1", "true")["submit"]
    assert pbs("--platform", "site.toml", "1", "printenv", "A", env={"A": "x\ny=,"}).stdout == "x\ny=,\n"
    assert (pbs.directory() / "environment").stat().st_mode & 0o077 == 0


def test_pbs_lists_several_jobs_whatever_their_variables_hold(pbs):
    jobs = [pbs.submit("-J", "my job", "--cores-per-rank", "1", "1", "sleep", "600", env={"ODD": 'a"\\\x01'}) for _ in range(2)]
    assert {run["state"] for run in pbs.json("list")["runs"]} <= {"pending", "running"}
    for job in jobs:
        pbs("cancel", job)
        pbs("wait", job, status=143)


@pytest.mark.parametrize("tasks", ["7", "2,3,7"])
def test_pbs_runs_any_list_of_tasks(pbs, tasks):
    assert "--array 7 repeats" in pbs("--array", tasks, "1", "sh", "-c", 'touch "ran$0"; [ $0 != 7 ]', "%%VALUE%%", status=1).stderr
    assert sorted(path.name[3:] for path in pbs.cwd.glob("ran*")) == tasks.split(",")


def test_pbs_starts_a_job_behind_one_that_never_ran(pbs):
    first = pbs.submit("1", "sh", "-c", "until [ -e go ]; do sleep 0.1; done; exit 1")
    never = pbs.submit("--after", first, "1", "touch", "ran")
    anyway = pbs.submit("--after-any", never, "1", "true")
    (pbs.cwd / "go").touch()
    pbs("wait", anyway)
    assert "depends on" in pbs("wait", never, status=125).stderr and not (pbs.cwd / "ran").exists()


def test_a_share_that_is_not_confined_is_not_bound(pbs):
    need_two_cores()
    result = pbs("--platform", "pbs", "--cores-per-rank", "1", "1", "./report.py")
    [rank] = reports(result.stdout)
    if pbs.is_real and "not bound" not in result.stderr:
        pytest.skip("this site confines its jobs")
    assert (rank["cpus"], rank["env"]["OMP_NUM_THREADS"]) == (CPUS, "1") and "not bound to cores" in result.stderr


@pytest.mark.parametrize("name", ["flux", "pbs", "lsf"])
@pytest.mark.parametrize("ranks", [1, 2, 4])
def test_tasks_run_in_the_slots(launch, name, ranks):
    site = launch.use_scheduler(name)
    if name == "pbs" and ranks > 2:
        real(site)  # The stand-in lists only one host.
    text = site("2:2", "--mpi", "none", "--ranks-per-task", ranks, "--grid", "n=1-3", "echo", "%%n%%").stdout
    assert sorted(text.split()) == sorted("123" * ranks)
