#include "record/reports.hpp"

#include <gtest/gtest.h>

#include "record/judge.hpp"
#include "record/report_filter.hpp"

namespace launch {
namespace {

RankReport ended(int rank, int status = 0, Interference interference = Interference::none) {
  return {.rank = rank, .size = 2, .status = status, .interference = interference, .host = "n"};
}

/// The outcome of a job of one step with two ranks, by way of its status file.
Outcome outcome_of(const std::vector<RankReport>& reports, int starter_status,
                   const std::optional<JobReport>& verdict) {
  Tally tally(2, false);
  for (const auto& report : reports) tally.add(report_line(report));
  const StepResult step = judge_step(tally, {starter_status, tally.needs_verdict() ? verdict : std::nullopt});
  return judge(parse_status_file(event::start(1, "n", "7") + event::step(step, 1, 2) + event::end(step.status, 2, 0)),
               std::nullopt);
}

TEST(Steps, SucceedOnlyWhenEveryRankSaysSo) {
  constexpr auto asked = Interference::asked;
  constexpr auto forced = Interference::forced;
  const JobReport running{.state = State::running};
  const JobReport ending{.state = State::running, .is_ending = true};
  const JobReport preempted{.state = State::preempted};
  RankReport starved = ended(1);
  starved.out_of_memory = true;
  struct Case {
    std::vector<RankReport> reports;
    int starter_status;
    std::optional<JobReport> verdict;
    State state;
    int status;
    const char* detail;
  };
  const std::vector<Case> cases = {
      {{ended(1), ended(0)}, 0, {}, State::succeeded, 0, ""},
      {{ended(0)}, 0, running, State::failed, 125, "no report from rank 1;"},
      {{}, 0, {}, State::failed, 125, "no report from ranks 0-1;"},
      {{}, 7, {}, State::failed, 7, "starter exited with status 7"},
      {{ended(0), ended(0)}, 0, {}, State::failed, 125, "each rank 0"},
      {{ended(0), ended(2)}, 0, {}, State::failed, 125, "no report from rank 1;"},
      {{ended(0), ended(1)}, 1, {}, State::failed, 1, "starter exited with status 1"},
      {{ended(0, 143, forced), ended(1, 3)}, 143, {}, State::failed, 3, "rank 1 on n exited with status 3"},
      {{ended(0, 0, asked), ended(1, 0, asked)}, 0, running, State::succeeded, 0, ""},
      {{ended(0, 5, asked), ended(1, 0, asked)}, 0, running, State::failed, 5, "rank 0"},
      {{ended(0, 0, asked), ended(1)}, 0, ending, State::cancelled, 143, "signal"},
      {{ended(0, 0, asked), ended(1)}, 0, {}, State::cancelled, 143, "signal"},
      {{ended(0, 0, forced), ended(1)}, 0, running, State::cancelled, 143, "signal"},
      {{ended(0, 0, forced), ended(1, 0, forced)}, 0, preempted, State::preempted, 125, "--requeue"},
      {{ended(0, 0, Interference::notified), ended(1)}, 0, preempted, State::preempted, 125, "--requeue"},
      {{ended(0, 0, Interference::notified), ended(1)}, 0, {}, State::succeeded, 0, ""},
      {{ended(0), starved}, 1, {}, State::out_of_memory, 137, "--mem"},
      {{ended(0), starved}, 0, {}, State::succeeded, 0, ""}};
  for (const Case& c : cases) {
    const Outcome outcome = outcome_of(c.reports, c.starter_status, c.verdict);
    SCOPED_TRACE(testing::Message() << "case " << &c - cases.data() << ": " << outcome.detail);
    EXPECT_EQ(name_of(outcome.state), name_of(c.state));
    EXPECT_EQ(outcome.status, c.status);
    EXPECT_TRUE(contains(outcome.detail, c.detail));
  }
}

TEST(Steps, GoByTheStartersSizeOnlyWhereTheUserMayHaveChangedIt) {
  for (const bool may_differ : {false, true}) {
    Tally tally(4, may_differ);
    tally.add(report_line(ended(0)) + report_line(ended(1)));
    EXPECT_EQ(judge_step(tally, {}).status, may_differ ? 0 : 125);
  }
}

TEST(Reports, ThatAreCutShortCountForNothing) {
  const std::string line = report_line(ended(0));
  for (std::size_t length = 0; length + 1 < line.size(); ++length) EXPECT_FALSE(parse_report(line.substr(0, length)));
  EXPECT_TRUE(parse_report(line));
}

TEST(Reports, LeaveAStreamAsItWasHoweverItsBytesArrive) {
  const std::string mark = report_mark("/run/reports.abc");
  const std::string line = report_line(ended(1));
  for (const std::string label : {"", " 1: "}) {
    const std::string stream = "launch-re\nsome\n" + label + mark + line + "0: step 50" + mark + line + "launch";
    for (std::size_t size = 1; size <= stream.size(); ++size) {
      ReportFilter filter(mark, !label.empty());
      std::string shown;
      std::string reports;
      for (std::size_t at = 0; at < stream.size(); at += size) shown += filter.add(stream.substr(at, size), reports);
      ASSERT_EQ(shown.append(filter.flush()), "launch-re\nsome\n0: step 50launch") << size;
      ASSERT_EQ(reports, line + line);
    }
  }
}

TEST(StatusFiles, OfALaterFormatAreNoSuccess) {
  EXPECT_FALSE(judge(parse_status_file("format 3\nstart 1 n\nend 0 2 0\n"), std::nullopt).is_known());
}

}  // namespace
}  // namespace launch
