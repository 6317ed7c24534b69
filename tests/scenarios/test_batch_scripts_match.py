"""On a real Slurm, `launch FILE` leaves the same status and files as `sbatch --wait FILE`.

Each script of fixtures/batch_scripts runs once each way, for a user of its own. All the jobs run side by side.
Only run_bit.sh has a run bit.
"""
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Callable

import pytest
from conftest import TESTS, User, eventually, need, slurm_cluster

# Slurm looks at time limits every 30 s, and sbatch --wait polls after 2, 10 and 42 s.
pytestmark = pytest.mark.slow

SCRIPTS = TESTS / "fixtures/batch_scripts"
COMMANDS = {"sbatch": ["sbatch", "--wait"], "launch": ["launch"]}
PATIENCE_SECONDS = 180

# No other number in the files looks like these job ids.
FIRST_JOB_ID = 7770001
JOB_ID = re.compile(r"777\d{4}")
KEPT_BY_LAUNCH = re.compile(r"(\.launch|\d{4}/\d\d/\d\d)/")


def text_when_written(user, name):
    path = user.cwd / name

    def text():
        assert user.started[0].poll() in (None, 0), user.started[0].communicate()
        return path.exists() and path.read_text()

    return eventually(text, PATIENCE_SECONDS)


def job_when_ready(user):
    """The script writes its job id to `ready` once its trap is set."""
    return text_when_written(user, "ready").strip()


def shorten_the_time_limit(user):
    """Makes the warning due. If it were due from the start, it could come before the trap is set."""
    user.cluster("scontrol", "update", f"job={job_when_ready(user)}", "timelimit=5")


def send_usr2(user):
    user.cluster("scancel", "--batch", "--signal=USR2", job_when_ready(user))


def wait_for_the_follow_up(user):
    text_when_written(user, "analyse.out")


def do_nothing(_user):
    pass


@dataclass
class Case:
    script: str
    leaves: dict  # Some of the files, with their text after `normalised`.
    status: int = 0
    signal: int = 0  # That ends it. sbatch --wait gives 1 for any, and launch tells which.
    args: tuple = ()
    given: dict = field(default_factory=dict)  # Files that are there before the job.
    meanwhile: Callable = do_nothing


def default_log(text):
    return {"slurm-JOB.out": text}


CASES = [
    # Names, logs and resources
    Case("defaults.sbatch", default_log("job JOB is called defaults.sbatch\na warning\n")),
    Case("nothing_added.sbatch", default_log("threads: unset\ncpus per task: unset\n")),
    Case("two_streams.slurm", {"relax.JOB.out": "energy -1.5\n", "relax.JOB.err": "not converged\n"}),
    Case("input.sbatch", {"deck.out": "STEPS 10\n"}, given={"deck.in": "steps 10\n"}),
    Case("hybrid.slurm",
         default_log("".join(f"rank {rank}, node {rank // 2}, 3 threads\n" for rank in range(4)))),

    # Arrays
    Case("array_range.sbatch",
         {"logs/align_JOB_1.log": "liver is 1 of 3\n", "logs/align_JOB_3.log": "skin is 3 of 3\n"},
         given={"samples.txt": "liver\nlung\nskin\n", "logs/.keep": ""}),
    Case("array_steps.sbatch",
         {f"slurm-JOB_{seed}.out": f"seed {seed} in 0..42\n" for seed in (0, 5, 10, 42)}),
    Case("array_limit.sbatch",
         {"order.txt": "".join(f"{index} ArrayTaskThrottle=1\n" for index in (1, 2, 3))}),
    Case("array_one_fails.sbatch",
         {"mesh_1.out": "cannot read the mesh\n", "mesh_2.out": "solved fine\n"},
         status=7),
    Case("array_two_fail.sbatch", {"case_2.out": "ending with 2\n"}, status=9),

    # Signals and requeueing
    Case("warned_of_time_limit.sbatch",
         {"slurm-JOB.out": "caught USR1\n", "checkpoint.txt": "saved\n"},
         meanwhile=shorten_the_time_limit),
    Case("stopped_by_hand.sbatch", default_log("stopped on request\n"), status=5, meanwhile=send_usr2),
    Case("requeues_itself.sbatch",
         {"train.log": "job JOB, restart 0\njob JOB, restart 1\nresumed at epoch 10\n"}),

    # Steps and further jobs
    Case("steps_side_by_side.sbatch", {"both.txt": "left done\nright done\n"}),
    Case("step_fails.sbatch", default_log("the first step gave 4\nthe second step ran\n")),
    Case("heterogeneous.sbatch", {"coupled.out": "2 components\nocean\nair\nair\nair\n"}, status=6),
    Case("follow_up.sbatch",
         {"simulate.out": "Submitted batch job JOB\n", "analyse.out": "analyse read 42 from simulate\n"},
         meanwhile=wait_for_the_follow_up),

    # Directories
    Case("jobs/finds_itself.sh",
         {"where.txt": "running as slurm_script\n"
                       "submitted as HOME/work dir/jobs/finds_itself.sh\n"
                       "submitted from HOME/work dir\n"
                       "called finds_itself.sh\n"
                       "basis small\n"},
         given={"jobs/settings.sh": "BASIS=small\n"}),
    Case("copies_itself.sbatch", {"results_JOB/script.txt": (SCRIPTS / "copies_itself.sbatch").read_text()}),
    Case("chdir.sbatch",
         {"case1/run.log": "in HOME/work dir/case1\nfrom HOME/work dir\n64 cells\n"},
         given={"case1/mesh.txt": "64 cells\n"}),

    # Variables and arguments
    Case("inherits_variables.sbatch", default_log("script: tides\nstep: tides\n")),
    Case("export_none.sbatch", default_log("project: unset\nmode: clean\n")),
    Case("export_some.sbatch", default_log("300 K, 1.5 bar, project unset\n")),
    Case("export_all_and_one.sbatch", default_log("300 K, project tides\n")),
    Case("arguments.sbatch",
         {"arguments.txt": "<two words>\n<>\n<it's>\n<$HOME>\n<*>\n<-t>\n<5>\n<--help>\n<-->\n<%j>\n"},
         args=("two words", "", "it's", "$HOME", "*", "-t", "5", "--help", "--", "%j")),

    # Interpreters
    Case("login_shell.sbatch",
         {"modules.txt": "module load solver/2.1\n"},
         given={"../.bash_profile": 'module() { echo "module $*"; }\n'}),
    Case("stops_at_error.sh", default_log("preparing\n"), status=9),
    Case("env_shebang.sh", default_log("3 stages, the last is run\n")),
    Case("c_shell.csh", {"forecast.log": "North Sea at 00\nNorth Sea at 12\n"}, status=4, args=("North Sea",)),
    Case("python_job.py", {"python.out": "2 workers for ['in.dat']\n"}, status=8, args=("in.dat",)),

    # How the file is written
    Case("comments.sbatch", {"last.out": "trial has 2 tasks in batch\n"}),
    Case("quoted_values.sbatch", {"my results.txt": "heat map #2\ncosts $5 a run\n"}),
    Case("slurm_and_pbs.sh", {"portable.out": "portable 7:00\n"}),
    Case("no_final_newline.sbatch", default_log("the last line ran\n")),
    Case("run_bit.sh", default_log("job JOB\n")),

    # Ways to end
    Case("exit_3.sbatch", default_log("cleaning up after status 3\n"), status=3),
    Case("exec.sbatch", {"own.log": "replaced the shell\n", "slurm-JOB.out": ""}, status=12),
    Case("kills_itself.sbatch", default_log("giving up\n"), status=1, signal=15),
]

each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.script)


@dataclass
class Outcome:
    status: int
    files: dict
    said: str


def normalised(text, user):
    """Hides what differs between any two runs: the home directory, job ids and the choice of nodes."""
    text = text.replace(str(user.home), "HOME")
    text = JOB_ID.sub("JOB", text)
    # Slurm follows a signal with SIGCONT, and complains if the script has ended in between.
    text = re.sub(r"slurmstepd.*failed signal 18 .*\n", "", text)
    return re.sub(r"\bnode\d\b", "NODE", text)


def files_of(user):
    files = {}
    for path in user.cwd.rglob("*"):
        name = str(path.relative_to(user.cwd))
        if KEPT_BY_LAUNCH.match(name) or not path.is_file():
            continue
        name = normalised(name, user)
        assert name not in files, f"more than one job wrote a {name}"
        files[name] = normalised(path.read_text(), user)
    return files


def user_with(case, home):
    user = User(home)
    user.env["PROJECT"] = "tides"
    script = SCRIPTS / case.script
    user.write(case.script, script.read_bytes(), mode=script.stat().st_mode)
    for name, text in case.given.items():
        user.write(name, text, mode=0o644)
    return user


def outcome_of(case, user, process):
    """Reads the files as soon as the command ends, so that one that does not wait for its job is caught."""
    case.meanwhile(user)
    out, err = process.communicate(timeout=PATIENCE_SECONDS)
    return Outcome(process.returncode, files_of(user), out + err)


def selected_cases(request):
    """With -k, only the chosen scripts are submitted."""
    items = [item for item in request.session.items if item.module is request.module]
    chosen = [item.callspec.params["case"] for item in items if "case" in item.fixturenames]
    return [case for case in CASES if case in chosen]


@pytest.fixture(scope="module")
def cluster():
    settings = [
        f"FirstJobId={FIRST_JOB_ID}",
        # A requeued job waits for this long; the default is 120 s.
        "AuthInfo=cred_expire=20",
        # Only the backfill scheduler starts a heterogeneous job.
        "SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1,bf_interval=1",
        # All the jobs start at once, perhaps on a busy machine.
        "MessageTimeout=60",
    ]
    options = [word for setting in settings for word in ("--set", setting)]
    with slurm_cluster("--nodes", "3", "--shape", "2x32x1", *options) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def outcome(request, cluster, tmp_path_factory):
    """Submits every script both ways. Then `outcome(case, way)` waits for one of them."""
    need(shutil.which("csh"), "needs Debian's tcsh")
    futures = {}
    processes = []
    with ThreadPoolExecutor(len(CASES) * len(COMMANDS)) as threads:
        try:
            for case in selected_cases(request):
                for way, command in COMMANDS.items():
                    user = cluster.serve(user_with(case, tmp_path_factory.mktemp(way)))
                    process = user.start(*command, case.script, *case.args, restore_signals=way != "sbatch")
                    processes.append(process)
                    futures[case.script, way] = threads.submit(outcome_of, case, user, process)
            yield lambda case, way: futures[case.script, way].result()
        finally:
            for process in processes:
                process.kill()


def test_every_script_has_a_case():
    scripts = {str(path.relative_to(SCRIPTS)) for path in SCRIPTS.rglob("*") if path.is_file()}
    assert scripts == {case.script for case in CASES}


@each_case
def test_sbatch_gives_the_expected_status_and_files(outcome, case):
    sbatch = outcome(case, "sbatch")
    assert sbatch.status == case.status, sbatch
    assert {name: sbatch.files.get(name) for name in case.leaves} == case.leaves


@each_case
def test_launch_gives_the_same_status(outcome, case):
    launch = outcome(case, "launch")
    expected = 128 + case.signal if case.signal else outcome(case, "sbatch").status
    assert launch.status == expected, launch.said


@each_case
def test_launch_leaves_the_same_files(outcome, case):
    launch = outcome(case, "launch")
    assert launch.files == outcome(case, "sbatch").files, launch.said
