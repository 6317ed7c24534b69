#include "sys/run_clock.hpp"

#include <gtest/gtest.h>

#include <csignal>

#include "sys/children.hpp"
#include "sys/host.hpp"
#include "sys/process.hpp"

namespace launch {
namespace {

TEST(RunClock, LeavesOutASuspensionWhoseSigcontIsStillUnread) {
  // In a process of its own, since signals stay held for good.
  sys::Children process(sys::Children::Reach::children);
  const int pid = process.fork([] {
    const sys::SignalQueue held({SIGCONT});
    sys::RunClock clock;
    clock.now();
    sys::wait_to_read({}, 1.2);
    sys::send_signal(sys::own_pid(), SIGCONT);
    clock.now();
    return clock.suspended_seconds() > 0.6 ? 0 : 1;
  });

  EXPECT_EQ(sys::wait_for(pid).status(), 0);
}

}  // namespace
}  // namespace launch
