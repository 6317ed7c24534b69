#include "cli/launching.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "cli/log.hpp"
#include "cli/reporting.hpp"
#include "cli/verbs.hpp"
#include "compose/compose.hpp"
#include "compose/git_ignore.hpp"
#include "compose/token_check.hpp"
#include "model/own_files.hpp"
#include "plan/free_part.hpp"
#include "runs/holds.hpp"
#include "runs/plan_view.hpp"
#include "runs/provenance.hpp"
#include "runs/run_directory.hpp"
#include "runs/start.hpp"
#include "work/array/large_array.hpp"
#include "work/tune/best.hpp"

namespace launch {
namespace {

void print_dry_run(const Target& target, const Layout& layout, const Composition& composition, const Words& notes) {
  if (!target.request.output.json) return log::result(pasteable_text(composition));
  PlanView view = view_of(target, layout);
  std::copy_if(notes.begin(), notes.end(), std::back_inserter(view.notes),
               [&](const auto& note) { return !contains(layout.notes, note); });
  log::result(dry_run_json(target.runtime->traits.name, view, composition, target.site.environment));
}

}  // namespace

std::optional<Followed> launch_job(const Target& target, const Layout& layout, const RunObserver& observer,
                                   Recipe recipe) {
  const JobRequest& request = target.request;
  const RunIndex index(target.site.environment);
  const bool is_batch = target.place.mode() == JobMode::batch;
  const Dependencies dependencies = resolve_dependencies(request, is_batch ? target.place.scheduler() : nullptr, index);
  const auto compose_for = [&](const std::string& directory, const Concessions& concessions) {
    const Booking booking{directory, dependencies.after, dependencies.after_any, dependencies.checked};
    std::optional<Target> plainer;
    if (concessions.changes_request()) plainer.emplace(giving_way(target, concessions));
    Composition made =
        plainer ? compose_job(*plainer, lay_out(*plainer), booking) : compose_job(target, layout, booking);
    made.files[ignore_file] = ignore_file_text(made, !request.around.trials.empty());
    return made;
  };
  Composition composition = compose_for(proposed_run_directory(target.site.output.path), {});

  Words notes = composition.notes;
  if (target.submits() && !dependencies.blocked)
    notes.push_back((request.output.dry_run ? "would ask for " : "asking for ") + composition.request_text);
  for (const auto& note : notes) log::note(note);
  log::warnings(composition.warnings);
  if (request.output.dry_run) return print_dry_run(target, layout, composition, notes), std::nullopt;

  Words hosts = target.is_here() ? Words{target.site.host_name} : Words{};
  for (const auto& host : layout.hosts) hosts.push_back(host.name);
  recipe.hosts = fold_host_names(hosts);
  recipe.working_directory = target.site.working_directory;
  recipe.modules = loaded_modules(target.site.environment);
  Followed followed = start_run(
      {request, target.site, dependencies, std::move(composition), std::move(recipe), compose_for}, index, observer);
  if (!is_batch || !request.output.no_wait) return followed;
  const Record& record = followed.view.record;
  // The rest of a chain learns from this id that the job never started, as it would have from the scheduler.
  if (record.outcome) log::warning(fmt::format("{} {}", run_name(record), outcome_text(*record.outcome)));
  from_origin(run_name(record) + " is submitted", [&] { log::result(record.job.id + "\n"); });
  return std::nullopt;
}

Recipe recipe_of(const Invocation& invocation, const Configuration& config) {
  Recipe recipe{
      .spec = invocation.spec, .program = invocation.program, .variables_runtime = invocation.variables_runtime};
  for (const auto& [name, texts] : config.given)
    recipe.settings.insert(recipe.settings.end(), texts.begin(), texts.end());
  return recipe;
}

int run_job(Invocation invocation) {
  Configuration config = configure_with_best(invocation);
  config.request = with_checked_tokens(config.request, config.request.tasks.grid);
  if (config.request.program.empty()) {
    throw Error(fmt::format("no program follows SPEC {}", invocation.spec),
                config.request.tasks.grid.empty()
                    ? "name one, as in: launch 2:4 prog.py"
                    : "--grid needs one, as in: launch 1:4 --grid seed=1-8 ./app %%seed%%");
  }
  const Site site = site_for(config);
  const Target target = choose_target(config.request, site);
  Layout layout = lay_out(target);
  std::optional<HeldPart> held;
  if (layout.is_local_part && !config.request.output.dry_run)
    held.emplace(site.environment,
                 [&](const std::vector<Hold>& others) { return hold_of((layout = lay_out(target, others)).plan); });
  const Recipe recipe = recipe_of(invocation, config);
  try {
    const auto followed = launch_job(target, layout, terminal_observer(), recipe);
    return followed ? conclude(*followed) : 0;
  } catch (const ArrayTooLarge& error) {
    throw Error(error.what(), way_to_run_array(config.request, site, recipe, layout));
  }
}

}  // namespace launch
