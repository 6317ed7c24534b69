#include "usage/report/run_usage.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "runs/history.hpp"
#include "runs/provenance.hpp"
#include "runs/rerun.hpp"

namespace launch {
namespace {

/// Takes a setting's values out of the recipe; of --env, only that of the variable in `value`. Returns whether one came
/// from a config file or a variable, which would bring it back.
bool remove_setting(Recipe& recipe, const std::string& name, const std::string& value) {
  const auto is_replaced = [&](const std::string& old) {
    return name != "env" || old.starts_with(split_once(value, '=').first + "=");
  };
  bool comes_back = false;
  for (auto& text : recipe.settings) {
    const bool is_same = text.name == name || (name == "mem" && text.name == "mem-per-cpu");
    if (!is_same) continue;
    comes_back = comes_back || (text.source != Source::flag && text.source != Source::profile);
    std::erase_if(text.values, is_replaced);
  }
  return comes_back;
}

/// A value that does what leaving the setting out would; empty where there is none.
std::string neutral_value(const std::string& name, const Correction& correction) {
  if (name == "gpus-per-rank") return "0";
  if (name == "total-ranks" && ranks_of(correction) > 0) return std::to_string(ranks_of(correction));
  return "";
}

/// Nothing where a config file or a variable would bring back a setting that has to go.
std::optional<Recipe> corrected(Recipe recipe, const Correction& correction) {
  if (!correction.spec.empty()) recipe.spec = correction.spec;
  for (const auto& [name, wanted] : correction.settings) {
    const bool needs_neutral = remove_setting(recipe, name, wanted) && wanted.empty();
    const std::string value = needs_neutral ? neutral_value(name, correction) : wanted;
    if (needs_neutral && value.empty()) return std::nullopt;
    if (!value.empty()) recipe.settings.push_back({name, {value}});
  }
  return recipe;
}

}  // namespace

std::optional<RunUsage> usage_of(const RunView& view, const std::string& directory, const StatusFile& file,
                                 std::optional<int> findings_seconds) {
  auto stored = read_usage(directory, file);
  if (!stored) return std::nullopt;
  const Recipe recipe = facts_of(view).recipe.value_or(Recipe{});
  RunUsage usage{std::move(*stored), recipe.shape};
  usage.shape.findings_seconds = findings_seconds.value_or(usage.shape.findings_seconds);
  const State state =
      !history_of(view.record).has_one_log(view.record) && file.status ? judge(file, std::nullopt).state : view.state;
  const bool may_have_hung = file.silent_seconds > 0 && state != State::succeeded;
  usage.is_typical = is_typical(state, may_have_hung);
  usage.findings = find_waste(usage.stored.use, usage.shape, state, may_have_hung);
  for (auto& finding : usage.findings) {
    const auto better = finding.correction.empty() ? std::nullopt : corrected(recipe, finding.correction);
    if (better) finding.command = command_of(view.record, *better);
  }
  usage.may_hold_secrets = std::any_of(recipe.settings.begin(), recipe.settings.end(), [](const SettingText& text) {
    return (text.name == "env" || text.name == "setup") && text.source != Source::profile;
  });
  return usage;
}

std::string node_hours_text(const Finding& finding) {
  const double hours = finding.node_hours;
  const std::string amount = hours < 0.01 ? "under 0.01"
                             : hours < 10 ? fmt::format("{:.2f}", hours)
                                          : fmt::format("{:.0f}", hours);
  return fmt::format("{} {}{} node-hours",
                     finding.kind == FindingKind::memory_near_limit ? "running out would lose" : "saves",
                     hours < 0.01 ? "" : "up to ", amount);
}

ClosingFinding worst_finding(const RunView& view) {
  // Only a run of a second or more can have any, and the shortest jobs are spared the reading.
  if (!view.outcome || view.outcome->usage.elapsed_seconds < 1 || !history_of(view.record).has_one_log(view.record))
    return {};
  try {
    const auto usage = usage_of(view, view.record.directory, view.status_file);
    if (!usage || usage->findings.empty()) return {};
    const Finding& worst = usage->findings.front();
    // A closing line ends up in CI logs.
    const bool shows_command = !usage->may_hold_secrets && !worst.command.empty();
    return {fmt::format("; {}: {}\n  {} ({}){}", name_of(worst.kind), worst.evidence, worst.advice,
                        node_hours_text(worst), shows_command ? "\n  try: " + worst.command : ""),
            !shows_command};
  } catch (const Error&) {
    return {};
  }
}

}  // namespace launch
