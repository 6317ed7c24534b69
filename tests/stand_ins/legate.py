"""Legate's driver, reduced to the options that launch uses. It starts ranks as Legate does, and binds their CPUs and memory if STAND_IN_BINDS is set."""
import argparse
import json
import os
import shlex
import sys

if sys.argv[1:] == ["--info"]:
    print(f"Legate build configuration:\n  use_openmp : {os.environ.get('STAND_IN_OPENMP', 'True')}\n"
          f"  use_cuda     :   {os.environ.get('STAND_IN_CUDA', 'True')}")
    sys.exit()

parser = argparse.ArgumentParser(allow_abbrev=False)
for name in "nodes ranks-per-node cpus gpus omps ompthreads sysmem numamem fbmem".split():
    parser.add_argument(f"--{name}", type=int)
for name in "launcher logdir logging cpu-bind mem-bind gpu-bind nic-bind".split():
    parser.add_argument(f"--{name}")
for name in "launcher-extra", "wrapper":
    parser.add_argument(f"--{name}", action="append", default=[])
for name in "verbose", "log-to-file", "profile":
    parser.add_argument(f"--{name}", action="store_true")
parser.add_argument("command", nargs=argparse.REMAINDER)
args = parser.parse_args()

assert os.path.isdir(args.logdir)
if args.launcher == "none" and args.nodes * args.ranks_per_node > 1:
    for what, names in {"rank": "OMPI_COMM_WORLD_RANK PMI_RANK MV2_COMM_WORLD_RANK SLURM_PROCID",
                        "local rank": "OMPI_COMM_WORLD_LOCAL_RANK MPI_LOCALRANKID PMI_LOCAL_RANK MV2_COMM_WORLD_LOCAL_RANK SLURM_LOCALID",
                        "size": "OMPI_COMM_WORLD_SIZE MV2_COMM_WORLD_SIZE SLURM_NTASKS"}.items():
        assert any(name in os.environ for name in names.split()), f"Legate cannot find the {what}"
total, each = str(args.nodes * args.ranks_per_node), str(args.ranks_per_node)
launcher = {"none": [], "srun": ["srun", "-n", total, "--ntasks-per-node", each],
            "jsrun": ["jsrun", "-n", str(args.nodes), "-r", "1", "-a", each, "-c", "ALL_CPUS", "-g", "ALL_GPUS", "-b", "none"]}[args.launcher]
if os.environ.get("STAND_IN_BINDS"):
    args.wrapper.insert(0, f"launch bind --cpus {args.cpu_bind} --mems {args.mem_bind} --")
os.environ["LEGATE_FLAGS"] = json.dumps(vars(args))
argv = [*launcher, *(word for text in args.launcher_extra + args.wrapper for word in shlex.split(text)), sys.executable, *args.command]
os.execvp(argv[0], argv)
