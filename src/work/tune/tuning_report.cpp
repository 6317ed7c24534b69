#include "work/tune/tuning_report.hpp"

#include <fmt/core.h>

#include "cli/log.hpp"
#include "cli/rerun.hpp"
#include "sys/files.hpp"
#include "sys/host.hpp"
#include "sys/shared_files.hpp"
#include "work/farm/farm.hpp"
#include "work/tune/tuning_store.hpp"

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

}  // namespace

std::optional<TuningReport> tuning_report(const Record& record, const std::optional<Recipe>& recipe) {
  const std::string path = fmt::format("{}/{}", record.directory, tuning_file);
  const auto text = recipe && recipe->spec == tune_word ? sys::try_read_now(path) : std::nullopt;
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
