"""Jobs on this machine, through each starter, against the real kernel and the real MPIs."""
import json
import os
import pty
import re
import signal
import subprocess
import time

import pytest
from conftest import AWKWARD, CPUS, LAUNCH, eventually, need, need_two_cores, ranks_in, reports, world


@pytest.fixture(params=["fork", "openmpi", "mpich"])
def starter(request, launch):
    if request.param == "fork":
        launch.env["LAUNCH_STARTER"] = "fork"
    else:
        need(os.path.exists(f"/usr/bin/mpirun.{request.param}"), f"needs Debian's {request.param}")
        launch.command("mpirun", f'exec /usr/bin/mpirun.{request.param} "$@"')
    return launch


def sleepers(launch, *options, trap="", **how):
    """Starts two ranks that each have a child, and returns launch's process and the ids of all four."""
    process = launch.start("launch", *options, "1:2", "sh", "-c", f"{trap} sleep 300 & echo $$ $!; wait", **how)
    return process, [int(pid) for _ in range(2) for pid in process.stdout.readline().split()]


def test_eight_ranks_run_on_a_small_machine(starter):
    result = starter.run("taskset", "-c", ",".join(map(str, CPUS[:2])), "launch", "2:4", "report.py")
    found = reports(result.stdout)
    assert [(r["env"]["LAUNCH_RANK"], r["env"]["LAUNCH_SIZE"]) for r in found] == [(str(rank), "8") for rank in range(8)]
    assert "8 ranks share" in result.stderr and "runtime plain" in result.stderr
    directory = starter.directory()
    assert re.fullmatch(r"\d{4}/\d\d/\d\d/\d{6}", str(directory.relative_to(starter.cwd)))
    assert reports((directory / "out.txt").read_text()) == found
    assert {r["env"]["LAUNCH_RUN_DIR"] for r in found} == {str(directory)}
    assert json.loads((directory / "job.json").read_text())["schema"] == 1 and (directory / "job.sh").exists()


@pytest.mark.parametrize("script, status, saying", [("exit 37", 37, "exited with status 37"), ("exit 125", 125, "rank 0"),
                                                    ("kill -SEGV $$", 139, "killed by SIGSEGV"), ("echo Job finished; exit 1", 1, "failed")])
def test_the_status_is_the_programs(launch, script, status, saying):
    assert saying in launch("1", "sh", "-c", script, status=status).stderr


def test_a_program_that_cannot_run_exits_as_in_a_shell(launch):
    launch.write("data", "x", mode=0o644)
    launch.refused("1:2", "no-such-program", status=127, saying=["no-such-program"])
    launch.refused("1", "missing.py", status=127, saying=["missing.py"])
    launch.refused("1", "./data", status=126, saying=["./data"])
    assert launch("--setup", "true", "1:2", "no-such-program", status=127).stderr.count("cannot run") == 1


def test_arguments_and_directories_arrive_whole(starter):
    output = starter.home / "out 100%j\\'\"$x"
    found = reports(starter("--output-dir", output, "1:2", "./report.py", *AWKWARD).stdout)
    assert [r["args"] for r in found] == [AWKWARD] * 2
    assert {r["cwd"] for r in found} == {str(starter.cwd)} and len(list(output.glob("*/*/*/*/out.txt"))) == 1


def test_ranks_have_cpus_of_their_own(starter):
    need_two_cores()
    lines = starter("1:2", "grep", "Cpus_allowed_list", "/proc/self/status").stdout.splitlines()
    assert len(set(lines)) == 2
    first, second = (set(r["cpus"]) for r in reports(starter("1:2", "report.py").stdout))
    assert not first & second and len(first) == len(second)


def test_ranks_stay_inside_the_inherited_mask(starter):
    for spec in "1", "1:2":
        result = starter.run("taskset", "-c", CPUS[-1], "launch", spec, "report.py")
        assert {tuple(r["cpus"]) for r in reports(result.stdout)} == {(CPUS[-1],)}


def test_one_rank_under_mpirun_keeps_every_core(launch):
    [rank] = reports(launch("--starter", "mpirun", "1", "report.py").stdout)
    assert rank["cpus"] == CPUS


def test_loading_libgomp_does_not_shrink_python(launch):
    launch.write("p.py", "import ctypes, os; ctypes.CDLL('libgomp.so.1'); print(len(os.sched_getaffinity(0)))")
    assert launch("1:1", "p.py").stdout == f"{len(CPUS)}\n"
    assert reports(launch("--pin-threads", "1", "report.py").stdout)[0]["env"]["OMP_PLACES"] == "cores"


def test_hwloc_variables_do_not_mislead_us_and_reach_the_program(launch):
    [rank] = reports(launch("1", "report.py", env={"HWLOC_SYNTHETIC": "pack:4 core:8 pu:2"}).stdout)
    assert rank["cpus"] == CPUS and rank["env"]["HWLOC_SYNTHETIC"] and "HWLOC_PLUGINS_PATH" not in rank["env"]


def test_the_users_thread_count_is_kept_with_one_warning(launch):
    result = launch("1:2", "report.py", env={"OMP_NUM_THREADS": "999"})
    assert [r["env"]["OMP_NUM_THREADS"] for r in reports(result.stdout)] == ["999"] * 2
    assert result.stderr.count("OMP_NUM_THREADS is 999") == 1


@pytest.mark.parametrize("family", ["openmpi", "mpich"])
def test_an_mpi_program_is_one_world_whichever_mpirun_is_the_default(launch, mpi_hello, family):
    assert ranks_in(launch("2:2", mpi_hello[family]).stdout) == world(4)
    launch("1:2", mpi_hello[family], env={"ABORT_RANK": "1"}, status=9)


def test_an_mpi_that_the_setup_loads_is_used(launch, mpi_hello):
    launch.only()
    setup = "PATH=$PATH:/usr/bin"
    for family in "openmpi", "mpich":
        assert ranks_in(launch("--setup", setup, "1:2", mpi_hello[family]).stdout) == world(2)
    assert launch("--setup", "true", "1:2", "sh", "-c", "echo x").stdout == "x\nx\n"


def test_without_mpirun_we_start_the_ranks_but_refuse_an_mpi_program(launch, mpi_hello):
    launch.only()
    assert "there is no mpirun" in launch("1:2", "report.py").stderr
    launch.refused("1:2", mpi_hello["openmpi"], saying=["openmpi", "mpirun"])


def test_setup_runs_once_and_reaches_every_rank(starter):
    result = starter("--setup", "export A='x y'; echo once", "--setup", "export B=$A", "--env", "C=$1 '", "1:2", "report.py")
    assert [(r["env"]["B"], r["env"]["C"]) for r in reports(result.stdout)] == [("x y", "$1 '")] * 2
    assert result.stdout.count("once\n") == 1


@pytest.mark.parametrize("setup, status", [("false", 1), ("exit 0", 125), ("false\ntrue", 1), ("if", 2), ("no-such-command", 127), (". ./bad.sh", 4)])
def test_a_failed_setup_ends_the_job_first(launch, setup, status):
    launch.write("bad.sh", "return 4")
    result = launch("--setup", setup, "1", "touch", "ran", status=status)
    assert "set-up" in result.stderr and not (launch.cwd / "ran").exists()


def test_setup_knows_module_and_may_source_scripts_that_test_things(launch):
    launch.write("modules/init/bash", "module() { false; export LOADED=$2; }")
    launch.write("env.sh", "false\nexport OK=1")
    result = launch("--setup", "module load gcc; . ./env.sh", "1", "sh", "-c", "echo $LOADED $OK", env={"MODULESHOME": str(launch.cwd / "modules")})
    assert result.stdout == "gcc 1\n"


def test_one_failure_ends_the_others_and_gives_the_status(starter):
    result = starter("1:3", "sh", "-c", '[ "$LAUNCH_RANK" != 1 ] || exit 3; exec sleep 600', status=3)
    assert re.search(r"rank 1 on \S+ exited with status 3", result.stderr)
    starter("1:2", "sh", "-c", '[ "$LAUNCH_RANK" != 1 ] || kill -ABRT $$; exec sleep 600', status=134)


def test_an_early_clean_exit_ends_nothing(starter):
    assert starter("1:2", "sh", "-c", '[ "$LAUNCH_RANK" = 1 ] || { sleep 2; echo late; }').stdout == "late\n"


def test_input_reaches_rank_0_and_streams_stay_apart(starter):
    result = starter("--quiet", "1:2", "sh", "-c", '[ "$LAUNCH_RANK" != 0 ] || cat; echo e >&2', input="in\n")
    assert (result.stdout, result.stderr) == ("in\n", "e\ne\n")


def test_binary_output_is_unchanged(starter):
    data = bytes(range(256)) * 4096 + b"\r\n\x00no newline"
    starter.write("data", data)
    for spec in "1", "1:2":
        assert starter(spec, "sh", "-c", '[ "$LAUNCH_RANK" != 0 ] || cat data', text=False).stdout == data


def test_lines_do_not_tear_and_can_be_labelled(starter):
    starter.write("p.py", "import os\nr = os.environ['LAUNCH_RANK'].encode()\nfor _ in range(100):\n"
                          "  for _ in range(5): os.write(1, r * 3000)\n  os.write(1, b'\\n')\nos.write(1, b'end')")
    lines = starter("--label", "1:3", "p.py").stdout.splitlines()
    assert sorted(lines) == sorted(line for r in "012" for line in [f"{r}: {r * 15000}"] * 100 + [f"{r}: end"])


@pytest.mark.parametrize("number, status", [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGHUP, 129), (signal.SIGKILL, -9)])
def test_no_rank_outlives_launch(starter, number, status):
    process, pids = sleepers(starter)
    eventually(lambda: all(map(starter.is_running, pids)))
    process.send_signal(number)
    assert process.wait(30) == status
    eventually(lambda: not any(map(starter.is_running, pids)))
    assert starter.state() in (("cancelled", "unknown") if status < 0 else ("cancelled",))


def test_ranks_that_ignore_signals_are_killed_even_when_the_whole_group_is(launch):
    process, pids = sleepers(launch, trap="trap '' TERM INT;", start_new_session=True)
    os.killpg(process.pid, signal.SIGKILL)
    eventually(lambda: not any(map(launch.is_running, pids)))


def test_ctrl_c_at_a_terminal_stops_every_rank(starter):
    pid, terminal = pty.fork()
    if pid == 0:
        os.chdir(starter.cwd)
        os.execve(LAUNCH, ["launch", "1:2", "sh", "-c", "[ -t 1 ] && echo pid=$$; exec sleep 300"], starter.env)
    shown = b""
    while len(pids := re.findall(rb"pid=(\d+)\s", shown)) < 2:
        shown += os.read(terminal, 4096)
    os.write(terminal, b"\x03")
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 130
    assert not any(starter.is_running(int(pid)) for pid in pids)


def test_a_closed_pipe_ends_the_job(starter):
    process = starter.start("launch", "1:2", "sh", "-c", "while :; do echo $$; done")
    pid = int(process.stdout.readline())
    process.stdout.close()
    assert process.wait(30) == 141 and not starter.is_running(pid)


def test_a_stalled_reader_does_not_make_us_deaf(launch):
    process = launch.start("launch", "1", "yes")
    process.stdout.readline()
    time.sleep(0.5)
    process.terminate()
    assert process.wait(30) == 143


def test_output_that_cannot_be_written_is_no_success(launch):
    with open("/dev/full", "w") as full:
        launch("1", "echo", "x", stdout=full, status=125)


def test_what_a_rank_leaves_behind_is_ended(launch):
    assert not launch.is_running(int(launch("1", "sh", "-c", "setsid sleep 300 & echo $!").stdout))


def test_a_pasted_dry_run_does_the_job(launch):
    text = launch("--dry-run", "--setup", "export A=1\n# END\nEND=2", "1:2", "./report.py", *AWKWARD, "\nEND\n").stdout
    assert not list(launch.cwd.glob("2*")) and not (launch.home / ".local").exists()
    assert [r["args"] for r in reports(launch.run("sh", "-c", text).stdout)] == [[*AWKWARD, "\nEND\n"]] * 2


def test_runtime_none_runs_once_and_may_launch_steps(launch):
    launch.write("job.sh", "#!/bin/sh\n#SBATCH -N 2\ntrue")
    for program in ["./job.sh"], ["bash", "job.sh"], ["env", "A=1", "bash", "-el", "job.sh"], ["--runtime", "none", "./job.sh"]:
        launch.refused("1:2", *program, saying=["line 2", "#SBATCH", "--runtime none"])
    launch.write("steps.sh", "#!/bin/sh\nlaunch --starter fork 1:2 ./report.py && exit 5")
    assert len(reports(launch("--runtime", "none", "2:4", "./steps.sh", status=5).stdout)) == 2


def test_check_agrees_and_names_a_wrong_binding(starter):
    need_two_cores()
    result = starter.json("check", "1:2")
    assert result["ok"] and [rank["planned"] == rank["found"] for rank in result["groups"][0]["ranks"]] == [True, True]
    text = starter("check", "1:2", "--wrapper", f"taskset -c {CPUS[0]}", status=1).stdout
    assert "mismatch: local rank 1 has CPUs" in text and f"both have CPU {CPUS[0]}" in text


def test_check_does_not_wait_for_a_hung_rank(launch):
    launch.write("hang", '#!/bin/sh\n[ "$LAUNCH_RANK" != 1 ] || exec sleep 300\nexec "$@"')
    text = launch("check", "1:3", "--wrapper", "./hang", "--deadline", "10s", status=1).stdout
    assert "no report from rank 1" in text and "2 of 3 ranks reported" in text


def test_check_sees_a_starter_that_narrows_every_rank(launch):
    need_two_cores()
    launch.command("mpirun", f'exec taskset -c {CPUS[0]} /usr/bin/mpirun.openmpi "$@"')
    result = launch("check", "1:2", status=1)
    assert "overlap" in result.stdout and "the plan was for" in result.stderr


def test_check_misses_no_gpu(launch):
    result = launch("check", "1:2", "--setup", "export CUDA_VISIBLE_DEVICES=", "--env", "A=1", env={"CUDA_VISIBLE_DEVICES": "GPU-a,GPU-b"}, status=1)
    assert "has 0 GPUs, not the planned 1" in result.stdout
    assert launch.json("plan", "1", "--env", "CUDA_VISIBLE_DEVICES=GPU-c")["ranks"][0]["gpus"] == [{"id": "GPU-c", "pci": None}]


def test_an_outer_launchs_thread_count_is_not_the_users(launch):
    need_two_cores()
    result = launch("1", "launch", "1:2", "./report.py")
    assert "warning" not in result.stderr and all(int(r["env"]["OMP_NUM_THREADS"]) <= len(r["cpus"]) for r in reports(result.stdout))


def test_an_mpi_program_is_found_behind_env_or_a_script(launch, mpi_hello):
    launch.write("run it.sh", f'#!/bin/sh\nexec "{mpi_hello["mpich"]}"')
    for program in ["env", "A=1", mpi_hello["mpich"]], ["./run it.sh"]:
        assert ranks_in(launch("1:2", *program).stdout) == world(2)


def test_another_installations_mpirun_is_passed_over(launch, mpi_hello):
    launch.write(launch.home / "lib/libmpi.so", "")
    launch.command("mpirun", 'echo "Open MPI"')
    assert ranks_in(launch("1:2", mpi_hello["openmpi"]).stdout) == world(2)


@pytest.mark.parametrize("family", ["openmpi", "mpich"])
def test_mpi_abort_gives_its_status(launch, mpi_hello, family):
    *before, closing = launch("1:2", mpi_hello[family], env={"ABORT_RANK": "1"}, status=9).stderr.splitlines()
    # If the rank is slow to exit, Open MPI ends it first, and names it itself.
    was_overtaken = "the starter stopped the ranks" in closing and any("MPI_ABORT was invoked on rank 1" in line for line in before)
    assert "rank 1 on" in closing or "MPI_Abort" in closing or was_overtaken


def test_a_rank_that_skips_mpi_finalize_fails_only_its_own_task(launch, mpi_hello):
    launch("--array", "1-2", "1:2", "sh", "-c", '[ $LAUNCH_TASK = 2 ] || export LEAVE_RANK=1; exec "$@"', "sh", mpi_hello["openmpi"], status=1)
    assert [group["state"] for group in launch.json("status")["tasks"]] == ["failed", "succeeded"]


def test_a_pasted_array_has_the_status_of_its_first_failure(launch):
    launch.run("bash", "-c", launch("--dry-run", "--array", "1-3", "1", "sh", "-c", "exit $((3 - LAUNCH_TASK))").stdout, status=2)


def test_a_python_module_runs_with_its_own_options(launch):
    launch.write("tool/__main__.py", "import sys; print(sys.argv[1:])")
    assert launch("1:2", "-m", "tool", "-n", "--quiet").stdout == "['-n', '--quiet']\n" * 2 and launch.json("status")["name"] == "tool"
