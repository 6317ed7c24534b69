"""A farm on a real Slurm of four nodes, of which one is broken, crashes or freezes; and farms that fail by themselves."""
import collections
import os
import random
import time

import pytest
from conftest import SANDBOX, eventually, slurm_cluster

SEED = int(os.environ.get("TEST_SEED", 1))
EXTRA = pytest.mark.extra
NOTE_TRY = "echo %%n%% >>tries.$(hostname); "


def four_nodes(*options):
    return slurm_cluster("--nodes", "4", "--shape", "1x8x1", *options)


@pytest.fixture(scope="module")
def cluster():
    with four_nodes() as cluster:
        yield cluster


def farm(tasks, shell, *options, spec="4:2"):
    return [spec, *options, "--grid", f"n=1-{tasks}", "sh", "-c", NOTE_TRY + shell]


def tries(user, host="*"):
    return collections.Counter(int(n) for path in user.cwd.glob(f"tries.{host}") for n in path.read_text().split())


def wasted(user):
    counts = tries(user)
    return sum(counts.values()) - len(counts)


def blamed(user, *run):
    return [node["host"] for node in user.json("status", *run)["bad_nodes"]]


def remembered(user):
    return [node["host"] for node in user.json("nodes")["nodes"]]


@pytest.mark.parametrize("spec, options", [("4:2", []), pytest.param("4:8", [], marks=EXTRA), pytest.param("4:2", ["--retries", "2"], marks=EXTRA)])
def test_a_broken_node_is_set_aside_and_every_task_succeeds(site, spec, options):
    bad = random.Random(SEED + len(spec + "".join(options))).choice(["node1", "node2", "node3", "node4"])
    result = site(*farm(1000, f"[ $(hostname) != {bad} ]", *options, spec=spec))
    closing = result.stderr.splitlines()[-1]
    assert f"had started on {bad} and were moved: {', '.join(map(str, sorted(tries(site, bad))))}\n" in result.stdout + result.stderr
    assert len(tries(site)) == 1000 and 3 <= wasted(site) <= 10
    assert f"set aside: {bad} failed" in closing and f"cost {wasted(site)} tries" in closing
    status = site.json("status")
    assert status["task_counts"]["succeeded"] == 1000 and blamed(site) == remembered(site) == [bad]
    assert bad not in {row["host"] for row in status["tasks"]} and {row["tries"] for row in status["tasks"]} == {1}
    assert f"set aside  {bad} failed" in site("status").stdout


@EXTRA
def test_one_dead_slot_is_enough(site):
    site(*farm(200, "[ $(hostname).$LAUNCH_LOCAL_RANK != node3.1 ] && sleep 0.02"))
    assert blamed(site) == ["node3"] and wasted(site) <= 10


@EXTRA
def test_a_late_success_on_a_broken_node_does_not_end_its_trial(site):
    """node3's first task is still running when the node breaks, and ends while its failed tasks are being tried elsewhere."""
    on_trial = 'grep -qs uphold "$LAUNCH_RUN_DIR"/farm/*/*/*/node3.orders'
    task = f"""if [ $(hostname) != node3 ]; then sleep 0.5; exit; fi
               mkdir first 2>/dev/null || exit 1
               until {on_trial}; do sleep 0.05; done"""
    site(*farm(120, task, spec="4:3"))
    assert blamed(site) == ["node3"] and site.json("status")["task_counts"]["succeeded"] == 120


@EXTRA
def test_several_dead_slots_beside_healthy_ones_are_enough(site):
    site(*farm(260, "[ $(hostname) != node3 -o $LAUNCH_LOCAL_RANK -gt 3 ] && sleep 1", spec="4:8"))
    assert blamed(site) == ["node3"] and site.json("status")["task_counts"]["succeeded"] == 260


@EXTRA
def test_the_earlier_failures_of_a_blamed_node_count_for_nothing_too(site):
    task = """until [ -e tries.node3 ]; do sleep 0.1; done
              [ $(hostname) != node3 ] || case $(wc -l <tries.node3) in 2|4) ;; *) exit 1; esac
              sleep 0.05"""
    site(*farm(200, task, spec="4"))
    assert blamed(site) == ["node3"] and site.json("status")["task_counts"]["succeeded"] == 200


@pytest.mark.parametrize("retries", ["0", "1"])
@EXTRA
def test_tasks_that_do_not_fit_on_a_node_together_blame_none(site, retries):
    task = """case $(hostname).$LAUNCH_LOCAL_RANK in
                node3.0) flock memory sleep 1 ;;
                node3.1) sleep 0.05; flock -n memory true || exit 137 ;;
                *) sleep 0.2 ;;
              esac"""
    site(*farm(200, task, "--retries", retries), status=137 if retries == "0" else None)
    assert blamed(site) == []


@EXTRA
def test_two_broken_nodes_of_four_are_both_set_aside(site):
    site(*farm(300, "case $(hostname) in node[23]) exit 1; esac"))
    assert sorted(blamed(site)) == ["node2", "node3"]


def test_a_small_farm_tries_the_few_tasks_of_a_broken_node_elsewhere(site):
    site(*farm(7, "[ $(hostname) != node4 ] && until [ $(cat tries.* | wc -l) -ge 7 ]; do sleep 0.1; done", spec="4"))
    assert site.json("status")["task_counts"]["succeeded"] == 7
    assert f"cost {wasted(site)} tries" in site("status").stdout


@EXTRA
def test_a_task_that_fails_everywhere_still_fails_beside_a_broken_node(site):
    site(*farm(200, "[ $(hostname) != node2 ] || exit 9; [ %%n%% != 52 ] || exit 7"), status=7)
    assert [row["task"] for row in site.json("status")["tasks"] if row["state"] != "succeeded"] == [52] and blamed(site) == ["node2"]


@EXTRA
def test_a_retry_goes_to_another_node(site):
    site(*farm(8, "sleep 0.5; ! mkdir failed.%%n%% 2>/dev/null", "--retries", "1"))
    assert all(max(tries(site, f"node{n}").values(), default=1) == 1 for n in range(1, 5)) and wasted(site) == 8
    assert {row["tries"] for row in site.json("status")["tasks"]} == {2} and blamed(site) == []


@EXTRA
def test_a_passing_fault_is_not_held_against_the_node_that_met_it(site):
    site(*farm(400, "[ $(hostname) != node2 ] || [ $(wc -l <tries.node2) -gt 5 ] && sleep 0.02", spec="4"), status=1)
    assert blamed(site) == [] and len(tries(site, "node2")) > 10


@EXTRA
def test_a_second_try_that_only_finds_the_first_ones_output_is_no_success(site):
    site(*farm(80, "[ -e out.%%n%% ] && exit; exec >out.%%n%%; sleep 0.1; [ %%n%% -lt 41 -o %%n%% -gt 48 ]"), status=1)
    assert [row["task"] for row in site.json("status")["tasks"] if row["state"] == "failed"] == list(range(41, 49))
    assert blamed(site) == []


@EXTRA
def test_a_task_that_fails_anywhere_proves_nothing_by_failing_twice(site):
    task = "[ %%n%% != 155 ] || exit 1; [ -e out.%%n%% ] && exit; exec >out.%%n%%; sleep 0.05; [ %%n%% -lt 151 -o %%n%% -gt 154 ]"
    site(*farm(400, task, spec="4"), status=1)
    assert [row["task"] for row in site.json("status")["tasks"] if row["state"] == "failed"] == list(range(151, 156))
    assert blamed(site) == []


@pytest.mark.parametrize("tasks, spec", [(7, "4"), pytest.param(200, "4:2", marks=EXTRA)])
def test_what_a_broken_node_leaves_half_done_is_no_success_elsewhere(site, tasks, spec):
    await_all = "until [ $(cat tries.* | wc -l) -ge 7 ]; do sleep 0.1; done"
    work = f"[ $(hostname) != node4 ] && {await_all} && echo result"
    site(*farm(tasks, "[ -e out.%%n%% ] && exit; exec >out.%%n%%; " + work, spec=spec), status=1)
    without_result = [n for n in range(1, tasks + 1) if not (site.cwd / f"out.{n}").read_text()]
    assert [row["task"] for row in site.json("status")["tasks"] if row["state"] == "failed"] == without_result


@EXTRA
def test_a_node_that_loses_the_mount_is_named_and_its_tasks_run_again(site, cluster):
    (site.home / "empty").mkdir()
    job = site.submit(*farm(100, 'until [ -e "$HOME/lost" ]; do sleep 0.1; done; test -e "$PWD/report.py"'))
    eventually(lambda: len(tries(site, "node3")) == 2)
    with cluster.mounted("node3", site.home / "empty", site.cwd):
        site.write(site.home / "lost", "")
        assert "node3 lost the output directory" in site("wait", job).stderr


@EXTRA
def test_a_task_has_no_more_tries_than_its_retries_allow(site):
    site(*farm(200, "[ $((%%n%% % 10)) != 0 ]", "--retries", "1"), status=1)
    assert {n: count for n, count in tries(site).items() if count > 1} == {n: 2 for n in range(10, 201, 10)}


@EXTRA
def test_bad_inputs_do_not_keep_a_node_idle_while_the_others_run_long_tasks(site):
    wait = "touch at.$(hostname).$LAUNCH_RANK; until [ $(ls at.* | wc -l) = 4 ]; do sleep 0.2; done"
    site(*farm(14, "[ %%n%% -gt 5 ] || exit 4; " + wait, spec="2:2"), status=4)
    assert blamed(site) == []


@EXTRA
def test_a_task_that_kills_its_worker_and_watcher_blames_no_node(site):
    kill = "kill -9 $(ps -o ppid= $PPID) $PPID"
    site(*farm(4, f"if [ %%n%% = 2 ]; then {kill}; else sleep 15; fi", "--file-wait", "3s", spec="4"), status=137)
    assert blamed(site) == [] and wasted(site) == 0


@EXTRA
def test_cancelling_a_farm_blames_no_node(site):
    job = site.submit(*farm(4, "[ $(hostname) != node1 ] || trap 'sleep 8' TERM; sleep 600 & wait", spec="2:2"))
    eventually(lambda: len(tries(site)) == 4)
    site("cancel", job)
    site("wait", job, status=143)
    eventually(lambda: not site.cluster("squeue", "-h"))
    assert blamed(site, job) == remembered(site) == []


def own_failures(chance):
    """Shell that fails by itself, and the status of its farm of 200 tasks."""
    first = chance.randrange(1, 140)
    unlucky = "|".join(str(n) for n in chance.sample(range(1, 201), 20))
    return {"every task": ("exit 3", 3),
            "a block": (f"[ %%n%% -lt {first} -o %%n%% -ge {first + 60} ] || exit 4", 4),
            "a block that skips what it finds": (f"! mkdir failed.%%n%% 2>/dev/null || [ %%n%% -lt {first} -o %%n%% -ge {first + 60} ] || exit 4", 4),
            "one try in ten": (f"case %%n%% in {unlucky}) ! mkdir failed.%%n%% 2>/dev/null || exit 5; esac", 5),
            "out of memory": (f"[ %%n%% -lt {first} ] || kill -9 $$", 137)}


def check_own_failure(user, kind, seed):
    shell, status = own_failures(random.Random(seed))[kind]
    user(*farm(200, shell), status=status)
    assert len(tries(user)) == 200 and wasted(user) <= 4 * 4, f"seed {seed}"
    assert blamed(user) == remembered(user) == [], f"seed {seed}"
    for path in [*user.cwd.glob("tries.*"), *user.cwd.glob("failed.*")]:
        path.rmdir() if path.is_dir() else path.unlink()


def check_failing_rank(user, seed):
    rank = random.Random(seed).randrange(6)
    user("3:2", "--spares", "1", "sh", "-c", f"[ $LAUNCH_RANK != {rank} ] || exit 6; sleep 60", status=6)
    assert blamed(user) == remembered(user) == [] and user.json("status")["attempt"] == 1, f"seed {seed}"


def test_a_block_of_bad_inputs_blames_no_node(site):
    check_own_failure(site, "a block", SEED)


def test_a_rank_that_always_fails_blames_no_node_and_uses_no_spare(site):
    check_failing_rank(site, SEED)


@EXTRA
def test_no_wrong_blame_in_120_runs(site):
    for seed in range(20 * SEED, 20 * SEED + 20):
        for kind in own_failures(random):
            check_own_failure(site, kind, seed)
        check_failing_rank(site, seed)


@EXTRA
def test_stop_after_stops_a_broken_program_as_ever(site):
    site(*farm(500, "exit 3", "--stop-after", "12"), status=3)
    assert len(tries(site)) <= 12 + 8 and wasted(site) == 0


@EXTRA
def test_a_node_that_fails_the_check_runs_no_task(site):
    site(*farm(40, "true", "--node-check", "[ $(hostname) != node2 ]"))
    assert not tries(site, "node2") and blamed(site) == ["node2"] and wasted(site) == 0


@EXTRA
def test_a_spare_joins_a_farm(site):
    site(*farm(300, "[ $(hostname) != node2 ] && sleep 0.05", "--spares", "1", spec="3:2"))
    assert blamed(site) == ["node2"] and tries(site, "node4") and "a spare" in site("status").stdout


@EXTRA
def test_usage_names_a_slow_node_and_blames_it_for_nothing(site):
    site(*farm(160, "if [ $(hostname) = node3 ]; then sleep 1.2; else sleep 0.2; fi"))
    assert [node["host"] for node in site.json("usage")["slow_nodes"]] == ["node3"]
    assert "node3 was slow" in site("usage").stdout and blamed(site) == remembered(site) == []


def start_held_farm(user, *options):
    """One whose tasks wait on node3 while the file "hold" exists."""
    user.env["LAUNCH_OVERSUBSCRIBE"] = "1"
    user.write("hold", "")
    wait = "while [ -e hold -a $(hostname) = node3 -a -e node3.ready ]; do touch held.$LAUNCH_RANK; sleep 0.1; done; touch $(hostname).ready"
    job = user.submit(*farm(1000, wait + "; echo done %%n%%", *options))
    eventually(lambda: len(list(user.cwd.glob("held.*"))) == 2, 60)
    return job


def assert_survived(user, job, reason):
    assert reason in user("wait", job).stderr
    assert len(tries(user)) == 1000 and wasted(user) <= 10 and blamed(user, job) == remembered(user) == ["node3"]
    assert sorted(line for line in user("logs", job).stdout.splitlines() if line.startswith("done")) == sorted(f"done {n}" for n in range(1, 1001))


@EXTRA
def test_a_farm_goes_on_when_a_node_crashes(launch):
    with four_nodes() as cluster:
        job = start_held_farm(cluster.serve(launch))
        cluster.lose("node3")
        assert_survived(launch, job, "node3 was lost")


@pytest.mark.parametrize("slurm_notices", [False, True])
@EXTRA
def test_a_node_that_was_frozen_records_and_starts_nothing_more(launch, slurm_notices):
    with four_nodes("--set", "SlurmdTimeout=600") as cluster:
        job = start_held_farm(cluster.serve(launch), *([] if slurm_notices else ["--file-wait", "5s"]))
        with cluster.frozen("node3"):
            if slurm_notices:
                cluster("scontrol", "update", "nodename=node3", "state=down", "reason=test")
            eventually(lambda: blamed(launch, job), 60)
            eventually(lambda: list(launch.directory(job).glob("farm/*/*/*/node3.orders")))
            [journal] = launch.directory(job).glob("farm/*/*/*/node3.log")
            before = journal.read_text(), tries(launch, "node3")
            (launch.cwd / "hold").unlink()
        assert_survived(launch, job, "node3 was lost" if slurm_notices else "node3 was silent")
        time.sleep(1)
        assert (journal.read_text(), tries(launch, "node3")) == before


@EXTRA
def test_a_farm_that_loses_its_first_node_is_ended_though_nobody_follows_it(launch):
    launch.env["LAUNCH_OVERSUBSCRIBE"] = "1"
    with four_nodes() as cluster:
        job = cluster.serve(launch).submit(*farm(8, "sleep 600"))
        eventually(lambda: len(tries(launch)) == 8)
        cluster.lose("node1")
        eventually(lambda: not cluster("squeue", "-h", "-t", "running"), 90)
        assert "the run was lost" in launch("wait", job, status=125).stderr


def hosts_without_scheduler(user, cluster, family):
    agent = user.command("agent", f'while [[ $1 == -* ]]; do shift; done; host=$1; shift; cd; '
                                  f'exec {SANDBOX} on {cluster.directory} "$host" env -i PATH=/usr/bin:/bin HOME="$HOME" sh -c "$*"')
    user.use_mpirun(family)
    user.env.update(LAUNCH_PLATFORM="local", LAUNCH_HOSTS="node[1-4]", LAUNCH_OVERSUBSCRIBE="1", OMPI_MCA_plm_rsh_agent=str(agent),
                    OMPI_MCA_plm_rsh_no_tree_spawn="1", HYDRA_LAUNCHER="ssh", HYDRA_LAUNCHER_EXEC=str(agent))
    return cluster.serve(user)


@pytest.mark.parametrize("family", ["openmpi", "mpich"])
@EXTRA
def test_named_hosts_are_routed_around_too(launch, family):
    with four_nodes() as cluster:
        user = hosts_without_scheduler(launch, cluster, family)
        user(*farm(200, "[ $(hostname) != node2 ]"))
        assert blamed(user) == ["node2"] and wasted(user) <= 10
        process = user.start("launch", *farm(200, "[ $(hostname) != node3 ] || { touch held; sleep 600; }", "--file-wait", "5s"))
        eventually((user.cwd / "held").exists)
        cluster.crash("node3")
        errors = process.communicate(timeout=120)[1]
        assert process.returncode == 0 and blamed(user) == ["node3"], errors
