/* usage: workload SECONDS [THREADS [MIB [CHILDREN]]]
 * Keeps THREADS threads busy while it holds MIB of memory, which its sleeping CHILDREN share. THREADS is a number,
 * "omp" for OMP_NUM_THREADS, "first" for one in rank 0 and none in the others, "idle:N" for N threads that sleep,
 * or "relay:N" for N busy threads, each of which starts another in its place after 10 ms of work. A relay
 * also goes on until it has had half a second of CPU time: a watcher on its core gets a turn only as often as they do.
 */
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

static int relay_goes_on(double end) { return now() < end || seconds_of(CLOCK_PROCESS_CPUTIME_ID) < 0.5; }

static void* work_and_hand_over(void* end) {
  while (seconds_of(CLOCK_THREAD_CPUTIME_ID) < 0.01) continue;
  pthread_t next = 0;
  if (relay_goes_on(*(double*)end) && pthread_create(&next, NULL, work_and_hand_over, end) == 0) pthread_detach(next);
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
  const int relays = strncmp(kind, "relay:", 6) == 0;
  const int count = strcmp(kind, "omp") == 0     ? variable("OMP_NUM_THREADS")
                    : strcmp(kind, "first") == 0 ? variable("LAUNCH_RANK") == 0
                                                 : atoi(sleeps || relays ? strchr(kind, ':') + 1 : kind);
  if (argc < 2 || count > most_threads) return 2;
  const size_t bytes = argc > 3 ? (size_t)atoi(argv[3]) << 20 : 0;
  volatile char* memory = malloc(bytes + 1);
  for (size_t at = 0; at < bytes; at += page_bytes) memory[at] = 1;
  static double end; /* A relay's last thread may outlive this call. */
  end = now() + atof(argv[1]);
  for (int children = argc > 4 ? atoi(argv[4]) : 0; children > 0; --children) {
    if (fork() == 0) _exit(sleep_until(&end) != NULL);
  }
  pthread_t threads[most_threads];
  void* (*const timed)(void*) = sleeps ? sleep_until : spin_until;
  for (int i = 0; i < count; ++i) pthread_create(&threads[i], NULL, relays ? work_and_hand_over : timed, &end);
  for (int i = 0; i < count; ++i) pthread_join(threads[i], NULL);
  sleep_until(&end);
  while (relays && relay_goes_on(end)) usleep(100000);
  while (wait(NULL) > 0) continue;
  free((char*)memory);
  return 0;
}
