#include <gtest/gtest.h>

#include "base/command.hpp"
#include "cli/command_line.hpp"
#include "settings/slurm_counts.hpp"
#include "support.hpp"

namespace launch {
namespace {

CommandLine read_with_habits(const std::string& line) {
  return read_command_line(split_shell_words(line), [](const std::string& /*word*/) { return Named::nothing; });
}

/// The SPEC, the settings and the program.
std::string job_with_habits(const std::string& line) {
  const auto job = std::get<Invocation>(read_with_habits(line));
  Words words = {job.spec};
  for (const SettingText& flag : job.flags) words.push_back(flag.name + "=" + flag.values.front());
  append(words, job.program);
  return join(words, " ");
}

TEST(SlurmFlags, MeanWhatOursDo) {
  const std::vector<std::pair<const char*, const char*>> rows = {
      {"1 -p debug -q high -C gpu app", "1 queue=debug qos=high constraint=gpu app"},
      {"1 --partition=debug app", "1 queue=debug app"},
      {"-N 2 app -N 3", "2 app -N 3"},
      {"-N2 -t30 --ntasks-per-node=4 app", "2:4 time=30 app"},
      {"--ntasks-per-node 4 app", "1:4 app"},
      {"--nodes 2 -n 8 app", "2:4 app"},
      {"--ntasks 7 -N 2 app", "2:4 total-ranks=7 app"},
      {"-n 8 --ntasks-per-node 4 app", "2:4 app"},
      {"-n 2 --ntasks-per-node 4 app", "1:2 app"},
      {"-N 2 -m module", "2 -m module"},
  };
  for (const auto& [typed, meant] : rows) EXPECT_EQ(job_with_habits(typed), meant) << typed;
}

TEST(SlurmFlags, StandForTheSpecOfAVerb) {
  EXPECT_EQ(std::get<VerbCall>(read_with_habits("plan -N 2 --ntasks-per-node 4 app -x")).words,
            (Words{"2:4", "app", "-x"}));
}

TEST(SlurmFlags, ChangeOnlyTheirPartOfAnEarlierSpec) {
  std::vector<SettingText> settings;
  EXPECT_EQ(spec_with_counts("2:gpu", {{"nodes", {"8"}}}, settings), "8:gpu");
  EXPECT_EQ(spec_with_counts("2:gpu", {{"ntasks-per-node", {"3"}}}, settings), "2:3");
}

TEST(SlurmFlags, AreRefusedWithOurForm) {
  const std::vector<std::pair<const char*, const char*>> rows = {
      {"1 -c 16 app", "--cores-per-rank 16"},
      {"1 -c16 app", "--cores-per-rank 16"},
      {"1 --gres=gpu:a100:2 app", "--gpus-per-rank 2 --gpu-type a100"},
      {"1 --gres gpu app", "--gpus-per-rank 1;"},
      {"1 --gres lscratch:10 app", "--scheduler-arg --gres=lscratch:10"},
      {"-N 2 2:4 app", "both 2:4 and -N"},
      {"-N 4 -n 5 app", "-n 5 does not fill 4 nodes"},
      {"-N 2-4 app", "'2-4'"},
      {"1 -ppn 4 app", "unknown option '-ppn'"},
      {"list -N 2", "does not take -N"},
  };
  for (const auto& row : rows) {
    const std::string said = refusal([&] { read_with_habits(row.first); });
    EXPECT_TRUE(contains(said, row.second)) << row.first << ": " << said;
  }
}

}  // namespace
}  // namespace launch
