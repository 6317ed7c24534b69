/* usage: workload SECONDS [THREADS [MIB [CHILDREN]]]
 * Keeps THREADS threads busy while it holds MIB of memory, which its sleeping CHILDREN share. THREADS is a number,
 * "omp" for OMP_NUM_THREADS, "first" for one in rank 0 and none in the others, "idle:N" for N threads that sleep,
 * or "work:N" for N threads that each use SECONDS of CPU time, however long they have to wait for it. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { most_threads = 256, page_bytes = 4096 };

static double seconds_of(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double now(void) { return seconds_of(CLOCK_MONOTONIC); }

static void* work_for(void* seconds) {
  while (seconds_of(CLOCK_THREAD_CPUTIME_ID) < *(double*)seconds) continue;
  return NULL;
}

static void* spin_until(void* end) {
  while (now() < *(double*)end) continue;
  return NULL;
}

static void* sleep_until(void* end) {
  while (now() < *(double*)end) usleep(100000);
  return NULL;
}

static int variable(const char* name) { return getenv(name) == NULL ? 0 : atoi(getenv(name)); }

int main(int argc, char** argv) {
  const char* kind = argc > 2 ? argv[2] : "omp";
  const int sleeps = strncmp(kind, "idle:", 5) == 0;
  const int works = strncmp(kind, "work:", 5) == 0;
  const int count = strcmp(kind, "omp") == 0     ? variable("OMP_NUM_THREADS")
                    : strcmp(kind, "first") == 0 ? variable("LAUNCH_RANK") == 0
                                                 : atoi(sleeps || works ? kind + 5 : kind);
  if (argc < 2 || count > most_threads) return 2;
  const size_t bytes = argc > 3 ? (size_t)atoi(argv[3]) << 20 : 0;
  volatile char* memory = malloc(bytes + 1);
  for (size_t at = 0; at < bytes; at += page_bytes) memory[at] = 1;
  double seconds = atof(argv[1]);
  double end = now() + seconds;
  for (int children = argc > 4 ? atoi(argv[4]) : 0; children > 0; --children) {
    if (fork() == 0) _exit(sleep_until(&end) != NULL);
  }
  pthread_t threads[most_threads];
  void* (*const timed)(void*) = sleeps ? sleep_until : spin_until;
  for (int i = 0; i < count; ++i) pthread_create(&threads[i], NULL, works ? work_for : timed, works ? &seconds : &end);
  for (int i = 0; i < count; ++i) pthread_join(threads[i], NULL);
  sleep_until(&end);
  while (wait(NULL) > 0) continue;
  free((char*)memory);
  return 0;
}
