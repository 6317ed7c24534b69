#include "work/tune/trials.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/units.hpp"
#include "compose/compose.hpp"
#include "plan/planner.hpp"
#include "profile/profile.hpp"
#include "runs/plan_view.hpp"
#include "site/site.hpp"
#include "sys/host.hpp"
#include "sys/process.hpp"
#include "sys/streams.hpp"
#include "work/probe/capture.hpp"
#include "work/tune/metric.hpp"
#include "work/tune/ranking.hpp"
#include "work/tune/search.hpp"
#include "work/tune/trial_job.hpp"
#include "work/tune/tuning_job.hpp"
#include "work/tune/tuning_store.hpp"

namespace launch {
namespace {

/// The program's own, without what launch has added.
std::string last_line(std::string_view output) {
  constexpr std::size_t most_bytes = 2000;
  Words lines = split(output.substr(output.size() - std::min(output.size(), most_bytes)), '\n');
  std::erase_if(lines, [](const std::string& line) { return trim(line).empty() || line.starts_with("launch: "); });
  return lines.empty() ? "" : lines.back();
}

class TrialRunner {
 public:
  TrialRunner(TrialsSetup setup, const RunObserver& observer)
      : setup_(std::move(setup)), observer_(observer), request_(trials_request(setup_.request)) {
    if (!setup_.tune.metric.empty()) metric_.emplace(setup_.tune.metric);
    if (input_.kind == InputStream::file) return;
    if (input_.kind == InputStream::pipe && sys::unread_bytes(0) > 0) {
      throw Error("standard input is a pipe with data, which only one trial could read",
                  "give --input - to pass all of it to each trial, or --input /dev/null");
    }
    sys::redirect({.input = sys::open_to_read("/dev/null").get()});
  }

  int run() {
    const JobRequest usual = request_for(request_, usual_candidate(setup_.tune));
    const Site site = site_for(usual);
    const Target target = choose_target(usual, site);
    // Without a set-up, that was said at submission.
    for (const auto& warning :
         setup_.request.around.setup.empty() ? Words{} : thread_warnings(request_, site.environment))
      observer_.warn(warning);
    const bool is_known = target.is_here() || target.type.knowledge == Knowledge::described;
    const std::optional<Node> node = is_known ? lay_out(target).plan.node : measure_node(target.request);
    if (!node) return stop_status_;
    tuning_.candidates = candidates_for(target, *node, setup_.tune);
    tuning_.began_microseconds = sys::now_microseconds();
    sys::write_atomically(path(), tuning_text(tuning_), 0600);
    observer_.note(fmt::format("trying {}, for at most {}", count_of(size_of(tuning_.candidates), "candidate"),
                               format_duration(setup_.tune.budget_seconds)));
    tuning_.end = search();
    record(end_line(tuning_.end));
    // A node may be unable to write there. Whoever shows the result tries again.
    TuningStore(site.environment).keep(tuning_);
    if (tuning_.end == TuningEnd::stopped) return stop_status_;
    check_answer();
    return 0;
  }

 private:
  std::string path() const { return fmt::format("{}/{}", setup_.run_directory, tuning_file); }

  /// Candidates count from 1 there, and 0 is the probe of the node.
  std::string directory_of(int number) const {
    return fmt::format("{}/{}/{}", setup_.run_directory, trials_directory, number);
  }

  void record(const std::string& line) const {
    if (!sys::append_to_file(path(), line))
      throw sys::system_error("write " + path(), "make room, or choose another --output-dir", exit_status::failed);
  }

  Site site_for(const JobRequest& request) const {
    return gather_site(request, setup_.machine, sys::current_environment(), Purpose::run);
  }

  /// A scheduler knows no NUMA domains or caches, and this process may be on a login node.
  std::optional<Node> measure_node(const JobRequest& usual) {
    JobRequest request = probe_request(usual, {"--node"});
    request.spec = {};
    request.shape = {.gpu = usual.shape.gpu, .bind = false};
    request.origins.erase("gpus-per-rank");
    request.around.wrapper.clear();
    request.around.runtime = plain_runtime().traits.name;
    const Site site = site_for(request);
    const Target target = choose_target(request, site);
    constexpr double patience_seconds = 600;
    const TrialEnding ending =
        run_trial_job(compose_job(target, lay_out(target), {directory_of(0)}), patience_seconds, signals_);
    if (ending.is_over) return stop_status_ = ending.outcome.status, std::nullopt;
    const std::string log = directory_of(0) + "/out.txt";
    if (ending.outcome.status != 0)
      throw Error("the step that looks at the first node failed: " + ending.outcome.detail, "its output is in " + log,
                  exit_status::failed);
    const std::string profile = captured_profile(target.machine, target.type, sys::try_read(log).value_or(""));
    Node node = parse_profile(profile, "measured", log).node_types.at(0).node;
    if (usual.shape.gpu == false || usual.shape.gpus_per_rank == 0) node.gpus.clear();
    // An allocation may have only some of the cores that its steps can see.
    const int cpus = site.allocation ? allocated_cpus(*site.allocation, usual.spec) : 0;
    return cpus > 0 && cpus < size_of(node.cores) ? part_of(node, cpus, size_of(node.gpus)) : node;
  }

  const Composition& composition_of(int candidate) {
    if (compositions_.contains(candidate)) return compositions_.at(candidate);
    const JobRequest request = request_for(request_, tuning_.candidates[candidate]);
    const Site site = site_for(request);
    const Target target = choose_target(request, site);
    return compositions_[candidate] = compose_job(target, lay_out(target), {directory_of(candidate + 1)});
  }

  /// Nothing where the budget or the job ended first.
  std::optional<Trial> attempt(const NextTrial& next, double seconds_left) {
    Trial trial{next.candidate, next.is_warm_up ? TrialKind::warm_up : TrialKind::measured};
    const bool may_be_cut = next.most_seconds > 0 && next.most_seconds < seconds_left;
    try {
      if (input_.kind == InputStream::file) sys::seek(0, input_.offset);
      const TrialEnding ending =
          run_trial_job(composition_of(next.candidate), may_be_cut ? next.most_seconds : seconds_left, signals_);
      if (ending.is_over) stop_status_ = ending.outcome.status;
      if (ending.is_over || (ending.ran_out && !may_be_cut)) return std::nullopt;
      trial.figure = trial.seconds = std::max(ending.seconds, 1e-6);
      if (ending.ran_out) {
        trial.kind = TrialKind::cut;
        if (metric_) trial.figure = 0;
      } else if (ending.outcome.status != 0) {
        throw Error(ending.outcome.detail.empty() ? name_of(ending.outcome.state) : ending.outcome.detail, "",
                    ending.outcome.status);
      } else if (metric_) {
        trial.figure = metric_->figure_in(sys::MappedFile(directory_of(next.candidate + 1) + "/out.txt").bytes());
      }
    } catch (const Error& error) {
      trial = {next.candidate, TrialKind::failed, 0, trial.seconds, error.status(), error.what()};
    }
    return trial;
  }

  void tell(const Trial& trial) const {
    const std::string result = trial.kind == TrialKind::failed ? trial.reason
                               : trial.kind == TrialKind::cut  ? "cut short after " + seconds_text(trial.seconds)
                                                               : figure_text(tuning_, trial.figure);
    observer_.note(fmt::format(
        "{}, {}: {}", trial.kind == TrialKind::warm_up ? "warm-up" : fmt::format("trial {}", count_trials(tuning_)),
        tuning_.candidates[trial.candidate].label(), result));
  }

  TuningEnd search() {
    const double end = sys::steady_seconds() + setup_.tune.budget_seconds;
    Search search(static_cast<unsigned>(tuning_.began_microseconds));
    while (const auto next = search.next(tuning_)) {
      if (sys::steady_seconds() >= end) return TuningEnd::budget;
      const auto trial = attempt(*next, end - sys::steady_seconds());
      if (!trial) return stop_status_ != 0 ? TuningEnd::stopped : TuningEnd::budget;
      tuning_.trials.push_back(*trial);
      record(trial_line(*trial));
      tell(*trial);
    }
    return TuningEnd::settled;
  }

  void check_answer() const {
    const Ranking ranking = rank_candidates(tuning_);
    const int candidates = size_of(tuning_.candidates);
    if (ranking.untried > 0) {
      throw Error(
          fmt::format("--budget {} is too small for one trial of each: {} of {} not tried",
                      format_duration(setup_.tune.budget_seconds), ranking.untried, count_of(candidates, "candidate")),
          "raise it, give the program a shorter input, or try fewer with --ranks", exit_status::time_limit);
    }
    const auto reason = reason_for_no_answer(tuning_);
    if (!reason) return;
    const Trial& trial = trial_to_blame(tuning_);
    const std::string log = directory_of(trial.candidate + 1) + "/out.txt";
    const bool has_run = sys::exists(log);
    const std::string last_words = has_run ? last_line(sys::MappedFile(log).bytes()) : "";
    throw Error(*reason + (last_words.empty() ? "" : "\n  its last line was: " + last_words),
                has_run && request_.output.keep_files != KeepFiles::never ? "its output is in " + log
                                                                          : "run that one by itself to see more",
                trial.status != 0 ? trial.status : exit_status::failed);
  }

  TrialsSetup setup_;
  const RunObserver& observer_;
  const JobRequest request_;
  Tuning& tuning_ = setup_.tuning;
  sys::SignalQueue signals_ = hold_signals();
  InputStream input_ = sys::describe_input(0);
  std::optional<Metric> metric_;
  std::map<int, Composition> compositions_;
  int stop_status_ = 0;
};

}  // namespace

int run_trials(TrialsSetup setup, const RunObserver& observer) { return TrialRunner(std::move(setup), observer).run(); }

}  // namespace launch
