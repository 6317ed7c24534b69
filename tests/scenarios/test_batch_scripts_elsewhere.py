"""Batch scripts for Flux, PBS and LSF. Against stand-ins, or with TEST_REAL set against the real one on PATH."""
import pytest
from conftest import eventually

HEADERS = {"flux": "# flux: -N 1\n# flux: -t 5m\n",
           "pbs": "#PBS -l walltime=00:05:00\n#PBS -j oe\n",
           "lsf": "#BSUB -n 1\n#BSUB -W 5\n#BSUB -o lsf.%J.out\n"}


@pytest.fixture(params=HEADERS)
def site(launch, request):
    return launch.use_scheduler(request.param)


@pytest.fixture
def pbs(launch):
    return launch.use_scheduler("pbs")


def script(site, body, header=""):
    site.write("job.sh", f"#!/bin/bash\n{HEADERS[site.scheduler]}{header}cd '{site.cwd}'\n{body}\n", 0o644)
    return "job.sh"


def test_its_output_and_status_come_back(site):
    assert site(script(site, "echo result; exit 3"), status=3).stdout == "result\n"
    assert site("logs").stdout == "result\n"


def test_it_gets_its_arguments_or_they_are_refused(site):
    name = script(site, 'printf "<%s>" "$@"')
    if site.scheduler == "lsf":
        site.refused(name, "a b", saying=["no arguments"])
    else:
        assert site(name, "a b", "$HOME").stdout == "<a b><$HOME>"


def test_our_output_option_wins(site):
    run = site.submit("-J", "mine", "-o", "logs/%x-%j.out", script(site, "echo result"))
    site("wait", run)
    assert (site.cwd / f"logs/mine-{run}.out").read_text() == "result\n"


def test_a_cancel_is_no_success(site):
    run = site.submit(script(site, "trap 'exit 0' TERM; touch up; sleep 600 & wait"))
    eventually((site.cwd / "up").exists)
    site("cancel", run)
    site("wait", run, status=143)


def test_a_script_for_slurm_is_refused(site):
    site.write("job.sh", "#!/bin/bash\n#SBATCH -N 1\n")
    site.refused("job.sh", saying=["line 2", "#SBATCH"])


@pytest.mark.parametrize("failing", [["3"], ["1", "2", "5"]])
def test_pbs_reruns_any_tasks_of_an_array_under_their_own_indices(pbs, failing):
    for task in failing:
        pbs.write(f"broken{task}", "")
    name = script(pbs, "echo $PBS_ARRAY_INDEX | tee -a ran; [ ! -e broken$PBS_ARRAY_INDEX ]", "#PBS -J 1-5\n")
    pbs("-o", "logs/%a", name, status=1)
    for task in failing:
        (pbs.cwd / f"broken{task}").unlink()
    pbs.write("ran", "")
    pbs("rerun", "--failed")
    assert sorted((pbs.cwd / "ran").read_text().split()) == failing
    assert pbs("logs", "--task", failing[-1]).stdout == failing[-1] + "\n"


def test_pbs_takes_each_tasks_own_status(pbs):
    """While one still runs, qstat shows the array's status for those that have ended."""
    name = script(pbs, "case $PBS_ARRAY_INDEX in 2) exit 3 ;; 3) sleep 5 ;; esac", "#PBS -J 1-3\n")
    assert "--array 2 repeats" in pbs(name, status=3).stderr


def test_pbs_shows_the_output_when_only_errors_go_elsewhere(pbs):
    assert pbs("-e", "err", script(pbs, "echo result")).stdout == "result\n"


def test_pbs_tells_a_time_limit_without_its_history(pbs):
    pbs.write("job.sh", "#!/bin/bash\n#PBS -l walltime=00:00:08\ntrap 'exit 0' TERM; sleep 600 & wait\n")
    pbs("job.sh", status=124)
