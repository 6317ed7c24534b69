/* Preloaded into a real slurmd with proctrack/linuxproc, it applies the rule of proctrack/cgroup, which needs a cgroup
 * of its own: slurmstepd sends any signal but SIGKILL only to its own children. */
#define _GNU_SOURCE
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int is_own_child(pid_t pid) {
  char text[1024];
  snprintf(text, sizeof text, "/proc/%d/stat", pid);
  FILE* file = fopen(text, "r");
  if (file == NULL) return 0;
  const char* name_end = fgets(text, sizeof text, file) != NULL ? strrchr(text, ')') : NULL;
  fclose(file);
  int parent = 0;
  return name_end != NULL && sscanf(name_end, ") %*c %d", &parent) == 1 && parent == getpid();
}

int kill(pid_t pid, int sig) {
  const int is_filtered =
      pid > 0 && sig != 0 && sig != SIGKILL && strstr(program_invocation_name, "slurmstepd") != NULL;
  if (is_filtered && !is_own_child(pid)) return 0;
  return (int)syscall(SYS_kill, pid, sig);
}
