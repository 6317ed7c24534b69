// What the kinds of work make of stored runs.

#include "runs/history.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "drive/driving.hpp"
#include "fake_root.hpp"
#include "runs/repeating.hpp"
#include "support.hpp"

namespace launch {
namespace {

/// As releases up to 0.2.0 stored it: without its kind.
Record stored_without_kind(const Record& record) {
  const std::string line = "\n  \"work\": \"\",";
  const std::string json = record_json(record);
  EXPECT_TRUE(contains(json, line));
  return parse_record(replace_all(json, line, ""), "job.json");
}

TEST(StoredKind, FollowsFromTheOtherFieldsOfAnEarlierRelease) {
  const std::vector<std::pair<Record, const char*>> rows = {
      {{.spec = "2:4", .step_values = {""}}, "once"},
      {{.spec = "2:4", .step_values = {"8"}}, "series"},
      {{.spec = "2:4", .step_values = {"", ""}}, "series"},
      {{.spec = "2:4", .step_values = {"", ""}, .array = TaskArray::parse("1-3")}, "array"},
      {{.spec = "2:4", .step_values = {""}, .task_count = 7}, "farm"},
      {{.spec = "tune 1,2", .step_values = {""}}, "tune"},
  };
  for (const auto& [record, kind] : rows) EXPECT_EQ(stored_without_kind(record).work, kind);
}

TEST(StoredKind, IsKeptWhereTheRecordNamesIt) {
  EXPECT_EQ(parse_record(record_json({.work = "probe", .spec = "1"}), "job.json").work, "probe");
}

TEST(StoredKind, OfALaterReleaseIsNeitherRepeatedNorDrivenAsAPlainRun) {
  const Record record{.work = "later"};
  EXPECT_TRUE(contains(refusal([&] { repeating_of(record).words_of(record, {}, {}); }), "upgrade launch"));
  EXPECT_TRUE(contains(refusal([] { driving_of({.work = "later"}); }), "does not know"));
}

/// An array of tasks 1 to 3 that Slurm holds.
class StoredArray : public FakeRoot {
 protected:
  void end_task(int task, int status) const {
    write(fmt::format("/{}/status", task), event::start(1, "n1", "7") + event::milestone(Milestone::set_up) +
                                               event::step({.status = status}, 1, 2) + event::end(status, 2, 0));
  }

  /// As in "1,2 succeeded; 3 running".
  std::string assessed(const JobReports& reports) {
    view = {.record = {.directory = root,
                       .work = "array",
                       .scheduler = "slurm",
                       .batch = true,
                       .array = TaskArray::parse("1-3%2")}};
    is_settled = history_of(view.record).assess(view, reports);
    Words groups;
    for (const auto& [outcome, tasks] : view.task_groups) {
      groups.push_back(TaskArray::of(tasks).to_string() + " " + name_of(outcome.state));
    }
    return join(groups, "; ");
  }

  static JobReport report(const char* tasks, State state) {
    JobReport made{.state = state};
    made.tasks = tasks;
    return made;
  }

  RunView view;
  bool is_settled = false;
};

TEST_F(StoredArray, HasNoOutcomeWhileATaskIsActive) {
  end_task(1, 0);
  EXPECT_EQ(assessed({report("1", State::succeeded), report("2", State::running), report("3", State::pending)}),
            "1 succeeded; 2 running; 3 pending");
  EXPECT_EQ(view.state, State::running);
  EXPECT_FALSE(view.outcome);
  EXPECT_FALSE(is_settled);
}

TEST_F(StoredArray, SucceedsWhereEveryTaskAndTheSchedulerSaySo) {
  for (const int task : {1, 2, 3}) end_task(task, 0);
  EXPECT_EQ(assessed({report("1-3", State::succeeded)}), "1-3 succeeded");
  EXPECT_EQ(view.outcome.value().status, 0);
  EXPECT_TRUE(is_settled);
}

TEST_F(StoredArray, DoesNotSucceedOnTheSchedulersWordAlone) {
  for (const int task : {1, 2}) end_task(task, 0);
  assessed({report("1-3", State::succeeded)});
  EXPECT_NE(view.outcome.value().status, 0);
  EXPECT_FALSE(is_settled);
}

TEST_F(StoredArray, TakesATaskThatLeftNoTraceForCancelled) {
  for (const int task : {1, 2}) end_task(task, 0);
  EXPECT_EQ(assessed({report("1-2", State::succeeded)}), "1-2 succeeded; 3 cancelled");
}

TEST_F(StoredArray, KeepsWhatEndedBeforeACancel) {
  end_task(1, 0);
  end_task(2, 3);
  EXPECT_EQ(assessed({report("1-3", State::cancelled)}), "1 succeeded; 2 failed; 3 cancelled");
  EXPECT_EQ(view.outcome.value().status, 3);
}

TEST_F(StoredArray, RepeatsOnlyTheTasksThatDidNotSucceed) {
  end_task(1, 3);
  end_task(2, 0);
  assessed({report("1", State::failed), report("2", State::succeeded), report("3", State::time_limit)});
  Invocation invocation;
  ASSERT_TRUE(repeating_of(view.record).choose_failed(view, invocation));
  const TaskArray again = TaskArray::parse(invocation.flags.at(0).values.at(0));
  EXPECT_EQ(again.indices(), (std::vector{1, 3}));
  EXPECT_EQ(again.at_once, 2);
}

}  // namespace
}  // namespace launch
