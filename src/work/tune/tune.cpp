// Tuning as a kind of work. It is one job whose program is `launch trials`, which runs each trial as a job inside it.

#include <fmt/core.h>

#include <algorithm>
#include <climits>

#include "base/units.hpp"
#include "compose/git_ignore.hpp"
#include "compose/layout.hpp"
#include "runs/frozen_run.hpp"
#include "runs/rerun.hpp"
#include "runs/run_directory.hpp"
#include "sys/host.hpp"
#include "sys/log.hpp"
#include "work/kind.hpp"
#include "work/tune/best.hpp"
#include "work/tune/trials.hpp"
#include "work/tune/tune_words.hpp"
#include "work/tune/tuning_job.hpp"
#include "work/tune/tuning_json.hpp"
#include "work/tune/tuning_report.hpp"
#include "work/tune/tuning_text.hpp"

namespace launch {
namespace {

constexpr const char* trials_word = "trials";

Composition compose_tuning(const Target& target, const Layout& layout, const Booking& booking) {
  Composition made = compose_job(target, layout, booking);
  made.ignore_patterns = {tuning_file};
  append(made.ignore_patterns, attempt_patterns(fmt::format("{}/[0-9]*/", trials_directory), true, true, 1));
  return made;
}

void check_svg_file(const std::string& path, const Target& target) {
  if (target.request.output.no_wait && target.place.mode() == JobMode::batch)
    throw Error("--svg needs the result, and --no-wait does not wait for it",
                "draw it later with launch status --svg FILE");
  if (trim(path).empty() || sys::is_directory(path) || !sys::is_directory(sys::parent_of(sys::absolute_path(path))))
    throw Error(fmt::format("--svg: {} cannot be written", in_quotes(path)), "name a file in a directory that exists");
}

class Tune : public Work {
 public:
  explicit Tune(const Request& request)
      : Work(request),
        tune_(read_tune(request)),
        tuned_(tuned_job(request, tune_)),
        svg_file_(request.invocation.verb_flag("svg")) {}

  RunResult run(const RunObserver& observer) const override {
    for (const auto& warning : check_tunable(tuned_, tune_, request().environment)) observer.warn(warning);
    const JobRequest usual_job = request_for(tuned_, usual_candidate(tune_));
    const Site site = site_for(request(), usual_job);
    const Target usual = choose_target(usual_job, site);
    if (usual.is_here() && tune_.nodes.back() > 1) {
      observer.warn(
          "there is no scheduler, so all nodes are this one machine, and the figures do not show scaling; name "
          "machines "
          "with --hosts");
    }
    const Booking booking{proposed_run_directory(site.output.path)};
    const Tuning foreseen{.given = given_placement(request()), .candidates = foreseen_candidates(usual, booking)};
    if (svg_file_ != nullptr) check_svg_file(*svg_file_, usual);

    const TuningKey key = tuning_key(usual, tuned_);
    const Words trials = {trials_word, key.program, key.platform, key.node_type, std::to_string(key.cpus)};
    const Target target = choose_target(tuning_request(usual, tune_, trials), site);
    if (tuned_.output.dry_run) return {.output = dry_run_text(target, foreseen, booking, observer)};

    RunObserver listening = observer;
    listening.take_output = log::aside;  // Only the set-up prints there.
    RunResult result = launch_job({target, lay_out(target), tune_recipe(request()), compose_tuning}, listening);
    if (result.followed) add_answer(result.followed->view, result);
    return result;
  }

 private:
  /// The candidates as far as they can be known from here. Refuses a job in which those that the user named must fail.
  std::vector<Candidate> foreseen_candidates(const Target& usual, const Booking& booking) const {
    const Layout layout = lay_out(usual);
    compose_job(usual, layout, booking);
    if (usual.type.knowledge == Knowledge::guessed) {
      TuneRequest numbered = tune_;
      std::erase_if(numbered.ranks, [](const std::string& word) { return !decimal(word); });
      return candidates_for(usual, layout.plan.node, numbered);
    }
    std::vector<Candidate> candidates = candidates_for(usual, layout.plan.node, tune_);
    if (tune_.ranks.empty()) return candidates;
    for (const Candidate& candidate : candidates) {
      if (candidate.values != candidates.front().values) continue;
      from_origin("--ranks", [&] { return lay_out(choose_target(request_for(tuned_, candidate), usual.site)); });
    }
    return candidates;
  }

  /// The longest that the job can hold its nodes.
  int most_seconds(const Target& target, const Composition& composition) const {
    const int limit = 60 * (target.submits() ? composition.minutes : target.request.asks.minutes);
    if (limit == 0) return tune_.budget_seconds;
    return target.submits() ? limit : std::min(tune_.budget_seconds, limit);
  }

  std::string dry_run_text(const Target& target, const Tuning& tuning, const Booking& booking,
                           const RunObserver& observer) const {
    const Composition composition = compose_job(target, lay_out(target), booking);
    for (const auto& warning : composition.warnings) observer.warn(warning);
    if (target.submits()) observer.note("would ask for " + composition.request_text);
    const bool is_estimate = !target.is_here() && target.type.knowledge != Knowledge::described;
    if (is_estimate) observer.note("this list is an estimate; the job makes its candidates for the nodes that it gets");

    const TuningCost cost{tune_.budget_seconds, most_seconds(target, composition),
                          target.is_here() ? 1 : target.request.spec.nodes};
    if (tuned_.output.json) return tuning_plan_json(tuning, cost, is_estimate, composition.submit.argv);
    return tuning_plan_text(tuning, cost);
  }

  /// A fault in showing the answer must not hide how the job ended, nor pass for a success.
  void add_answer(const RunView& view, RunResult& result) const {
    result.status = exit_status::failed;
    try {
      const auto report = tuning_report(view.record);
      if (!report) {
        if (tuned_.output.json) result.output = status_json(view, facts_with_command(view));
        return;
      }
      result.output = tuned_.output.json ? tuning_status_json(view, facts_with_command(view), *report)
                                         : tuning_report_text(*report);
      if (svg_file_ != nullptr) write_tuning_svg(*svg_file_, *report);
      result.status = 0;
    } catch (const Error& error) {
      result.fault = error;
    }
  }

  TuneRequest tune_;
  JobRequest tuned_;
  const std::string* svg_file_;  ///< Null for none.
};

class TuneRepeating : public Repeating {
 public:
  Invocation words_of(const Record& record, const Recipe& recipe, const Changes& changes) const override {
    if (!changes.has_size()) return tune_invocation(recipe);
    throw Error(run_name(record) + " is a run of launch tune, which takes no SPEC",
                "change the command that launch status shows");
  }
};

/// The program of a tuning job. `words` are its TuningKey.
std::optional<int> trials_verb(const Words& words) {
  if (words.empty()) return std::nullopt;
  const std::string directory = value_of(sys::current_environment(), "LAUNCH_RUN_DIR");
  if (words.size() != 4 || directory.empty()) throw Error("launch trials is for job scripts", "use launch tune");
  const std::string path = fmt::format("{}/{}", directory, recipe_file);
  const auto recipe = parse_recipe(sys::try_read(path).value_or(""));
  if (!recipe || recipe->spec != tune_word)
    throw Error("cannot read " + path, "run launch tune again", exit_status::failed);
  const TuningKey key{words[0], words[1], words[2], parse_count(words[3], 0, INT_MAX)};

  Invocation invocation = tune_invocation(*recipe);
  // A compute node may not look like the machine that the job came from.
  invocation.defaults = {{"platform", {key.platform}, "launch tune"}};
  invocation.recorded = recipe->settings;
  std::erase_if(*invocation.recorded, [](const SettingText& text) { return text.source == Source::profile; });
  const Request request = with_frozen_paths(make_request(invocation));
  if (request.job.output.quiet) log::be_quiet();

  const TuneRequest tune = read_tune(request);
  JobRequest job = tuned_job(request, tune);
  if (!request.machine.node_types.empty()) job.where.node_type = key.node_type;
  const Tuning tuning{.key = key,
                      .program = job.program,
                      .given = given_placement(request),
                      .metric = tune.metric,
                      .maximize = tune.maximize};
  return run_trials({job, request.machine, tune, tuning, directory}, {.warn = log::warning, .note = log::note});
}

std::vector<Verb> tune_verbs() {
  std::vector<Option> flags = tune_options();
  flags.push_back({"svg", "FILE", "Draw the result"});
  return {{.name = tune_word,
           .group = VerbGroup::starting,
           .usage = "NODES[,NODES...] [OPTIONS] [--] PROGRAM [ARG...]",
           .summary = "Find the best numbers of ranks and threads",
           .description = "Tries PROGRAM with several numbers of ranks and threads, all in one job, and\n"
                          "names the fastest and the cheapest. Give it a short input. Afterwards a SPEC\n"
                          "such as 8:best uses the result. Most options of an ordinary run work too.\n",
           .example = "launch tune 1,2,4 --budget 30m ./app short.in",
           .flags = flags,
           .settings = {{"metric", "Compare the number in the last match, not the time"},
                        {"maximize"},
                        {"grid", "Also try each of these values for %%NAME%%"},
                        {"dry-run", "List the candidates, and the most they can cost"},
                        {"json", "Print it as JSON"}},
           .takes = Takes::word_then_program}};
}

std::string tune_asked_by(const Request& request) { return request.invocation.verb == tune_word ? "launch tune" : ""; }

}  // namespace

const Kind& tune_kind() {
  static const TuneRepeating repeating;
  static const Kind kind{.name = tune_word,
                         .asked_by = tune_asked_by,
                         .build = build_work<Tune>,
                         .verbs = tune_verbs,
                         .complete = with_best,
                         .holds = "farm",  // Its --grid.
                         .history = &tune_history(),
                         .repeating = &repeating,
                         .own_verb = trials_word,
                         .run_own_verb = trials_verb};
  return kind;
}

}  // namespace launch
