// Iterates over a value that every rank contributes to, and saves it after each step, so that a second start resumes.
// usage: checkpointing STATE-FILE STEPS. It waits at the middle step for as long as a file named "hold" exists.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct state {
  unsigned long step;
  unsigned long value;
};

static struct state load(const char* path) {
  struct state state = {0, 1};
  FILE* file = fopen(path, "rb");
  if (file != NULL && (fread(&state, sizeof state, 1, file) != 1 || fclose(file) != 0)) MPI_Abort(MPI_COMM_WORLD, 3);
  return state;
}

static void save(const char* path, struct state state) {
  FILE* file = fopen("state.new", "wb");
  if (file == NULL || fwrite(&state, sizeof state, 1, file) != 1 || fclose(file) != 0 || rename("state.new", path) != 0)
    MPI_Abort(MPI_COMM_WORLD, 3);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const unsigned long steps = strtoul(argv[2], NULL, 10);
  struct state state = load(argv[1]);
  // Rank 0 makes every connection. Under srun 22.05, Open MPI 4.1 over TCP crashes or hangs in about one run of 100
  // where the other ranks connect to it first.
  MPI_Bcast(&state, sizeof state, MPI_BYTE, 0, MPI_COMM_WORLD);
  if (rank == 0) printf("from step %lu\n", state.step);
  fflush(stdout);
  while (state.step < steps) {
    const unsigned long own = (state.value * (unsigned long)(rank + 31) + state.step) % 1000003;
    // In MPI_Allreduce two ranks connect to each other at once, which Open MPI 4.1 over TCP does not always survive.
    MPI_Reduce(&own, &state.value, 1, MPI_UNSIGNED_LONG, MPI_SUM, 0, MPI_COMM_WORLD);
    MPI_Bcast(&state.value, 1, MPI_UNSIGNED_LONG, 0, MPI_COMM_WORLD);
    ++state.step;
    if (rank == 0) save(argv[1], state);
    if (rank == 0 && state.step == steps / 2) puts("halfway");
    fflush(stdout);
    while (state.step == steps / 2 && access("hold", F_OK) == 0) usleep(50000);
  }
  if (rank == 0) printf("result %lu\n", state.value);
  MPI_Finalize();
  return 0;
}
