"""A Slurm that confines its jobs by cgroups, affinity and devices, on four NUMA domains. scripts/test-debian13 runs these."""
import json
import os
import subprocess

import pytest
from conftest import LAUNCH, TESTS

pytestmark = pytest.mark.extra

SCRIPT = r"""
cat >where <<'END'
#!/bin/sh
# With a word, waits until four ranks have been given it.
[ $# = 0 ] || { touch "$1.$$"; until [ "$(ls "$1".* | wc -l)" = 4 ]; do sleep 0.5; done; }
echo "$LAUNCH_RANK $(grep Cpus_allowed_list /proc/self/status | cut -f2) $(sed -n 's/^[0-9a-f]* \(.*\) stack.*/\1/p' /proc/self/numa_maps | tr -d ' ') $CUDA_VISIBLE_DEVICES"
END
chmod +x where
export LAUNCH_QUIET=1 LAUNCH_OUTPUT_SHARED=1
case_() { echo "== $1"; shift; timeout -k 5 300 "$@" 2>&1; echo "status $?"; }
case_ whole launch 1:4 ./where
case_ neighbours sh -c 'launch 1/2:2 ./where jobs & launch 1/2:2 ./where jobs && wait $!'
case_ steps launch --runtime none 1 sh -c 'launch --mem 500M 1/2:2 ./where steps & launch --mem 500M 1/2:2 ./where steps && wait $!'
case_ numa launch --runtime none 1 launch 1:numa ./where
case_ numa_from_login launch 1:numa ./where
case_ numa_in_salloc salloc -Q --exclusive --mem 0 --gpus-per-node 4 launch 1:numa ./where
case_ tune sh -c 'launch --json tune 1 --no-gpu --no-openmp --metric "(7)" sh -c "[ \$LAUNCH_SIZE = 4 ] && echo 7" | tr -d " \n"; echo'
case_ memory launch --mem 100M 1/4 python3 -c 'x = b"x" * (400 << 20)'

cat >saver <<'END'
#!/bin/sh
# Notes each signal. After the first, it takes longer to save than launch itself would allow.
trap 'echo TERM >>"$1"; signalled=1' TERM
trap 'echo USR1 >>"$1"; signalled=1' USR1
touch "$1"
until [ "$signalled" ]; do sleep 5 & wait; done
sleep 4
echo saved >>"$1"
END
cat >signalled <<'END'
#!/bin/sh
# signalled FILE SCANCEL-OPTION LAUNCH-WORD...
file=$1 option=$2
shift 2
job=$(launch --no-wait --mem 200M "$@") || exit
until [ -e "$file" ]; do sleep 2; done
scancel "$option" "$job"
launch wait "$job" 2>/dev/null
status=$?
cat "$file"
exit $status
END
chmod +x saver signalled
# They mostly wait, so they run side by side.
signal_case() { case_ "$1" signalled "$@" >"$1.case" & }
signal_case rank_cancelled --quiet 1/8 saver rank_cancelled
signal_case rank_signalled --signal=USR1 1/8 saver rank_signalled
signal_case task_cancelled --quiet 1/8 --grid n=1 saver task_cancelled %%n%%
signal_case script_cancelled --quiet 1/8 --runtime none saver script_cancelled
wait
cat ./*.case
"""


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    """Each case's lines and status, from one boot."""
    if "TEST_IMAGE" not in os.environ:
        pytest.skip("needs the Debian 13 image and the static binary, which scripts/test-debian13 makes")
    directory = tmp_path_factory.mktemp("guest")
    (directory / "script").write_text(SCRIPT)
    (directory / "launch").symlink_to(LAUNCH)
    argv = [TESTS / "tools/slurm-guest", os.environ["TEST_IMAGE"], os.environ["TEST_KERNEL"], directory / "script", directory / "launch"]
    cases = [case.splitlines() for case in subprocess.run(argv, text=True, stdout=subprocess.PIPE, check=True).stdout.split("== ")[1:]]
    return {lines[0]: (lines[1:-1], int(lines[-1].split()[1])) for lines in cases}


@pytest.mark.parametrize("case", ["whole", "numa", "numa_from_login", "numa_in_salloc"])
def test_each_rank_has_a_domain_and_a_gpu(guest, case):
    assert (sorted(guest[case][0]), guest[case][1]) == ([f"{n} {4 * n}-{4 * n + 3} prefer:{n} {n}" for n in range(4)], 0)


@pytest.mark.parametrize("case", ["neighbours", "steps"])
def test_halves_of_a_node_do_not_meet(guest, case):
    lines, status = guest[case]
    assert (sorted(line.split()[1:3] for line in lines), status) == (sorted([f"{4 * n}-{4 * n + 3}", f"prefer:{n}"] for n in range(4)), 0)
    assert sorted(line.split()[3] for line in lines) == list("0011")


def test_tuning_finds_the_domains_that_slurm_does_not_know(guest):
    result = json.loads(guest["tune"][0][-1])
    assert [candidate["spec"] for candidate in result["candidates"]] == ["1:1", "1:2", "1:4", "1:8"] and result["fastest"]["spec"] == "1:4"


def test_running_out_of_memory_is_called_that(guest):
    assert guest["memory"][1] == 137 and "out of memory" in guest["memory"][0][-1]


@pytest.mark.parametrize("case", ["rank_cancelled", "task_cancelled", "script_cancelled"])
def test_a_cancelled_program_gets_one_sigterm_and_time_to_save(guest, case):
    """proctrack/cgroup signals only the first process of each task, which is launch's."""
    assert guest[case] == (["TERM", "saved"], 143)


def test_a_users_signal_reaches_the_program(guest):
    assert guest["rank_signalled"] == (["USR1", "saved"], 0)
