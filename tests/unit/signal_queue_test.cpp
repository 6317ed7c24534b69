#include <gtest/gtest.h>

#include <csignal>

#include "sys/children.hpp"
#include "sys/process.hpp"
#include "sys/signals.hpp"

namespace launch {
namespace {

TEST(SignalQueue, LeavesASignalThatComesWhileOthersAreHandledForTheNextTurn) {
  // In a process of its own, since signals stay held for good.
  sys::Children process(sys::Children::Reach::children);
  const int pid = process.fork([] {
    sys::SignalQueue queue({SIGTERM, SIGUSR1});
    sys::send_signal(sys::own_pid(), SIGTERM);
    sys::send_signal(sys::own_pid(), SIGUSR1);
    int handled = 0;
    for (const sys::Signal& signal : queue.take_waiting()) {
      sys::send_signal(sys::own_pid(), signal.number);
      ++handled;
    }
    return handled == 2 && queue.take_waiting().size() == 2 && queue.take_waiting().empty() ? 0 : 1;
  });

  EXPECT_EQ(sys::wait_for(pid).status(), 0);
}

}  // namespace
}  // namespace launch
