"""The checks of scripts/test-gpu: launch against nvidia-smi and CUDA, on one GPU or several.

GPUs are compared by PCI address, which does not depend on any mask or order. Only Python 3.6's own library is used.
"""
import json
import os
import subprocess
import sys
import tempfile
import time
from typing import Any, Dict, List, Optional

CUDA_RANK = [sys.executable, "-B", os.path.join(os.path.dirname(os.path.abspath(__file__)), "cuda_rank.py")]
# The ranks run on this node, even inside a job, and need no MPI.
HERE = ["--platform", "local", "--mpi", "none"]
PATIENCE_SECONDS = 120
LEAST_BUSY_SHARE = 0.5
MOST_IDLE_SHARE = 0.1


class Failure(Exception):
    pass


def expect_equal(what: str, found: Any, expected: Any) -> None:
    if found != expected:
        raise Failure(f"{what}: expected {expected}, but found {found}")


def output_of(argv: List[str]) -> str:
    result = subprocess.run(argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                            universal_newlines=True, timeout=PATIENCE_SECONDS)
    if result.returncode != 0:
        raise Failure(f"{' '.join(argv)} exited with status {result.returncode}:\n{result.stderr}")
    return result.stdout


def usual_address(address: str) -> str:
    """As the kernel writes it. nvidia-smi pads the domain to eight digits, and CUDA uses capitals."""
    domain, rest = address.strip().lower().split(":", 1)
    return f"{int(domain, 16):04x}:{rest}"


def gpus_by_rank(output: str) -> List[List[str]]:
    """What cuda_rank.py printed."""
    reports = [json.loads(line) for line in output.splitlines()]
    reports.sort(key=lambda report: report["rank"])
    return [[usual_address(address) for address in report["gpus"]] for report in reports]


def addresses_by_index() -> Dict[str, str]:
    listing = output_of(["nvidia-smi", "--query-gpu=index,pci.bus_id", "--format=csv,noheader"])
    rows = [line.split(",") for line in listing.splitlines()]
    return {index.strip(): usual_address(address) for index, address in rows}


class Checks:
    def __init__(self, launch: str, gpus: List[str]) -> None:
        self.launch = launch
        self.gpus = gpus  # Those that CUDA sees outside launch, which is fewer than nvidia-smi's under a mask.

    def plan(self, *options: str) -> List[List[Dict[str, str]]]:
        plan = json.loads(output_of([self.launch, "plan", "--json", *HERE, *options]))
        return [rank["gpus"] for rank in plan["ranks"]]

    def planned(self, *options: str) -> List[List[str]]:
        return [[gpu["pci"] for gpu in gpus] for gpus in self.plan(*options)]

    def seen(self, *options: str) -> List[List[str]]:
        return gpus_by_rank(output_of([self.launch, *HERE, *options, *CUDA_RANK, "show"]))

    def the_plan_agrees_with_nvidia_smi(self) -> None:
        planned = [gpu for gpus in self.plan("1:gpu") for gpu in gpus]
        expect_equal("the plan's GPUs", sorted(str(gpu["pci"]) for gpu in planned), sorted(self.gpus))
        listed = addresses_by_index()
        for gpu in planned:
            if gpu["id"].isdigit():
                expect_equal(f"the address of GPU {gpu['id']}", gpu["pci"], listed.get(gpu["id"]))

    def each_rank_sees_its_own_gpu(self) -> None:
        expect_equal("each rank's GPUs", self.seen("1:gpu"), self.planned("1:gpu"))

    def a_lone_rank_sees_every_gpu(self) -> None:
        expect_equal("the rank's GPUs", sorted(self.seen("1:1")[0]), sorted(self.gpus))

    def with_all_visible_the_local_rank_picks_the_planned_gpu(self) -> None:
        options = ["--gpu-visibility", "all", "1:gpu"]
        in_rank_order = [gpus[0] for gpus in self.planned(*options)]
        expect_equal("each rank's GPUs", self.seen(*options), [in_rank_order] * len(self.gpus))

    def no_gpu_hides_them_all(self) -> None:
        expect_equal("the rank's GPUs", self.seen("--no-gpu", "1:1"), [[]])

    def each_of_two_slots_has_its_planned_gpus(self) -> None:
        """The tasks wait for each other, so each runs in a slot of its own. With one GPU, the slots share it."""
        output = output_of([self.launch, *HERE, "--grid", "n=1-2", "1:2", *CUDA_RANK, "meet", "2"])
        expect_equal("each slot's GPUs", sorted(gpus_by_rank(output)), sorted(self.planned("1:2")))

    def usage_tells_a_busy_gpu_from_an_idle_one(self) -> None:
        if len(self.gpus) > 1:
            self.measure(ranks=2, busy_rank=1)
        else:
            self.measure(ranks=1, busy_rank=None)
            self.measure(ranks=1, busy_rank=0)

    def measured_states(self, run_name: str) -> Dict[str, str]:
        """Each GPU's name in `launch usage`, with "busy", "idle" or else its busy share."""
        report = json.loads(output_of([self.launch, "usage", "--json", run_name]))
        states = {}
        for group in report["gpus"]:
            share = group["busy_share"]
            state = f"busy share {share}"
            if share is not None and share >= LEAST_BUSY_SHARE:
                state = "busy"
            if share is not None and share <= MOST_IDLE_SHARE:
                state = "idle"
            states.update({name: state for name in group["names"]})
        return states

    def wait_for_states(self, run: "subprocess.Popen[bytes]", run_name: str, expected: Dict[str, str]) -> None:
        """A GPU is idle while CUDA starts, so its mean needs some time to rise."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while run.poll() is None and time.monotonic() < deadline:
            try:
                if self.measured_states(run_name) == expected:
                    return
            except Failure:
                pass  # Nothing has been measured yet. A lasting failure shows again after the run.
            time.sleep(0.5)

    def measure(self, ranks: int, busy_rank: Optional[int]) -> None:
        options = ["--gpus-per-rank", "1", f"1:{ranks}"]
        expected = {}
        for rank, gpus in enumerate(self.plan(*options)):
            name = gpus[0]["id"][:12]  # usage shortens a UUID.
            expected[name] = "busy" if rank == busy_rank else "idle"

        run_name = f"load-{busy_rank}"
        stop_file = os.path.abspath(f"{run_name}.stop")
        argv = [self.launch, *HERE, "--quiet", "--job-name", run_name, *options, *CUDA_RANK, "load", str(busy_rank), stop_file]
        run = subprocess.Popen(argv, stdin=subprocess.DEVNULL)
        try:
            self.wait_for_states(run, run_name, expected)
        finally:
            open(stop_file, "w").close()
        expect_equal("the run's status", run.wait(PATIENCE_SECONDS), 0)
        expect_equal("the GPUs in launch usage", self.measured_states(run_name), expected)

    def run_all(self) -> int:
        """Returns how many checks failed."""
        failures = 0
        for check in (self.the_plan_agrees_with_nvidia_smi, self.each_rank_sees_its_own_gpu, self.a_lone_rank_sees_every_gpu,
                      self.with_all_visible_the_local_rank_picks_the_planned_gpu, self.no_gpu_hides_them_all,
                      self.each_of_two_slots_has_its_planned_gpus, self.usage_tells_a_busy_gpu_from_an_idle_one):
            title = check.__name__.replace("_", " ")
            try:
                check()
                print(f"ok: {title}", flush=True)
            except (Failure, subprocess.TimeoutExpired) as failure:
                print(f"FAILED: {title}\n  {failure}", flush=True)
                failures += 1
        return failures


def isolate(directory: str) -> None:
    """Keeps the user's settings out of the runs, and the runs out of the user's history."""
    for name in [name for name in os.environ if name.startswith("LAUNCH_")]:
        del os.environ[name]
    for name in "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME":
        os.environ[name] = os.path.join(directory, name.lower())
    os.environ["LAUNCH_OUTPUT_DIR"] = directory
    os.chdir(directory)


def main(launch: str) -> int:
    # launch reads the numbers of an inherited mask in PCI order. It has to set that order for its ranks by itself.
    order = os.environ.get("CUDA_DEVICE_ORDER", "PCI_BUS_ID")
    try:
        gpus = gpus_by_rank(output_of(["env", f"CUDA_DEVICE_ORDER={order}", *CUDA_RANK, "show"]))[0]
    except Failure as failure:
        print(f"test-gpu: error: nvidia-smi lists a GPU, but CUDA does not work: {failure}", file=sys.stderr)
        return 1
    if not gpus:
        print(f"test-gpu: skipped: CUDA sees no GPU, with CUDA_VISIBLE_DEVICES={os.environ.get('CUDA_VISIBLE_DEVICES')}")
        return 0

    print(f"test-gpu: CUDA sees {', '.join(gpus)}", flush=True)
    with tempfile.TemporaryDirectory(prefix="launch-test-gpu.") as directory:
        isolate(directory)
        failures = Checks(launch, gpus).run_all()
    print(f"test-gpu: {failures} of the checks failed" if failures else "test-gpu: passed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
