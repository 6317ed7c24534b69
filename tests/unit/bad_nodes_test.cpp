// What is written down about bad nodes, and what a farm makes of it.

#include <gtest/gtest.h>

#include "adapters/scheduler/scheduler.hpp"
#include "adapters/starter/starter.hpp"
#include "drive/nodes/orphan_guard.hpp"
#include "nodes/node_report.hpp"
#include "record/judge.hpp"
#include "record/reports.hpp"
#include "site/node_memory.hpp"
#include "support.hpp"
#include "sys/host.hpp"
#include "work/farm/failure_runs.hpp"
#include "work/farm/journal.hpp"
#include "work/farm/queue.hpp"
#include "work/farm/slow_nodes.hpp"

namespace launch {
namespace {

TEST(NodeReport, ComesBackWholeAndIsNoRanksReport) {
  const NodeReport report{3, "node2", NodeReport::unfit, {64, 32, 256'000, 3, 4}, "lacks the program ./a . b"};
  const std::string line = node_report_line(report);
  EXPECT_EQ(parse_node_report(line), report);
  EXPECT_FALSE(parse_report(line));
  EXPECT_FALSE(parse_node_report(line.substr(0, 20)));
}

TEST(BadNode, OutlastsItsAttemptAndIsReplacedByLaterNews) {
  const BadNode first{"node2", 17, true, 0, "failed the check '100% =full'", ""};
  BadNode later = first;
  later.wasted_tries = 1;
  later.cost = "a spare";
  const StatusFile file =
      parse_status_file(event::start(1, "node1", "7") + event::bad_node(first) + event::restart() +
                        event::start(2, "node1", "7") + event::bad_node(later) + event::end(0, 3, 0));
  const Outcome outcome = judge(file, std::nullopt);
  EXPECT_EQ(outcome.bad_nodes, std::vector{later});
  EXPECT_EQ(outcome.detail, "in attempt 3");
  EXPECT_EQ(bad_node_text(later), "node2 failed the check '100% =full', which cost 1 try and a spare");
}

TEST(Orphan, IsAJobThatHasShrunkByItsDriversNodeAndNotItsNextAttempt) {
  const StatusFile file = parse_status_file(event::start(1, "node1.site", "7") + "hosts node[1-3]\n");
  EXPECT_TRUE(has_lost_driver(file, {"node2", "node3"}));
  EXPECT_FALSE(has_lost_driver(file, {"node1", "node3"}));
  EXPECT_FALSE(has_lost_driver(file, {"node2", "node3", "node4"}));
}

TEST(NodeMemory, KeepsBlamedNodesForADayUnlessTheyAreForgotten) {
  const std::string home = testing::TempDir() + sys::random_name();
  const NodeMemory memory({{"HOME", home}});
  const std::int64_t now = sys::now_seconds();
  const RememberedNode entry{"c", {.host = "../a", .time = now - 9}};
  memory.remember(entry);
  memory.remember({"c", {.host = "newer", .time = now}});
  memory.remember({"c", {.host = "old", .time = now - blame_seconds - 1}});
  memory.remember({"c", {.host = "unblamed", .time = now, .is_blamed = false}});
  memory.remember({"other", {.host = "b", .time = now}});
  EXPECT_EQ(memory.hosts_of("c"), (Words{"newer", "../a"}));

  memory.forget(entry);
  memory.remember(entry);
  EXPECT_EQ(memory.hosts_of("c"), Words{"newer"});
  memory.remember({"c", {.host = "../a", .time = now - 1}});
  EXPECT_EQ(memory.hosts_of("c"), (Words{"newer", "../a"}));
  sys::remove_tree(home);
}

TEST(SlurmNodes, AreDownSinceSlurmSaysAndListedOnce) {
  const auto nodes = slurm_scheduler().node_failures()->parse_states(
      "a|2 256000 (null)|allocated|Unknown\nb|2 1000 gpu:4|down*|1798758159\nb|2 1000 gpu:4|down*|1798758159\n"
      "c|2 256000 (null)|drained|1798758100\n");
  ASSERT_EQ(nodes.size(), 3);
  EXPECT_EQ(nodes[0].shape, nodes[2].shape);
  EXPECT_NE(nodes[0].shape, nodes[1].shape);
  EXPECT_EQ(nodes[1].down_since, 1798758159);
  EXPECT_EQ(nodes[2].down_since, 0);
}

TEST(Starters, MoveTheirRanksToFewerHosts) {
  const Start usual{.resources = {.nodes = 3, .ranks_per_node = 2, .total_ranks = 6},
                    .hosts = {{"a", 2}, {"b", 2}, {"c", 2}},
                    .mpi = {MpiFamily::open_mpi, "mpirun"}};
  Start moved{.hosts = {{"a", 2}, {"c", 2}}, .hostfile = "file", .overlap = true, .mpi = usual.mpi};
  const std::vector<std::pair<const Starter*, Words>> cases = {
      {&srun_starter(), {"-N 2 -n 4", "--overlap --nodelist a,c"}},
      {&mpirun_starter(), {"-n 4", "--hostfile file"}},
      {&pals_starter(), {"-n 4", "--hostfile file"}}};
  for (const auto& [starter, parts] : cases) {
    Words words = starter->words(usual);
    starter->move_to_hosts(words, moved);
    const std::string text = join(words, " ");
    for (const auto& part : parts) EXPECT_TRUE(contains(text, part)) << text;
    EXPECT_FALSE(contains(text, "b:2")) << text;
  }
}

TaskEvent try_in_slot(int slot, int task, int status, std::int64_t offset) {
  return {.kind = TaskEvent::ended, .task = task, .status = status, .slot = slot, .offset = offset};
}

TEST(FailureRuns, AreOfTheNodeOrOfOneSlot) {
  FailureRuns runs;
  for (int task = 1; task <= 3; ++task) runs.add(try_in_slot(task % 2, task, 1, task));
  EXPECT_EQ(runs.long_run(3).size(), 3);
  runs.add(try_in_slot(0, 4, 0, 4));
  EXPECT_TRUE(runs.long_run(3).empty());
  runs.add(try_in_slot(1, 5, 1, 5));
  EXPECT_EQ(runs.in_a_row(), 1);
  EXPECT_EQ(runs.long_run(3).front().task, 1);
  runs.forget_before(4);
  EXPECT_EQ(runs.in_a_row(1), 1);
}

/// The tries of a node on which every task fails, where its slots take turns at random and none loses patience.
int tries_until_all_wait(Dice& dice, int workers) {
  FailureRuns runs;
  enum Phase { may_start, runs_task, has_failed };
  std::vector<Phase> phases(workers, may_start);
  int tries = 0;
  for (int turn = 0; turn < 100 * workers; ++turn) {
    // The low slots are much quicker.
    const int slot = dice.between(0, dice.between(0, workers - 1));
    Phase& phase = phases[slot];
    if (phase == may_start) {
      runs.add({.kind = TaskEvent::started, .task = ++tries, .slot = slot});
      phase = runs_task;
    } else if (phase == runs_task) {
      runs.add(try_in_slot(slot, tries, 1, turn));
      phase = has_failed;
    } else if (runs.patience_seconds(first_failure_limit, workers, 0) == 0) {
      phase = may_start;
    }
  }
  return tries;
}

TEST(FailureRuns, LetABrokenNodeTryEightTasksOrOneForEachSlot) {
  Dice dice(22);
  for (int trial = 0; trial < 1000; ++trial) {
    const int workers = dice.between(1, 12);
    ASSERT_LE(tries_until_all_wait(dice, workers), std::max(8, workers)) << workers << " slots, trial " << trial;
  }
}

TEST(FailureRuns, HoldNoSlotBackForOneFailureOnANodeThatWorks) {
  FailureRuns runs;
  runs.add(try_in_slot(0, 1, 0, 1));
  runs.add(try_in_slot(0, 2, 1, 2));
  EXPECT_EQ(runs.patience_seconds(5, 8, 0.1), 0);
  runs.add(try_in_slot(0, 3, 1, 3));
  EXPECT_EQ(runs.patience_seconds(5, 8, 0.1), 10);
  for (int slot = 1; slot < 8; ++slot) runs.add({.kind = TaskEvent::started, .task = 3 + slot, .slot = slot});
  EXPECT_EQ(runs.patience_seconds(5, 8, 0.1), 1);
  for (int slot = 1; slot < 8; ++slot) runs.add({.kind = TaskEvent::left, .slot = slot});
  EXPECT_EQ(runs.patience_seconds(5, 8, 0.1), 0);
}

TEST(FailureRuns, LeaveASlotAloneOnlyOnceEachOtherHasSaidThatItIsIdle) {
  FailureRuns runs;
  runs.add({.kind = TaskEvent::left, .slot = 1});
  runs.add(try_in_slot(2, 1, 0, 1));
  EXPECT_FALSE(runs.is_alone(0, 3));
  runs.add({.kind = TaskEvent::waits, .slot = 2});
  EXPECT_TRUE(runs.is_alone(0, 3));
  runs.add({.kind = TaskEvent::started, .task = 2, .slot = 2});
  EXPECT_FALSE(runs.is_alone(0, 3));
}

TEST(Ledger, IsTheSameWhicheverNodeIsReadFirst) {
  const std::vector<TaskEvent> first = {{TaskEvent::started, 1}, {TaskEvent::retried, 1, 0, 3}};
  const std::vector<TaskEvent> second = {{TaskEvent::started, 1}, {TaskEvent::ended, 1, 0, 4}};
  for (const auto& order : {std::vector{first, second}, std::vector{second, first}}) {
    Ledger ledger(1, 1);
    for (const auto& journal : order) {
      for (const TaskEvent& event : journal) ledger.add(event);
    }
    EXPECT_EQ(progress_line(ledger.counts()), "1 0 1 0 0\n");
    EXPECT_EQ(ledger.status(1), 4);
    ledger.forgive(1);
    EXPECT_EQ(ledger.state(1), Ledger::waiting);
  }
}

TEST(Ledger, LetsAnUpheldFailureStandAgainstASuccess) {
  const TaskEvent upheld{TaskEvent::upheld, 1, 0, 3};
  const TaskEvent success{TaskEvent::ended, 1};
  for (const auto& [first, second] : {std::pair{upheld, success}, std::pair{success, upheld}}) {
    Ledger ledger(1);
    ledger.add(first);
    ledger.add(second);
    EXPECT_EQ(progress_line(ledger.counts()), "1 0 1 0 0\n");
    EXPECT_EQ(ledger.status(1), 3);
  }
}

TEST(Journal, LeavesOutVoidTriesAndAllThatComesAfterTheFence) {
  const std::string round = testing::TempDir() + sys::random_name();
  JournalWriter journal(journal_path(round, "node2", 4), 0);
  journal.add({TaskEvent::ended, 1, 0, 9});
  const std::int64_t second_line = journal.size() + 1;
  journal.add({TaskEvent::ended, 2, 0, 9});
  journal.add({TaskEvent::started, 3});
  sys::append_to_file(orders_path(journal.path()), order::void_try(second_line) + order::fence(journal.size(), {3}));
  journal.add({TaskEvent::ended, 3});

  Ledger ledger(3);
  JournalReader(round).read([&](const TaskEvent& event, const std::string& /*journal*/) { ledger.add(event); });
  EXPECT_EQ(progress_line(ledger.counts()), "3 0 1 0 0\n");
  EXPECT_EQ(ledger.lowest_failed(), 1);
  sys::remove_tree(round);
}

TEST(Journal, CountsATaskOnTrialAsFailedUntilItsNodeIsBlamed) {
  const std::string round = testing::TempDir() + sys::random_name();
  const auto state_of_task = [&] {
    Ledger ledger(1);
    JournalReader(round).read([&](const TaskEvent& event, const std::string& /*journal*/) { ledger.add(event); });
    return ledger.state(1);
  };
  JournalWriter suspect(journal_path(round, "node2", 4), 0);
  suspect.add({TaskEvent::ended, 1, 0, 9});
  sys::append_to_file(orders_path(suspect.path()), order::uphold(1));
  JournalWriter(journal_path(round, "node3", 4), 1).add({TaskEvent::ended, 1});
  EXPECT_EQ(state_of_task(), Ledger::failed);

  sys::append_to_file(orders_path(suspect.path()), order::void_try(1));
  EXPECT_EQ(state_of_task(), Ledger::succeeded);
  sys::remove_tree(round);
}

TEST(Orders, HoldANodeForItsRepeatUntilItIsJudged) {
  const std::string ordered = order::stop() + order::hold() + order::repeat({1, 7});
  EXPECT_TRUE(parse_orders(ordered).is_held);
  EXPECT_EQ(parse_orders(ordered).repeat.value_or(Orders::Repeat{}).task, 7);
  for (const std::string& ruling : {order::stop(), order::clear(0, 50)}) {
    EXPECT_FALSE(parse_orders(ordered + ruling).is_held) << ruling;
    EXPECT_FALSE(parse_orders(ordered + ruling).repeat) << ruling;
  }
}

TEST(TaskQueue, KeepsAHandedTaskFromTheNodeThatFailedIt) {
  const std::string round = testing::TempDir() + sys::random_name();
  create_queues(round, 0, 2, 0);
  TaskQueue bad(round, 0, 2, 2, "bad");
  TaskQueue good(round, 1, 2, 2, "good");
  hand_over(round, 0, {7, 1, "bad", true});
  EXPECT_FALSE(bad.next(true));
  EXPECT_EQ(good.next().value_or(Turn{}).task, 7);
  EXPECT_FALSE(good.next());

  bad.hand_over({8, 2, "bad"});
  EXPECT_FALSE(bad.next());
  EXPECT_TRUE(bad.has_left_own_task());
  EXPECT_EQ(bad.next(true).value_or(Turn{}).tries, 2);
  sys::remove_tree(round);
}

Words slow_hosts(const std::function<float(int task, int host)>& seconds_of) {
  std::vector<TimedTask> tasks;
  tasks.reserve(90);
  for (int task = 0; task < 90; ++task) tasks.push_back({task, task / 30, seconds_of(task, task / 30)});
  Words hosts;
  for (const SlowNode& node : find_slow_nodes(tasks, {"a", "b", "c"})) hosts.push_back(node.host);
  return hosts;
}

TEST(SlowNodes, AreSlowerThanTheirPeersAtNeighbouringTasks) {
  EXPECT_EQ(slow_hosts([](int /*task*/, int host) { return host == 1 ? 20.0F : 10.0F; }), Words{"b"});
  EXPECT_EQ(slow_hosts([](int task, int /*host*/) { return static_cast<float>(1 + task); }), Words{});
  EXPECT_EQ(slow_hosts([](int task, int /*host*/) { return task % 3 == 0 ? 100.0F : 1.0F; }), Words{});
  EXPECT_EQ(slow_hosts([](int /*task*/, int host) { return host == 1 ? 0.004F : 0.001F; }), Words{});
}

}  // namespace
}  // namespace launch
