#include "runs/launching.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/hosts.hpp"
#include "compose/git_ignore.hpp"
#include "compose/layout.hpp"
#include "compose/token_check.hpp"
#include "model/own_files.hpp"
#include "plan/free_part.hpp"
#include "runs/give_way.hpp"
#include "runs/holds.hpp"
#include "runs/plan_view.hpp"
#include "runs/provenance.hpp"
#include "runs/run_directory.hpp"
#include "runs/run_text.hpp"
#include "runs/start.hpp"
#include "site/site.hpp"

namespace launch {
namespace {

std::string dry_run_text(const Launch& launch, const Composition& composition, const Words& notes) {
  const Target& target = launch.target;
  if (!target.request.output.json) return pasteable_text(composition);
  PlanView view = view_of(target, launch.layout);
  std::copy_if(notes.begin(), notes.end(), std::back_inserter(view.notes),
               [&](const auto& note) { return !contains(launch.layout.notes, note); });
  return dry_run_json(target.runtime->traits.name, view, composition, target.site.environment);
}

Composition compose_with(const Launch& launch, const Booking& booking, const Concessions& concessions) {
  if (!concessions.changes_request()) return launch.compose(launch.target, launch.layout, booking);
  const Target plainer = giving_way(launch.target, concessions);
  return launch.compose(plainer, lay_out(plainer), booking);
}

Recipe completed_recipe(const Launch& launch) {
  const Site& site = launch.target.site;
  Words hosts;
  if (launch.target.is_here()) hosts = {site.host_name};
  for (const auto& host : launch.layout.hosts) hosts.push_back(host.name);
  Recipe recipe = launch.recipe;
  recipe.hosts = fold_host_names(hosts);
  recipe.working_directory = site.working_directory;
  recipe.modules = loaded_modules(site.environment);
  return recipe;
}

}  // namespace

Site site_for(const Request& request, const JobRequest& job) {
  return gather_site(job, request.machine, request.environment, job.output.dry_run ? Purpose::dry_run : Purpose::run);
}

Recipe recipe_of(const Request& request) {
  const Invocation& invocation = request.invocation;
  Recipe recipe{
      .spec = invocation.spec, .program = invocation.program, .variables_runtime = invocation.variables_runtime};
  for (const auto& [name, texts] : request.given) {
    recipe.settings.insert(recipe.settings.end(), texts.begin(), texts.end());
  }
  return recipe;
}

RunResult launch_job(const Launch& launch, const RunObserver& observer) {
  const Target& target = launch.target;
  const JobRequest& job = target.request;
  const RunIndex index(target.site.environment);
  const bool is_batch = target.place.mode() == JobMode::batch;
  const Dependencies dependencies = resolve_dependencies(job, is_batch ? target.place.scheduler() : nullptr, index);
  const auto compose_for = [&](const std::string& directory, const Concessions& concessions) {
    Composition made = compose_with(
        launch, {directory, dependencies.after, dependencies.after_any, dependencies.checked, dependencies.snapshots},
        concessions);
    made.avoided = concessions.avoided;
    made.files[ignore_file] = ignore_file_text(made);
    return made;
  };
  Composition composition = compose_for(proposed_run_directory(target.site.output.path), {});

  avoid_bad_nodes(composition, {}, compose_for, target.site.environment, observer);
  Words notes = composition.notes;
  if (target.submits() && !dependencies.blocked) {
    notes.push_back((job.output.dry_run ? "would ask for " : "asking for ") + composition.request_text);
  }
  for (const auto& note : notes) observer.note(note);
  for (const auto& warning : composition.warnings) observer.warn(warning);
  if (job.output.dry_run) return {.output = dry_run_text(launch, composition, notes)};

  Followed followed = start_run(
      {job, target.site, dependencies, std::move(composition), completed_recipe(launch), compose_for}, index, observer);
  if (is_batch && job.output.no_wait) return {.left_running = std::move(followed.view.record)};
  return {.followed = std::move(followed)};
}

RunResult run_job(const Request& request, const JobRequest& job, const RunObserver& observer, const Compose& compose) {
  const JobRequest checked = with_checked_tokens(job);
  if (checked.program.empty()) {
    throw Error("no program follows SPEC " + request.invocation.spec, "name one, as in: launch 2:4 prog.py");
  }
  const Site site = site_for(request, checked);
  const Target target = choose_target(checked, site);
  Layout layout = lay_out(target);
  std::optional<HeldPart> held;
  if (layout.is_local_part && !checked.output.dry_run) {
    held.emplace(site.environment, [&](const std::vector<Hold>& others) {
      layout = lay_out(target, others);
      return hold_of(layout.plan);
    });
  }
  return launch_job({target, layout, recipe_of(request), compose}, observer);
}

}  // namespace launch
