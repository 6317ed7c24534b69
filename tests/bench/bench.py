"""Measures launch against its goals, and prints a table. usage: bench.py STATIC_BINARY BUILD_DIRECTORY [SECTION...]

Ratios are of medians from one hyperfine run, in which the commands take turns so that drift hits all alike.
Whole applications take their turns in random order, and their ratios have a 95% interval.
"""
import contextlib
import json
import os
import random
import re
import shlex
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

LAUNCH = str(Path(sys.argv[1]).resolve())
BUILD = Path(sys.argv[2]).resolve()
BASELINE = os.environ.get("BENCH_BASELINE") and str(Path(os.environ["BENCH_BASELINE"]).resolve())
TESTS = Path(__file__).resolve().parent.parent
SANDBOX = TESTS / "tools/slurm-sandbox"
FRONTIER = f"{LAUNCH} --dry-run --platform frontier -A x"


def output(command: str) -> str:
    return subprocess.run(command, shell=True, check=True, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True).stdout


def medians(*commands: str, runs: int = 100, turns: int = 5, options: str = "", prefix: str = "") -> list[float]:
    output(f"{prefix} hyperfine -N --warmup {int(runs > 2)} --runs {runs} {options} --export-json times.json {shlex.join(commands * turns)}")
    results = json.loads(Path("times.json").read_text())["results"]
    return [statistics.median(t for result in results[i::len(commands)] for t in result["times"]) for i in range(len(commands))]


def peak_mib(command: str) -> float:
    output(f"/usr/bin/time -o peak -f %M {command} >/dev/null")
    return int(Path("peak").read_text().split()[-1]) / 1024


def row(work: str, value: float, goal: float | None, unit: str = "", detail: str = "") -> None:
    verdict = "" if goal is None else f"{goal:g}{unit}" + ("" if value <= goal else ", **missed**")
    print(f"| {work} | {value:.3g}{unit}{f' ({detail})' if detail else ''} | {verdict} |", flush=True)


def ratio(work: str, ours: str, theirs: str, goal: float | None, runs: int = 100, turns: int = 5, options: str = "", prefix: str = "") -> None:
    a, b = medians(ours, theirs, runs=runs, turns=turns, options=options, prefix=prefix)
    row(work, a / b, goal, detail=f"{1000 * a:.3g} ms to {1000 * b:.3g}" if b < 0.5 else f"{a:.3g} s to {b:.3g}")


def interleaved(commands: list[str], rounds: int = 15) -> dict[str, list[float]]:
    """Each command's times, from rounds in random order after one to warm up."""
    times: dict[str, list[float]] = {command: [] for command in commands}
    for _ in range(rounds + 1):
        for command in random.sample(list(times), len(times)):
            began = time.monotonic()
            output(command)
            times[command].append(time.monotonic() - began)
    return {command: own[1:] for command, own in times.items()}


def uncertain_ratio(work: str, ours: list[float], theirs: list[float], goal: float | None = None) -> None:
    """The interval comes from drawing the rounds again, with replacement."""
    def of(rounds: list[int]) -> float:
        return statistics.median(ours[i] for i in rounds) / statistics.median(theirs[i] for i in rounds)
    every = list(range(len(ours)))
    drawn = sorted(of(random.choices(every, k=len(every))) for _ in range(2000))
    row(work, of(every), goal, detail=f"{drawn[50]:.2f} to {drawn[-51]:.2f}")


def fake(name: str, reply: str) -> None:
    """A scheduler's command that prints a recorded reply, and counts its calls."""
    Path(f"bin/{name}.txt").write_text(reply)
    Path(f"bin/{name}").write_text(f'#!/bin/sh\necho >>"{Path.cwd()}/calls"\nexec cat "$0.txt"\n')
    Path(f"bin/{name}").chmod(0o755)


def calls_by(command: str) -> int:
    Path("calls").write_text("")
    output(command)
    return len(Path("calls").read_text())


def pending_job(options: str = "") -> Path:
    fake("sbatch", "7\n")
    output(f"{LAUNCH} --platform sapling2 --no-wait {options} 1 true")
    directory = Path(json.loads(max(Path("state/launch").iterdir()).read_text())["directory"])
    fake("squeue", f"7|N/A|PENDING|0|Priority|N/A|{directory}/job.sh\n")
    return directory


def wrapper() -> None:
    numactl = "numactl --physcpubind 0 --membind 0 /bin/true"
    ratio("`launch bind` by hand, to numactl", f"{LAUNCH} bind --launcher local --cpus 0 --mems 0 -- /bin/true", numactl, 1)
    line = shlex.join(json.loads(output(f"{LAUNCH} --dry-run --json 1 /bin/true"))["steps"][0]["argv"])
    ratio("a real job's wrapper line, to numactl", line, numactl, 1)
    row("the binary's size", os.path.getsize(LAUNCH) / 2**20, 8, " MiB")
    row("the wrapper's memory", peak_mib(line), 4, " MiB")
    output(f"strace -f -o trace -e trace=open,openat,execve {line}")
    opened = re.findall(r'open(?:at)?\(.*?"(.*?)"', Path("trace").read_text().split('execve("/bin/true"')[0])
    row("files that it opens outside /proc and /sys", sum(not path.startswith(("/proc", "/sys")) for path in opened), 0, detail=f"of {len(opened)}")


def dry_run() -> None:
    ratio("a dry run of `2:8` on frontier, to /bin/true", f"{FRONTIER} 2:8 prog", "/bin/true", 2.5)
    ratio("the same with the dynamic build", f"{FRONTIER} 2:8 prog".replace(LAUNCH, str(BUILD / "launch")), "/bin/true", 10)
    ratio("`9000:8` to `2:8`", f"{FRONTIER} 9000:8 prog", f"{FRONTIER} 2:8 prog", 1.2)
    row("a dry run's memory", peak_mib(f"{FRONTIER} 2:8 prog"), 10, " MiB")
    row("the same with the dynamic build", peak_mib(f"{FRONTIER} 2:8 prog".replace(LAUNCH, str(BUILD / "launch"))), 20, " MiB")
    output(f"{LAUNCH} links links")
    env = "env PLATFORM=summit ACCOUNT=x DRY_RUN=1"
    ratio("run.sh to the same request as `launch`", f"{env} links/run.sh 2:6 p.py", f"{env} {LAUNCH} --runtime legate 2:6 p.py", 1.2)


def start() -> None:
    mpirun = "mpirun.openmpi -n 2 /bin/true"
    ratio("`launch --starter fork 1:2 /bin/true`, to Open MPI's mpirun", f"{LAUNCH} --starter fork 1:2 /bin/true", mpirun, 0.15, runs=5, turns=30)
    ratio("`launch 1:2 /bin/true`, to mpirun", f"{LAUNCH} 1:2 /bin/true", mpirun, 1.05, runs=5, turns=30)

    # The Slurm client is installed and not configured, as on many a laptop.
    fake("sbatch", "")
    ratio("a local job whose platform is detected, to one with `--platform local`", f"{LAUNCH} 1 /bin/true", f"{LAUNCH} --platform local 1 /bin/true", 1.05, runs=10, turns=30)


def stencil() -> None:
    output(f"mpicc.openmpi -O2 -fopenmp -o stencil {TESTS}/programs/stencil.c")
    for ranks in 1, 2:
        threads = len(os.sched_getaffinity(0)) // ranks
        lines = ["", "--bind-to none", f"--bind-to none -x OMP_NUM_THREADS={threads}", f"--map-by slot:PE={threads} --bind-to core -x OMP_PROC_BIND=true"]
        mpiruns = [f"mpirun.openmpi -n {ranks} {line} ./stencil" for line in lines]
        ours, pinned, *theirs = interleaved([f"{LAUNCH} 1:{ranks} ./stencil", f"{LAUNCH} --pin-threads 1:{ranks} ./stencil", *mpiruns]).values()
        best = min(theirs, key=statistics.median)
        uncertain_ratio(f"the stencil under `launch 1:{ranks}`, to the best of four mpirun lines", ours, best, 1.05)
        uncertain_ratio("with `--pin-threads`, to the same", pinned, best)
        for line, times in zip(lines[:2], theirs):
            uncertain_ratio(f"the naive `{f'mpirun -n {ranks} {line}'.strip()}`, to the same", times, best)


def write_argon_inputs() -> None:
    """A box of argon for each of the two programs, that takes about two seconds."""
    Path("in.melt").write_text("lattice fcc 0.84\nregion box block 0 14 0 14 0 14\ncreate_box 1 box\ncreate_atoms 1 box\nmass 1 1\nvelocity all create 1.4 1\n"
                               "pair_style lj/cut 2.5\npair_coeff 1 1 1 1\nfix 1 all nve\nrun 400\n")
    side = 20
    atoms = "".join(f"{i + 1:5}AR      AR{i + 1:5}{i % side * .4:8.3f}{i // side % side * .4:8.3f}{i // side**2 * .4:8.3f}\n" for i in range(side**3))
    Path("conf.gro").write_text(f"argon\n{side**3}\n{atoms}8 8 8\n")
    Path("topol.top").write_text("[ defaults ]\n1 2 no 1.0 1.0\n[ atomtypes ]\nAR 39.948 0.0 A 0.34 0.99\n[ moleculetype ]\nAR 1\n[ atoms ]\n1 AR 1 AR AR 1 0.0\n"
                                 f"[ system ]\nargon\n[ molecules ]\nAR {side**3}\n")
    Path("grompp.mdp").write_text("nsteps = 3000\ndt = 0.002\nrcoulomb = 1.0\nrvdw = 1.0\ngen-vel = yes\n")


def tuning() -> None:
    output(f"mpicc.openmpi -O2 -fopenmp -o stencil {TESTS}/programs/stencil.c")
    write_argon_inputs()
    output("gmx grompp -o md.tpr")
    programs = {"the stencil": "./stencil", "LAMMPS": "lmp -in in.melt -log none", "GROMACS": "env GMX_MAXBACKUP=-1 gmx_mpi mdrun -s md.tpr -noconfout"}
    cores = len(json.loads(output(f"{LAUNCH} plan 1:core --json"))["ranks"])
    threads = sorted({1, len(os.sched_getaffinity(0)) // cores})
    for name, program in programs.items():
        result = json.loads(output(f"{LAUNCH} tune 1 --json {program}"))
        pick = shlex.join([result["fastest"]["spec"], *result["fastest"]["options"]])
        ways = [f"1:{ranks}{pin}{f' --threads-per-core {each}' * (each > 1)}" for ranks in range(1, cores + 1) for pin in ("", " --pin-threads") for each in threads]
        *times, mpirun = interleaved([*(f"{LAUNCH} {way} {program}" for way in ways), f"mpirun.openmpi {program}"]).values()
        picked = times[ways.index(pick)]
        trials = sum(candidate["trials"] for candidate in result["candidates"])
        uncertain_ratio(f"{name} as tuned in {trials} trials (`{pick}`), to the best of all {len(ways)} ways", picked, min(times, key=statistics.median), 1.05)
        uncertain_ratio("the default, to that pick", times[0], picked)
        uncertain_ratio("plain `mpirun`, to that pick", mpirun, picked)


def planner() -> None:
    small, large = json.loads(output(f"{BUILD}/tests/bench_parts"))
    row("planning 288 ranks on a node", small, 2, " ms")
    row("ten times the node and the ranks, to that", large / small, 15)
    row("its memory", peak_mib(f"{BUILD}/tests/bench_parts"), 30, " MiB")
    row("folding 72,000 check reports", float(output(f"{BUILD}/tests/bench_parts fold")), 1000, " ms")
    row("judging the reports of 72,000 ranks", float(output(f"{BUILD}/tests/bench_parts judge")), 1000, " ms")
    row("its memory", peak_mib(f"{BUILD}/tests/bench_parts judge"), 30, " MiB")


def follower() -> None:
    directory = pending_job()
    process = subprocess.Popen([LAUNCH, "logs", "--follow"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def cpu_seconds() -> float:
        children = Path(f"/proc/{process.pid}/stat").read_text().split()[15:17]
        return int(Path(f"/proc/{process.pid}/schedstat").read_text().split()[0]) / 1e9 + sum(map(int, children)) / os.sysconf("SC_CLK_TCK")
    time.sleep(15)
    before = cpu_seconds()
    time.sleep(30)
    row("an idle follower's share of a core", 100 * (cpu_seconds() - before) / 30, 0.1, "%")
    process.terminate()

    output(f"yes 'a line of output, such as a solver prints' | head -c 1G >{directory}/out.txt")
    (directory / "status").write_text(f"start 1 n 7\nend 0 2 {1 << 30}\n")
    fake("squeue", f"7|N/A|COMPLETED|0|None|N/A|{directory}/job.sh\n")
    fake("sacct", "")
    ratio("following 1 GiB into a pipe, to tee", f"{LAUNCH} logs --follow", f"sh -c 'tee <{directory}/out.txt'", 2, runs=2, turns=2, options="--output=pipe")
    row("its memory", peak_mib(f"{LAUNCH} logs --follow"), 30, " MiB")
    ratio("1 GiB from a local job, to `cat \\| tee`", f"{LAUNCH} --output-dir big 1 cat {directory}/out.txt", f"sh -c 'cat {directory}/out.txt | tee big'", 2,
          runs=1, turns=3, options="--output=pipe --prepare 'rm -rf big' --cleanup 'rm -rf big'")
    (directory / "out.txt").unlink()


def many_runs() -> None:
    pending_job()
    record = json.loads(max(Path("state/launch").iterdir()).read_text())
    for number in range(10_000):
        ended = {"state": "succeeded", "status": 0} if number % 10 else None
        Path(f"state/launch/{number:017}-0000001.json").write_text(json.dumps({**record, "id": str(number), "outcome": ended}, indent=2))
    row("`launch list` over 10,000 runs", 1000 * medians(f"{LAUNCH} list", runs=3, turns=1)[0], 1000, " ms", f"{calls_by(f'{LAUNCH} list')} query")
    ratio("`launch list --last 20`, to that", f"{LAUNCH} list --last 20", f"{LAUNCH} list", 0.1, runs=3, turns=2)

    directory = pending_job("--array 1-10000")
    for task in range(1, 9001):
        (directory / str(task)).mkdir()
        (directory / f"{task}/status").write_text("start 1 n 7\nstep 0 0 1 2\nend 0 2 0\n")
    fake("squeue", "".join(f"7|{task}|{'COMPLETED' if task <= 9000 else 'RUNNING'}|0|None|N/A|{directory}/job.sh\n" for task in range(1, 10_001)))
    row("`launch status` of a 10,000-task array", 1000 * medians(f"{LAUNCH} status", runs=3, turns=1)[0], 1000, " ms", f"{calls_by(f'{LAUNCH} status')} query")
    row("its memory", peak_mib(f"{LAUNCH} status"), 30, " MiB")


def large_cluster() -> None:
    # At worst every node has a feature of its own, and so a line of its own.
    fake("sinfo", "".join(f"batch*|up|1-00:00:00|1-infinite|1|2|32|128|{512000 - node % 7}|gpu:a100:4(S:0-1)|gpu,slot{node}\n" for node in range(10_000)))
    fake("scontrol", "SelectType = select/cons_tres\n")
    command = f"{LAUNCH} --dry-run --platform slurm 9000:gpu prog"
    row("a dry run on a Slurm site of 10,000 unlike nodes", 1000 * medians(command, runs=10, turns=1)[0], 50, " ms", f"{calls_by(command)} queries")
    row("its memory", peak_mib(command), 30, " MiB")


def busy_share(prefix: str, spec: str, slots: int, count: int) -> float:
    """Of the slots' time, from the job's start to its end, the share in which a task ran."""
    output(f"{prefix} {LAUNCH} {spec} --grid n=1-{count} sleep 0.1")
    status = json.loads(output(f"{prefix} {LAUNCH} status --json"))
    return float(100 * sum(task["seconds"] for task in status["tasks"]) / slots / status["elapsed_seconds"])


def tasks() -> None:
    output("seq 2000 >words; yes /bin/true | head -n 2000 >lines")
    ratio("2,000 times /bin/true as tasks, to `xargs -P2 -n1`", f"{LAUNCH} 1:2 --tasks words /bin/true %%VALUE%%", "xargs -a words -P2 -n1 /bin/true", 1.25, runs=1, turns=9)
    ratio("as shell lines, to xargs with `bash -c`", f"{LAUNCH} 1:2 --tasks lines", "xargs -a lines -P2 -n1 bash -c", 1, runs=1, turns=9)
    row("the slots' idle time under 200 local tasks of 100 ms", 100 - busy_share("", "1:2", 2, 200), 5, "%")

    def calls_per_node(nodes: int) -> float:
        output(f"strace -c -e trace=%file,%desc -o calls {BUILD}/tests/bench_farm round{nodes} {nodes}")
        return int(Path("calls").read_text().splitlines()[-1].split()[3]) / nodes
    few, many = calls_per_node(100), calls_per_node(1000)
    row("file operations for each of 1,000 simulated nodes, to each of 100", many / few, 1.1, detail=f"{many:.0f} to {few:.0f}, for 24 tasks")
    row("the entries of their largest directory", max(len(names) + len(files) for _, names, files in os.walk("round1000")), 1000)


@contextlib.contextmanager
def four_nodes() -> Iterator[str]:
    """Gives the words that run a command on the login node of a new cluster."""
    directory = Path(tempfile.mkdtemp(dir=".")).resolve()
    Path("slurm").unlink(missing_ok=True)
    Path("slurm").symlink_to(directory)
    output(f"{SANDBOX} up slurm --nodes 4 --shape 1x2x1")
    try:
        yield f"{SANDBOX} run {directory} env LAUNCH_OVERSUBSCRIBE=1"
    finally:
        output(f"{SANDBOX} down slurm; rm -rf state/launch-nodes")


def slurm_slots() -> None:
    with four_nodes() as login:
        share = busy_share(login, "4:2", 8, 2400)
    row("the slots' idle time under 2,400 tasks of 100 ms on four Slurm nodes", 100 - share, 5, "%")


def await_success(command: str) -> None:
    output(f"timeout 300 sh -c {shlex.quote(f'until {command}; do sleep 0.05; done')}")


def signal_node(host: str, number: int) -> None:
    for pid in output(f"pgrep --nslist pid --ns $(cat slurm/pid/{host})").split():
        with contextlib.suppress(ProcessLookupError):
            os.kill(int(pid), number)


def wasted_tries(fault: str, task: str, disturb: Callable[[str], object]) -> None:
    output("rm -f tries.*")
    with four_nodes() as login:
        output(f"{login} {LAUNCH} --no-wait 4:2 --grid n=1-1000 sh -c {shlex.quote(f'echo %%n%% >>tries.$(hostname); {task}')}")
        await_success("[ -s tries.node3 ]")
        disturb(login)
        output(f"{login} {LAUNCH} wait")
    row(f"tries wasted in 1,000 tasks, where one node of four {fault}", int(output("cat tries.* | wc -l")) - 1000, 10)


def bad_nodes() -> None:
    def freeze_and_thaw(login: str) -> None:
        signal_node("node3", signal.SIGSTOP)
        await_success(f"{login} sinfo -h -n node3 | grep -q down")
        signal_node("node3", signal.SIGCONT)

    wasted_tries("is broken", "[ $(hostname) != node3 ]", lambda _: None)
    wasted_tries("crashes", "sleep 0.2", lambda _: output(f"{SANDBOX} crash slurm node3"))
    wasted_tries("is frozen and thawed", "sleep 0.2", freeze_and_thaw)

    output(f"mpicc.openmpi -o md {TESTS}/programs/checkpointing.c; touch hold")
    with four_nodes() as login:
        output(f"{login} {LAUNCH} --no-wait 3 --spares 1 ./md checkpoint 10")
        await_success(f"{login} {LAUNCH} logs | grep -q halfway")
        output(f"{SANDBOX} crash slurm node2; rm hold")
        await_success(f"{login} sinfo -h -n node2 | grep -q down")
        noticed = time.monotonic()
        await_success(f"{login} {LAUNCH} logs | grep -q 'from step 5'")
        row("from Slurm's noticing a crash until an MPI program has resumed on a spare", time.monotonic() - noticed, 30, " s")


def both_builds(login: str, words: str, rounds: int) -> tuple[list[float], list[float]]:
    """The times of this build and of the baseline in one allocation, from rounds in random order."""
    ours, theirs = f"{LAUNCH} {words}", f"{BASELINE} {words}"
    commands = [command for _ in range(rounds) for command in random.sample([ours, theirs], 2)]
    output(f"{login} salloc -N4 --exclusive hyperfine -N --runs 1 --export-json times.json {shlex.join(commands)}")
    results = json.loads(Path("times.json").read_text())["results"]
    return [r["median"] for r in results if r["command"] == ours], [r["median"] for r in results if r["command"] == theirs]


def healthy_nodes() -> None:
    """What the watch for bad nodes costs, against a launch without it."""
    if not BASELINE:
        print("| healthy jobs and farms | not measured: BENCH_BASELINE must name the static binary of commit dbc9663 | |")
        return
    with four_nodes() as login:
        step = both_builds(login, "4:2 /bin/true", rounds=300)
        uncertain_ratio("a healthy step of `4:2 /bin/true`, to one without the check", *step, 1.02)
        farm = both_builds(login, "4:2 --grid n=1-4000 /bin/true %%n%%", rounds=50)
        uncertain_ratio("a healthy farm of 4,000 times /bin/true, to the same", *farm, 1)


def batch_script() -> None:
    """The jobs are held, so that only their submission is timed."""
    Path("job.sbatch").write_text("#!/bin/bash\n#SBATCH --hold -t 5\nsrun ./app\n")
    output(f"{SANDBOX} up {Path.cwd()}/slurm")
    try:
        ratio("submitting a batch script to a real Slurm, to sbatch", f"{LAUNCH} --no-wait job.sbatch", "sbatch job.sbatch", 1.5,
              runs=20, turns=10, prefix=f"{SANDBOX} run {Path.cwd()}/slurm")
    finally:
        output(f"{SANDBOX} down {Path.cwd()}/slurm")


def project_of(files: int) -> Path:
    """A git checkout with 100 files of 4 KiB in each directory."""
    project = Path(f"project{files}").resolve()
    for number in range(files):
        path = project / f"part{number // 100}/file{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(os.urandom(2048).hex())
    (project / "job.sbatch").write_text("#!/bin/sh\n#SBATCH --hold\ntrue\n")
    time.sleep(2)  # Both git and launch read again any file that was written in the last moment.
    output(f"cd {project} && git init -q && git add . && git -c gc.auto=0 -c user.name=b -c user.email=b@example.org commit -qm b")
    return project


def after_an_edit(project: Path, command: str) -> str:
    return f"cd {project} && date +%N >>part0/file0.py && {command}"


def disk_bytes(path: Path) -> int:
    return int(output(f"du -s -B1 {path}").split()[0])


def snapshots() -> None:
    output(f"{SANDBOX} up {Path.cwd()}/slurm")
    try:
        held = f"{SANDBOX} run {Path.cwd()}/slurm {LAUNCH} --no-wait --scheduler-arg --hold"
        costs = []
        for files in 10_000, 100_000:
            project = project_of(files)
            lines = [after_an_edit(project, f"{start} {flag} 1 true") for start in (held, LAUNCH) for flag in ("--snapshot", "")]
            times = [statistics.median(own) for own in interleaved(lines, 9 if files == 10_000 else 3).values()]
            os.chdir(project)
            costs.append((times[0] - times[1], times[2] - times[3], peak_mib(f"{LAUNCH} --snapshot 1 true")))
            os.chdir("..")
            if files > 10_000:
                continue
            row("what `--snapshot` adds to a submission, with one of 10,000 files changed", 1000 * costs[0][0], 1000, " ms")
            row("and to a whole local run, which also fills and empties the workspace", 1000 * costs[0][1], 1000, " ms")
            store = next(project.glob(".launch-snapshots-*"))
            before = disk_bytes(store)
            output(lines[0])
            row("its room on disk while the job is queued, of the project's", 100 * (disk_bytes(store) - before) / (4096 * files), 1, "%")
            row("its memory", costs[0][2], None, " MiB")
        for position, what in enumerate(["the added time of a submission", "that of a local run", "the memory"]):
            row(f"{what} at 100,000 files, to 10,000", costs[1][position] / costs[0][position], 10)
    finally:
        output(f"{SANDBOX} down {Path.cwd()}/slurm")


def sending() -> None:
    """Against a real sshd in front of a real Slurm. The jobs are held."""
    host, count = Path("host").resolve(), Path("count").resolve()
    output(f"{SANDBOX} up {Path.cwd()}/slurm && {TESTS}/tools/ssh-host make host slurm")
    try:
        (host / "home/.bashrc").write_text(f"export SLURM_CONF={output(f'{SANDBOX} run slurm printenv SLURM_CONF')}")
        (host / "home/.bash_profile").write_text(". ~/.bashrc\n")
        Path("bin/ssh").write_text(f'#!/bin/sh\nexec /usr/bin/ssh -F {host}/ssh_config "$@"\n')
        Path("bin/ssh").chmod(0o755)
        costs = []
        for files in 10_000, 100_000:
            project = project_of(files)
            sent = f"{LAUNCH} --on cluster --no-wait --scheduler-arg --hold 1 true"
            by_hand = f"rsync -a --exclude .git ./ cluster:{project.name}/ && ssh cluster 'cd {project.name} && sbatch job.sbatch'"
            lines = [after_an_edit(project, line) for line in (sent, by_hand, sent.replace("--scheduler-arg --hold 1 true", "job.sbatch"))]
            ours, theirs, script = interleaved(lines, 15 if files == 10_000 else 2).values()
            costs.append((statistics.median(ours), peak_mib(f"env -C {project} {sent}")))
            if files > 10_000:
                continue
            uncertain_ratio("`--on --no-wait` with one of 10,000 files changed, to rsync and then `ssh sbatch`", ours, theirs, 1)
            uncertain_ratio("the same for a batch script", script, theirs, 1)
            output(after_an_edit(project, f"WIRE_COUNT={count} SSH_HOST_RELAY='python3 {TESTS}/stand_ins/cut_wire.py {10**9}' {sent}"))
            row("all bytes on the wire, of the project's", 100 * int(count.read_text()) / (4096 * files), 1, "%")
        row("the time of `--on --no-wait` at 100,000 files, to 10,000", costs[1][0] / costs[0][0], 10)
        row("its memory, likewise", costs[1][1] / costs[0][1], 10)
    finally:
        output(f"{SANDBOX} down {Path.cwd()}/slurm")


def tail() -> None:
    for name, size in ("small", "10K"), ("large", "10G"):
        output(f"{LAUNCH} -J {name} 1 true")
        log = Path(json.loads(output(f"{LAUNCH} status --json"))["directory"]) / "out.txt"
        output(f"truncate -s {size} {log}; seq 1000 >>{log}")
    ratio("`launch logs --tail 100` of 10 GB, to 10 kB", f"{LAUNCH} logs --tail 100 large", f"{LAUNCH} logs --tail 100 small", 1.1)


def million() -> None:
    output("seq -f sample-%.0f.fastq 1000000 >large; head -n 100000 large >small")
    million_tasks("tasks", "--tasks", "%%VALUE%%")


def large_table() -> None:
    output("""(echo sample,fastq,note; seq 1000000 | sed 's/.*/s&,data\\/&.fastq,"a, b"/') >large; head -n 100001 large >small""")
    million_tasks("rows of a table", "--table", "%%fastq%%")


def million_tasks(what: str, option: str, token: str) -> None:
    fake("sbatch", "7\n")
    submit = f"{LAUNCH} --platform sapling2 --no-wait 1:2 {option} large /bin/true {token}"
    row(f"submitting a million {what}", 1000 * medians(submit, runs=3, turns=1)[0], 2000, " ms")
    seconds, peaks = [], [peak_mib(submit)]
    for name in "small", "large":
        began = time.monotonic()
        peaks.append(peak_mib(f"{LAUNCH} --platform local 1:2 {option} {name} /bin/true {token}"))
        seconds.append(time.monotonic() - began)
    row("running them, to ten times 100,000", seconds[1] / seconds[0] / 10, 1.1, detail=f"{seconds[1]:.3g} s and {seconds[0]:.3g}")
    row("`launch status` of them", 1000 * medians(f"{LAUNCH} status", runs=3, turns=1)[0], 1000, " ms")
    peaks += [peak_mib(f"{LAUNCH} status {form}") for form in ("", "--json", "--csv")]
    row("the largest process in all that, and in `status --json` and `--csv`", max(peaks), 64, " MiB")


def usage() -> None:
    output(f"gcc -pthread -o workload {TESTS}/programs/workload.c")
    # The program's parent is the watcher.
    watcher = output(f"{LAUNCH} 1 sh -c './workload 120 64 8192; cat /proc/$PPID/schedstat; grep VmHWM /proc/$PPID/status'").split()
    row("the watcher's share of a core, over two minutes of 64 threads and 8 GiB", int(watcher[0]) / 1e9 / 120 * 100, 0.1, "%")
    row("its memory", int(watcher[4]) / 1024, 4, " MiB")
    directory = Path(json.loads(output(f"{LAUNCH} status --json"))["directory"])
    output(f"{BUILD}/tests/bench_parts usage >{directory}/usage")
    recipe = directory / "recipe"
    recipe.write_text(re.sub("(?m)^shape .*", "shape takes-advice=1 nodes=9000 most-nodes=9000 ranks-per-node=8 ranks=72000", recipe.read_text()))
    row("the report of 72,000 simulated ranks and GPUs over 24 hours", (directory / "usage").stat().st_size / 2**20, 50, " MiB")
    row("`launch usage` of it", 1000 * medians(f"{LAUNCH} usage", runs=3, turns=1)[0], 2000, " ms")


def main() -> None:
    sections: list[Callable[[], None]] = [wrapper, dry_run, start, batch_script, stencil, planner, follower, tail, many_runs, large_cluster,
                                          tasks, slurm_slots, bad_nodes, healthy_nodes, million, large_table, usage, tuning, snapshots, sending]
    print("| Work | Measured | Goal, at most |\n|---|---|---|")
    for section in sections:
        if sys.argv[3:] and not any(word in section.__name__ for word in sys.argv[3:]):
            continue
        with tempfile.TemporaryDirectory() as directory:
            os.chdir(directory)
            os.mkdir("bin")
            os.environ.clear()
            os.environ.update(PATH=f"{directory}/bin:/usr/bin:/bin", HOME=directory, XDG_STATE_HOME=f"{directory}/state",
                              OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1")
            section()


if __name__ == "__main__":
    main()
