#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/request.hpp"
#include "site/site.hpp"

namespace launch {

/// A command line, in our own words or translated from an old script's.
struct Invocation {
  std::string spec;
  Words program;
  std::vector<SettingText> flags;
  std::vector<SettingText> defaults;  ///< An old script's. They rank above config files and below variables.
  std::optional<std::vector<SettingText>> recorded;  ///< An earlier run's, in place of config files and variables.
  std::string recorded_platform;                     ///< Where that run was.
  std::string skipped_tasks;                         ///< See JobRequest::Tasks.
  std::string script;                                ///< That script's name.
  std::string variables_runtime;                     ///< See JobRequest::Around.
};

/// Every source of settings, merged.
struct Configuration {
  JobRequest request;
  Machine machine;
  std::string platform_reason;
  std::map<std::string, std::vector<SettingText>> given;  ///< By setting: the text that took effect.
  Environment environment;
};

/// With `needs_platform` off, no profile is detected or read: a verb about past runs must work wherever it is typed.
Configuration configure(const Invocation& invocation, bool needs_platform = true);

/// As if it had been the last flag. Not for a setting that adds to a list.
void override_setting(Configuration& config, const SettingText& text);

/// The site for a run, or for a dry run if that is asked for.
Site site_for(const Configuration& config);

}  // namespace launch
