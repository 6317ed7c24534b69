#include "runs/run_directory.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <filesystem>

#include "sys/files.hpp"
#include "sys/host.hpp"

namespace launch {
namespace {

TEST(RunDirectory, RunsOfOneSecondAreNumberedInTurn) {
  const std::string root = testing::TempDir() + "launch-runs-" + sys::random_name();
  const std::string proposed = root + "/120000";
  EXPECT_EQ(create_run_directory(proposed), proposed);
  for (int number = 2; number <= 70; ++number)
    EXPECT_EQ(create_run_directory(proposed), fmt::format("{}-{}", proposed, number));
  std::filesystem::remove_all(root);
}

}  // namespace
}  // namespace launch
