#include "work/farm/farm.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <span>

#include "base/error.hpp"
#include "plan/free_part.hpp"
#include "plan/planner.hpp"
#include "sys/files.hpp"
#include "sys/host.hpp"
#include "work/farm/ledger.hpp"
#include "work/farm/line_scanner.hpp"
#include "work/farm/queue.hpp"

namespace launch {
namespace {

TEST(Grid, OnlyAscendingDigitsAreARange) {
  const std::vector<std::pair<std::string, std::string>> cases = {{"1-3", "1 2 3"},
                                                                  {"3-3", "3"},
                                                                  {"098-101", "098 099 100 101"},
                                                                  {"0-10:4", "0 4 8"},
                                                                  {"9-10", "9 10"},
                                                                  {"4-1", "4-1"},
                                                                  {"1e-3, 0.10", "1e-3 0.10"},
                                                                  {"-1-3", "-1-3"},
                                                                  {"2024-01-31", "2024-01-31"},
                                                                  {"1-3:x", "1-3:x"},
                                                                  {"a=b,1-2,c", "a=b 1 2 c"}};
  for (const auto& [list, expected] : cases) {
    const Axis axis("x=" + list);
    Words values;
    for (int i = 0; i < axis.size(); ++i) values.push_back(axis.value(i));
    EXPECT_EQ(join(values, " "), expected);
  }
  EXPECT_EQ(Axis("x=1-10000000").value(9'999'999), "10000000");
  EXPECT_THROW(Axis("x=1-10000000,a"), Error);
}

TEST(Farm, SurvivesItsFileAndRefusesOneThatIsCutShort) {
  const std::string text =
      farm_text({.lines = 2, .grid = {Axis("a=it's\n$x,2"), Axis("b=1-3")}, .retries = 4, .variables = {"A"}});
  const Farm farm = parse_farm(text);
  EXPECT_EQ(farm_text(farm), text);
  EXPECT_EQ(farm.count(), 12);
  EXPECT_EQ(farm.values(8, "second"), (TaskValues{{"VALUE", "second"}, {"a", "it's\n$x"}, {"b", "2"}}));
  EXPECT_THROW(parse_farm(text.substr(0, text.size() - 4)), Error);
}

TEST(Farm, FillsEachTokenOnce) {
  EXPECT_EQ(with_values("%%%a%%%%b%% 5%% %%c%%", {{"a", "%%b%%"}, {"b", "x"}}), "%%%b%%x 5%% %%c%%");
}

TEST(LineScanner, FindsTheSameLinesHoweverTheBytesAreCut) {
  const std::string file = "\xEF\xBB\xBF one \r\n\r\n# no\r\ttwo # yes\nthree";
  for (std::size_t size = 1; size <= file.size(); ++size) {
    Words lines;
    LineScanner scanner([&](std::string_view line, std::int64_t offset) {
      EXPECT_EQ(file.substr(offset, line.size()), lines.emplace_back(line));
    });
    for (std::size_t at = 0; at < file.size(); at += size) scanner.add(std::string_view(file).substr(at, size));
    scanner.finish();
    EXPECT_EQ(lines, (Words{"one", "two # yes", "three"}));
  }
}

TEST(Journal, NoPartOfALineCountsAsAnEvent) {
  const std::string line(trim(event_line({TaskEvent::ended, 12, 345, 67, 890, 1234})));
  EXPECT_EQ(trim(event_line(parse_event(line).value())), line);
  for (std::size_t size = 1; size < line.size(); ++size) {
    EXPECT_FALSE(parse_event(line.substr(0, size)));
    EXPECT_FALSE(parse_event(line.substr(size)));
  }
}

TEST(Ledger, CountsEachTasksTries) {
  Ledger ledger(6, 1);
  ledger.skip("1-1\n6-9\n");
  for (const TaskEvent& event : std::vector<TaskEvent>{{TaskEvent::started, 2},
                                                       {TaskEvent::retried, 2, 0, 1},
                                                       {TaskEvent::ended, 2},
                                                       {TaskEvent::retried, 3, 0, 8},
                                                       {TaskEvent::ended, 3, 0, 9},
                                                       {TaskEvent::interrupted, 4},
                                                       {TaskEvent::started, 5}})
    EXPECT_TRUE(ledger.add(event));
  for (const int task : {0, 1, 7}) EXPECT_FALSE(ledger.add({TaskEvent::ended, task}));
  EXPECT_EQ(progress_line(ledger.counts()), "4 1 1 1 0\n");
  ledger.end_round();
  EXPECT_EQ(ledger.state(5), Ledger::waiting);
  EXPECT_EQ(ledger.tries(2), 2);
  EXPECT_EQ(ledger.lowest_failed(), 3);
  EXPECT_EQ(ledger.finished_ranges(), "1-2\n6-6\n");
}

TEST(TaskQueue, SlotsInAnyOrderTakeEachPositionOnce) {
  std::mt19937 random(14);
  for (int trial = 0; trial < 6; ++trial) {
    const int queues = 1 + static_cast<int>(random() % 40);
    const int slots = queues + static_cast<int>(random() % 40);
    std::vector<int> taken(1 + random() % 2000);
    const std::string directory = testing::TempDir() + sys::random_name();
    create_queues(directory, size_of(taken), queues, 0);
    std::vector<TaskQueue> workers;
    workers.reserve(slots);
    for (int slot = 0; slot < slots; ++slot) workers.emplace_back(directory, slot, slots, queues, "host");
    while (!workers.empty()) {
      // Some slots are far faster than others.
      const auto worker = workers.begin() + static_cast<int>(random() % (1 + random() % workers.size()));
      const auto position = worker->next();
      position ? void(++taken.at(position->position)) : void(workers.erase(worker));
      for (auto& other : position ? std::span<TaskQueue>() : std::span(workers)) other.release_if_slow();
    }
    EXPECT_EQ(taken, std::vector<int>(taken.size(), 1));
    sys::remove_tree(directory);
  }
}

TEST(FreePart, RunsShareNothingWhileThereIsRoom) {
  Node node = estimated_node(2, 16, 2, 4, 1000);
  for (int i = 0; i < 4; ++i) node.gpus[i].near = node.cores[4 * static_cast<std::size_t>(i)].cpus;
  const Placement quarter{.ranks = 2, .part_cores = 4, .part_gpus = 1};
  std::vector<Hold> held;
  for (int run = 0; run < 5; ++run) {
    const Plan plan = on_free_part(node, quarter, make_plan(node, quarter), held);
    const Hold own = hold_of(plan);
    const auto overlaps = [&](const Hold& other) { return other.cpus.intersects(own.cpus) || other.gpus == own.gpus; };
    EXPECT_EQ(std::count_if(held.begin(), held.end(), overlaps), run / 4);
    EXPECT_EQ(contains(join(plan.notes, " "), "least used"), run == 4);
    EXPECT_TRUE(own.cpus.intersects(plan.ranks[0].gpus.at(0).near));
    held.push_back(own);
  }
}

}  // namespace
}  // namespace launch
