"""Batch scripts for Flux, PBS and LSF. Against stand-ins, or with TEST_REAL set against the real one on PATH."""
import re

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
    assert site(script(site, "echo result; exit 3"), status=3).stdout.startswith("result\n")
    assert site("logs").stdout.startswith("result\n")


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


NATIVE = {"pbs": 'qsub -W block=true "$0"', "flux": 'flux job status "$(flux batch "$0")"'}
PBS_START = 'cd "$PBS_O_WORKDIR"\n'
COMPARED = [
    ("pbs", 7, f"#!/bin/bash\n#PBS -l select=1\n{PBS_START}echo $PBS_JOBNAME; echo warning >&2; exit 7\n"),
    ("pbs", 0, f"#!/bin/sh\n#PBS -N scan -J 1-5:2 -j oe\n{PBS_START}echo $PBS_ARRAY_INDEX | tee result.$PBS_ARRAY_INDEX\n"),
    ("pbs", 4, "#!/usr/bin/python3\n#PBS -o out -e err -v CASE=a\nimport os\nprint(os.environ['CASE'], os.getcwd() == os.environ['HOME'])\nexit(4)\n"),
    ("pbs", 5, f"#PBS -l select=2:ncpus=1 -l place=scatter -j oe\n{PBS_START}trap 'echo caught; exit 5' USR1\nwc -l <$PBS_NODEFILE\nkill -USR1 $$\n"),
    ("flux", 7, "#!/bin/bash\n# flux: -N 1\necho $(flux getattr size) node; exit 7\n"),
    ("flux", 0, "#!/bin/sh\n#flux: -N 2 --output=out --error=err\nflux run -N 2 echo a >a & flux run -n 1 echo b >b & wait\n"),
    ("flux", 4, "#!/usr/bin/python3\n# flux: -n 1 --env=CASE=a --output=log.{{id}}\nimport os\nprint(os.environ['CASE'])\nexit(4)\n"),
]


def results_in(directory):
    """Without the job's id, and the line on a failed script that Flux's broker adds."""
    files = [path for path in directory.iterdir() if path.is_file()]
    return {re.sub(r"(?<=\.[oe])\d+|\u0192\w+", "ID", path.name): re.sub(r".*broker\.err.*\n", "", path.read_text()) for path in files}


@pytest.mark.parametrize("name, status, text", COMPARED)
def test_it_leaves_what_the_schedulers_own_command_does(launch, name, status, text):
    site = launch.use_scheduler(name)
    if not site.is_real:
        pytest.skip("needs the real scheduler: see TEST_REAL in docs/machines.md")
    ours, theirs = (site.write(f"{way}/job.sh", text, 0o644).parent for way in ("launch", "native"))
    site.run("sh", "-c", NATIVE[name], "job.sh", cwd=theirs, status=status)
    site("job.sh", cwd=ours, status=status)
    assert len(results_in(ours)) > 1
    assert results_in(ours) == results_in(theirs)
