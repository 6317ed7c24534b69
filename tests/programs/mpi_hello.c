/* Prints its rank and the size of its world; given a name, also MPI_APPNUM. ABORT_RANK aborts with 9, and LEAVE_RANK
 * skips MPI_Finalize. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char** argv) {
  int rank = 0;
  int size = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  printf("rank %d of %d\n", rank, size);
  int* part = NULL;
  int has_part = 0;
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, (void*)&part, &has_part);
  if (argc > 1) printf("%s %d has APPNUM %d\n", argv[1], rank, has_part ? *part : -1);
  fflush(stdout);
  if (getenv("ABORT_RANK") != NULL && rank == atoi(getenv("ABORT_RANK"))) MPI_Abort(MPI_COMM_WORLD, 9);
  if (getenv("LEAVE_RANK") != NULL && rank == atoi(getenv("LEAVE_RANK"))) return 0;
  MPI_Finalize();
  return 0;
}
