#include <fmt/core.h>

#include <algorithm>
#include <climits>

#include "base/units.hpp"
#include "cli/launching.hpp"
#include "cli/log.hpp"
#include "cli/reporting.hpp"
#include "cli/rerun.hpp"
#include "cli/verbs.hpp"
#include "compose/compose.hpp"
#include "runs/provenance.hpp"
#include "runs/run_directory.hpp"
#include "settings/settings.hpp"
#include "sys/host.hpp"
#include "work/tune/best.hpp"
#include "work/tune/trials.hpp"
#include "work/tune/tune_words.hpp"
#include "work/tune/tuning_job.hpp"
#include "work/tune/tuning_json.hpp"
#include "work/tune/tuning_report.hpp"
#include "work/tune/tuning_text.hpp"

namespace launch {
namespace {

/// The user's options that change where ranks and threads go.
Words given_placement(const Configuration& config) {
  Words words;
  for (const char* name : {"cores-per-rank", "gpus-per-rank", "gpu", "gpu-visibility", "openmp", "reserved-cores",
                           "pin-threads", "threads-per-core", "strict-memory", "oversubscribe", "distribution"}) {
    if (config.request.was_asked(name)) append(words, flag_words(config.given.at(name).back()));
  }
  return words;
}

/// The candidates as far as they can be known from here. Refuses a job in which those that the user named must fail.
std::vector<Candidate> foreseen_candidates(const Target& usual, const TuneCommand& command,
                                           const std::string& directory) {
  const Layout layout = lay_out(usual);
  compose_job(usual, layout, {directory});
  TuneRequest tune = command.tune;
  if (usual.type.knowledge == Knowledge::guessed) {
    std::erase_if(tune.ranks, [](const std::string& word) { return !decimal(word); });
    return candidates_for(usual, layout.plan.node, tune);
  }
  std::vector<Candidate> candidates = candidates_for(usual, layout.plan.node, tune);
  for (const auto& candidate : tune.ranks.empty() ? std::vector<Candidate>{} : candidates) {
    if (candidate.values == candidates.front().values)
      from_origin("--ranks",
                  [&] { return lay_out(choose_target(request_for(command.config.request, candidate), usual.site)); });
  }
  return candidates;
}

void show_dry_run(const Target& target, const Tuning& tuning, int budget_seconds, const std::string& directory) {
  const Composition composition = compose_job(target, lay_out(target), {directory});
  log::warnings(composition.warnings);
  const int limit = 60 * (target.submits() ? composition.minutes : target.request.asks.minutes);
  const TuningCost cost{
      budget_seconds,
      target.submits() && limit > 0 ? limit : std::min(budget_seconds, limit > 0 ? limit : budget_seconds),
      target.is_here() ? 1 : target.request.spec.nodes};
  const bool is_estimate = !target.is_here() && target.type.knowledge != Knowledge::described;
  if (target.submits()) log::note("would ask for " + composition.request_text);
  log::result(target.request.output.json ? tuning_plan_json(tuning, cost, is_estimate, composition.submit.argv)
                                         : tuning_plan_text(tuning, cost));
  if (is_estimate) log::note("this list is an estimate; the job makes its candidates for the nodes that it gets");
}

void check_svg_file(const std::string& path, const Target& target) {
  if (target.request.output.no_wait && target.place.mode() == JobMode::batch)
    throw Error("--svg needs the result, and --no-wait does not wait for it",
                "draw it later with launch status --svg FILE");
  if (trim(path).empty() || sys::is_directory(path) || !sys::is_directory(sys::parent_of(sys::absolute_path(path))))
    throw Error(fmt::format("--svg: {} cannot be written", in_quotes(path)), "name a file in a directory that exists");
}

/// A fault in showing the result must not hide how the job ended, nor pass for a success.
int show_result(const Followed& followed, bool as_json, const std::string* svg_file) {
  log::clear_live_line();
  bool is_shown = false;
  try {
    RunFacts facts = facts_of(followed.view);
    if (facts.recipe) facts.command = command_of(followed.view.record, *facts.recipe);
    facts.tuning = tuning_report(followed.view.record, facts.recipe);
    if (as_json || facts.tuning)
      log::result(as_json ? status_json(followed.view, facts) : tuning_report_text(*facts.tuning));
    if (svg_file != nullptr && facts.tuning) write_tuning_svg(*svg_file, *facts.tuning);
    is_shown = facts.tuning.has_value();
  } catch (const Error& error) {
    log::error(error);
  }
  const int status = conclude(followed, is_shown);
  return status == 0 && !is_shown ? exit_status::failed : status;
}

}  // namespace

int tune(const Invocation& invocation, const std::string* svg_file) {
  const TuneCommand command = configure_tuning(invocation);
  const Configuration& config = command.config;
  log::warnings(check_tunable(config.request, command.tune, config.environment));
  Configuration usual_config = config;
  usual_config.request = request_for(config.request, usual_candidate(command.tune));
  const Site site = site_for(usual_config);
  const Target usual = choose_target(usual_config.request, site);
  if (usual.is_here() && command.tune.nodes.back() > 1)
    log::warning(
        "there is no scheduler, so all nodes are this one machine, and the figures do not show scaling; name machines "
        "with --hosts");
  const std::string directory = proposed_run_directory(site.output.path);
  const Tuning foreseen{.given = given_placement(config), .candidates = foreseen_candidates(usual, command, directory)};
  if (svg_file != nullptr) check_svg_file(*svg_file, usual);

  const TuningKey key = tuning_key(usual, config.request);
  const JobRequest request = tuning_request(
      usual, command.tune, {"trials", key.program, key.platform, key.node_type, std::to_string(key.cpus)});
  const Target target = choose_target(request, site);
  if (request.output.dry_run) return show_dry_run(target, foreseen, command.tune.budget_seconds, directory), 0;
  RunObserver observer = terminal_observer();
  // Only the set-up prints there, and standard output is for the result.
  observer.take_output = [](std::string_view bytes) {
    log::clear_live_line();
    sys::write_all(2, bytes);
  };
  const auto followed = launch_job(target, lay_out(target), observer, recipe_of(invocation, config));
  return followed ? show_result(*followed, request.output.json, svg_file) : 0;
}

int trials_verb(const Words& words) {
  const std::string directory = value_of(sys::current_environment(), "LAUNCH_RUN_DIR");
  if (words.size() != 4 || directory.empty()) throw Error("launch trials is for job scripts", "use launch tune");
  const std::string path = fmt::format("{}/{}", directory, recipe_file);
  const auto recipe = parse_recipe(sys::try_read(path).value_or(""));
  if (!recipe || recipe->spec != tune_word)
    throw Error("cannot read " + path, "run launch tune again", exit_status::failed);
  const TuningKey key{words[0], words[1], words[2], parse_count(words[3], 0, INT_MAX)};
  // A compute node may not look like the machine that the job came from.
  Invocation invocation{.program = recipe->program,
                        .defaults = {{"platform", {key.platform}, "launch tune"}},
                        .recorded = recipe->settings};
  std::erase_if(*invocation.recorded, [](const SettingText& text) { return text.source == Source::profile; });
  auto [config, tune] = configure_tuning(std::move(invocation));
  if (!config.machine.node_types.empty()) config.request.where.node_type = key.node_type;
  const Tuning tuning{.key = key,
                      .program = config.request.program,
                      .given = given_placement(config),
                      .metric = tune.metric,
                      .maximize = tune.maximize};
  return run_trials({config.request, config.machine, tune, tuning, directory}, terminal_observer());
}

}  // namespace launch
