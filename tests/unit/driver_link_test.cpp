#include "bind/driver_link.hpp"

#include <gtest/gtest.h>

#include "sys/host.hpp"
#include "sys/process.hpp"

namespace launch {
namespace {

TEST(DriverLink, HoldsAFailedRankWhileItsReportLiesUnreadInTheStartersPipe) {
  const std::string reports = "/dev/null/reports";  // As on a host that shares no files with the driver.
  const RankReport report{.rank = 1, .size = 2, .status = 3, .host = "node2"};
  const sys::Channel errors = sys::open_channel();
  const double began = sys::steady_seconds();
  const int rank = sys::fork_process();
  if (rank == 0) {
    sys::redirect({.errors = errors.writer.get()});
    sys::leave(DriverLink(reports, {}).deliver(report, "") ? 0 : 1);
  }
  EXPECT_EQ(sys::wait_for(rank).status(), 0);
  EXPECT_GE(sys::steady_seconds() - began, 2);
  std::string buffer;
  EXPECT_EQ(sys::read_some(errors.reader.get(), buffer), report_mark(reports) + report_line(report));
}

}  // namespace
}  // namespace launch
