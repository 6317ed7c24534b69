"""Binding as a real kernel with two sockets, four NUMA domains, SMT and a node without CPUs sees it."""
import json
import os
import shutil
import subprocess

import pytest
from conftest import LAUNCH, TESTS, need

pytestmark = pytest.mark.extra

SCRIPT = r"""
cat >where <<'END'
#!/bin/sh
echo "$LAUNCH_RANK $(awk '/Cpus_allowed_list/ {print $2}' /proc/self/status) $(sed -n 's/^[0-9a-f]* \(.*\) stack.*/\1/p' /proc/self/numa_maps) $OMP_NUM_THREADS"
END
cat >meet <<'END'
#!/bin/sh
# Waits until $2 processes have come, so that they hold their places at the same time.
echo >>"met.$1"
for _ in $(seq 60); do [ "$(wc -l <"met.$1")" -lt "$2" ] || exec ./where; sleep 1; done
exit 1
END
chmod +x where meet
export LAUNCH_QUIET=1 LAUNCH_STARTER=fork
case_() { echo "== $1"; shift; "$@" 2>&1; echo "status $?"; }
case_ domains launch 1:4 ./where
case_ sockets launch 1:socket ./where
case_ one_thread launch --threads-per-core 1 1:2 ./where
case_ both_threads launch --threads-per-core 2 1:2 ./where
case_ strict launch --strict-memory 1/4 ./where
case_ masked taskset -c 4-11 launch 1:2 ./where
case_ check launch check 1:4 --json
case_ masked_check taskset -c 4-11 launch check 1:2
case_ wrong launch check 1:2 --wrapper 'launch bind --launcher fork --mems 4/4 --'
case_ by_hand launch bind --launcher local --cpus 2-3 --mems 4 -- ./where
case_ together launch together 1:2 --cores-per-rank 3 ./where : 1:2 ./where
case_ tasks launch 1:4 --grid n=1-8 ./meet tasks 4 %%n%%
case_ task_worlds launch 1:4 --mpi none --ranks-per-task 2 --grid n=1-2 ./meet worlds 4 %%n%%
case_ halves sh -c 'launch 1/2 ./meet halves 2 & launch 1/2 ./meet halves 2; wait'
findings_() { launch --findings-after 3s "$@" && launch usage --json >usage && sed -n 's/^ *"kind": "\(.*\)",/\1/p' usage; }
case_ remote findings_ --cores-per-rank 1 --wrapper 'numactl --membind 3' 1 workload 8 1 64
case_ remote_cured findings_ $(sed -n 's/^ *"suggestion": "launch \(.*\)",/\1/p' usage)
echo 1 >/proc/sys/kernel/yama/ptrace_scope
mkdir -p /etc && echo 'user:x:1000:1000::/tmp/user:/bin/sh' >/etc/passwd && mkdir /tmp/user && chown 1000 /tmp/user && chmod 755 /
as_user() { su user -c "cd && PATH=$PATH launch --idle-limit 4s $1"; }
case_ yama as_user '1 workload 600 0'
case_ yama_script as_user '1 sh -c "workload 600 0; true"'
case_ table launch --debug 1:4 true
launch platform capture | sed 's/numa = 1,/numa = 9,/; s/numa = 2,/numa = 1,/; s/numa = 9,/numa = 2,/' >stale.toml
case_ stale launch --platform stale.toml 1:4 ./where
echo '+memory +cpuset' >/sys/fs/cgroup/cgroup.subtree_control
mkdir -p /sys/fs/cgroup/job/task
echo 200M >/sys/fs/cgroup/job/memory.max
echo 8-15 >/sys/fs/cgroup/job/cpuset.cpus
echo 3 >/sys/fs/cgroup/job/cpuset.mems
echo $$ >/sys/fs/cgroup/job/task/cgroup.procs
case_ cgroup_plan launch plan 1:2 --json
case_ cgroup launch 1:2 ./where
echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
echo '250000 100000' >/sys/fs/cgroup/job/cpu.max
case_ quota launch 1 sh -c 'echo $OMP_NUM_THREADS'
"""


@pytest.fixture(scope="module")
def guest(workload):
    """Each case's lines and status, from one boot."""
    kernel = os.environ.get("TEST_KERNEL", "")
    need(os.path.exists(kernel) and shutil.which("qemu-system-x86_64"), "needs QEMU and the kernel that scripts/test --all unpacks")
    argv = [TESTS / "tools/numa-guest", "--kernel", kernel, "--shape", "2x4x2", "--numa", "4", "--memory-nodes", "1", "--timeout", "400", "-",
            LAUNCH, workload, "numactl", "eu-stack"]
    text = subprocess.run(argv, input=SCRIPT, text=True, stdout=subprocess.PIPE, check=True).stdout
    cases = [case.splitlines() for case in text.split("== ")[1:]]
    return {lines[0]: ([line.strip() for line in lines[1:-1]], int(lines[-1].split()[1])) for lines in cases}


DOMAINS = ["0 0-3 prefer:0 2", "1 4-7 prefer:1 2", "2 8-11 prefer:2 2", "3 12-15 prefer:3 2"]


@pytest.mark.parametrize("case, lines", [
    ("domains", DOMAINS), ("stale", DOMAINS), ("sockets", ["0 0-7 prefer (many):0-1 4", "1 8-15 prefer (many):2-3 4"]), ("strict", ["0 0-3 bind:0 2"]),
    ("task_worlds", ["0 0-3 prefer:0 2", "0 8-11 prefer:2 2", "1 12-15 prefer:3 2", "1 4-7 prefer:1 2"]), ("halves", ["0 0-7 prefer (many):0-1 4", "0 8-15 prefer (many):2-3 4"]),
    ("one_thread", ["0 0,2,4,6 prefer (many):0-1 4", "1 8,10,12,14 prefer (many):2-3 4"]), ("both_threads", ["0 0-7 prefer (many):0-1 8", "1 8-15 prefer (many):2-3 8"]),
    ("masked", ["0 4-7 prefer:1 2", "1 8-11 prefer:2 2"]), ("by_hand", ["0 2-3 bind:4"]), ("quota", ["2"]), ("cgroup", ["0 8-11 default 2", "1 12-15 prefer:3 2"])])
def test_the_kernel_shows_the_binding(guest, case, lines):
    assert (sorted(guest[case][0]), guest[case][1]) == (lines, 0)


def test_each_task_has_its_slots_cpus_and_memory(guest):
    assert len(guest["tasks"][0]) == 8 and sorted(set(guest["tasks"][0])) == DOMAINS


def test_check_agrees(guest):
    result = json.loads("".join(guest["check"][0]))
    assert result["ok"] and [rank["found"]["memory"] for rank in result["groups"][0]["ranks"]] == [f"prefer:{node}" for node in range(4)]
    assert guest["masked_check"][1] == 0


def test_check_fails_on_a_wrong_memory_binding(guest):
    assert guest["wrong"][1] == 1 and any("has memory bind:4, not the planned prefer:0-1" in line for line in guest["wrong"][0])


def test_a_node_that_matches_needs_no_probe(guest):
    assert len(guest["table"][0]) == 4 and "planning anew" not in "".join(guest["table"][0])


def test_a_parent_cgroups_limit_sets_the_budget(guest):
    assert [rank["memory_mib"] for rank in json.loads("".join(guest["cgroup_plan"][0]))["ranks"]] == [100, 100]


def test_unequal_parts_share_no_core(guest):
    rows = [line.split() for line in sorted(guest["together"][0])]
    cpus = [cpu for row in rows for part in row[1].split(",") for cpu in range(int(part.split("-")[0]), int(part.split("-")[-1]) + 1)]
    assert [row[-1] for row in rows] == list("3311") and sorted(cpus) == list(range(16))


def test_remote_pages_are_found_and_the_suggestion_cures_it(guest):
    assert guest["remote"] == (["remote-memory"], 0) and guest["remote_cured"] == ([], 0)


def test_under_yama_an_ordinary_user_gets_a_stack_or_the_reason(guest):
    assert guest["yama"][1] == 124 and "sleep_until" in guest["yama"][0]
    assert "workload is sleeping" in "".join(guest["yama_script"][0]) and "ptrace_scope 1" in "".join(guest["yama_script"][0])
