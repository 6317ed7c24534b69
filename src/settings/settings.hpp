#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/job_request.hpp"
#include "settings/options.hpp"

namespace launch {

constexpr const char* variable_prefix = "LAUNCH_";

/// One setting, defined once: its flag is --NAME, its variable LAUNCH_NAME, and its config key NAME.
struct Setting {
  enum Kind {
    word,  ///< Surrounding space is dropped.
    text,  ///< Kept as it is.
    path,  ///< Kept as it is, but for a leading "~/".
    list,  ///< Every source adds its values, the strongest last.
  };

  std::string_view topic;
  Option option;
  std::string_view old_variable;
  std::string_view fallback;  ///< The default, in words.
  /// Throws Error for a bad value. That is all it does for a setting of a kind of work, which reads Request::values.
  void (*apply)(JobRequest& request, const std::string& value);
  Kind kind = word;
  bool is_common = false;         ///< Shown in the short help.
  bool says_what_to_run = false;  ///< So a launch inside the job must not inherit it, by a variable or a config file.
  bool numbers_tasks = false;     ///< Another value would give a task's number to another task.

  std::string variable() const;
};

/// As Setting::apply, for a setting that its kind of work reads.
template <auto Parse>
void only_check(JobRequest& /*request*/, const std::string& value) {
  Parse(value);
}

/// Those of the kinds of work, from the table of kinds.
std::vector<Setting> settings_of_kinds();
const std::vector<Setting>& all_settings();
const Setting* find_setting(std::string_view name);

/// The words that give it on a command line.
Words flag_words(const SettingText& text);

/// Makes the paths among typed flags absolute, for a run that goes to another directory.
void anchor_paths(std::vector<SettingText>& flags);

}  // namespace launch
