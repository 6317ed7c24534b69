#pragma once

#include "settings/request.hpp"

/// The one table of which settings go together. What depends on the site is refused as the job is composed.
namespace launch {

/// Which rules count.
enum class Scope {
  placement,  ///< Those on where the ranks go. They also hold for a plan and a probe, which ignore the other settings.
  all
};

/// The kind of work that a request has turned out to be.
struct ChosenKind {
  std::string_view name;
  std::string origin;  ///< For messages: what asked for it, such as "--tasks" or "launch tune".
};

/// False where it is not given, or its value says what the default does, as --iterations 1 does.
bool has_effect(const Request& request, const std::string& setting);
/// That of the first of `settings` that has an effect, for messages. Empty where none has.
std::string origin_of_first(const Request& request, const Words& settings);

/// Throws Error for the first rule that the request breaks.
void check_rules(const Request& request, const ChosenKind& kind, Scope scope);

/// Whether `flag`, given to launch rerun, takes the place of a setting of the earlier run that has another name or adds
/// to a list.
bool replaces(const SettingText& flag, const SettingText& recorded);

}  // namespace launch
