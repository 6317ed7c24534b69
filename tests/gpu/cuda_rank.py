"""The program of a rank or task in scripts/test-gpu. It calls the driver's libcuda, and needs no CUDA toolkit.

    cuda_rank.py show              prints what CUDA sees
    cuda_rank.py meet COUNT        does that once COUNT tasks are running at the same time
    cuda_rank.py load RANK FILE    until FILE exists, keeps the GPU of that rank busy and the others idle
"""
import ctypes
import json
import os
import sys
import time
from typing import Any, List

CUDA_ERROR_NO_DEVICE = 100

# Spins for a number of clock cycles. The driver compiles PTX for whichever GPU it has.
SPIN_PTX = b"""
.version 6.0
.target sm_50
.address_size 64

.visible .entry spin(.param .u64 cycles)
{
    .reg .pred %is_early;
    .reg .u64 %now, %end;
    ld.param.u64 %end, [cycles];
    mov.u64 %now, %clock64;
    add.u64 %end, %end, %now;
again:
    mov.u64 %now, %clock64;
    setp.lt.u64 %is_early, %now, %end;
    @%is_early bra again;
    ret;
}
"""
SPIN_CYCLES = 50_000_000  # Some 30 ms: long beside a kernel's start, and short enough for a GPU that has a display.

libcuda = ctypes.CDLL("libcuda.so.1")


def call(function: str, *arguments: Any) -> None:
    status = getattr(libcuda, function)(*arguments)
    if status != 0:
        sys.exit(f"{function} failed with CUDA error {status}")


def device_at(ordinal: int) -> ctypes.c_int:
    device = ctypes.c_int()
    call("cuDeviceGet", ctypes.byref(device), ordinal)
    return device


def visible_addresses() -> List[str]:
    """The PCI address of each GPU that CUDA sees, in CUDA's order."""
    if libcuda.cuInit(0) == CUDA_ERROR_NO_DEVICE:
        return []
    call("cuInit", 0)
    count = ctypes.c_int()
    call("cuDeviceGetCount", ctypes.byref(count))
    addresses = []
    for ordinal in range(count.value):
        text = ctypes.create_string_buffer(32)
        call("cuDeviceGetPCIBusId", text, len(text), device_at(ordinal))
        addresses.append(text.value.decode())
    return addresses


def show() -> None:
    report = {"rank": int(os.environ.get("LAUNCH_RANK", "0")), "gpus": visible_addresses()}
    os.write(1, (json.dumps(report) + "\n").encode())


def meet(count: int) -> None:
    os.makedirs("met", exist_ok=True)
    open(os.path.join("met", os.environ["LAUNCH_TASK"]), "w").close()
    while len(os.listdir("met")) < count:
        time.sleep(0.05)


def spin_until(stop_file: str) -> None:
    context = ctypes.c_void_p()
    module = ctypes.c_void_p()
    kernel = ctypes.c_void_p()
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device_at(0))
    call("cuCtxSetCurrent", context)
    call("cuModuleLoadData", ctypes.byref(module), SPIN_PTX)
    call("cuModuleGetFunction", ctypes.byref(kernel), module, b"spin")

    cycles = ctypes.c_uint64(SPIN_CYCLES)
    parameters = (ctypes.c_void_p * 1)(ctypes.addressof(cycles))
    grid = block = (1, 1, 1)
    while not os.path.exists(stop_file):
        call("cuLaunchKernel", kernel, *grid, *block, 0, None, parameters, None)
        call("cuCtxSynchronize")


def load(busy_rank: str, stop_file: str) -> None:
    if os.environ["LAUNCH_RANK"] == busy_rank:
        spin_until(stop_file)
    while not os.path.exists(stop_file):
        time.sleep(0.05)


def main(action: str, *arguments: str) -> None:
    if action == "load":
        load(*arguments)
        return
    if action == "meet":
        meet(int(arguments[0]))
    show()


if __name__ == "__main__":
    main(*sys.argv[1:])
