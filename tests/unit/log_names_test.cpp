#include "model/log_names.hpp"

#include <gtest/gtest.h>

#include "base/text.hpp"
#include "support.hpp"

namespace launch {
namespace {

TEST(LogNames, AreFilledInAsBySlurm) {
  const LogFields fields = {{'j', "47"}, {'x', "a%j"}, {'a', "3"}};
  const std::vector<std::pair<const char*, const char*>> rows = {
      {"logs/%x-%j.out", "logs/a%j-47.out"}, {"%4a", "0003"}, {"%1j", "47"}, {"100%%j", "100%j"}, {"%8x", "a%j"}};
  for (const auto& [pattern, name] : rows) EXPECT_EQ(log_name(pattern, fields), name) << pattern;
}

TEST(LogNames, HaveADirectoryAsFarAsItIsKnown) {
  EXPECT_EQ(known_directory(log_name("/logs/%x/%j/out", {{'x', "train"}})), "/logs/train");
  EXPECT_EQ(known_directory("out"), "");
}

TEST(LogNames, AreRefusedWhereAFieldWouldNotBeFilledIn) {
  for (const char* pattern : {"out.%t", "out%", "logs/", "a\nb"}) {
    EXPECT_NE(refusal([&] { check_log_pattern(pattern); }), "") << pattern;
  }
  EXPECT_EQ(refusal([] { check_log_pattern("%u/%x-%A_%3a.%N.%j.%%"); }), "");
}

TEST(LogNames, TellTasksApartOnlyByTheirIndexOrId) {
  EXPECT_TRUE(tells_tasks_apart("%A_%2a"));
  EXPECT_TRUE(tells_tasks_apart("%j"));
  EXPECT_FALSE(tells_tasks_apart("%x-%A-%%a"));
}

}  // namespace
}  // namespace launch
