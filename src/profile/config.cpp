#include "profile/config.hpp"

#include <fmt/core.h>

#include "base/command.hpp"
#include "profile/document.hpp"

namespace launch {
namespace {

using document::Value;

Words command_of_job(const Value& entry) {
  const SettingText text = document::setting_of(entry);
  if (entry.kind != Value::Kind::array) document::expect_kind(entry, Value::Kind::text);
  const auto split_text = [&] { return split_shell_words(replace_all(entry.text, "\\\n", "")); };
  Words words = text.is_list ? text.values : from_origin(text.origin, split_text);
  if (words.empty()) throw Error(text.origin + " is empty", "name the program and its arguments");
  return words;
}

void read_job_key(const Value& entry, JobKeys& keys) {
  const std::string key = lower_case(entry.key);
  if (key == "command") {
    keys.command = command_of_job(entry);
    if (entry.kind == Value::Kind::text) keys.command_text = document::setting_of(entry);
  } else if (contains(Words{"nodes", "ntasks", "ntasks-per-node", "ranks"}, replace_all(key, "_", "-"))) {
    throw Error(fmt::format("{}: {} is not a setting", entry.origin, entry.key), "write spec = \"NODES:RANKS\"");
  } else if (key == "spec") {
    if (entry.kind != Value::Kind::integer) document::expect_kind(entry, Value::Kind::text);
    keys.spec = document::setting_of(entry);
  } else if (key == "description") {
    document::expect_kind(entry, Value::Kind::text);
    keys.description = entry.text;
  } else if (entry.kind == Value::Kind::table && key != "env" && key != "grid") {
    throw Error(fmt::format("{}: unknown section {} of a job", entry.origin, in_quotes(entry.key)),
                suggest(key, {"env", "grid", "platforms"},
                        "a name has no dots; its sections are env, grid and platforms.NAME"));
  } else {
    keys.settings.push_back(document::setting_of(entry));
  }
}

NamedJob read_named_job(const Value& section) {
  document::expect_kind(section, Value::Kind::table);
  const bool is_name = is_variable_name("_" + replace_all(replace_all(section.key, "-", "_"), ".", "_"));
  if (!is_name || section.key.empty() || section.key.starts_with('-')) {
    throw Error(fmt::format("{}: {} is no name for a job", section.origin, in_quotes(section.key)),
                "use letters, digits, _ and -");
  }
  NamedJob job{.name = section.key, .origin = section.origin};
  for (const auto& entry : section.items) {
    if (entry.key != "platforms") {
      read_job_key(entry, job.keys);
      continue;
    }
    document::expect_kind(entry, Value::Kind::table);
    for (const auto& platform : entry.items) {
      document::expect_kind(platform, Value::Kind::table);
      for (const auto& key : platform.items) read_job_key(key, job.by_platform[lower_case(platform.key)]);
    }
  }
  return job;
}

void read_platform_sections(const Value& entry, Config& config) {
  document::expect_kind(entry, Value::Kind::table);
  for (const auto& section : entry.items) {
    document::expect_kind(section, Value::Kind::table);
    auto& settings = config.by_platform[lower_case(section.key)];
    for (const auto& setting : section.items) settings.push_back(document::setting_of(setting));
  }
}

}  // namespace

Config parse_config(std::string_view text, const std::string& file_name) {
  const Value root = document::parse(text, file_name);
  document::check_schema(root);
  Config config;
  for (const auto& entry : root.items) {
    if (entry.key == "schema") continue;
    if (entry.key == "platforms") {
      read_platform_sections(entry, config);
    } else if (entry.key == "jobs") {
      document::expect_kind(entry, Value::Kind::table);
      for (const auto& section : entry.items) config.jobs.push_back(read_named_job(section));
    } else if (entry.kind == Value::Kind::table && entry.key != "env") {
      throw Error(
          fmt::format("{}: unknown section {}", entry.origin, in_quotes(entry.key)),
          "the sections are [env], [jobs.NAME] and [platforms.NAME]; other settings stand at the top of the file");
    } else {
      config.settings.push_back(document::setting_of(entry));
    }
  }
  return config;
}

}  // namespace launch
