#include "cli/help.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "cli/verb_table.hpp"
#include "settings/settings.hpp"
#include "support.hpp"

namespace launch {
namespace {

/// Whether `page` has a line that describes the option.
bool describes_option(const std::string& page, std::string_view name) {
  const std::string flag = "--" + std::string(name) + " ";
  return contains(page, "\n  " + flag) || contains(page, "," + flag);
}

TEST(Help, FirstPageLeavesALineOfTheScreenForThePrompt) {
  const std::string page = help_text("");
  EXPECT_LE(std::count(page.begin(), page.end(), '\n'), 23);
}

TEST(Help, FirstPageNamesTheWaysToRunManyThings) {
  for (const char* name : {"tasks", "array", "after"}) EXPECT_TRUE(describes_option(help_text(""), name)) << name;
}

TEST(Help, FirstPageNamesEveryVerbAndTopic) {
  const Words words = split_on_space(replace_all(replace_all(help_text(""), ",", " "), ".", " "));
  for (const auto& verb : verb_names()) EXPECT_TRUE(contains(words, verb)) << verb;
  for (const auto& topic : help_topics()) EXPECT_TRUE(contains(words, topic)) << topic;
}

TEST(Help, EveryPageFitsEightyColumns) {
  Words pages = {""};
  append(pages, help_topics());
  append(pages, verb_names());
  for (const auto& page : pages) {
    for (const auto& line : split(help_text(page), '\n')) EXPECT_LE(line.size(), 80U) << page << ": " << line;
  }
}

TEST(Help, AVerbsPageHasItsUsageOptionsAndExample) {
  for (const Verb& verb : all_verbs()) {
    const std::string name(verb.name);
    SCOPED_TRACE(name);
    for (const VerbSetting& setting : verb.settings) ASSERT_NE(find_setting(setting.name), nullptr) << setting.name;
    const std::string page = help_text(name);
    EXPECT_TRUE(page.starts_with("Usage: launch " + name + " "));
    EXPECT_TRUE(contains(verb.example, "launch " + name));
    for (const Option& flag : verb.flags) EXPECT_TRUE(describes_option(page, flag.name)) << flag.name;
  }
}

TEST(Help, AllHasEverySettingAndFlag) {
  const std::string page = help_text("all");
  for (const Setting& setting : all_settings())
    EXPECT_TRUE(describes_option(page, setting.option.name)) << setting.option.name;
  for (const Verb& verb : all_verbs()) {
    for (const Option& flag : verb.flags) EXPECT_TRUE(describes_option(page, flag.name)) << flag.name;
  }
}

TEST(Help, TheOptionsOfOneLibraryAreUnderItsTopicOnly) {
  const std::vector<std::pair<const char*, const char*>> rows = {
      {"legate-arg", "legate"}, {"transport", "openmpi"},  {"mca", "openmpi"},       {"mpi-log-level", "openmpi"},
      {"freeze", "openmpi"},    {"unbuffered", "openmpi"}, {"shared-heap", "upcxx"}, {"hcas", "upcxx"},
  };
  for (const auto& [option, own_topic] : rows) {
    for (const auto& topic : help_topics()) {
      const bool belongs = topic == own_topic || topic == "all";
      EXPECT_EQ(describes_option(help_text(topic), option), belongs) << option << " in " << topic;
    }
  }
}

TEST(Help, AnUnknownTopicIsRefused) {
  EXPECT_TRUE(contains(refusal([] { help_text("stauts"); }), "did you mean status?"));
  EXPECT_TRUE(contains(refusal([] { help_text("weather"); }), "the topics are basics, job"));
}

/// One parser reads the flags of all verbs, so it must not matter which verb's row it finds.
TEST(VerbTable, AFlagHasOneFormAndIsNoSetting) {
  std::map<std::string_view, Option> seen;
  for (const Verb& verb : all_verbs()) {
    for (const Option& flag : verb.flags) {
      const Option& first = seen.emplace(flag.name, flag).first->second;
      EXPECT_EQ(flag.value, first.value) << flag.name;
      EXPECT_EQ(flag.letter, first.letter) << flag.name;
      EXPECT_EQ(find_setting(flag.name), nullptr) << flag.name;
    }
  }
}

}  // namespace
}  // namespace launch
