#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <optional>
#include "model/machine.hpp"

namespace launch {

/// The keys of [jobs.NAME], or of one of its [jobs.NAME.platforms.X].
struct JobKeys {
  std::optional<SettingText> spec;
  std::optional<Words> command;
  SettingText command_text;  ///< As it was written, if that was one string.
  std::string description;
  std::vector<SettingText> settings;
};

struct NamedJob {
  std::string name;
  std::string origin;  ///< FILE:LINE
  JobKeys keys;
  std::map<std::string, JobKeys> by_platform;
  std::string directory;  ///< That it runs in; empty for the caller's.
};

/// A config file. Its keys are checked against the settings table later, by whoever holds that.
struct Config {
  std::vector<SettingText> settings;
  std::map<std::string, std::vector<SettingText>> by_platform;  ///< The [platforms.NAME] sections.
  std::vector<NamedJob> jobs;
};

Config parse_config(std::string_view text, const std::string& file_name);

}  // namespace launch
