#pragma once

#include "model/job_request.hpp"
#include "model/machine.hpp"
#include "profile/config.hpp"

namespace launch {

/// A command line, in our own words or translated from an old script's or from an earlier run.
struct Invocation {
  std::string verb;                     ///< One that starts work of its own kind, such as tune; else empty.
  Words verb_words;                     ///< Those that it takes in place of SPEC.
  std::vector<SettingText> verb_flags;  ///< Its own, which are no settings.
  std::string spec;
  Words program;
  std::vector<SettingText> flags;
  std::vector<SettingText>
      defaults;  ///< An old script's or a verb's. They rank above config files and below variables.
  std::optional<std::vector<SettingText>> recorded;  ///< An earlier run's, in place of config files and variables.
  std::string recorded_platform;                     ///< Where that run was.
  std::string carried;            ///< What its kind of work takes over from it, in a form of its own.
  std::string snapshot;           ///< The directory of that run's, where the same code is to run again.
  std::string script;             ///< The old script's name.
  std::string variables_runtime;  ///< See JobRequest::Around.
  Words notes;                    ///< On how its words were read.
  Words typed;                    ///< All that followed "launch"; empty for an old script's.
  std::string typed_in;           ///< The directory, where a named job has left it.

  /// The last value of one of `verb_flags`; null where there is none.
  const std::string* verb_flag(std::string_view name) const;
};

/// All that the user asked for, from every source of settings. It is const once it is made.
struct Request {
  Invocation invocation;
  JobRequest job;  ///< As far as the settings describe it that every kind of work has.
  Machine machine;
  std::string platform_reason;
  std::map<std::string, std::vector<SettingText>> given;  ///< By setting: the text that took effect.
  std::map<std::string, Words> values;                    ///< Likewise, ready to use. Each has been checked.
  Environment environment;
  Words notes;
  Words warnings;

  /// The one in effect, or `fallback`.
  std::string value(const std::string& setting, const std::string& fallback = "") const;
  /// All of them, for a setting that adds to a list.
  Words list(const std::string& setting) const;
};

/// The user's config and then the project's. Throws Error for a key that is no setting, or a bad value.
std::vector<Config> checked_configs(const Environment& environment, Words& warnings);

/// With `needs_platform` off, no profile is detected or read: a verb about past runs must work wherever it is typed.
Request make_request(const Invocation& invocation, bool needs_platform = true);

/// Where --on names another machine: the request as far as this one can know it, which is without a platform.
std::optional<Request> request_for_other_machine(const Invocation& invocation);

/// The value of --on that means this machine.
constexpr const char* own_machine_word = "local";

}  // namespace launch
