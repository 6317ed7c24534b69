"""Adds up squares on a Dask cluster that is made of the job's ranks."""
import os

from dask.distributed import Client
from dask_mpi import initialize


def main() -> None:
    initialize(nthreads=int(os.environ["OMP_NUM_THREADS"]), dashboard=False)
    client = Client()
    print("sum", sum(client.gather(client.map(lambda x: x * x, range(100)))))


if __name__ == "__main__":
    main()
