/* A threaded Jacobi sweep over a grid that is split among the ranks, for the benchmark. */
#include <mpi.h>
#include <stddef.h>
#include <stdlib.h>

enum { columns = 1024, all_rows = 512, sweeps = 1500 };

int main(int argc, char** argv) {
  int rank = 0;
  int size = 0;
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const ptrdiff_t rows = all_rows / size;
  const int above = (rank + size - 1) % size;
  const int below = (rank + 1) % size;
  double* now = malloc(sizeof(double) * (rows + 2) * columns);
  double* next = malloc(sizeof(double) * (rows + 2) * columns);
  for (ptrdiff_t i = 0; i < (rows + 2) * columns; ++i) now[i] = next[i] = (double)(1 + i % 7);
  for (int sweep = 0; sweep < sweeps; ++sweep) {
    MPI_Sendrecv(now + columns, columns, MPI_DOUBLE, above, 0, now + (rows + 1) * columns, columns, MPI_DOUBLE, below,
                 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(now + rows * columns, columns, MPI_DOUBLE, below, 1, now, columns, MPI_DOUBLE, above, 1,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
#pragma omp parallel for
    for (ptrdiff_t row = 1; row <= rows; ++row) {
      for (ptrdiff_t i = row * columns + 1; i < (row + 1) * columns - 1; ++i)
        next[i] = (now[i - 1] + now[i + 1] + now[i - columns] + now[i + columns]) / 4;
    }
    double* done = now;
    now = next;
    next = done;
  }
  MPI_Finalize();
  return now[columns + 1] > 0 ? 0 : 1;
}
