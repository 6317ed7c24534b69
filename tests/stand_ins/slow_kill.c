/* Preloaded into a real slurmd, it stands in for a busy node: slurmstepd loses the CPU for a second after the first
 * SIGTERM that it sends. It spins, since a thread that waits for a CPU counts as running. */
#define _GNU_SOURCE
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int kill(pid_t pid, int sig) {
  static int has_stalled;
  const int result = (int)syscall(SYS_kill, pid, sig);
  if (sig == SIGTERM && !has_stalled && strstr(program_invocation_name, "slurmstepd") != NULL) {
    has_stalled = 1;
    const double end = seconds() + 1;
    while (seconds() < end) continue;
  }
  return result;
}
