"""LSF, PBS and Flux, with jsrun and PALS, as their manuals describe them. Called by each command's name.

Jobs really run, on this machine. STAND_IN_STATE is a directory for the queue; a file "hold" there keeps jobs pending,
and a file "down" makes every command fail. STAND_IN_MINUTE is the seconds that pass for a minute of a time limit.
"""
import json
import os
import re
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


def load(number):
    path = STATE / f"{number}.json"
    return json.loads(path.read_text()) if path.exists() else None


def save(job):
    draft = STATE / f"draft.{os.getpid()}"
    draft.write_text(json.dumps(job))
    draft.rename(STATE / f"{job['number']}.json")


def every_job():
    return [load(path.stem) for path in STATE.glob("*.json")]


def submit(argv, output, minutes, variables, needs=(), attached=False):
    number = 100 + len(every_job())
    job = {"number": number, "state": "pending", "output": os.path.abspath(output or "none"), "cwd": os.getcwd(), "code": None}
    save(job)
    if attached:
        sys.exit(subprocess.call(argv, env={**os.environ, **variables(number)}))
    if os.fork():
        return number
    os.setsid()
    for stream in 0, 1, 2:
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    cancelled = (STATE / f"{number}.cancel").exists
    while not cancelled() and ((STATE / "hold").exists() or any(load(n)["state"] in ("pending", "running") for n in needs)):
        time.sleep(0.05)
    if cancelled() or any(load(n)["code"] != 0 for n in needs):
        save({**job, "state": "cancelled" if cancelled() else "orphan"})
        os._exit(0)
    save({**job, "state": "running"})
    deadline = time.time() + minutes * float(os.environ.get("STAND_IN_MINUTE", 60))
    with open(output, "ab") as log:
        process = subprocess.Popen(argv, env={**os.environ, **variables(number)}, stdout=log, stderr=log, start_new_session=True)
    state = "ended"
    while process.poll() is None:
        if state == "ended" and (cancelled() or time.time() > deadline):
            state = "cancelled" if cancelled() else "timeout"
            os.killpg(process.pid, signal.SIGTERM)
        time.sleep(0.05)
    save({**job, "state": state, "code": process.returncode})
    os._exit(0)


def cancel(number):
    if not load(number):
        sys.exit(f"Job <{number}>: No matching job found")
    (STATE / f"{number}.cancel").touch()


def start(argv, total, per_node, variables):
    """Starts the ranks, and ends the rest when one fails. Like srun, it then reports one that it killed."""
    ranks = [subprocess.Popen(argv, env={**os.environ, **{k: str(v) for k, v in variables(r, r % per_node).items()}},
                              start_new_session=True) for r in range(total)]

    def stop(*_):
        for rank in ranks:
            if rank.poll() is None:
                os.killpg(rank.pid, signal.SIGTERM)
    signal.signal(signal.SIGTERM, stop)
    while None in [rank.poll() for rank in ranks]:
        if any(rank.returncode for rank in ranks):
            stop()
        time.sleep(0.02)
    sys.exit(max(128 - rank.returncode if rank.returncode < 0 else rank.returncode for rank in ranks))


def bsub(words):
    pairs, command = parse(words, "-J -P -G -q -W -nnodes -n -R -gpu -alloc_flags -o -w", "-Is -x -r -rn -ti")
    options = dict(pairs)
    if options.get("-q") == "nowhere":
        sys.exit("nowhere: No such queue. Job not submitted.")
    nodes = int(options.get("-nnodes", 1))
    hosts = "batch1 1 " + " ".join(f"{host} 42" for host in HOSTS[:nodes]) if "-nnodes" in options else f"localhost {options['-n']}"
    # LSF hands the command to a shell, unquoted.
    number = submit(["sh", "-c", "exec " + " ".join(command) if command else "exec bash -c \"$0\"", "" if command else sys.stdin.read()],
                    options.get("-o", "").replace("%J", "JOBID"), int(options["-W"]),
                    lambda n: {"LSB_JOBID": str(n), "LSB_MCPU_HOSTS": hosts}, re.findall(r"done\((\d+)\)", options.get("-w", "")), "-Is" in options)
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
    pairs, command = parse(words, "-N -A -q -l -W -r -J -j -o", "-V -I")
    options = dict(pairs)
    limits = dict(value.split("=", 1) for name, value in pairs if name == "-l")
    hours, minutes, _ = map(int, limits["walltime"].split(":"))
    assert "-V" in options, "without -V the job gets no environment"
    (STATE / "nodefile").write_text("localhost\n")
    number = submit(["sh", "-c", 'cd /; exec bash "$0"', command[-1]], options.get("-o"), 60 * hours + minutes,
                    lambda n: {"PBS_JOBID": f"{n}.server", "PBS_NODEFILE": str(STATE / "nodefile"), "OMP_NUM_THREADS": "64", "NCPUS": "64"},
                    re.findall(r"afterok:(\d+)", options.get("-W", "")), "-I" in options)
    print(f"{number}.server")


def qstat(words):
    _, ids = parse(words, "-F", "-x -t -f")
    jobs, unknown = {}, []
    for name in ids or [f"{job['number']}.server" for job in every_job()]:
        if not (job := load(name.split(".")[0])):
            unknown.append(name)
            continue
        jobs[name] = {"job_state": {"pending": "Q", "running": "R"}.get(job["state"], "F"), "Output_Path": "login:" + job["output"]}
        if job["state"] == "orphan":
            jobs[name]["depend"] = "afterok:1.server"
        if job["code"] is not None:
            jobs[name]["Exit_status"] = {"cancelled": 271, "timeout": -29}.get(job["state"], job["code"])
    print(json.dumps({"pbs_version": "2022.1", **({"Jobs": jobs} if jobs else {})}))
    if unknown:
        sys.exit(f"qstat: Unknown Job Id {unknown[0]}")


def mpiexec(words):
    pairs, argv = parse(words, "-n --ppn --cpu-bind", "--label")
    total, per_node = int(dict(pairs)["-n"]), int(dict(pairs)["--ppn"])
    start(argv, total, per_node, lambda rank, local: {"PALS_RANKID": rank, "PALS_LOCAL_RANKID": local, "PMI_RANK": rank})


def flux(words):
    action = words.pop(0)
    name = lambda number: "\u0192" + str(number).replace("0", "z")
    number_of = lambda word: word[1:].replace("z", "0")
    if action in ("batch", "alloc"):
        pairs, command = parse(words, "--job-name --setattr -q -t -N -n -c -g --requires --dependency --output", "-x")
        options = dict(pairs)
        needs = [number_of(value[8:]) for option, value in pairs if value.startswith("afterok:")]
        print(name(submit(["bash", command[-1]], options.get("--output"), int(options["-t"].rstrip("m")),
                          lambda n: {"FLUX_URI": "local://job", "FLUX_ENCLOSING_ID": name(n)}, needs, action == "alloc")))
    elif action == "run":
        pairs, argv = parse(words, "-N -n --tasks-per-node -o --taskmap", "-x --label-io")
        per_node = int(dict(pairs)["--tasks-per-node"])
        total = per_node * int(dict(pairs)["-N"])
        start(argv, total, per_node, lambda rank, local: {"FLUX_TASK_RANK": rank, "FLUX_TASK_LOCAL_ID": local, "FLUX_JOB_SIZE": total, "PMI_RANK": rank})
    elif action == "jobs":
        pairs, ids = parse(words, "-o", "-n")
        for word in ids:
            if not (job := load(number_of(word))):
                print(f"flux-jobs: ERROR: JobID {word} unknown", file=sys.stderr)
                continue
            status = {"pending": "SCHED", "running": "RUN", "cancelled": "CANCELED", "timeout": "TIMEOUT"}.get(job["state"], "COMPLETED" if job["code"] == 0 else "FAILED")
            fields = {"id": name(job["number"]), "status": status, "returncode": "" if job["code"] is None else job["code"],
                      "exception.type": "dependency" if job["state"] == "orphan" else ""}
            print(re.sub(r"\{(.*?)\}", lambda match: str(fields.get(match[1], "")), dict(pairs)["-o"]))
    elif action == "cancel":
        cancel(number_of(words[0]))
    elif words == ["hostlist"]:
        print("h[1-2]")


COMMANDS = {"bsub": bsub, "bjobs": bjobs, "bkill": lambda words: cancel(words[0]), "jsrun": jsrun, "qsub": qsub, "qstat": qstat,
            "qdel": lambda words: cancel(words[0].split(".")[0]), "mpiexec": mpiexec, "flux": flux}

if (STATE / "down").exists():
    sys.exit("The batch system is down. Cannot connect to it.")
COMMANDS[sys.argv[1]](sys.argv[2:])
