#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/request.hpp"
#include "settings/options.hpp"

namespace launch {

/// One setting, defined once: its flag is --NAME, its variable LAUNCH_NAME, and its config key NAME.
struct Setting {
  enum Kind {
    word,  ///< Surrounding space is dropped.
    path,  ///< Kept as it is, but for a leading "~/".
    list,  ///< Every source adds its values, the strongest last.
  };

  std::string_view topic;
  Option option;
  std::string_view old_variable;
  std::string_view fallback;  ///< The default, in words.
  void (*apply)(JobRequest& request, const std::string& value);
  Kind kind = word;
  bool is_common = false;  ///< Shown in the short help.

  std::string variable() const;
};

const std::vector<Setting>& all_settings();
const Setting* find_setting(std::string_view name);

/// The words that give it on a command line.
Words flag_words(const SettingText& text);

}  // namespace launch
