"""scripts/test-gpu itself: without a GPU, and against an imitation of NVIDIA's driver."""
import os
import subprocess

import pytest
from conftest import LAUNCH, ROOT, TESTS, need

SCRIPT = ROOT / "scripts/test-gpu"

NVIDIA_SMI = """
report() {
  for ((gpu = 0; gpu < STAND_IN_GPUS; gpu++)); do
    percent=0
    [[ ! -e ~/busy.$gpu ]] || percent=100
    case $1 in
    -L) echo "GPU $gpu: Imitation (UUID: GPU-$gpu)" ;;
    *=index,pci.bus_id) echo "$gpu, 00000000:A$gpu:00.0" ;;
    *=pci.bus_id,memory.total) echo "00000000:A$gpu:00.0, 40960" ;;
    *) echo "$gpu, 00000000:A$gpu:00.0, GPU-$gpu, $percent, 900, 40960, 70.5" ;;
    esac
  done
}
report "$1"
while [[ $* == *" -l "* ]] && sleep 0.2; do report "$1"; done
"""


def imitate_driver(launch, gpus):
    """The user's commands see the imitation's /proc/driver, in a mount namespace of their own."""
    need(os.geteuid() == 0, "mounting over /proc/driver needs root")
    for gpu in range(gpus):
        launch.write(f"driver/nvidia/gpus/0000:a{gpu}:00.0/information", f"GPU UUID: GPU-{gpu}\nDevice Minor: {gpu}\n")
    launch.prefix = ["unshare", "--mount", "sh", "-c", 'mount --bind driver /proc/driver && exec "$@"', "sh"]
    launch.command("nvidia-smi", NVIDIA_SMI)
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", launch.bin / "libcuda.so.1", TESTS / "stand_ins/libcuda.c"], check=True)
    launch.env.update(STAND_IN_GPUS=str(gpus), LD_LIBRARY_PATH=str(launch.bin))


def test_without_a_driver_it_skips_and_says_why(launch):
    launch.only("bash", "dirname", "realpath")
    assert launch.run(SCRIPT).stdout.startswith("test-gpu: skipped: nvidia-smi is not on PATH")


def test_without_a_gpu_it_skips_and_says_why(launch):
    launch.command("nvidia-smi", "echo No devices were found; exit 6")
    assert launch.run(SCRIPT).stdout == "test-gpu: skipped: nvidia-smi finds no GPU: No devices were found\n"


def test_a_broken_driver_is_no_reason_to_skip(launch):
    launch.command("nvidia-smi", "echo Driver/library version mismatch; exit 18")
    assert "version mismatch" in launch.run(SCRIPT, status=1).stderr


@pytest.mark.parametrize("gpus", [1, 2])
def test_it_passes_against_an_imitated_driver(launch, gpus):
    imitate_driver(launch, gpus)
    assert launch.run(SCRIPT, LAUNCH).stdout.endswith("test-gpu: passed\n")
