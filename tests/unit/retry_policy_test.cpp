#include "record/retry_policy.hpp"

#include <gtest/gtest.h>

#include "base/limits.hpp"
#include "support.hpp"

namespace launch {
namespace {

const Retry never;
const Retry twice{.attempts = 2};
const Retry until_done{.attempts = 2, .until = "done"};

TEST(AfterStep, FollowsTheTable) {
  struct Case {
    const char* name;
    Retry retry;
    StepProgress progress;
    AfterStep::Next next;
    int status;
  };
  const std::vector<Case> cases = {
      {"the only step succeeds", never, {}, AfterStep::end, 0},
      {"one of several succeeds", never, {.has_more = true}, AfterStep::step, 0},
      {"a failure ends the job", twice, {.status = 3, .has_more = true}, AfterStep::end, 3},
      {"--keep-going keeps the status", never, {.status = 3, .has_more = true, .keep_going = true}, AfterStep::step, 3},
      {"--keep-going ends at the time limit",
       never,
       {.status = 124, .state = State::time_limit, .has_more = true, .keep_going = true},
       AfterStep::end,
       124},
      {"preemption requeues", twice, {.status = 125, .state = State::preempted}, AfterStep::attempt, 125},
      {"so does a bad node", twice, {.status = 125, .has_bad_node = true, .is_queued = true}, AfterStep::attempt, 125},
      {"unless it would be the same nodes", twice, {.status = 125, .has_bad_node = true}, AfterStep::end, 125},
      {"--keep-going ends with a bad node",
       never,
       {.status = 125, .has_more = true, .keep_going = true, .has_bad_node = true},
       AfterStep::end,
       125},
      {"preemption in the last attempt",
       twice,
       {.attempt = 2, .status = 125, .state = State::preempted},
       AfterStep::end,
       125},
      {"a warned program that runs once keeps its status", never, {.was_warned = true}, AfterStep::end, 0},
      {"a warned program requeues, though it exits 0", twice, {.was_warned = true}, AfterStep::attempt, 124},
      {"warned in the last attempt", twice, {.attempt = 2, .was_warned = true}, AfterStep::last, 124},
      {"warned with steps left", never, {.has_more = true, .was_warned = true}, AfterStep::last, 124},
      {"the warning falls between two steps",
       twice,
       {.has_more = true, .is_warning_due = true},
       AfterStep::attempt,
       124},
      {"the warning falls after the last step", twice, {.is_warning_due = true}, AfterStep::end, 0},
      {"--until without its file", until_done, {}, AfterStep::attempt, 124},
      {"--until with its file", until_done, {.until_exists = true}, AfterStep::end, 0},
      {"--until waits for the last step", until_done, {.has_more = true, .until_exists = true}, AfterStep::step, 0},
      {"--until does not repeat a failure", until_done, {.status = 3}, AfterStep::end, 3},
      {"--until runs out of attempts", until_done, {.attempt = 2}, AfterStep::end, 124},
      {"--until, warned and finished", until_done, {.was_warned = true, .until_exists = true}, AfterStep::end, 0},
      {"--until, stopped with its file there",
       until_done,
       {.status = 143, .was_warned = true, .until_exists = true},
       AfterStep::end,
       124}};
  for (const auto& c : cases) {
    const AfterStep after = after_step(c.retry, c.progress);
    EXPECT_EQ(after.next, c.next) << c.name;
    EXPECT_EQ(after.status, c.status) << c.name;
  }
}

TEST(AfterStep, SaysWhichFileNeverCame) {
  const std::string events = after_step(until_done, {.attempt = 2}).events();
  EXPECT_TRUE(contains(events, "done does not exist after 2 attempts")) << events;
}

TEST(AfterStep, NeverEndsWithZeroWhileWorkIsLeft) {
  Dice dice(20);
  for (int round = 0; round < 5000; ++round) {
    const Retry& retry = *std::vector{&never, &twice, &until_done}.at(dice.between(0, 2));
    const StepProgress progress{.attempt = dice.between(1, 2),
                                .status = dice.between(0, 1),
                                .has_more = dice.one_in(2),
                                .keep_going = dice.one_in(2),
                                .was_warned = dice.one_in(3),
                                .is_warning_due = dice.one_in(3),
                                .until_exists = dice.one_in(2)};
    const AfterStep after = after_step(retry, progress);
    if (after.next == AfterStep::step || after.status != 0) continue;
    EXPECT_EQ(progress.status, 0) << round;
    EXPECT_FALSE(progress.has_more) << round;
    EXPECT_TRUE(retry.until.empty() || progress.until_exists) << round;
  }
}

TEST(AfterAttempt, FollowsTheTable) {
  const StatusFile requeued{.attempts = 1, .is_set_up = true, .requeued = true};
  const Outcome stalled{State::stalled, 124};
  const std::vector<std::tuple<const char*, AttemptFacts, Again>> cases = {
      {"it did not ask", {.account = {.attempts = 1}}, Again::no},
      {"it asked", {.account = requeued, .status = 124}, Again::here},
      {"it asked, in a queue", {.account = requeued, .status = 124, .has_scheduler = true}, Again::requeue},
      {"it asked, but lost output", {.account = requeued, .status = 124, .lost_output = "full"}, Again::no},
      {"it asked, but was cancelled", {.account = requeued, .stopped = Outcome{State::cancelled, 143}}, Again::no},
      {"it stalled", {.account = {.attempts = 1}, .stopped = stalled}, Again::here},
      {"it stalled in its last attempt", {.account = {.attempts = 2}, .stopped = stalled}, Again::no}};
  for (const auto& [name, facts, again] : cases) EXPECT_EQ(after_attempt(twice, facts), again) << name;
}

TEST(AfterAttempt, AJobThatRunsOnceIsNeverOutOfAttempts) {
  EXPECT_FALSE(is_one_attempt_too_many(never, 2));
  EXPECT_FALSE(is_one_attempt_too_many(twice, 2));
  EXPECT_TRUE(is_one_attempt_too_many(twice, 3));
}

TEST(AfterBadNode, FollowsTheTable) {
  const std::vector<std::tuple<const char*, SpareFacts, Again>> cases = {
      {"a spare for each", {.bad_nodes = 2, .spares = 2}, Again::elsewhere},
      {"too few", {.bad_nodes = 2, .spares = 1}, Again::no},
      {"no node is bad", {.spares = 1}, Again::no},
      {"the job is ending", {.bad_nodes = 1, .spares = 1, .is_ending = true}, Again::no},
      {"its input is gone", {.bad_nodes = 1, .spares = 1, .has_lost_input = true}, Again::no}};
  for (const auto& [name, facts, again] : cases) EXPECT_EQ(after_bad_node(facts), again) << name;
}

TEST(AfterTry, FollowsTheTable) {
  const std::vector<std::tuple<const char*, TaskTries, Again>> cases = {
      {"a success", {}, Again::no},
      {"a failure with a retry left", {.status = 1}, Again::here},
      {"and another node", {.status = 1, .has_other_nodes = true}, Again::elsewhere},
      {"a failure with none", {.status = 1, .failed_before = 1}, Again::no},
      {"it may only have saved", {.failed_before = 1, .was_asked_to_save = true}, Again::here},
      {"it saves for ever", {.was_asked_to_save = true, .saved_before = limits::attempts - 1}, Again::no},
      {"the job is ending", {.status = 1, .is_worker_ending = true}, Again::no}};
  for (const auto& [name, tries, again] : cases) EXPECT_EQ(after_try(1, tries), again) << name;
}

}  // namespace
}  // namespace launch
