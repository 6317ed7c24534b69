"""What the scenarios share: a user with an empty home, stand-in commands, and a private Slurm."""
import contextlib
import fcntl
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

TESTS = Path(__file__).resolve().parent.parent
ROOT = TESTS.parent
LAUNCH = str(Path(os.environ.get("TEST_LAUNCH", ROOT / "build/launch")).resolve())
SANDBOX = str(TESTS / "tools/slurm-sandbox")
CPUS = sorted(os.sched_getaffinity(0))

AWKWARD = ["", "a b", "it's", '"q"', "x\ny", "$(id)", "$HOME", "`id`", "*", "%j", "%J", ":", "--", "[1,2]", "plan", "--dry-run",
           "--help", "--version", "-n", "-mca", "pml", "x", "--mca", "-x", "\\", "a;b", "launch-word=", "\u00e9", "-genv"]

REPORT = """#!/usr/bin/python3 -S
import json, os, sys
# By way of a file, since srun tears long lines.
path = os.environ.get("REPORTS_IN", os.environ["HOME"]) + "/report." + os.urandom(8).hex()
with open(path, "w") as file:
    json.dump({"args": sys.argv[1:], "cpus": sorted(os.sched_getaffinity(0)), "cwd": os.getcwd(), "host": os.uname()[1], "env": dict(os.environ)}, file)
os.write(1, f"report in {path}\\n".encode())
"""


def need(condition, reason):
    """Skips a test for a stated reason; in CI, where everything is provided, that is a failure."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def need_two_cores():
    siblings = Path(f"/sys/devices/system/cpu/cpu{CPUS[0]}/topology/thread_siblings_list").read_text()
    need(len(CPUS) > 2 or (len(CPUS) == 2 and siblings.strip().isdigit()), "needs two cores")


def with_package(user, name):
    """Puts the conda environment that has this Python package on the user's PATH."""
    for prefix in os.environ.get("TEST_PYTHON", "/nonexistent").split(":"):
        if list(Path(prefix).glob(f"lib/python3*/site-packages/{name}")):
            user.env["PATH"] = f"{prefix}/bin:{user.env['PATH']}"
            user.conda_prefix = prefix
            return user
    pytest.skip(f"needs {name}: set TEST_PYTHON to a conda environment that has it")


def eventually(condition, seconds=30):
    deadline = time.time() + seconds
    while not (value := condition()):
        assert time.time() < deadline, "it never happened"
        time.sleep(0.05)
    return value


def reports(text):
    """What report.py printed, by rank."""
    found = [json.loads(Path(line[10:]).read_text()) for line in text.splitlines() if line.startswith("report in ")]
    return sorted(found, key=lambda report: int(report["env"].get("LAUNCH_RANK", 0)))


def value_of(argv, flag):
    return argv[argv.index(flag) + 1]


def meeting(name, count):
    """Shell that waits until it has been run under `count` different names."""
    return f'mkdir -p met; touch "met/{name}"; until [ $(ls met | wc -l) -ge {count} ]; do sleep 0.1; done'


def tree(top, skipping):
    """Every path under `top`, without looking into the directories that `skipping` picks."""
    found = set()
    for directory, subdirectories, files in os.walk(top):
        found.update(Path(directory, name) for name in subdirectories + files)
        subdirectories[:] = [name for name in subdirectories if not skipping(Path(directory, name))]
    return found


def is_unfinished_run(directory):
    """An array has no status file of its own, so it always counts as one."""
    status = directory / "status"
    return (directory / "job.json").exists() and not (status.exists() and b"\nend " in status.read_bytes())


def filled_pipe(data):
    """One that has ended already: launch waits only half a second for that, and a busy machine can hold a writer up."""
    reader, writer = os.pipe()
    with open(writer, "wb") as file:
        if len(data) > 10_000:
            fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 1 << 20)
        file.write(data.encode() if isinstance(data, str) else data)
    return open(reader, "rb")


class User:
    def __init__(self, home):
        self.home = home
        self.cwd = home / "work dir"
        self.bin = home / "bin"
        self.cwd.mkdir()
        self.bin.mkdir()
        (self.bin / "launch").symlink_to(LAUNCH)
        self.prefix = []
        self.cluster = None
        self.started = []
        self.env = {"PATH": f"{self.bin}:/usr/bin:/bin", "HOME": str(home), "LANG": "C.UTF-8"}
        self.write("report.py", REPORT)

    def write(self, name, text, mode=0o755):
        path = self.cwd / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        path.chmod(mode)
        return path

    def command(self, name, script):
        return self.write(self.bin / name, "#!/bin/bash\n" + script + "\n")

    def stand_in(self, file, *names):
        for name in names:
            own_name = "" if file == "legate" else name
            self.command(name, f'exec {sys.executable} -S {shlex.quote(str(TESTS))}/stand_ins/{file}.py {own_name} "$@"')

    def stand_in_schedulers(self):
        self.queue = self.home / "queue"
        self.queue.mkdir()
        self.env["STAND_IN_STATE"] = str(self.queue)
        self.stand_in("schedulers", "bsub", "bjobs", "bkill", "jsrun", "qsub", "qstat", "qdel", "mpiexec", "flux")

    def use_scheduler(self, name):
        """LSF, PBS or Flux: a stand-in, or with TEST_REAL set the one on PATH. docs/machines.md says how."""
        self.scheduler = name
        self.is_real = bool(os.environ.get("TEST_REAL"))
        self.env.update(LAUNCH_OVERSUBSCRIBE="1", LAUNCH_OUTPUT_SHARED="1")
        if not self.is_real:
            self.env.update(LAUNCH_PLATFORM={"lsf": "summit", "pbs": "polaris", "flux": "tuolumne"}[name], LAUNCH_ACCOUNT="x", LAUNCH_FILE_WAIT="2s")
            self.stand_in_schedulers()
        elif shutil.which({"lsf": "bsub", "pbs": "qsub", "flux": "flux"}[name]):
            self.env = {**os.environ, **self.env, "PATH": f"{self.bin}:{os.environ['PATH']}", "XDG_STATE_HOME": str(self.home / ".local/state"),
                        "REPORTS_IN": str(self.home)}
        else:
            pytest.skip(f"TEST_REAL is set, and {name} is not on PATH")
        return self

    def use_mpirun(self, family):
        (self.bin / "mpirun").symlink_to(f"/usr/bin/mpirun.{family}")
        (self.bin / "hydra_pmi_proxy").symlink_to("/usr/bin/hydra_pmi_proxy")

    def only(self, *names):
        """Leaves just these system commands on PATH, besides sh and python3."""
        for name in "sh", "python3", *names:
            if not (self.bin / name).exists():
                (self.bin / name).symlink_to(shutil.which(name, path="/usr/bin:/bin"))
        self.env["PATH"] = str(self.bin)

    def start(self, *argv, env=None, **options):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "cwd": self.cwd, **options}
        self.started.append(subprocess.Popen([*self.prefix, *map(str, argv)], env={**self.env, **(env or {})}, **options))
        return self.started[-1]

    def run(self, *argv, status=0, input=None, timeout=120, **options):
        with contextlib.ExitStack() as stack:
            if input is not None and len(input) <= 600_000:
                options["stdin"], input = stack.enter_context(filled_pipe(input)), None
            process = self.start(*argv, **({} if input is None else {"stdin": subprocess.PIPE}), **options)
        out, err = process.communicate(input, timeout=timeout)
        assert status is None or process.returncode == status, f"exit {process.returncode}\n{out}\n{err}"
        return subprocess.CompletedProcess(argv, process.returncode, out, err)

    def __call__(self, *args, **options):
        return self.run("launch", *args, **options)

    def json(self, *args, **options):
        return json.loads(self("--json", *args, **options).stdout)

    def dry(self, *args, **options):
        return self.json("--dry-run", *args, **options)

    def refused(self, *args, saying=(), status=2, program="launch", **options):
        """The request is refused in these words, with a way out, and nothing is left of it."""
        # A run that was started earlier makes and removes its own files at any moment.
        busy = set(filter(is_unfinished_run, tree(self.cwd, is_unfinished_run)))
        before = tree(self.cwd, busy.__contains__)
        result = self.run(program, *args, status=status, **options)
        for text in saying:
            assert text in result.stderr, result.stderr
        assert "\n  " in result.stderr[result.stderr.index("error:"):] and not result.stdout
        assert tree(self.cwd, busy.__contains__) == before
        return result

    def submit(self, *args, **options):
        return self("--no-wait", *args, **options).stdout.rstrip("\n")

    def is_running(self, pid):
        """Whether it is a live process of this user's. Its number may since have gone to another test's."""
        try:
            return f"HOME={self.home}".encode() in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")
        except OSError:
            return False

    def state(self, *run):
        return self.json("status", *run)["state"]

    def directory(self, *run):
        return Path(self.json("status", *run)["directory"])


@pytest.fixture
def launch(tmp_path):
    user = User(tmp_path)
    yield user
    for process in user.started:
        process.kill()
    # Jobs that a test left, as a failed one does, would hold the nodes against the next.
    if user.cluster and os.path.isdir(user.cluster.directory):
        user.cluster("scancel", "--quiet", "--me")


@pytest.fixture(scope="session")
def mpi_hello(tmp_path_factory):
    """The MPI test program, built with each MPI."""
    programs = {}
    for family in "openmpi", "mpich":
        need(shutil.which(f"mpicc.{family}"), f"needs Debian's {family}")
        programs[family] = str(tmp_path_factory.mktemp(family) / "mpi_hello")
        subprocess.run([f"mpicc.{family}", "-o", programs[family], TESTS / "programs/mpi_hello.c"], check=True)
    return programs


@pytest.fixture(scope="session")
def workload(tmp_path_factory):
    program = str(tmp_path_factory.mktemp("workload") / "workload")
    subprocess.run(["gcc", "-pthread", "-o", program, TESTS / "programs/workload.c"], check=True)
    return program


def world(size):
    return sorted(f"rank {rank} of {size}" for rank in range(size))


def ranks_in(text):
    return sorted(line for line in text.splitlines() if line.startswith("rank "))


class Cluster:
    def __init__(self, directory):
        self.directory = directory
        self.prefix = [SANDBOX, "run", directory]

    def __call__(self, *argv):
        # SIGPIPE stays ignored, for the reason given at as_client in src/site/queries.hpp.
        return subprocess.run([*self.prefix, *argv], check=True, capture_output=True, text=True, restore_signals=False).stdout

    def on(self, host, *argv):
        return subprocess.run([SANDBOX, "on", self.directory, host, *argv], check=True, capture_output=True, text=True).stdout

    def crash(self, host):
        subprocess.run([SANDBOX, "crash", self.directory, host], check=True)

    def lose(self, host):
        self.crash(host)
        self("scontrol", "update", f"nodename={host}", "state=down", "reason=test")

    @contextlib.contextmanager
    def frozen(self, host):
        """Every process of the host stands still, its slurmd too."""
        def namespace(pid):
            with contextlib.suppress(OSError):
                return os.readlink(f"/proc/{pid}/ns/pid")

        def send(number, pids):
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, number)

        own = namespace(Path(self.directory, "pid", host).read_text().strip())
        stopped = set()
        while more := {int(pid) for pid in os.listdir("/proc") if pid.isdigit() and namespace(pid) == own} - stopped:
            send(signal.SIGSTOP, more)
            stopped |= more
        try:
            yield
        finally:
            send(signal.SIGCONT, stopped)

    @contextlib.contextmanager
    def mounted(self, host, source, target):
        """On that host alone."""
        self.on(host, "mount", "--bind", source, target)
        try:
            yield
        finally:
            self.on(host, "umount", "--lazy", target)

    def end_time_of(self, job):
        """Slurm refuses a time in the past, which "now" is if a second ticks over on the way."""
        eventually(lambda: subprocess.run([*self.prefix, "scontrol", "update", f"job={job}", "endtime=now"], check=False).returncode == 0)

    def hurry(self, job):
        """Starts a requeued job, which Slurm holds back for two minutes."""
        eventually(lambda: self("squeue", "-h", "-j", job, "-o", "%T") == "PENDING\n", 90)
        time.sleep(2)  # A node refuses a job whose credential it revoked in the same second.
        self("scontrol", "update", f"job={job}", "starttime=now")

    def serve(self, user):
        user.cluster = self
        user.prefix = self.prefix
        user.env["PATH"] += ":/usr/sbin:/sbin"
        return user


@contextlib.contextmanager
def slurm_cluster(*options):
    need(os.geteuid() == 0, "the Slurm sandbox needs root")
    need(os.path.exists("/usr/sbin/slurmctld"), "needs Debian's slurmctld")
    directory = tempfile.mkdtemp(prefix="slurm")
    subprocess.run([SANDBOX, "up", directory, *options], check=True)
    try:
        yield Cluster(directory)
    finally:
        subprocess.run([SANDBOX, "down", directory], check=True)
        shutil.rmtree(directory)


def preloaded_cluster(tmp_path_factory, stand_in, *options):
    """A slurm_cluster whose daemons have that C file of stand_ins preloaded."""
    library = tmp_path_factory.mktemp("preload") / "stand_in.so"
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", library, TESTS / "stand_ins" / stand_in], check=True)
    return slurm_cluster("--preload", library, *options)


@pytest.fixture
def site(launch, cluster):
    """The user on the module's own `cluster`, whose nodes share this machine's few cores."""
    launch.env["LAUNCH_OVERSUBSCRIBE"] = "1"
    return cluster.serve(launch)


def pytest_addoption(parser):
    parser.addoption("--part", default="1/1", metavar="I/N", help="deal the tests out to N parts, and run part I")


def pytest_configure(config):
    config.addinivalue_line("markers", "extra: needs PyTorch, GROMACS, LAMMPS, MariaDB, QEMU or sshd, repeats a run hundreds of times or waits for a node to be given up, so only scripts/test --all runs it")
    config.addinivalue_line("markers", "slow: takes about a minute, so it starts early and shares a part with no other such test")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """A part keeps the order of the file, since a test that breaks its module's cluster stands last."""
    part, parts = map(int, config.getoption("--part").split("/"))
    slow_first = sorted(items, key=lambda item: item.get_closest_marker("slow") is None)
    ours = set(slow_first[part - 1::parts])
    config.hook.pytest_deselected(items=[item for item in items if item not in ours])
    items[:] = [item for item in items if item in ours]


def pytest_sessionstart():
    """Under nohup or `&`, launch would inherit signals as ignored. One that has a handler is reset by exec.

    A real hangup thus reaches launch too: start the tests with setsid if they must outlive the terminal.
    """
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_sessionfinish(session, exitstatus):
    """CTest shows a file in which everything was skipped as skipped, and not as passed."""
    stats = session.config.pluginmanager.get_plugin("terminalreporter").stats
    if exitstatus == 0 and stats.get("skipped") and not stats.get("passed"):
        session.exitstatus = 77
