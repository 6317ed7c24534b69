"""launch tune, and RANKS best. Most figures are printed by the program, so that a busy machine changes no answer."""
import runpy
import signal
import time
from xml.etree import ElementTree

import pytest
from conftest import AWKWARD, ROOT, eventually, need_two_cores, slurm_cluster, world

METRIC = ["--metric", r"rate (\S+)"]
QUICK = {"LAUNCH_STARTER": "fork"}
SOLVER = '#!/bin/sh\n[ "$LAUNCH_RANK" = 0 ] || exit 0\necho "rate 1"; echo "rate $LAUNCH_SIZE${OMP_PLACES:+.5}"; echo "$@" >>calls\n'


@pytest.fixture
def user(launch):
    launch.env.update(QUICK)
    launch.write("solver", SOLVER)
    return launch


def by_value(result):
    return {candidate["values"]["x"]: candidate for candidate in result["candidates"]}


def test_the_best_rate_wins_and_its_command_can_be_pasted(user):
    need_two_cores()
    result = user.json("tune", "1", "--ranks", "1,2", *METRIC, "--maximize", "--svg", "a b.svg", "./solver", *AWKWARD)
    plain = [(c["spec"], c["median"], c["gain"], c["tied"]) for c in result["candidates"] if not c["options"]]
    assert plain[0] == ("1:1", 1, 1, False) and plain[1][:3] == ("1:2", 2, 2)
    assert result["fastest"] == result["cheapest"] == max(result["candidates"], key=lambda c: c["median"])
    assert {key: user.json("status")[key] for key in ("candidates", "fastest")} == {key: result[key] for key in ("candidates", "fastest")}
    text = user("status", "--svg", "again.svg").stdout
    assert "default" in text and "|####" in text and f"fastest:  {result['fastest']['command']}\n" in text
    assert "--pin-threads" in "".join(ElementTree.parse(user.cwd / "a b.svg").getroot().itertext())
    assert (user.cwd / "a b.svg").read_text() == (user.cwd / "again.svg").read_text()
    user.run("bash", "-c", result["fastest"]["command"])
    assert (user.json("status")["spec"], user.json("status")["program"]) == (result["fastest"]["spec"], ["./solver", *AWKWARD])


def test_equals_are_a_tie_and_the_simplest_is_recommended(user):
    text = user("tune", "1", "--ranks", "1,2", *METRIC, "echo", "rate 7").stdout
    assert "A tie" in text and "fastest:  launch --starter fork 1:1 echo 'rate 7'\n" in text
    assert all(candidate["tied"] for candidate in user.json("status")["candidates"])


def test_a_trial_that_is_far_behind_is_cut_short(user):
    found = by_value(user.json("tune", "1", "--ranks", "1", "--no-pin-threads", "--threads-per-core", "1", "--grid", "x=600,0.1,0.2", "sleep", "%%x%%"))
    assert (found["600"]["trials"], found["600"]["median"], found["600"]["tied"]) == (2, None, False) and "cut short" in found["600"]["reason"]
    assert found["0.1"]["median"] >= 0.1 and " >" in user("status").stdout


ONE = ["--ranks", "1", "--no-openmp"]


def test_a_candidate_that_is_cut_before_its_figure_is_not_called_worse(user):
    text = user("tune", "1", *ONE, *METRIC, "--grid", "x=600,0", "sh", "-c", "sleep %%x%%; echo rate 1").stdout
    assert "not measured: cut short" in text and "One may have a better figure" in text and "far behind" not in text


def test_what_makes_the_figures_misleading_is_warned_of(user):
    assert "OMP_NUM_THREADS is 1" in user("tune", "1", "--ranks", "1", *METRIC, "--setup", "export OMP_NUM_THREADS=1", "./solver").stderr
    assert "OMP_NUM_THREADS is 1" in user("tune", "1", "--dry-run", "./solver", env={"OMP_NUM_THREADS": "1"}).stderr
    assert "do not show scaling" in user("tune", "1,2", "--dry-run", "./solver").stderr


def test_a_failure_or_a_missing_figure_never_wins(user):
    script = "case %%x%% in fails) echo rate 1; exit 3;; killed) kill -SEGV $$;; silent) ;; good) echo rate 9;; *) echo rate %%x%%;; esac"
    result = user.json("tune", "1", *ONE, *METRIC, "--grid", "x=good,killed,fails,silent,nan,0", "sh", "-c", script)
    found = by_value(result)
    assert result["fastest"] == found.pop("good") and "%%" not in result["fastest"]["command"]
    for name, words in {"fails": "status 3", "killed": "SIGSEGV", "silent": "printed nothing", "nan": "'nan'", "0": "above 0"}.items():
        assert words in found[name]["reason"] and (found[name]["trials"], found[name]["median"], found[name]["tied"]) == (1, None, False)


def test_where_nothing_works_the_run_fails_and_keeps_the_output(user):
    result = user("tune", "1", *ONE, "sh", "-c", "echo no licence; exit 7", status=7)
    assert "no candidate worked" in result.stderr and "last line was: no licence" in result.stderr and "fastest" not in result.stdout
    assert (user.directory() / "trials/1/out.txt").read_text() == "no licence\n"
    user.refused("1:best", "sh", "-c", "echo no licence; exit 7", saying=["launch tune"])
    assert "printed nothing that --metric matches" in user("tune", "1", *ONE, *METRIC, "true", status=1).stderr


def test_a_budget_that_is_too_small_is_named(user):
    began = time.time()
    result = user("tune", "1", "--budget", "1s", "sleep", "600", status=124)
    assert "--budget 1s is too small" in result.stderr and "since --budget is too small" in result.stdout and time.time() - began < 60
    user.refused("1:best", "sleep", "1", saying=["launch tune"])


SLOWS_DOWN = ["sh", "-c", "echo >>count; [ $(wc -l <count) -lt 6 ] || { touch waiting; sleep 600; }; echo rate %%x%%"]


@pytest.mark.parametrize("how", ["ctrl-c", "cancel", "kill"])
def test_a_stop_keeps_the_results_so_far(user, how):
    run = user.start("launch", "tune", "1", *ONE, *METRIC, "--grid", "x=5,4", *SLOWS_DOWN)
    eventually((user.cwd / "waiting").exists)
    user("cancel") if how == "cancel" else run.send_signal(signal.SIGINT if how == "ctrl-c" else signal.SIGKILL)
    text = run.communicate(timeout=60)[0]
    assert run.returncode == {"ctrl-c": 130, "cancel": 143, "kill": -9}[how] and (how == "kill" or "fastest:" in text)
    result = user.json("status")
    assert [c["trials"] for c in result["candidates"]] == [2, 2] and result["fastest"]["median"] == 4 and result["state"] != "succeeded"
    eventually(lambda: user("--dry-run", "1:best", *SLOWS_DOWN, status=None).returncode == 0)


def test_each_trial_reads_the_input_from_its_start(user):
    user.write("in", "rate 3\n")
    with open(user.cwd / "in") as file:
        assert user.json("tune", "1", *METRIC, "cat", stdin=file)["fastest"]["median"] == 3
    result = user.json("tune", "1", "--input", "-", *METRIC, "cat", input="rate 4\n")
    assert {candidate["median"] for candidate in result["candidates"]} == {4}


def test_the_set_up_runs_once_and_variables_get_their_values(user):
    result = user.json("tune", "1", *ONE, *METRIC, "--setup", "echo loading | tee -a setups; export A=1", "--env", "B=%%x%%", "--grid", "x=3,2", "sh", "-c", "echo rate $A$B")
    assert result["fastest"]["median"] == 12 and "--env B=2" in result["fastest"]["command"] and (user.cwd / "setups").read_text() == "loading\n"


def test_no_pattern_hangs_on_a_very_long_line(user):
    script = "head -c 5000000 /dev/zero | tr '\\0' a; printf '\\377\\0 b2.5'"
    assert user.json("tune", "1", *ONE, "--metric", r"(?:a*)*(?:a|aa)+.* b(\d\.\d)$", "sh", "-c", script)["fastest"]["median"] == 2.5


@pytest.mark.parametrize("words, saying", [
    ([], "needs NODES"), (["1"], "no program"), (["./solver"], "'./solver'"), (["1,,2", "true"], "'1,,2'"), (["0", "true"], "NODES"), (["2:4", "true"], "--ranks"),
    (["1-99999999", "true"], "NODES"), (["1", "--ranks", "2,many", "true"], "'2,many'"), (["1", "--ranks", "", "true"], "--ranks"), (["1", "--ranks", "gpu", "--no-gpu", "true"], "--ranks"),
    (["1", "--ranks", "4096", "true"], "--ranks"), (["1", "--metric", "(a", "true"], "--metric: '(a'"), (["1", "--metric", "time", "true"], "parentheses"),
    (["1", "--metric", "", "true"], "--metric"), (["1", "--maximize", "true"], "--metric"), (["1", "--budget", "soon", "true"], "--budget"), (["1", "--budget", "0", "true"], "--budget"),
    (["1", "--grid", "x=1,2", "true"], "%%x%%"), (["1", "--grid", "x=1-2000", "echo", "%%x%%"], "candidates"), (["1", "--array", "1-2", "true"], "--array"),
    (["1", "--grid", "x=1,2", "--setup", "module load a/%%x%%", "echo", "%%x%%"], "--setup is the same for all"),
    (["1", "--svg", "no/such.svg", "true"], "--svg"), (["1", "--threads-per-core", "0", "true"], "--threads-per-core")])
def test_bad_input_is_refused_by_name(user, words, saying):
    user.refused("tune", *words, saying=[saying])


def test_best_goes_by_the_script_the_platform_and_the_latest_result(user):
    need_two_cores()
    user.write("fit.py", "import os, sys\nprint('rate', int(os.environ['LAUNCH_SIZE']) * float(sys.argv[1]))\n")
    user.refused("1:best", "fit.py", saying=["no tuning result", "launch tune 1 fit.py"])
    user("tune", "1", "--ranks", "1,2", "--no-openmp", *METRIC, "--maximize", "--keep-files", "never", "--grid", "x=1,3", "python3", "-u", "./fit.py", "%%x%%")
    result = user("3:best", "fit.py", "1")
    assert result.stdout == "rate 6.0\n" * 6 and "3:best is 3:2 --no-openmp, tuned " in result.stderr
    assert " ago on 1 node with: python3 -u ./fit.py %%x%%\n" in result.stderr and user.json("status")["command"].endswith("--no-openmp --starter fork 3:2 fit.py 1")
    assert "is 1:2, tuned" in user("plan", "--openmp", "1:BEST", str(user.cwd / "fit.py")).stderr
    user.refused("1:best", "python3", "report.py", saying=["launch tune"])
    assert "1:best is 1:2" in user("plan", "1:best", "nice", "-n", "1", "python3", "-m", "mpi4py", "fit.py").stderr
    user.refused("--platform", "perlmutter", "1:best", "fit.py", saying=["there is one for local", "launch tune"])
    user("tune", "1", "--ranks", "1,2", "--no-openmp", *METRIC, "fit.py", "1")
    assert len(user.json("plan", "1:best", "fit.py")["ranks"]) == 1
    [stored] = (user.home / ".local/state/launch-tuned").iterdir()
    stored.write_text(stored.read_text().replace("launch-tuning-1", "launch-tuning-2"))
    user.refused("1:best", "fit.py", saying=["later release", "launch tune"])


def test_it_can_be_run_again_and_cleaned(user):
    user("tune", "1", *ONE, *METRIC, "./solver")
    user.run("bash", "-c", user.json("status")["command"])
    user.refused("rerun", "2:2", saying=["takes no SPEC"])
    assert user.json("rerun", "--keep-files", "never")["fastest"]["median"] == 1
    time.sleep(2)
    user("clean", "--older-than", "1s")
    assert sorted(path.name for path in user.cwd.iterdir()) == ["calls", "report.py", "solver"]


def test_a_dry_run_lists_the_candidates_and_their_cost(launch):
    words = ["tune", "1,2,4", "--budget", "28m", "--platform", "perlmutter", "-A", "x", "prog"]
    text = launch("--dry-run", *words).stdout
    assert "\n4:4 --pin-threads\n" in text and "4 nodes for 30m00s: 2 node-hours" in text and not list(launch.cwd.glob("2*"))
    plan = launch.dry(*words)
    assert (len(plan["candidates"]), plan["most_node_hours"], plan["submit"][0]) == (36, 2, "sbatch")


def test_every_candidate_for_a_real_topology_obeys_the_placement_rules(launch):
    shared = ROOT.parent / "shared"
    if not (shared / "topologies").is_dir():
        pytest.skip("needs the recorded topologies and their judge, which are not part of the checkout")
    judge = runpy.run_path(str(shared / "tools/check-placement"))
    for path in sorted((shared / "topologies").glob("*.xml")):
        node = judge["Node"](str(path))
        candidates = launch.dry("tune", "1", "--topology", path, "true")["candidates"]
        assert 3 <= len(candidates) <= 12 and (candidates[0]["spec"], candidates[0]["options"]) == ("1:1", []), path
        for candidate in candidates:
            ranks = launch.json("plan", "--topology", path, *candidate["options"], candidate["spec"])["ranks"]
            assert not list(judge["faults"](node, ranks)), (path, candidate)


@pytest.mark.slow
def test_on_slurm_it_is_one_job_whose_steps_are_the_trials(launch, mpi_hello):
    need_two_cores()
    launch.command("sbatch", 'case "$*" in *--test-only*) ;; *) echo "$*" >>~/sbatch ;; esac; exec /usr/bin/sbatch "$@"')
    # A trial is cut short at five times the leader's time, so the sleep leaves room for a slow start on a busy machine.
    launch.write("solver", f'#!/bin/sh\nsleep 1\n{mpi_hello["mpich"]}\necho "$SLURM_JOB_ID $SLURM_JOB_NUM_NODES" >>jobs\n'
                           'echo "rate $((100 / SLURM_STEP_NUM_NODES + 30 / LAUNCH_LOCAL_SIZE))"\n')
    with slurm_cluster("--shape", "1x2x1") as cluster:
        site = cluster.serve(launch)
        result = site.json("tune", "1,2", "--no-openmp", "--mpi", "mpich", *METRIC, "./solver", timeout=280)
        assert [(c["spec"], c["median"]) for c in result["candidates"]] == [("1:1", 130), ("1:2", 115), ("2:1", 80), ("2:2", 65)]
        assert (result["fastest"]["spec"], result["cheapest"]["spec"]) == ("2:2", "1:2")
        assert [round(row["efficiency"], 2) for row in result["scaling"]] == [1, 0.88]
        assert len((site.home / "sbatch").read_text().splitlines()) == 1 and set((site.cwd / "jobs").read_text().splitlines()) == {f"{result['id']} 2"}
        assert sorted(line for line in (site.directory() / "trials/4/out.txt").read_text().splitlines() if line.startswith("rank")) == world(4)
        assert "EFFICIENCY" in site("status").stdout and "2:best is 2:2 --no-openmp" in site("--dry-run", "2:best", "./solver").stderr

        part = site.run("salloc", "-n1", "launch", "--dry-run", "1:best", "./solver", status=2)
        assert "no tuning result" in part.stderr
        assert "1:best is 1:2" in site.run("salloc", "-N1", "--exclusive", "launch", "--dry-run", "1:best", "./solver").stderr
        # The step that looks at the node comes first, and its srun must leave the input for the trials.
        site.write("in", "rate 1\n")
        site.run("salloc", "-n1", "launch", "tune", "1", *ONE, *METRIC, "--input", "in", "sh", "-c", "cat")
        site.refused("1:best", "sh", "-c", "cat", saying=["with 1 CPU of each node", "launch tune"])
        assert "1:best is 1:1" in site.run("salloc", "-n1", "launch", "--dry-run", "1:best", "sh", "-c", "cat").stderr

        job = site.submit("tune", "1", *ONE, *METRIC, "--grid", "x=5,4", *SLOWS_DOWN)
        eventually((site.cwd / "waiting").exists, 120)
        cluster.end_time_of(job)
        assert "fastest:" in site("wait", status=124).stdout
        assert [(c["median"], c["reason"]) for c in site.json("status")["candidates"]] == [(5, None), (4, None)]
