#include <sys/syscall.h>

#include <map>

#include "sys/process.hpp"

namespace launch::sys {

std::string system_call_name(std::int64_t number) {
  // clang-format off
  static const std::map<std::int64_t, const char*> names = {
      {SYS_read, "read"}, {SYS_write, "write"}, {SYS_readv, "readv"},
      {SYS_writev, "writev"}, {SYS_pread64, "pread64"}, {SYS_pwrite64, "pwrite64"},
      {SYS_openat, "openat"}, {SYS_close, "close"}, {SYS_fsync, "fsync"},
      {SYS_flock, "flock"}, {SYS_fcntl, "fcntl"}, {SYS_ioctl, "ioctl"},
      {SYS_futex, "futex"}, {SYS_nanosleep, "nanosleep"}, {SYS_clock_nanosleep, "clock_nanosleep"},
      {SYS_restart_syscall, "restart_syscall"}, {SYS_sched_yield, "sched_yield"}, {SYS_ppoll, "ppoll"},
      {SYS_pselect6, "pselect6"}, {SYS_epoll_pwait, "epoll_pwait"}, {SYS_wait4, "wait4"},
      {SYS_waitid, "waitid"}, {SYS_rt_sigsuspend, "rt_sigsuspend"}, {SYS_rt_sigtimedwait, "rt_sigtimedwait"},
      {SYS_accept, "accept"}, {SYS_accept4, "accept4"}, {SYS_connect, "connect"},
      {SYS_recvfrom, "recvfrom"}, {SYS_recvmsg, "recvmsg"}, {SYS_sendto, "sendto"},
      {SYS_sendmsg, "sendmsg"}, {SYS_io_getevents, "io_getevents"},
#ifdef SYS_semop  // ppc64le lacks it.
      {SYS_semop, "semop"}, {SYS_semtimedop, "semtimedop"},
#endif
#ifdef SYS_poll  // aarch64 has none of these.
      {SYS_poll, "poll"}, {SYS_select, "select"}, {SYS_epoll_wait, "epoll_wait"}, {SYS_pause, "pause"},
#endif
  };
  // clang-format on
  const auto name = names.find(number);
  return name == names.end() ? "system call " + std::to_string(number) : name->second;
}

}  // namespace launch::sys
