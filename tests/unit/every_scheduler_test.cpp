// What holds for each line of the table of schedulers, and so for a new one.

#include <gtest/gtest.h>

#include "adapters/scheduler/scheduler.hpp"
#include "support.hpp"

namespace launch {
namespace {

/// The command, or the refusal.
std::string answer_of(const Scheduler& scheduler, const Submission& submission) {
  std::string command;
  const std::string said = refusal([&] { command = shell_text(scheduler.submit(submission)); });
  return command + said;
}

TEST(EveryScheduler, AsksForEachThingThatTheUserGaveOrRefusesIt) {
  const std::vector<std::pair<const char*, void (*)(Submission&)>> changes = {
      {"account", [](Submission& job) { job.account = "m1"; }},
      {"constraint", [](Submission& job) { job.constraint = "fast"; }},
      {"cluster", [](Submission& job) { job.cluster = "other"; }},
      {"reservation", [](Submission& job) { job.reservation = "class"; }},
      {"mail", [](Submission& job) { job.mail = "me"; }},
      {"queue", [](Submission& job) { job.queue = {.name = "long", .partition = "long"}; }},
      {"time", [](Submission& job) { job.minutes = 90; }},
      {"nodes", [](Submission& job) { job.resources.nodes = job.resources.total_ranks = 3; }},
      {"GPUs", [](Submission& job) { job.resources.gpus_per_node = 1; }},
      {"scheduler-arg", [](Submission& job) { job.extra_args = {"--word"}; }},
      {"exclude", [](Submission& job) { job.excluded = {"node7"}; }},
      {"interactive", [](Submission& job) { job.interactive = true; }},
      {"array", [](Submission& job) { job.array = TaskArray::parse("1-3"); }},
      {"after", [](Submission& job) { job.after = {"7"}; }},
      {"after-any", [](Submission& job) { job.after_any = {"7"}; }},
  };
  const Submission plain{.name = "app",
                         .minutes = 60,
                         .resources = {.cpus_per_rank = 1, .node_cpus = 8, .whole_nodes = false},
                         .run_directory = "/out/run"};
  for (const Scheduler* scheduler : all_schedulers()) {
    ASSERT_EQ(refusal([&] { scheduler->submit(plain); }), "") << scheduler->traits.name;
    for (const auto& [name, change] : changes) {
      Submission changed = plain;
      change(changed);
      EXPECT_NE(answer_of(*scheduler, changed), answer_of(*scheduler, plain))
          << scheduler->traits.name << " drops " << name;
    }
  }
}

}  // namespace
}  // namespace launch
