#include "run_usage.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "launch/base/error.hpp"
#include "launch/runs/provenance.hpp"
#include "rerun.hpp"

namespace launch {
namespace {

Recipe corrected(Recipe recipe, const Correction& correction) {
  if (!correction.spec.empty()) recipe.spec = correction.spec;
  for (const auto& setting : correction.settings) {
    const std::string& name = setting.first;
    const std::string& value = setting.second;
    for (auto& text : recipe.settings) {
      const bool sets_variable = name == "env" && text.name == "env";
      if (sets_variable)
        std::erase_if(text.values,
                      [&](const auto& old) { return old.starts_with(split_once(value, '=').first + "="); });
      if ((text.name == name && !sets_variable) || (name == "mem" && text.name == "mem-per-cpu")) text.values.clear();
    }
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
  const State state = !view.record.array.empty() && file.status ? judge(file, std::nullopt).state : view.state;
  usage.findings =
      find_waste(usage.stored.use, usage.shape, state, file.silent_seconds > 0 && state != State::succeeded);
  for (auto& finding : usage.findings) {
    if (!finding.correction.empty()) finding.command = command_of(view.record, corrected(recipe, finding.correction));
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

std::string worst_finding_text(const RunView& view) {
  // Only a run of a second or more can have any, and the shortest jobs are spared the reading.
  if (!view.outcome || view.outcome->usage.elapsed_seconds < 1 || !view.record.array.empty()) return "";
  try {
    const auto usage = usage_of(view, view.record.directory, view.status_file);
    if (!usage || usage->findings.empty()) return "";
    const Finding& worst = usage->findings.front();
    // A closing line ends up in CI logs.
    const std::string command = usage->may_hold_secrets || worst.command.empty()
                                    ? "more: launch usage " + run_word(view.record)
                                    : "try: " + worst.command;
    return fmt::format("; {}: {}\n  {} ({})\n  {}", name_of(worst.kind), worst.evidence, worst.advice,
                       node_hours_text(worst), command);
  } catch (const Error&) {
    return "";
  }
}

}  // namespace launch
