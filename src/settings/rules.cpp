#include "settings/rules.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/command.hpp"
#include "base/error.hpp"
#include "base/units.hpp"
#include "settings/parts.hpp"
#include "settings/settings.hpp"

namespace launch {
namespace {

enum class Relation {
  excludes,   ///< Neither may stand beside the other.
  needs,      ///< The first needs one of the second.
  stands_for  ///< In launch rerun, either takes the other's place. For a list, that of the value with the same NAME=.
};

/// Whether the first side counts however it was given, or only on the command line. A default in a config file must
/// not keep a user from other kinds of run.
enum class Counts { given, typed };

/// Each side has terms with spaces between them. A term is the name of a setting or of a kind of work, or "together".
struct Rule {
  std::string_view first;
  Relation relation;
  std::string_view second;
  std::string_view way_out;
  Counts counts = Counts::given;
  Scope scope = Scope::all;
  std::string_view message = "{0} cannot be used with {1}";  ///< With the origins of the two terms.
};

using enum Relation;
using enum Counts;
using enum Scope;

// clang-format off
constexpr Rule rules[] = {
  {"hosts", excludes, "hostfile", "give one of them", given, placement, "both {0} and {1} name hosts"},
  {"total-ranks distribution mem-per-cpu", excludes, "together", "leave it out", given, placement},
  {"same-nodes", needs, "together", "leave it out", typed, placement, "{0} is for launch together"},
  {"total-ranks", excludes, "distribution", "leave out one of it and --distribution", given, placement,
   "{0}: ranks that are dealt round leave no last node"},

  {"tasks table array sweep extra-args", excludes, "tune", "give the program's own parameters with --grid NAME=LIST"},
  {"iterations", excludes, "tune", "leave it out: each candidate runs as often as it needs to"},
  {"total-ranks", excludes, "tune", "give the ranks for each node with --ranks"},
  {"until no-bind", excludes, "tune", "leave it out"},
  {"requeue signal attempts spares node-check ranks-per-task task-time retries stop-after output error", excludes, "tune", "leave it out", typed},

  {"tasks", excludes, "table", "give one of them"},
  {"until input", excludes, "farm", "give one of them"},
  {"idle-limit", excludes, "farm", "bound each task with --task-time", given, all,
   "{0} cannot be used with {1}, where output comes only as tasks end"},
  {"farm", excludes, "together", "give each task one program"},
  {"ranks-per-task task-time retries stop-after", needs, "farm", "give one of those, or leave it out", typed, all,
   "{0} is for --tasks and --grid, or --table"},

  {"metric", needs, "farm array sweep iterations extra-args tune script", "give one of those, or leave it out", typed, all,
   "{0} is for --tasks, --table, --grid, --sweep, --array and launch tune"},
  {"maximize", needs, "metric tune", "give --metric too", typed, all, "{0} needs a figure to compare"},
  {"array", excludes, "sweep", "give one of them", given, all, "{0}: an array and a sweep would both fill in %%VALUE%%"},
  {"attempts", needs, "requeue until", "add --requeue or --until", typed, all, "{0}: the job is not to be requeued"},
  {"mount", needs, "image", "give --image too", typed, all, "{0} is for a container"},

  {"hosts", stands_for, "hostfile"},
  {"mem", stands_for, "mem-per-cpu"},
  {"tasks", stands_for, "table"},
  {"grid", stands_for, "grid"},
};
// clang-format on

class RuleCheck {
 public:
  RuleCheck(const Request& request, const ChosenKind& kind) : request_(request), kind_(kind) {}

  void check(const Rule& rule) const {
    const std::string first = origin_of_any(rule.first, rule.counts);
    if (first.empty()) return;
    const std::string second = origin_of_any(rule.second, given);
    const bool is_broken = rule.relation == excludes ? !second.empty() : second.empty();
    if (is_broken) throw Error(fmt::format(fmt::runtime(rule.message), first, second), std::string(rule.way_out));
  }

 private:
  /// That of the first of the terms that holds; empty where none does.
  std::string origin_of_any(std::string_view terms, Counts counts) const {
    for (const std::string& term : split_on_space(terms)) {
      if (term == kind_.name) return kind_.origin;
      if (term == together_word && !request_.job.parts.empty()) return "launch together";
      if (counts == typed && !request_.job.was_typed(term)) continue;
      if (has_effect(request_, term)) return request_.job.origin_of(term);
    }
    return "";
  }

  const Request& request_;
  const ChosenKind& kind_;
};

std::string key_of(const SettingText& text) { return split_once(trim(text.values.front()), '=').first; }

}  // namespace

bool has_effect(const Request& request, const std::string& setting) {
  if (!request.given.contains(setting)) return false;
  const std::string value = request.value(setting);
  if (find_setting(setting)->option.value.empty()) return parse_switch(value);
  if (setting == "iterations") return decimal(value) != 1;
  if (setting == "spares") return decimal(value) != 0;
  if (setting == "extra-args") return !split_shell_groups(value).empty();
  if (setting == "distribution") return request.job.around.mpi.cyclic;
  return true;
}

std::string origin_of_first(const Request& request, const Words& settings) {
  for (const std::string& setting : settings) {
    if (has_effect(request, setting)) return request.job.origin_of(setting);
  }
  return "";
}

void check_rules(const Request& request, const ChosenKind& kind, Scope scope) {
  const RuleCheck check(request, kind);
  for (const Rule& rule : rules) {
    const bool is_in_scope = scope == Scope::all || rule.scope == Scope::placement;
    if (is_in_scope && rule.relation != Relation::stands_for) check.check(rule);
  }
}

bool replaces(const SettingText& flag, const SettingText& recorded) {
  const auto names_both = [&](const Rule& rule) {
    const bool is_forwards = rule.first == flag.name && rule.second == recorded.name;
    const bool is_backwards = rule.second == flag.name && rule.first == recorded.name;
    return rule.relation == Relation::stands_for && (is_forwards || is_backwards);
  };
  if (std::none_of(std::begin(rules), std::end(rules), names_both)) return false;
  return flag.name != recorded.name || (recorded.values.size() == 1 && key_of(recorded) == key_of(flag));
}

}  // namespace launch
