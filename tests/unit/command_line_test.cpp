#include "cli/command_line.hpp"

#include <gtest/gtest.h>

#include "base/command.hpp"
#include "support.hpp"

namespace launch {
namespace {

/// On a machine whose only programs are hostname and last, and that has every batch script.
CommandLine read_typed(const std::string& line) {
  return read_command_line(split_shell_words(line), [](const std::string& word) {
    if (word.ends_with(".sbatch")) return Named::batch_script;
    return word == "hostname" || word == "last" ? Named::program : Named::nothing;
  });
}

std::string setting_names(const Invocation& invocation) {
  Words names;
  for (const SettingText& flag : invocation.flags) names.push_back(flag.name);
  return join(names, " ");
}

TEST(CommandLine, DividesAJobIntoSpecSettingsAndProgram) {
  struct Row {
    const char* typed;
    const char* spec;
    const char* settings;
    Words program;
  };
  const std::vector<Row> rows = {
      {"2:4 app", "2:4", "", {"app"}},
      {"-t 5 2:4 --quiet app -v --help", "2:4", "time quiet", {"app", "-v", "--help"}},
      {"-t 5 job.sbatch -t 6", "", "time", {"job.sbatch", "-t", "6"}},
      {"01.sbatch", "", "", {"01.sbatch"}},
      {"-N 2 -n 8 -- job.sbatch", "", "", {"job.sbatch"}},
      {"1 status", "1", "", {"status"}},
      {"1 -- --odd", "1", "", {"--odd"}},
      {"-np 4 app", "-n 4", "", {"app"}},
      {"1 -m module -t", "1", "", {"-m", "module", "-t"}},
      {"1 --tasks file", "1", "tasks", {}},
      {"1 --no-failed app", "1", "", {"app"}},
  };
  for (const Row& row : rows) {
    SCOPED_TRACE(row.typed);
    const auto job = std::get<Invocation>(read_typed(row.typed));
    EXPECT_EQ(job.spec, row.spec);
    EXPECT_EQ(setting_names(job), row.settings);
    EXPECT_EQ(job.program, row.program);
  }
}

TEST(CommandLine, GivesAVerbItsWordsAndSettings) {
  struct Row {
    const char* typed;
    const char* verb;
    const char* settings;
    Words words;
  };
  const std::vector<Row> rows = {
      {"list", "list", "", {}},
      {"--json list --last 3", "list", "json", {}},
      {"status 7 --json", "status", "json", {"7"}},
      {"status -- -odd", "status", "", {"-odd"}},
      {"-f logs list", "logs", "", {"list"}},
      {"rerun 7 2:4 -t 5 --failed", "rerun", "time", {"7", "2:4"}},
      {"platform show summit", "platform", "", {"show", "summit"}},
      {"plan 2:4 --json app --json", "plan", "json", {"2:4", "app", "--json"}},
      {"check -n 2 app -v", "check", "", {"-n 2", "app", "-v"}},
      {"tune 1,2 --budget 5m app --budget", "tune", "", {"1,2", "app", "--budget"}},
      {"together -t 5 1 --no-gpu a : 1 b", "together", "time", {"1", "--no-gpu", "a", ":", "1", "b"}},
  };
  for (const Row& row : rows) {
    SCOPED_TRACE(row.typed);
    const auto call = std::get<VerbCall>(read_typed(row.typed));
    EXPECT_EQ(call.verb->name, row.verb);
    EXPECT_EQ(setting_names(call.invocation), row.settings);
    EXPECT_EQ(call.words, row.words);
  }
}

TEST(CommandLine, AsksForTheHelpOfItsVerb) {
  const std::vector<std::pair<const char*, const char*>> rows = {
      {"--help", ""},           {"2:4 -h", ""},          {"status --help", "status"},     {"-h logs", "logs"},
      {"plan --help", "plan"},  {"plan 2:4 -h", "plan"}, {"together --help", "together"}, {"list a b -h", "list"},
      {"--version --help", ""},
  };
  for (const auto& [typed, topic] : rows) EXPECT_EQ(std::get<HelpCall>(read_typed(typed)).topic, topic) << typed;
}

TEST(CommandLine, AsksForTheVersion) { EXPECT_TRUE(std::holds_alternative<VersionCall>(read_typed("-V"))); }

TEST(CommandLine, IsRefusedWithAWayOut) {
  const std::vector<std::pair<const char*, const char*>> rows = {
      {"", "no SPEC or verb is given"},
      {"--quiet", "no SPEC is given"},
      {"lsit", "neither a SPEC nor a verb; did you mean list?"},
      {"last", "did you mean list? Or put NODES[:RANKS] before the program, as in: launch 1 last"},
      {"hostname --odd", "verb; put NODES[:RANKS] before the program, as in: launch 1 hostname"},
      {"./app", "as in: launch 1 ./app"},
      {"submit app", "verb; a job needs no verb"},
      {"frobnicate", "verb; the verbs are run, plan, check"},
      {"watch", "launch logs --follow"},
      {"-n 2 1:2 app", "both -n 2 and 1:2 say how many ranks"},
      {"1:2 -n 2 app", "both 1:2 and -n 2 say how many ranks"},
      {"1 --name x app", "'--name' on the command line; launch help all lists the options"},
      {"1 --task x app", "--task is for launch logs, usage, stacks, shell; did you mean --tasks?"},
      {"1 --ranks 2 app", "--ranks is for launch tune; ranks go in SPEC"},
      {"status --follow", "--follow is for launch logs; leave it out"},
      {"wait --svg false", "--svg is for launch"},
      {"plan", "launch plan needs a SPEC"},
      {"together", "launch together needs programs; write: launch together SPEC PROGRAM... : SPEC PROGRAM..."},
      {"links", "launch links needs a directory"},
      {"list 7", "launch list does not take '7'; see launch list --help"},
      {"list -n 3", "use --last 3"},
      {"status 7 8", "launch status does not take '8'"},
      {"cancel 7 ''", "launch cancel was given an empty word"},
      {"cancel ''", "launch cancel was given an empty word"},
      {"plan ' ' app", "launch plan was given an empty word"},
      {"logs --task 1 --failed", "only one of"},
      {"logs --task 1 -f", "only one of"},
      {"logs --failed -f", "only one of"},
      {"logs --task x", "--task: "},
      {"-v bind -- app", "options cannot stand before bind"},
  };
  for (const auto& row : rows) {
    const std::string said = refusal([&] { read_typed(row.first); });
    EXPECT_TRUE(contains(said, row.second)) << "launch " << row.first << ": " << said;
  }
}

}  // namespace
}  // namespace launch
