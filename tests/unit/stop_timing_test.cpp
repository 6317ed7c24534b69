#include "bind/stop_timing.hpp"

#include <gtest/gtest.h>

namespace launch {
namespace {

StopTiming continued_at(double time) {
  StopTiming timing;
  timing.look(time, time);
  timing.notice_continue(time);
  return timing;
}

TEST(StopTiming, AStopThatIsReadLateStillBelongsToItsSigcont) {
  StopTiming timing = continued_at(100);
  timing.look(130, 0.01);
  timing.notice_stop(130);

  EXPECT_TRUE(timing.came_together());
}

TEST(StopTiming, ASigcontThatIsReadLateStillBelongsToItsStop) {
  StopTiming timing;
  timing.look(100, 100);
  timing.notice_stop(100);
  timing.look(130, 0.01);
  timing.notice_continue(130);

  EXPECT_TRUE(timing.came_together());
}

TEST(StopTiming, AStopAfterALongWaitIsApart) {
  StopTiming timing = continued_at(100);
  timing.look(130, 29);
  timing.notice_stop(130);

  EXPECT_FALSE(timing.came_together());
}

TEST(StopTiming, AStopIsApartIfALaterLookDidNotFindIt) {
  StopTiming timing = continued_at(100);
  timing.look(130);
  timing.look(131);
  timing.notice_stop(131);

  EXPECT_FALSE(timing.came_together());
}

TEST(StopTiming, AStopIsExpectedUntilALookIsLateEnough) {
  EXPECT_FALSE(StopTiming().expects_stop());

  StopTiming timing = continued_at(100);
  timing.look(101);
  EXPECT_TRUE(timing.expects_stop());
  timing.look(103);
  EXPECT_FALSE(timing.expects_stop());
}

}  // namespace
}  // namespace launch
