/* Rank 2 waits for a message that nobody sends, and the others wait for rank 2. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

static void await_halo(void) {
  int value = 0;
  MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void end_time_step(void) { MPI_Barrier(MPI_COMM_WORLD); }

int main(int argc, char** argv) {
  int rank = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  sleep(2); /* Open MPI can crash in a rank that gets a message while it is still in MPI_Init. */
  printf("rank %d is ready\n", rank);
  fflush(stdout);
  if (rank == 2) await_halo();
  end_time_step();
  MPI_Finalize();
  return 0;
}
