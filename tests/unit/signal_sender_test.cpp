#include "sys/signal_sender.hpp"

#include <gtest/gtest.h>

#include <atomic>
#include <future>
#include <thread>

#include "sys/host.hpp"
#include "sys/process.hpp"

namespace launch {
namespace {

/// Makes this process a daemon with threads, one of which never sleeps.
class SignalSenderTest : public testing::Test {
 protected:
  std::jthread lasting_thread_{[](const std::stop_token& stop) {
    while (!stop.stop_requested()) continue;
  }};
  sys::SignalSender sender_{sys::own_pid()};
};

TEST_F(SignalSenderTest, WaitsForANewThreadThatIsAtWork) {
  std::atomic<bool> has_begun = false;
  std::atomic<bool> has_finished = false;
  const std::jthread request([&] {
    has_begun = true;
    const double end = sys::steady_seconds() + 0.2;
    while (sys::steady_seconds() < end) continue;
    has_finished = true;
  });
  while (!has_begun) std::this_thread::yield();

  sender_.await_signals();

  EXPECT_TRUE(has_finished);
}

TEST_F(SignalSenderTest, DoesNotWaitForOneThatSleepsOrForAnOldOne) {
  std::promise<void> has_returned;
  std::future<std::future_status> sleeper = std::async(
      std::launch::async, [future = has_returned.get_future()] { return future.wait_for(std::chrono::seconds(9)); });

  sender_.await_signals();
  has_returned.set_value();

  EXPECT_EQ(sleeper.get(), std::future_status::ready);
}

}  // namespace
}  // namespace launch
