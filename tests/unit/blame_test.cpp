#include "nodes/blame.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "base/text.hpp"
#include "support.hpp"

namespace launch {
namespace {

const Hardware usual_node{.online_cpus = 64, .granted_cpus = 64, .memory_mib = 256'000, .gpus = 4};

NodeEvidence reporting(NodeReport::State state, const char* fault = "", const Hardware& hardware = usual_node) {
  return {.report = NodeReport{.state = state, .hardware = hardware, .fault = fault}, .kind = "k"};
}

NodeEvidence having(std::int64_t Hardware::*figure, std::int64_t amount, const char* kind = "k",
                    NodeReport::State state = NodeReport::started) {
  Hardware hardware = usual_node;
  hardware.*figure = amount;
  NodeEvidence node = reporting(state, "", hardware);
  node.kind = kind;
  return node;
}

/// A letter for each ruling: . none, e try elsewhere, r repeat, t test again, c clear, s set aside, B blame.
std::string letters_of(const BlameFacts& facts) {
  std::string letters;
  for (const Ruling& ruling : judge_nodes(facts)) letters += std::string_view(".ertcsB").at(ruling.action);
  return letters;
}

TEST(Blame, GoesByWhatNodesShowAtTheStart) {
  const NodeEvidence fine = reporting(NodeReport::started);
  const NodeEvidence unfit = reporting(NodeReport::unfit, "lacks the program", {});
  const NodeEvidence unshared = reporting(NodeReport::started, "lacks the output directory");
  const NodeEvidence unheard;
  const NodeEvidence lost{.is_lost = true};
  const NodeEvidence silent{.silence = "was silent"};
  const NodeEvidence any_host = having(&Hardware::gpus, 4, "");
  const std::vector<std::tuple<const char*, std::vector<NodeEvidence>, const char*>> cases = {
      {"all are fine", {fine, fine, fine}, "..."},
      {"one lacks the program", {fine, unfit, fine}, ".B."},
      {"one of two does", {fine, unfit}, ".B"},
      {"all do", {unfit, unfit, unfit}, "..."},
      {"most do", {fine, unfit, unfit}, ".ss"},
      {"one does, and its peers are yet to report", {fine, unfit, unheard, unheard}, "...."},
      {"one hangs", {fine, reporting(NodeReport::waiting, "hung", {}), fine}, ".B."},
      {"only the driver's host has the files", {fine, unshared}, ".."},
      {"two others have them", {fine, unshared, fine}, ".B."},
      {"one has lost a GPU", {fine, having(&Hardware::gpus, 3), fine}, ".B."},
      {"one has lost CPUs", {fine, having(&Hardware::online_cpus, 32)}, ".B"},
      {"one was granted fewer", {fine, having(&Hardware::granted_cpus, 60), fine}, ".B."},
      {"one has lost a memory module", {fine, having(&Hardware::memory_mib, 240'000), fine}, ".B."},
      {"one's firmware keeps more", {fine, having(&Hardware::memory_mib, 252'000), fine}, "..."},
      {"one has more than the others", {fine, having(&Hardware::gpus, 8), fine}, "..."},
      {"one is meant to be smaller", {fine, having(&Hardware::gpus, 2, "small"), fine}, "..."},
      {"hosts are unlike", {any_host, having(&Hardware::gpus, 2, ""), any_host}, "..."},
      {"and the ranks cannot start on one",
       {any_host, having(&Hardware::gpus, 0, "", NodeReport::refused), any_host},
       ".B."},
      {"a rank cannot start for its own reason", {fine, reporting(NodeReport::refused), fine}, "..."},
      {"one is lost", {fine, lost, fine}, ".B."},
      {"most are lost", {fine, lost, lost}, ".ss"},
      {"one is silent", {fine, silent, fine}, ".B."},
      {"most are silent", {fine, silent, silent}, "..."},
      {"it would make most", {fine, {.is_set_aside = true}, silent}, "..."}};
  for (const auto& [name, nodes, letters] : cases)
    EXPECT_EQ(letters_of({.nodes = size_of(nodes), .evidence = nodes}), letters) << name;

  EXPECT_EQ(letters_of({.nodes = 2, .evidence = {fine, unshared}, .files_are_shared = true}), ".B");
  NodeEvidence as_promised = having(&Hardware::memory_mib, 128'000);
  as_promised.promised = {.memory_mib = 120'000};
  EXPECT_EQ(letters_of({.nodes = 3, .evidence = {fine, as_promised, fine}}), "...");
  EXPECT_EQ(letters_of({.evidence = {unfit}}), ".");
  EXPECT_EQ(letters_of({.evidence = {unfit}, .has_spare = true}), "s");
}

TEST(Blame, GoesByWhatBecomesOfTasksElsewhere) {
  struct Case {
    const char* name;
    TaskEvidence tasks;
    int succeeded_tries;
    int failed_tries;
    char letter;
  };
  const std::vector<Case> cases = {
      {"nothing has succeeded yet", {.untried = 5}, 0, 0, '.'},
      {"a sample is tried", {.untried = 5}, 9, 0, 'e'},
      {"long tasks keep it waiting", {.untried = 5, .can_test = true, .is_kept_waiting = true}, 0, 0, 't'},
      {"and the one that it gets runs on", {.untried = 5, .is_testing = true, .has_outlasted = true}, 0, 0, 'c'},
      {"the sample is awaited", {.untried = 3, .pending = 2}, 9, 0, '.'},
      {"one of it fails", {.untried = 3, .pending = 1, .failed = 1}, 9, 1, '.'},
      {"both fail", {.untried = 3, .failed = 2}, 9, 2, 'c'},
      {"one succeeds, so the rest are tried", {.untried = 3, .pending = 1, .succeeded = 1}, 9, 0, 'e'},
      {"but without retries one is repeated first", {.untried = 3, .succeeded = 2, .needs_repeat = true}, 9, 0, 'r'},
      {"which is awaited there", {.untried = 2, .succeeded = 2, .is_testing = true, .needs_repeat = true}, 9, 0, '.'},
      {"and then elsewhere", {.untried = 2, .pending = 1, .succeeded = 2, .needs_repeat = true}, 9, 0, '.'},
      {"if it fails there too, so is another",
       {.untried = 2, .succeeded = 2, .failed = 1, .needs_repeat = true},
       9,
       1,
       'r'},
      {"until none is left", {.succeeded = 5, .failed = 1, .was_tested = true, .needs_repeat = true}, 999, 1, 'c'},
      {"a test that passes clears the node", {.succeeded = 9, .has_passed_test = true}, 999, 0, 'c'},
      {"all succeed, so the node is tried again", {.succeeded = 5, .can_test = true}, 20, 0, 't'},
      {"which is awaited", {.succeeded = 5, .can_test = true, .is_testing = true}, 20, 0, '.'},
      {"and fails", {.pending = 1, .succeeded = 5, .can_test = true, .was_tested = true}, 20, 0, 'B'},
      {"no task is left to try it with", {.succeeded = 5}, 40, 0, 'B'},
      {"and few others have run", {.succeeded = 5, .has_never_worked = true}, 8, 0, 's'},
      {"three are too few in a small run", {.succeeded = 3}, 12, 0, 'c'},
      {"though a node that never worked is set aside", {.succeeded = 3, .has_never_worked = true}, 12, 0, 's'},
      {"or blamed, after five", {.succeeded = 5, .has_never_worked = true}, 24, 1, 'B'},
      {"three are enough in a large run", {.succeeded = 3}, 1000, 0, 'B'},
      {"six are too few where a tenth fail", {.succeeded = 6, .can_test = true, .was_tested = true}, 900, 100, 't'},
      {"nine are enough there", {.succeeded = 9, .can_test = true, .was_tested = true}, 900, 100, 'B'},
      {"a bad task among them does not save it", {.succeeded = 5, .failed = 1, .was_tested = true}, 200, 1, 'B'}};
  for (const auto& [name, tasks, succeeded, failed, letter] : cases) {
    const BlameFacts facts{
        .nodes = 4, .evidence = {{.tasks = tasks}}, .succeeded_tries = succeeded, .failed_tries = failed};
    EXPECT_EQ(letters_of(facts), std::string(1, letter)) << name;
  }

  const NodeEvidence suspect{.tasks = TaskEvidence{.untried = 5}};
  EXPECT_EQ(letters_of({.nodes = 4, .evidence = {suspect, suspect}, .succeeded_tries = 9}), "ee");
  EXPECT_EQ(letters_of({.nodes = 4, .evidence = {suspect, suspect, suspect}, .succeeded_tries = 9}), "ccc");
  EXPECT_EQ(letters_of({.nodes = 4, .evidence = {suspect}, .is_round_over = true}), "c");
}

NodeEvidence random_node(Dice& dice) {
  NodeEvidence node;
  if (!dice.one_in(8)) node = having(&Hardware::gpus, dice.one_in(6) ? 3 : 4, dice.one_in(6) ? "" : "k");
  if (dice.one_in(6)) node = reporting(static_cast<NodeReport::State>(dice.between(0, NodeReport::unfit)), "lacks it");
  node.is_set_aside = dice.one_in(12);
  node.is_lost = dice.one_in(12);
  if (dice.one_in(12)) node.silence = "was silent";
  if (dice.one_in(4))
    node.tasks = {dice.between(0, 2), dice.between(0, 2), dice.between(0, 9),
                  dice.between(0, 3), dice.one_in(2),     dice.one_in(2)};
  if (node.tasks) node.tasks->needs_repeat = dice.one_in(3);
  return node;
}

bool has_evidence_against(const NodeEvidence& node) {
  const bool is_short = node.report && (!node.report->fault.empty() || node.report->hardware.gpus < usual_node.gpus);
  const TaskEvidence tasks = node.tasks.value_or(TaskEvidence{});
  return node.is_lost || !node.silence.empty() || is_short || (tasks.succeeded >= 3 && !tasks.needs_repeat);
}

TEST(Blame, NeedsEvidenceNeverTakesMostNodesAndIgnoresTheirOrder) {
  Dice dice(22);
  int blames = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    BlameFacts facts{
        .nodes = dice.between(1, 8), .succeeded_tries = dice.between(0, 300), .failed_tries = dice.between(0, 3)};
    for (int node = 0; node < facts.nodes; ++node) facts.evidence.push_back(random_node(dice));
    std::string letters = letters_of(facts);
    for (int node = 0; node < facts.nodes; ++node)
      ASSERT_TRUE(letters[node] != 'B' || has_evidence_against(facts.evidence[node])) << trial;

    const auto blamed = std::count(letters.begin(), letters.end(), 'B');
    const auto earlier = std::count_if(facts.evidence.begin(), facts.evidence.end(),
                                       [](const NodeEvidence& node) { return node.is_set_aside; });
    ASSERT_TRUE(blamed == 0 || 2 * (blamed + earlier) <= facts.nodes) << trial;
    blames += static_cast<int>(blamed);

    std::reverse(facts.evidence.begin(), facts.evidence.end());
    std::reverse(letters.begin(), letters.end());
    ASSERT_EQ(letters_of(facts), letters) << trial;
  }
  EXPECT_GT(blames, 1000);
}

/// Plays a node whose tasks have failed five times in a row by chance, until it is cleared or blamed.
bool is_blamed_by_chance(Dice& dice, int one_in, BlameFacts facts) {
  TaskEvidence tasks{.untried = 5, .can_test = true, .has_never_worked = facts.succeeded_tries < facts.nodes};
  while (true) {
    facts.evidence = {{.tasks = tasks}};
    const Ruling ruling = judge_nodes(facts).front();
    if (ruling.action == Ruling::test_again && dice.one_in(one_in)) {
      tasks.was_tested = true;
      ++tasks.untried;
    } else if (ruling.action != Ruling::try_elsewhere) {
      return ruling.action == Ruling::blame;
    }
    for (int task = 0; task < ruling.tasks; ++task, --tasks.untried)
      ++(dice.one_in(one_in) ? tasks.failed : tasks.succeeded);
  }
}

TEST(Blame, SparesNodesWhereTriesFailAtRandom) {
  constexpr int nodes = 4;
  Dice dice(7);
  int suspicions = 0;
  for (int run = 0; run < 1000; ++run) {
    const int one_in = run % 2 == 0 ? 10 : 3;
    BlameFacts facts{.nodes = nodes};
    std::vector<int> in_a_row(nodes);
    for (int task = 0; task < 1000; ++task) {
      int& failures = in_a_row[task % nodes];
      if (!dice.one_in(one_in)) {
        facts.failed_tries += std::exchange(failures, 0);
        ++facts.succeeded_tries;
      } else if (++failures == 5) {
        ++suspicions;
        ASSERT_FALSE(is_blamed_by_chance(dice, one_in, facts)) << "run " << run << ", task " << task;
        facts.failed_tries += std::exchange(failures, 0);
      }
    }
  }
  EXPECT_GT(suspicions, 1000);
}

}  // namespace
}  // namespace launch
