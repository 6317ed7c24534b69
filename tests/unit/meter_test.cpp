#include "usage/meter/meter.hpp"

#include <gtest/gtest.h>

#include <chrono>
#include <thread>

#include "sys/process.hpp"

namespace launch {
namespace {

TEST(Meter, DoesNotTakeAProgramThatHasExitedForOneThatNeverWaited) {
  const int program = sys::spawn({{"true"}});
  while (!has_exited(program)) std::this_thread::sleep_for(std::chrono::milliseconds(10));
  // As it was read just before its threads ended, with a second of work behind them.
  const ProcessUse process{.pid = program, .state = 'S', .cpu_seconds = 1, .threads = 17};
  Meter meter(0, {.cores = 1});
  meter.sample({process}, 1);
  sys::wait_for(program);

  const RankUse use = meter.use();
  EXPECT_NEAR(use.cpu[0], 1, 0.02);
  EXPECT_FALSE(is_known(use.wait[0]));
  EXPECT_FALSE(is_known(use.memory[0]));
}

}  // namespace
}  // namespace launch
