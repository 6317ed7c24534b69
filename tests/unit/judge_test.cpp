#include "record/judge.hpp"

#include <gtest/gtest.h>

namespace launch {
namespace {

StatusFile with_steps(const std::vector<int>& statuses) {
  StatusFile file{.attempts = 1, .is_set_up = true};
  for (const int status : statuses) file.steps.push_back({.status = status});
  return file;
}

StatusFile ended_with(int status) {
  StatusFile file = with_steps({status});
  file.status = status;
  return file;
}

TEST(JudgeRun, NamesTheNodeBinaryWhereTheDriverCouldNotBeRun) {
  EXPECT_TRUE(contains(judge({}, JobReport{.state = State::failed, .status = 126}).detail, "--node-binary"));
  EXPECT_FALSE(contains(judge({}, JobReport{.state = State::failed, .status = 1}).detail, "--node-binary"));
  EXPECT_FALSE(
      contains(judge(with_steps({}), JobReport{.state = State::failed, .status = 126}).detail, "--node-binary"));
}

TEST(JudgeAttempt, FollowsTheTable) {
  struct Case {
    const char* name;
    AttemptFacts facts;
    std::optional<int> status;
    const char* detail;
  };
  const StatusFile signalled{.attempts = 1, .is_set_up = true, .stopped = true};
  const StatusFile requeued{.attempts = 1, .is_set_up = true, .requeued = true};
  const std::vector<Case> cases = {
      {"all steps succeed", {.account = with_steps({0, 0}), .steps = 2}, 0, ""},
      {"a step fails", {.account = with_steps({3}), .status = 3}, 3, ""},
      {"status 0 with a step missing", {.account = with_steps({0}), .steps = 2}, 125, "ended early with status 0"},
      {"status 0 after a failed step", {.account = with_steps({3})}, 125, "ended early with status 0"},
      {"a failure that no step had", {.account = with_steps({0}), .status = 1}, 125, "ended early with status 1"},
      {"the driver is killed", {.account = with_steps({3}), .status = 137, .was_killed = true}, 125, "was killed"},
      {"the set-up exits 0", {.account = {.attempts = 1}, .has_setup = true}, 125, ""},
      {"the set-up fails", {.account = {.attempts = 1}, .status = 7, .has_setup = true}, 7, ""},
      {"a success loses output", {.account = with_steps({0}), .lost_output = "full"}, 125, "succeeded, but full"},
      {"a failure loses output", {.account = with_steps({3}), .status = 3, .lost_output = "full"}, 3, "; full"},
      {"a requeue loses output", {.account = requeued, .status = 124, .lost_output = "full"}, 125, "not requeued"},
      {"the requeue fails", {.account = requeued, .status = 124, .has_scheduler = true}, 124, ""},
      {"the program wrote our file", {.account = with_steps({0}), .name_clash = "it wrote"}, 125, "but it wrote"},
      {"we stopped it",
       {.account = with_steps({0}), .stopped = Outcome{State::cancelled, 130, "by SIGINT"}},
       130,
       "SIGINT"},
      {"a signal from outside", {.account = signalled, .status = 143}, 143, "was sent a signal"},
      {"a signal in a queue", {.account = signalled, .status = 143, .has_scheduler = true}, std::nullopt, ""},
      {"a signal at the time limit",
       {.account = signalled, .has_scheduler = true, .is_at_time_limit = true},
       124,
       "--time"}};
  for (const auto& c : cases) {
    const AttemptEnd end = judge_attempt(c.facts);
    const std::string detail = end.outcome.value_or(Outcome{}).detail;
    EXPECT_EQ(end.status, c.status) << c.name;
    EXPECT_EQ(detail.empty(), *c.detail == 0) << c.name << ": " << detail;
    EXPECT_TRUE(contains(detail, c.detail)) << c.name << ": " << detail;
  }
}

TEST(JudgeSoFar, FollowsTheTable) {
  struct Case {
    const char* name;
    JobFacts facts;
    State state;
    bool is_settled;
  };
  const JobReport queued{.state = State::pending};
  const JobReport done{.state = State::succeeded};
  const std::vector<Case> cases = {
      {"queued", {.report = queued}, State::pending, false},
      {"started before the scheduler says so", {.account = with_steps({}), .report = queued}, State::running, false},
      {"queued for another attempt",
       {.account = with_steps({}), .report = queued, .may_run_again = true},
       State::pending,
       false},
      {"both say that it succeeded", {.account = ended_with(0), .report = done}, State::succeeded, true},
      {"only the scheduler does", {.report = done}, State::unknown, false},
      {"only the job does", {.account = ended_with(0)}, State::succeeded, false},
      {"the scheduler ended it",
       {.account = ended_with(0), .report = JobReport{.state = State::node_lost}},
       State::node_lost,
       true},
      {"gone after a cancel", {.was_cancelled = true}, State::cancelled, false},
      {"no answer after a cancel", {.scheduler_answered = false, .was_cancelled = true}, State::unknown, false}};
  for (const auto& c : cases) {
    EXPECT_EQ(judge_so_far(c.facts).state, c.state) << c.name;
    EXPECT_EQ(c.facts.is_settled(), c.is_settled) << c.name;
  }
}

TEST(JudgeInteractive, FollowsTheTable) {
  const std::vector<std::tuple<const char*, InteractiveFacts, State>> cases = {
      {"it succeeds", {.account = ended_with(0)}, State::succeeded},
      {"the command exits 0, and no job ran", {}, State::unknown},
      {"the command is refused", {.command = "salloc", .status = 1}, State::not_started},
      {"its output is lost", {.account = ended_with(0), .lost_output = "full"}, State::failed},
      {"its driver got a signal", {.account = {.attempts = 1, .stopped = true}}, State::cancelled},
      {"we stopped it", {.account = ended_with(0), .stopped = Outcome{State::cancelled, 130}}, State::cancelled}};
  for (const auto& [name, facts, state] : cases) EXPECT_EQ(judge_interactive(facts).state, state) << name;
}

TEST(JudgeChild, NeedsTheFileAndTheStatusToAgree) {
  EXPECT_EQ(judge_child(ended_with(0), 0).status, 0);
  EXPECT_EQ(judge_child(ended_with(3), 3).status, 3);
  EXPECT_EQ(judge_child(ended_with(0), 137).status, 137);
  EXPECT_EQ(judge_child(with_steps({0}), 0).status, 125);
}

TEST(JudgeStep, FailsWhereItsOutputIsLost) {
  Tally tally(1, false);
  tally.add(report_line({.size = 1, .host = "n"}));
  EXPECT_EQ(judge_step(tally, {}).status, 0);
  EXPECT_EQ(judge_step(tally, {.lost_output = "full"}).status, 125);
}

TEST(JudgeStep, SuspectsTheNodeBinaryWhereNoRankReported) {
  const StepResult result = judge_step(Tally(2, false), {.starter_status = 2, .node_binary = "/arm/launch"});
  EXPECT_TRUE(contains(result.detail, "/arm/launch")) << result.detail;
}

TEST(Spoiled, KeepsAFailureAndTheFigures) {
  const Outcome fault{State::failed, 125, "lost"};
  EXPECT_EQ(spoiled({State::failed, 3}, fault).status, 3);
  const Outcome success = spoiled({State::succeeded, 0, "", {.elapsed_seconds = 9}}, fault);
  EXPECT_EQ(success.status, 125);
  EXPECT_EQ(success.usage.elapsed_seconds, 9);
}

TEST(TaskGroups, KeepTheirSumWhenTheyAreUnfolded) {
  std::vector<TaskGroup> groups;
  for (const int task : {1, 2, 3})
    fold_task(groups, task, {.state = State::succeeded, .usage = {.elapsed_seconds = 2}});
  std::vector<TaskGroup> again;
  for (const auto& [task, outcome] : unfold_tasks(groups)) fold_task(again, task, outcome);
  EXPECT_EQ(judge_array(again).usage.elapsed_seconds, 6);
}

}  // namespace
}  // namespace launch
