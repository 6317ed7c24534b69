// Which kind of work a command line is, what its job needs, and which settings do not go together.

#include "work/work.hpp"

#include <gtest/gtest.h>

#include "base/command.hpp"
#include "cli/command_line.hpp"
#include "settings/settings.hpp"
#include "support.hpp"
#include "work/tune/tune_words.hpp"

namespace launch {
namespace {

Invocation typed_invocation(const std::string& line) {
  const CommandLine read =
      read_command_line(split_shell_words(line), [](const std::string&) { return Named::nothing; });
  if (const auto* job = std::get_if<Invocation>(&read)) return *job;
  const auto& call = std::get<VerbCall>(read);
  if (call.verb->name != "together") return invocation_of_work(call);
  return {.spec = "together", .program = call.words, .flags = call.invocation.flags};
}

JobRequest typed_job(const std::string& line, Scope scope = Scope::all) {
  const Request request = make_request(typed_invocation(line), false);
  return make_work(request, scope)->job();
}

std::string typed_refusal(const std::string& line, Scope scope = Scope::all) {
  return refusal([&] { typed_job(line, scope); });
}

TEST(KindOfWork, IsTheFirstThatTheRequestAsksFor) {
  const std::vector<std::pair<const char*, const char*>> rows = {
      {"2:4 app", "once"},
      {"together 1:2 a : 1:2 b", "once"},
      {"1 --keep-going --iterations 1 app", "once"},
      {"1 --sweep 1,2 app", "series"},
      {"1 --iterations 3 app", "series"},
      {"1 --extra-args 'a;b' app", "series"},
      {"1 --array 1-3 app", "array"},
      {"1 --array 1-3 --iterations 2 app", "array"},
      {"1 --tasks list", "farm"},
      {"1 --grid n=1-3 --iterations 1 app", "farm"},
      {"tune 1,2 --grid n=1-3 app %%n%%", "tune"},
      {"check 1:2 --tasks list --array 1-3", "probe"},
  };
  for (const auto& [line, kind] : rows) EXPECT_EQ(typed_job(line).work, kind) << line;
}

TEST(SettingRules, NameBothSidesAndAWayOut) {
  const std::vector<std::pair<const char*, const char*>> rows = {
      {"1 --tasks list --array 1-2", "--array cannot be used with --tasks; give one of them"},
      {"1 --grid n=1,2 --sweep 1,2 app", "--sweep cannot be used with --grid; give one of them"},
      {"1 --tasks list --iterations 2", "--iterations cannot be used with --tasks; give one of them"},
      {"1 --tasks list --extra-args a", "--extra-args cannot be used with --tasks; give one of them"},
      {"1 --tasks list --until done", "--until cannot be used with --tasks; give one of them"},
      {"1 --tasks list --input deck", "--input cannot be used with --tasks; give one of them"},
      {"1 --tasks list --idle-limit 1m",
       "--idle-limit cannot be used with --tasks, where output comes only as tasks end; bound each task with "
       "--task-time"},
      {"together --tasks list 1 a : 1 b", "--tasks cannot be used with launch together; give each task one program"},
      {"1 --retries 2 app", "--retries is for --tasks and --grid, or --table; give one of those, or leave it out"},
      {"1 --array 1-2 --task-time 1m app",
       "--task-time is for --tasks and --grid, or --table; give one of those, or leave it out"},
      {"1 --array 1-2 --sweep 1,2 app", "--array: an array and a sweep would both fill in %%VALUE%%; give one of them"},
      {"1 --attempts 3 app", "--attempts: the job is not to be requeued; add --requeue or --until"},
      {"1 --attempts 3 --no-requeue app", "--attempts: the job is not to be requeued; add --requeue or --until"},
      {"1 --mount /data app", "--mount is for a container; give --image too"},
      {"1 --same-nodes app", "--same-nodes is for launch together; leave it out"},
      {"1 --hosts a --hostfile b app", "both --hosts and --hostfile name hosts; give one of them"},
      {"together --total-ranks 3 1 a : 1 b", "--total-ranks cannot be used with launch together; leave it out"},
      {"together --distribution cyclic 1 a : 1 b", "--distribution cannot be used with launch together; leave it out"},
      {"2:2 --total-ranks 3 --distribution cyclic app",
       "--total-ranks: ranks that are dealt round leave no last node; leave out one of it and --distribution"},
      {"tune 1 --array 1-2 app",
       "--array cannot be used with launch tune; give the program's own parameters with --grid NAME=LIST"},
      {"tune 1 --tasks list app",
       "--tasks cannot be used with launch tune; give the program's own parameters with --grid NAME=LIST"},
      {"tune 1 --requeue app", "--requeue cannot be used with launch tune; leave it out"},
      {"tune 1 --no-bind app", "--no-bind cannot be used with launch tune; leave it out"},
      {"tune 1 --retries 1 app", "--retries cannot be used with launch tune; leave it out"},
  };
  for (const auto& [line, said] : rows) EXPECT_EQ(typed_refusal(line), said) << line;
}

/// A value that the setting takes, and that differs from its default.
Words sample_flag(const Setting& setting) {
  const std::string flag = "--" + std::string(setting.option.name);
  if (setting.option.value.empty()) return {flag};
  for (const char* value : {"2", "2m", "n=1,2"}) {
    JobRequest scratch;
    if (refusal([&] { setting.apply(scratch, value); }).empty()) return {flag, value};
  }
  ADD_FAILURE() << "add a value that " << flag << " takes";
  return {};
}

/// All that it has of what the kinds' settings ask for.
std::string work_text(const JobRequest& job) {
  Words parts = {job.work, job.asks.array.to_string(), join(job.traits.tokens, ",")};
  for (const Run& run : job.runs) parts.push_back(run.value + "/" + join(run.extra_args, " "));
  return join(parts, " ");
}

TEST(SettingRules, LeaveNoKindToBeDroppedInSilence) {
  std::vector<std::string> asking;  // Each is a flag that asks for a kind by itself.
  for (const Setting& setting : settings_of_kinds()) {
    const std::string flag = shell_words(sample_flag(setting));
    const std::string line = "1 " + flag + " app";
    if (typed_refusal(line).empty() && typed_job(line).work != "once") asking.push_back(flag);
  }
  ASSERT_GE(asking.size(), 6U);

  for (const std::string& first : asking) {
    const JobRequest alone = typed_job("1 " + first + " app");
    for (const std::string& second : asking) {
      const std::string both = "1 " + first + " " + second + " app";
      const bool is_other_kind = typed_job("1 " + second + " app").work != alone.work;
      if (!is_other_kind || !typed_refusal(both).empty()) continue;
      EXPECT_NE(work_text(typed_job(both)), work_text(alone)) << second << " is dropped beside " << first;
    }
    EXPECT_TRUE(!typed_refusal("tune 1 " + first + " app").empty() || first.starts_with("--grid")) << first;
  }
}

TEST(SettingRules, PassOverAValueThatChangesNothing) {
  for (const char* line : {"1 --tasks list --iterations 1", "tune 1 --no-requeue app",
                           "1 --attempts 3 --until done app", "2:2 --total-ranks 3 --distribution block app"}) {
    EXPECT_EQ(typed_refusal(line), "") << line;
  }
}

TEST(SettingRules, LetADefaultForFarmsStandInOtherRuns) {
  Invocation invocation = typed_invocation("1 app");
  invocation.defaults = {{"retries", {"2"}, "a default"}};
  const Request request = make_request(invocation, false);
  EXPECT_EQ(make_work(request)->job().work, "once");
}

TEST(SettingRules, HoldAPlanAndAProbeOnlyToThoseOnPlacement) {
  EXPECT_EQ(typed_refusal("1 --tasks list --array 1-2", Scope::placement), "");
  EXPECT_EQ(typed_refusal("check 1 --requeue --attempts 3 --retries 1"), "");
  EXPECT_TRUE(contains(typed_refusal("check 1 --hosts a --hostfile b"), "name hosts"));
}

TEST(SettingRules, SayWhichFlagOfARerunReplacesARecordedSetting) {
  const std::vector<std::tuple<SettingText, SettingText, bool>> rows = {
      {{"hosts", {"a"}}, {"hostfile", {"f"}}, true},    {{"hostfile", {"f"}}, {"hosts", {"a"}}, true},
      {{"mem", {"1G"}}, {"mem-per-cpu", {"1G"}}, true}, {{"grid", {"a=1"}}, {"grid", {"a=2,3"}}, true},
      {{"grid", {"a=1"}}, {"grid", {"b=1"}}, false},    {{"env", {"A=1"}}, {"env", {"A=2"}}, false},
      {{"mem", {"1G"}}, {"hosts", {"a"}}, false},
  };
  for (const auto& [flag, recorded, expected] : rows) {
    EXPECT_EQ(replaces(flag, recorded), expected)
        << flag.name << " over " << recorded.name << " " << recorded.values[0];
  }
}

std::string runs_text(const std::string& line) {
  Words runs;
  for (const Run& run : typed_job(line).runs) runs.push_back(run.value + "(" + join(run.extra_args, " ") + ")");
  return join(runs, " ");
}

TEST(SeriesWork, HasARunForEachValueAndIteration) {
  EXPECT_EQ(runs_text("1 app"), "()");
  EXPECT_EQ(runs_text("1 --sweep 2..8,x app"), "2() 4() 8() x()");
  EXPECT_EQ(runs_text("1 --sweep a,b --extra-args '-x 1;-y' app"), "a(-x 1) a(-y) b(-x 1) b(-y)");
  EXPECT_EQ(runs_text("1 --iterations 3 --extra-args -x app"), "(-x) () ()");
  EXPECT_EQ(runs_text("1 --array 1-9 --iterations 2 app"), "() ()");
}

TEST(SeriesWork, RefusesWhatWouldDropARun) {
  EXPECT_TRUE(contains(typed_refusal("1 --iterations 1 --extra-args 'a;b' app"), "has 2 groups of arguments"));
  EXPECT_TRUE(contains(typed_refusal("1 --sweep 1 --sweep 2 app"), "--sweep is given twice"));
  EXPECT_TRUE(contains(typed_refusal("1 --sweep 1-4 app"), "--array 1-4 runs each number"));
}

TEST(SeriesWork, OnlyWarnsOfARangeAmongOthers) { EXPECT_EQ(typed_job("1 --sweep 0-3,4-7 app").warnings.size(), 1U); }

TEST(JobOfWork, HasTheTokensThatItsKindFillsIn) {
  EXPECT_EQ(typed_job("1 --iterations 2 app").traits.tokens, Words{});
  EXPECT_EQ(typed_job("1 --sweep 1,2 app").traits.tokens, Words{"VALUE"});
  EXPECT_EQ(typed_job("1 --array 1,2 app").traits.tokens, Words{"VALUE"});
  EXPECT_EQ(typed_job("1 --tasks list --grid lr=1,2 app").traits.tokens, (Words{"lr", "VALUE"}));
}

TEST(JobOfWork, SaysWhatBecomesOfInput) {
  EXPECT_EQ(typed_job("1 app").traits.input, InputUse::passed);
  EXPECT_EQ(typed_job("1 --array 1,2 app").traits.input, InputUse::repeated);
  EXPECT_EQ(typed_job("1 --tasks list").traits.input, InputUse::refused);
  EXPECT_EQ(typed_job("1 --tasks -").traits.input, InputUse::ignored);
  EXPECT_EQ(typed_job("check 1").traits.input, InputUse::ignored);
}

TEST(JobOfWork, IsOneBoundRunOfOurReportForAProbe) {
  const JobRequest job = typed_job("check 2:4 --array 1-9 --sweep 1,2 --until done --no-wait --cores-per-rank 2 app");
  EXPECT_EQ(job.traits.own_words, Words{"report"});
  EXPECT_EQ(job.shape.cores_per_rank, 2);
  EXPECT_TRUE(job.asks.array.empty());
  EXPECT_EQ(job.runs.size(), 1U);
  EXPECT_FALSE(job.retry.runs_again());
  EXPECT_FALSE(job.output.no_wait);
}

TEST(TuneWords, AreStoredAsTheReleaseStoredThemAndReadBack) {
  const Request request =
      make_request(typed_invocation("tune --svg x.svg 1,2 --maximize --metric 'r=(.*)' app --budget"), false);
  const Recipe recipe = tune_recipe(request);
  EXPECT_EQ(recipe.spec, "tune");
  EXPECT_EQ(recipe.program, (Words{"1,2", "--metric", "r=(.*)", "--maximize", "--", "app", "--budget"}));

  const Request again = make_request(tune_invocation(recipe), false);
  EXPECT_EQ(again.job.program, (Words{"app", "--budget"}));
  EXPECT_EQ(read_tune(again).nodes, (std::vector{1, 2}));
  EXPECT_EQ(read_tune(again).metric, "r=(.*)");
  EXPECT_TRUE(read_tune(again).maximize);
}

}  // namespace
}  // namespace launch
