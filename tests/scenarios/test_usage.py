"""What a run used, as the kernel saw it, and the findings. GPUs are a stand-in for nvidia-smi."""
import json
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import pytest
from conftest import ROOT, User, eventually, need, need_two_cores, slurm_cluster
from test_until import ARGON

SOON = {"LAUNCH_FINDINGS_AFTER": "2s"}
GPUS = {"CUDA_VISIBLE_DEVICES": "0,1"}


def kinds(user):
    return [finding["kind"] for finding in user.json("usage")["findings"]]


def nvidia_smi(user, *percents):
    lines = "".join(f"{i}, 00000000:0{i}:00.0, GPU-{i}, {percent}, 900, 40960, 70.5\n" for i, percent in enumerate(percents))
    user.command("nvidia-smi", f"echo >>~/queries; while printf '{lines}'; do sleep 0.2; done")


def side_by_side(tmp_path, function, cases, at_once):
    """Each case has a user of its own. The findings must hold on a busy machine too."""
    def run(number):
        (tmp_path / str(number)).mkdir()
        user = User(tmp_path / str(number))
        user.env.update(SOON)
        return function(user, *cases[number])
    with ThreadPoolExecutor(at_once) as pool:
        list(pool.map(run, range(len(cases))))


def check_cure(user, kind, *words):
    assert f"; {kind}: " in user(*words).stderr
    [finding] = user.json("usage")["findings"]
    assert finding["kind"] == kind and finding["evidence"] and finding["node_hours"] > 0
    user.run("bash", "-c", finding["suggestion"])
    assert kinds(user) == [], finding


def planted(workload):
    return [("idle-cores", "--cores-per-rank", "2", "1", workload, "3", "1"),
            ("crowded-cores", "--cores-per-rank", "1", "--env", "OMP_NUM_THREADS=6", "1", workload, "3"),
            ("imbalance", "--cores-per-rank", "1", "1:2", workload, "3", "first"),
            ("memory-near-limit", "--cores-per-rank", "1", "--mem", "100M", "1", workload, "3", "1", "90")]


def test_each_planted_fault_is_found_and_the_suggestion_cures_it(launch, workload):
    need_two_cores()
    launch.env.update(SOON)
    for case in planted(workload):
        check_cure(launch, *case)


@pytest.mark.slow
def test_the_same_on_slurm(launch, workload):
    need_two_cores()
    launch.env.update(SOON)
    with slurm_cluster("--shape", "1x2x1", "--set", "SelectTypeParameters=CR_Core_Memory", "--set", "DefMemPerCPU=1000") as cluster:
        for case in *planted(workload), ("memory-unused", "--mem", "8G", "1/2", workload, "3", "1"):
            check_cure(cluster.serve(launch), *case)


def test_a_suggestion_overrides_a_config_file(launch, workload):
    need_two_cores()
    launch.env.update(SOON)
    launch.write(".launch.toml", "total-ranks = 2", mode=0o644)
    check_cure(launch, *planted(workload)[2])


def test_threads_that_come_and_go_are_seen_to_crowd(launch, workload):
    launch("--cores-per-rank", "1", "1", workload, "3", "relay:16", env=SOON)
    assert kinds(launch) == ["crowded-cores"]


def test_work_that_cannot_be_counted_gives_no_finding(launch):
    launch("1", "env", "--ignore-signal=CHLD", "sleep", "3", env=SOON)
    assert kinds(launch) == []


def test_time_spent_suspended_is_left_out(launch):
    launch("1", "sh", "-c", "kill -STOP $PPID; sleep 5; kill -CONT $PPID")
    assert launch.json("usage")["seconds"] < 3


def test_an_idle_gpu_is_found_by_one_query_for_the_node(launch, workload):
    launch.env.update(SOON, **GPUS, LAUNCH_OVERSUBSCRIBE="1")
    nvidia_smi(launch, 95, 0)
    check_cure(launch, "idle-gpu", "1:2", workload, "4", "0")
    assert (launch.home / "queries").read_text() == "\n" * 2
    [gpu] = launch.json("usage")["gpus"]
    assert (gpu["names"], gpu["memory_mib"], gpu["total_mib"], gpu["watts"]) == (["0"], 900, 40960, pytest.approx(70.5, abs=1))


TRAIN = """import time, torch
model, data = torch.nn.Linear(300, 300), torch.randn(500, 300)
end = time.time() + 3
while time.time() < end:
    model(data).square().mean().backward()
"""


@pytest.mark.extra
def test_twenty_healthy_runs_get_no_finding(tmp_path, workload, mpi_hello):
    need_two_cores()
    need(shutil.which("lmp") and shutil.which("gmx_mpi"), "needs Debian's lammps and gromacs")
    melt = (ROOT / "docs/examples/in.continue").read_text().split("timer")[0] + "timer timeout 3 every 10\nrun 100000000\n"
    one, two = ["--cores-per-rank", "1", "1"], ["--cores-per-rank", "1", "1:2"]
    wide = ["--cores-per-rank", "2", "1"]
    spin = f"{workload} 3 1"
    mdrun = ["gmx_mpi", "mdrun", "-s", "md.tpr", "-maxh", "0.0008", "-nstlist", "10"]
    cases = [[*one, workload, "3"], [*two, workload, "3"], [*wide, workload, "3"], [*wide, "--pin-threads", workload, "3"], [*one, "sleep", "3"],
             [*one, workload, "3", "idle:50"], [*wide, "sh", "-c", f"{spin} & {spin}; wait"], [*wide, "sh", "-c", f"{workload} 1.5 1; {workload} 2 2"],
             [*one, "sh", "-c", f"for i in $(seq 30); do {workload} 0.1 1; done"], [*one, "--mem", "200M", workload, "3", "1", "100", "4"],
             [*two, "sh", "-c", f"{workload} 3.$((LAUNCH_RANK * 5)) 1"], [*one, "sh", "-c", "timeout 3 yes | cat >/dev/null"],
             [*two, "sh", "-c", f"{mpi_hello['openmpi']}; {spin}"], [*one, "python3", "-c", "import time; end = time.time() + 3\nwhile time.time() < end: pass"],
             [*one, "lmp", "-in", "in.melt"], [*two, "lmp", "-in", "in.melt"], [*two, *mdrun], [*wide, *mdrun],
             [*one, "train.py"], [*two, "--runtime", "torch", "train.py"]]

    def check(user, *words):
        for name, text in {**ARGON, "in.melt": melt, "train.py": TRAIN}.items():
            user.write(name, text.replace("= 0.9", "= 0.4"), mode=0o644)
        if "mdrun" in words:
            user.run("gmx", "grompp", "-o", "md.tpr")
        user(*words)
        usage = user.json("usage")
        assert usage["seconds"] > 2 and usage["findings"] == [], words
    assert len(cases) == 20
    side_by_side(tmp_path, check, cases, 3)


@pytest.mark.parametrize("script", ["exec {0} 1.5 2 150", "{0} 0.7 1 150; {0} 0.7 1 60 & {0} 0.7 1; wait"])
def test_cpu_time_and_peak_memory_agree_with_time(launch, workload, script):
    need(shutil.which("time"), "needs Debian's time")
    launch("1", "/usr/bin/time", "-o", "times", "-f", "%U %S %M", "sh", "-c", script.format(workload))
    user, system, kib = map(float, (launch.cwd / "times").read_text().split())
    usage = launch.json("usage")
    assert usage["cpu_seconds"] == pytest.approx(user + system, rel=0.05, abs=0.04)  # Both cut to hundredths.
    assert usage["peak_memory_mib"] == launch.json("status")["peak_memory_mib"] == pytest.approx(kib / 1024, rel=0.05)


def test_a_ranks_memory_is_a_sum_with_shared_pages_counted_once(launch, workload):
    launch("1", "sh", "-c", f"{workload} 3 0 100 3 & {workload} 3 0 50; wait")
    usage = launch.json("usage")
    assert usage["ranks"][0]["memory_mib"] == pytest.approx(150, rel=0.05) and usage["peak_memory_mib"] < 110


def test_a_live_run_is_shown_and_a_killed_one_keeps_its_figures(launch, workload):
    run = launch.start("launch", "1:2", workload, "600", "0", "40")

    def has_figures():
        text = launch("usage", "--json", status=None).stdout
        return text and json.loads(text)["measured_ranks"] == 2 and json.loads(text)["nodes"][0]["memory_mib"] >= 80
    eventually(has_figures)
    text = launch("usage", "--svg", "a b.svg").stdout
    assert "(running): 2 ranks" in text and text.splitlines()[3].split()[0] in ("0", "1", "0-1") and text.isascii() and max(map(len, text.splitlines())) <= 80
    assert "Busy cores" in "".join(ElementTree.parse(launch.cwd / "a b.svg").getroot().itertext())
    launch.refused("usage", "--svg", "no/such.svg", saying=["--svg", "no/such.svg"])
    run.send_signal(signal.SIGKILL)
    run.wait()
    assert has_figures()


def test_a_batch_job_has_figures_without_accounting_and_after_a_cancel(launch, workload):
    with slurm_cluster("--shape", "1x2x1") as cluster:
        site = cluster.serve(launch)
        assert "peak memory 6" in site("2", workload, "0.2", "1", "60").stderr
        site.submit("2", workload, "600", "0", "60")
        eventually(lambda: ": 2 ranks over" in site("usage", status=None).stdout)
        site("cancel")
        site("wait", status=143)
        assert [group["hosts"] for group in site.json("usage")["nodes"]] == ["node[1-2]"]


@pytest.mark.parametrize("script", [None, "trap '' TERM; sleep 600", "yes", "exit 9"])
def test_a_broken_nvidia_smi_changes_nothing(launch, script):
    if script:
        launch.command("nvidia-smi", script)
    measured = 'until launch usage --json 2>&- | grep -q total_mib; do sleep 0.2; done'
    launch("1", "sh", "-c", f"sleep 1; {measured}; exit 3", env=GPUS, status=3, timeout=60)
    assert [gpu["busy_share"] for gpu in launch.json("usage")["gpus"]] == [None]


def test_an_unreadable_proc_changes_nothing(launch):
    need(launch.run("unshare", "--mount", "true", status=None).returncode == 0, "needs a mount namespace")
    # Only the watcher and the program lose it.
    line = launch.dry("1", "sh", "-c", "sleep 1; exit 3")["steps"][0]["argv"]
    line[line.index("--reports") + 1] = str(launch.cwd)
    launch.run("unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /proc && exec "$@"', "sh", *line, status=3)
    assert " ? " in (launch.cwd / launch.run("hostname").stdout.strip()).read_text()


def test_a_damaged_report_changes_nothing(launch):
    launch("1:2", "sleep", "1.1")
    report = launch.directory() / "usage"
    report.write_bytes(report.read_bytes().replace(b"\nr 1 ", b"\nr 1\0\xff "))
    assert "only 1 of 2 ranks" in launch("usage").stdout
    report.write_text("launch-usage-2 0\n")
    assert "upgrade" in launch("usage", status=125).stderr and "succeeded" in launch("wait").stderr


def test_no_usage_measures_nothing(launch):
    launch("--no-usage", "1", "sleep", "0.7")
    assert "--no-usage" in launch("usage", status=125).stderr and not (launch.directory() / "usage").exists()


def test_a_short_run_gets_no_finding(launch):
    launch("1", "sleep", "1.1")
    assert "less than 30s" in launch("usage").stdout and kinds(launch) == []
