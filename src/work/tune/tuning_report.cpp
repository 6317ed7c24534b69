#include "work/tune/tuning_report.hpp"

#include <fmt/core.h>

#include "drive/run_files.hpp"
#include "model/tokens.hpp"
#include "runs/provenance.hpp"
#include "runs/rerun.hpp"
#include "sys/files.hpp"
#include "sys/host.hpp"
#include "sys/log.hpp"
#include "sys/shared_files.hpp"
#include "work/tune/tuning_json.hpp"
#include "work/tune/tuning_store.hpp"
#include "work/tune/tuning_text.hpp"

namespace launch {
namespace {

/// The tuning run's recipe, as it would be for an ordinary run of one candidate.
Recipe recipe_for(Recipe recipe, const Tuning& tuning, const Candidate& candidate) {
  std::erase_if(recipe.settings, [](const SettingText& text) {
    return contains(Words{"grid", "time", "json", "no-wait", "quiet", "verbose", "keep-files"}, text.name);
  });
  recipe.spec = candidate.spec() + " " + join(candidate.options(), " ");
  recipe.program = command_with_values(tuning.program, candidate.values);
  for (auto& text : recipe.settings) {
    for (auto& value : text.values) value = with_values(value, candidate.values);
  }
  return recipe;
}

std::optional<std::string> stored_reason_for_no_answer(const std::string& directory) {
  try {
    return reason_for_no_answer(parse_tuning(sys::try_read_now(directory + "/" + tuning_file).value_or("")));
  } catch (const Error&) {
    return std::nullopt;
  }
}

class TuneHistory : public History {
 public:
  void remove_files(const Record& record, RunFiles& files) const override {
    const std::string all = fmt::format("{}/{}", record.directory, trials_directory);
    for (const int number : sys::is_link(all) ? std::vector<int>{} : sys::numbered_entries(all)) {
      const std::string directory = fmt::format("{}/{}", all, number);
      files.remove_attempts(directory);
      files.remove_named(directory, {"hosts", "hosts.*"});
      files.remove_directory(directory);
    }
    files.remove_directory(all);
    files.remove_named(record.directory, {tuning_file});
  }

  /// The job's program is ours, so its exit status is not one that the user's program had.
  std::string explain(const Record& record, const Outcome& outcome) const override {
    if (outcome.state != State::failed) return outcome.detail;
    const StatusFile file = read_status_file(record.directory);
    const bool have_trials_failed = !file.outcome && !file.steps.empty() && file.steps.front().failure;
    if (!have_trials_failed) return outcome.detail;
    const std::string& signal = file.steps.front().failure->signal;
    if (signal != "-") return "the process that runs the trials was killed by " + signal;
    return stored_reason_for_no_answer(record.directory).value_or("the trials could not go on; the output says why");
  }

  std::string answer(const RunView& view) const override {
    const auto report = tuning_report(view.record);
    return report ? tuning_report_text(*report) : "";
  }

  std::string details(const RunView& view) const override {
    const std::string text = answer(view);
    return text.empty() ? "" : "\n" + text;
  }

  void print_json(const RunView& view, const RunFacts& facts, const Metric* /*metric*/) const override {
    const auto report = tuning_report(view.record);
    log::result(report ? tuning_status_json(view, facts, *report) : status_json(view, facts));
  }

  void draw(const RunView& view, const std::string& path) const override {
    const auto report = tuning_report(view.record);
    if (!report) return History::draw(view, path);
    write_tuning_svg(path, *report);
  }
};

}  // namespace

const History& tune_history() {
  static const TuneHistory history;
  return history;
}

std::optional<TuningReport> tuning_report(const Record& record) {
  const std::optional<Recipe> recipe = facts_of({.record = record}).recipe;
  const std::string path = fmt::format("{}/{}", record.directory, tuning_file);
  const auto text = recipe ? sys::try_read_now(path) : std::nullopt;
  if (!text) return std::nullopt;
  TuningReport report{from_origin(path, [&] { return parse_tuning(*text); })};
  const Tuning& tuning = report.tuning;
  report.ranking = rank_candidates(tuning);
  for (int i = 0; i < size_of(tuning.candidates); ++i)
    report.ranking.standings[i].command = command_of(record, recipe_for(*recipe, tuning, tuning.candidates[i]));
  const std::string complaint = record.outcome ? TuningStore(sys::current_environment()).keep(tuning) : "";
  if (!complaint.empty()) log::warning("RANKS best cannot use this result: " + complaint);
  return report;
}

}  // namespace launch
