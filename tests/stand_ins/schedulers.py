"""LSF, PBS and Flux, with jsrun and PALS, as tests/fixtures/replies and the manuals show them. Called by each command's name.

Jobs really run, on this machine. STAND_IN_STATE is a directory for the queue; a file "hold" there keeps jobs pending,
a file "down" makes every command fail, and a file "late" brings every job to its time limit.
PBS keeps a history only with STAND_IN_HISTORY set.
"""
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

STATE = Path(os.environ["STAND_IN_STATE"])
HOSTS = ["h1", "h2", "h3", "h4"]


def parse(words, valued, switches):
    """Options in order, and the words after them. An option that the manual lacks is an error."""
    options = []
    while words and words[0].startswith("-"):
        word = words.pop(0)
        name, equals, value = word.partition("=") if word.startswith("--") else (word, "", "")
        if word == "--":
            break
        if name not in valued.split() + switches.split():
            sys.exit(f"unknown option {word}")
        options.append((name, words.pop(0) if name in valued.split() and not equals else value))
    return options, words


def directives(text, mark):
    return [word for line in text.splitlines() if line.startswith(mark) for word in shlex.split(line[len(mark):])]


def load(number):
    path = STATE / f"{number}.json"
    return json.loads(path.read_text()) if path.exists() else None


def save(job):
    draft = STATE / f"draft.{os.getpid()}"
    draft.write_text(json.dumps(job))
    draft.rename(STATE / f"{job['number']}.json")


def every_job():
    return [load(path.stem) for path in STATE.glob("*.json")]


def next_number():
    return 100 + len(every_job())


def run_job(job, argv, output, minutes, variables, limit_signal):
    """Signals the job at its time limit, and shows that only once it has ended."""
    save({**job, "state": "running"})
    cancelled = (STATE / f"{job['number']}.cancel").exists
    deadline = time.time() + 60 * minutes
    log = open(output, "ab") if output else None
    process = subprocess.Popen(argv, env=variables, stdout=log, stderr=log, start_new_session=True)
    state = "ended"
    while process.poll() is None:
        if state == "ended" and (cancelled() or time.time() > deadline or (STATE / "late").exists()):
            state = "cancelled" if cancelled() else "timeout"
            os.killpg(process.pid, signal.SIGTERM if cancelled() else limit_signal)
        time.sleep(0.05)
    return {**job, "state": state, "code": process.returncode}


def submit(argv, output, minutes, variables, needs=(), attached=False, follows=(), limit_signal=signal.SIGTERM, inherits=True, tasks=(None,), **facts):
    """`needs` must succeed, and `follows` must end. One of those that was dropped never does."""
    number = next_number()
    job = {"number": number, "state": "pending", "output": os.path.abspath(output or "none"), "cwd": os.getcwd(), "code": None, **facts}
    inherited = os.environ if inherits else {"STAND_IN_STATE": str(STATE), "HOME": os.environ["HOME"]}
    save(job)
    if attached:
        save(job := run_job(job, argv, None, minutes, {**inherited, **variables(number, None)}, limit_signal))
        sys.exit(job["code"] & 255)
    if os.fork():
        return number
    os.setsid()
    for stream in 0, 1, 2:
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    cancelled = (STATE / f"{number}.cancel").exists
    waits = lambda: any(load(n)["state"] in ("pending", "running") for n in [*needs, *follows]) or any(load(n)["state"] == "orphan" for n in follows)
    while not cancelled() and ((STATE / "hold").exists() or waits()):
        time.sleep(0.05)
    if cancelled() or facts.get("impossible") or any(load(n)["code"] != 0 for n in needs):
        save({**job, "state": "cancelled" if cancelled() else "orphan"})
        os._exit(0)
    save([run_job(job, argv, output, minutes, {**inherited, **variables(number, task)}, limit_signal) for task in tasks][-1])
    os._exit(0)


def cancel(number):
    if not load(number):
        sys.exit(f"Job <{number}>: No matching job found")
    (STATE / f"{number}.cancel").touch()


def start(argv, total, per_node, variables, ends_at_failure=True):
    """Starts the ranks, and ends the rest when one fails. Like srun, it then reports one that it killed."""
    ranks = [subprocess.Popen(argv, env={**os.environ, **{k: str(v) for k, v in variables(r, r % per_node).items()}},
                              start_new_session=True) for r in range(total)]

    def stop(number=signal.SIGTERM, _=None):
        for rank in ranks:
            if rank.poll() is None:
                os.killpg(rank.pid, number)
    for number in signal.SIGTERM, signal.SIGUSR2, signal.SIGALRM:
        signal.signal(number, stop)
    while None in [rank.poll() for rank in ranks]:
        if (ends_at_failure and any(rank.returncode for rank in ranks)) or (STATE / f"step{os.getpid()}.cancel").exists():
            stop()
        time.sleep(0.02)
    sys.exit(max(128 - rank.returncode if rank.returncode < 0 else rank.returncode for rank in ranks))


def bsub(words):
    known = "-J -P -G -q -W -nnodes -n -R -gpu -alloc_flags -o -oo -w", "-Is -x -r -rn -ti"
    pairs, command = parse(words, *known)
    script = "" if command else sys.stdin.read()
    options = dict(parse(directives(script, "#BSUB"), *known)[0] + pairs)
    if options.get("-q") == "nowhere":
        sys.exit("nowhere: No such queue. Job not submitted.")
    nodes = int(options.get("-nnodes", 1))
    hosts = "batch1 1 " + " ".join(f"{host} 42" for host in HOSTS[:nodes]) if "-nnodes" in options else f"localhost {options['-n']}"
    # LSF hands the command to a shell, unquoted.
    number = submit(["sh", "-c", "exec " + " ".join(command) if command else "exec bash -c \"$0\"", script],
                    options.get("-oo", options.get("-o", "")).replace("%J", str(next_number())), int(options["-W"]),
                    lambda n, _: {"LSB_JOBID": str(n), "LSB_MCPU_HOSTS": hosts}, re.findall(r"done\((\d+)\)", options.get("-w", "")), "-Is" in options,
                    limit_signal=signal.SIGUSR2)
    print(f"Job <{number}> is submitted to queue <{options.get('-q', 'normal')}>.")


def bjobs(words):
    pairs, ids = parse(words, "-o", "-a -json")
    records = []
    for number, job in [(n, load(n)) for n in ids] or [(job["number"], job) for job in every_job()]:
        if not job:
            records.append({"JOBID": number, "ERROR": f"Job <{number}> is not found"})
            continue
        known = {"JOBID": str(number), "JOBINDEX": "0", "OUTPUT_FILE": job["output"], "SUB_CWD": job["cwd"],
                 "STAT": {"pending": "PEND", "running": "RUN"}.get(job["state"], "DONE" if job["code"] == 0 else "EXIT"),
                 "EXIT_CODE": str(job["code"] or "") if job["state"] == "ended" else "",
                 "EXIT_REASON": job.get("reason") or {"cancelled": "TERM_OWNER: job killed by owner", "orphan": "TERM_ORPHAN_SYSTEM: orphan job",
                                                      "timeout": "TERM_RUNLIMIT: job killed after reaching LSF run time limit"}.get(job["state"], "")}
        records.append({name.upper(): known.get(name.upper(), "") for name in dict(pairs)["-o"].split()})
    print(json.dumps({"COMMAND": "bjobs", "JOBS": len(records), "RECORDS": records}))


def jsrun(words):
    pairs, argv = parse(words, "-n -r -a -c -g -d -b --nrs --rs_per_host --cpu_per_rs --gpu_per_rs --tasks_per_rs --bind --stdio_mode", "")
    o = dict(pairs)
    each = int(o.get("-a") or o["--tasks_per_rs"])
    total, per_node = int(o.get("-n") or o["--nrs"]) * each, int(o.get("-r") or o["--rs_per_host"]) * each
    start(argv, total, per_node, lambda rank, local: {
        "OMPI_COMM_WORLD_RANK": rank, "OMPI_COMM_WORLD_LOCAL_RANK": local, "OMPI_COMM_WORLD_SIZE": total,
        "OMPI_COMM_WORLD_LOCAL_SIZE": per_node, "JSM_NAMESPACE_RANK": rank, "JSM_NAMESPACE_LOCAL_RANK": local})


def qsub(words):
    known = "-N -A -q -l -W -r -J -j -o", "-V -I"
    pairs, command = parse(words, *known)
    pairs = parse(directives(Path(command[-1]).read_text(), "#PBS"), *known)[0] + pairs
    options = {"-N": Path(command[-1]).name, **dict(pairs)}
    options.setdefault("-o", f"{options['-N']}.o{next_number()}")
    if " " in options["-N"]:
        sys.exit("qsub: illegal -N value")
    limits = dict(value.split("=", 1) for name, value in pairs if name == "-l")
    hours, minutes, seconds = map(int, limits["walltime"].split(":"))
    tasks = [None]
    if "-J" in options:
        first, last, step = map(int, re.fullmatch(r"(\d+)-(\d+):?(\d*)", options["-J"] + ("" if ":" in options["-J"] else ":1")).groups())
        assert last > first, "illegal -J value"
        tasks = range(first, last + 1, step)
    (STATE / "nodefile").write_text("localhost\n")
    # The job starts in a login shell, which resets PATH.
    variables = lambda n, task: {"PBS_JOBID": f"{n}.server", "PBS_NODEFILE": str(STATE / "nodefile"), "OMP_NUM_THREADS": "64", "NCPUS": "64",
                                 "PATH": "/usr/bin:/bin", "PBS_O_PATH": os.environ["PATH"], "PBS_ARRAY_INDEX": str(task)}
    waits_for = lambda kind: re.findall(rf"{kind}:(\d+)", options.get("-W", ""))
    number = submit(["sh", "-c", 'cd /; exec bash "$0"', command[-1]], options.get("-o"), 60 * hours + minutes + seconds / 60, variables, waits_for("afterok"),
                    "-I" in options, waits_for("afterany"), inherits="-V" in options, tasks=tasks)
    print(f"{number}.server")


def qstat(words):
    pairs, ids = parse(words, "-F", "-x -t -f -E")
    options, has_history = dict(pairs), "STAND_IN_HISTORY" in os.environ
    if "-x" in options and not has_history:
        return print("qstat: PBS is not configured to maintain job history", file=sys.stderr)
    jobs, unknown = {}, []
    for name in ids or [f"{job['number']}.server" for job in every_job()]:
        job = load(name.split(".")[0])
        if not job or ("-x" not in options and job["state"] not in ("pending", "running")):
            unknown += [name] if ids else []
            continue
        jobs[name] = {"job_state": {"pending": "Q", "running": "R"}.get(job["state"], "F"), "Output_Path": "login:" + job["output"]}
        if job["state"] == "orphan":
            jobs[name]["depend"] = "afterok:1.server"
        if job["code"] is not None:
            jobs[name]["Exit_status"] = {"cancelled": 271, "timeout": -29}.get(job["state"], job["code"])
    if "-F" in options:
        shown = jobs if "-E" in options or not ids else dict(list(jobs.items())[:1])
        print(json.dumps({"pbs_version": "23.06", **({"Jobs": shown} if shown else {})}))
    for name, fields in [] if "-F" in options else jobs.items():
        print(f"Job Id: {name}", *(f"    {key} = {value}" for key, value in fields.items()), "", sep="\n")
    if unknown:
        print(f"qstat: Unknown Job Id {unknown[0]}", file=sys.stderr)
        sys.exit(153)


def mpiexec(words):
    pairs, argv = parse(words, "-n --ppn --cpu-bind", "--label")
    total, per_node = int(dict(pairs)["-n"]), int(dict(pairs)["--ppn"])
    start(argv, total, per_node, lambda rank, local: {"PALS_RANKID": rank, "PALS_LOCAL_RANKID": local, "PMI_RANK": rank})


def flux(words):
    # Inside a job, commands reach the job's own instance, which knows only its steps.
    is_outside = words[0] == "--parent" and words.pop(0) or "FLUX_ENCLOSING_ID" not in os.environ
    action = words.pop(0)
    name = lambda number: "\u0192" + str(number).replace("0", "z")
    number_of = lambda word: word[1:].replace("z", "0") if is_outside else word
    rendered = lambda argv: [re.sub(r"\{\{(id|size)\}\}", "1", word) for word in argv]
    if action in ("batch", "alloc"):
        assert is_outside, "the job's own instance has no such queue"
        known = "--job-name --setattr -q -t -N -n -c -g --requires --dependency --output", "-x"
        pairs, command = parse(words, *known)
        own = directives(Path(command[0]).read_text(), "# flux:") if action == "batch" else []
        options = dict(parse(own, *known)[0] + pairs)
        output = re.sub(r"\{\{id(.f58plain)?\}\}", lambda tag: name(next_number()).replace("\u0192", "f" if tag[1] else "\u0192"),
                        options.get("--output", "flux-{{id}}.out"))
        needs = [number_of(value[8:]) for option, value in pairs if value.startswith("afterok:")]
        print(name(submit(rendered(command) if action == "alloc" else ["bash", *command], output, int(options["-t"].rstrip("m")),
                          lambda n, _: {"FLUX_URI": "local://job", "FLUX_ENCLOSING_ID": name(n)}, needs, action == "alloc",
                          limit_signal=signal.SIGALRM, impossible=int(options["-N"]) > 100)))
    elif action == "run":
        pairs, argv = parse(words, "-N -n --tasks-per-node --cores --gpus-per-node -o --taskmap --env", "-x --label-io --unbuffered")
        options = dict(pairs)
        nodes = int(options["-N"])
        total = int(options.get("-n") or int(options["--tasks-per-node"]) * nodes)
        per_node = json.loads(options["--taskmap"][7:])[0][2] if "manual" in options.get("--taskmap", "") else -(-total // nodes)
        start(rendered(argv), total, per_node, lambda rank, local: {
            "FLUX_TASK_RANK": rank, "FLUX_TASK_LOCAL_ID": local, "FLUX_JOB_SIZE": total, "PMI_RANK": rank, "FLUX_JOB_ID": f"step{os.getpid()}"}, False)
    elif action == "jobs":
        pairs, ids = parse(words, "-o", "-n")
        for word in ids:
            if not (job := load(number_of(word))):
                print(f"flux-jobs: ERROR: JobID {word} unknown", file=sys.stderr)
                continue
            status = {"pending": "SCHED", "running": "RUN", "cancelled": "CANCELED", "timeout": "TIMEOUT"}.get(job["state"], "COMPLETED" if job["code"] == 0 else "FAILED")
            fields = {"id": name(job["number"]), "status": status, "returncode": "" if job["code"] is None else job["code"]}
            if job["state"] == "orphan":
                fields.update({"exception.type": "alloc", "exception.note": "unsatisfiable request"} if job["impossible"] else {"exception.type": "dependency"})
            print(re.sub(r"\{(.*?)\}", lambda match: str(fields.get(match[1], "")), dict(pairs)["-o"]))
    elif action == "cancel":
        (STATE / f"{words[-1]}.cancel").touch() if words[-1].startswith("step") else cancel(number_of(words[-1]))
    elif action == "resource":
        print("2 4 0")
    elif words == ["hostlist"]:
        print("h[1-2]")


COMMANDS = {"bsub": bsub, "bjobs": bjobs, "bkill": lambda words: cancel(words[0]), "jsrun": jsrun, "qsub": qsub, "qstat": qstat,
            "qdel": lambda words: cancel(words[0].split(".")[0]), "mpiexec": mpiexec, "flux": flux}

if (STATE / "down").exists():
    sys.exit("The batch system is down. Cannot connect to it.")
COMMANDS[sys.argv[1]](sys.argv[2:])
