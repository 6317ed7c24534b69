"""Says which rank it is, and what it was given."""
import os
import socket


def main() -> None:
    rank, size = os.environ.get("LAUNCH_RANK", "0"), os.environ.get("LAUNCH_SIZE", "1")
    cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))))
    gpus = os.environ.get("CUDA_VISIBLE_DEVICES") or os.environ.get("ROCR_VISIBLE_DEVICES") or "none"
    print(f"rank {rank} of {size} on {socket.gethostname()}: CPUs {cpus}, GPUs {gpus}")


if __name__ == "__main__":
    main()
