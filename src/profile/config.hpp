#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "model/machine.hpp"

namespace launch {

/// A config file. Its keys are checked against the settings table later, by whoever holds that.
struct Config {
  std::vector<SettingText> settings;
  std::map<std::string, std::vector<SettingText>> by_platform;  ///< The [platforms.NAME] sections.
};

Config parse_config(std::string_view text, const std::string& file_name);

}  // namespace launch
