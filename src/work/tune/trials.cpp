#include "work/tune/trials.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/units.hpp"
#include "compose/compose.hpp"
#include "compose/layout.hpp"
#include "plan/planner.hpp"
#include "profile/profile.hpp"
#include "site/site.hpp"
#include "sys/host.hpp"
#include "sys/process.hpp"
#include "sys/streams.hpp"
#include "usage/metric.hpp"
#include "work/probe/capture.hpp"
#include "work/probe/probe_job.hpp"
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

/// Runs the source's jobs in turn. What goes wrong in one is told with its result.
void run_quietly(JobSource& source, sys::SignalQueue& signals) {
  const InputStream input = sys::describe_input(0);
  drive_jobs(source, 1, signals, {.warn = [](const std::string& /*text*/) {}});
  // A starter reads the input even for a program that does not, and later jobs need all of it.
  if (input.kind == InputStream::file) sys::seek(0, input.offset);
}

/// One job, run as a trial is.
class SingleJob : public JobSource {
 public:
  SingleJob(JobTurn turn, sys::SignalQueue& signals) : turn_(std::move(turn)), signals_(signals) {}

  TrialEnding run() {
    run_quietly(*this, signals_);
    return ending_;
  }

 private:
  std::optional<JobTurn> next() override { return std::exchange(turn_, std::nullopt); }
  void take(const JobTurn& turn, const JobEnd& end) override {
    ending_ = ending_of(turn, end, sys::steady_seconds(), signals_);
  }

  std::optional<JobTurn> turn_;
  sys::SignalQueue& signals_;
  TrialEnding ending_;
};

class TrialRunner : public JobSource {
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
    budget_end_ = sys::steady_seconds() + setup_.tune.budget_seconds;
    search_.emplace(static_cast<unsigned>(tuning_.began_microseconds));
    run_quietly(*this, signals_);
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
    JobRequest request = usual;
    run_report_instead(request, {"--node"});
    request.spec = {};
    request.shape = {.gpu = usual.shape.gpu, .bind = false};
    request.origins.erase("gpus-per-rank");
    request.around.wrapper.clear();
    request.around.runtime = plain_runtime().traits.name;
    const Site site = site_for(request);
    const Target target = choose_target(request, site);
    constexpr double patience_seconds = 600;
    const Composition probe = compose_job(target, lay_out(target), {directory_of(0)});
    const TrialEnding ending = SingleJob(prepare_trial(probe, patience_seconds), signals_).run();
    if (ending.is_over) {
      stop_status_ = ending.outcome.status;
      return std::nullopt;
    }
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

  std::optional<JobTurn> next() override {
    while (tuning_.end == TuningEnd::none) {
      const std::optional<NextTrial> wanted = search_->next(tuning_);
      const double seconds_left = budget_end_ - sys::steady_seconds();
      if (!wanted) {
        tuning_.end = TuningEnd::settled;
      } else if (seconds_left <= 0) {
        tuning_.end = TuningEnd::budget;
      } else if (auto turn = begin(*wanted, seconds_left)) {
        return turn;
      }
    }
    return std::nullopt;
  }

  /// Nothing for a candidate that cannot even start. That counts as its trial.
  std::optional<JobTurn> begin(const NextTrial& wanted, double seconds_left) {
    trial_ = {wanted.candidate, wanted.is_warm_up ? TrialKind::warm_up : TrialKind::measured};
    may_be_cut_ = wanted.most_seconds > 0 && wanted.most_seconds < seconds_left;
    try {
      const JobTurn turn =
          prepare_trial(composition_of(wanted.candidate), may_be_cut_ ? wanted.most_seconds : seconds_left);
      began_ = sys::steady_seconds();
      return turn;
    } catch (const Error& error) {
      fail(error.status(), error.what());
    }
    keep_trial();
    return std::nullopt;
  }

  void take(const JobTurn& turn, const JobEnd& end) override {
    const TrialEnding ending = ending_of(turn, end, began_, signals_);
    if (ending.is_over) {
      stop_status_ = ending.outcome.status;
      tuning_.end = TuningEnd::stopped;
    } else if (ending.ran_out && !may_be_cut_) {
      tuning_.end = TuningEnd::budget;
    } else {
      measure(ending);
      keep_trial();
    }
  }

  void measure(const TrialEnding& ending) {
    const Outcome& outcome = ending.outcome;
    trial_.figure = trial_.seconds = std::max(ending.seconds, 1e-6);
    if (ending.ran_out) {
      trial_.kind = TrialKind::cut;
      if (metric_) trial_.figure = 0;
      return;
    }
    if (outcome.status != 0)
      return fail(outcome.status, outcome.detail.empty() ? name_of(outcome.state) : outcome.detail);
    if (!metric_) return;
    try {
      trial_.figure = metric_->figure_in(sys::MappedFile(directory_of(trial_.candidate + 1) + "/out.txt").bytes());
    } catch (const Error& error) {
      fail(error.status(), error.what());
    }
  }

  void fail(int status, const std::string& reason) {
    trial_ = {trial_.candidate, TrialKind::failed, 0, trial_.seconds, status, reason};
  }

  void keep_trial() {
    tuning_.trials.push_back(trial_);
    record(trial_line(trial_));
    tell(trial_);
  }

  void tell(const Trial& trial) const {
    const std::string result = trial.kind == TrialKind::failed ? trial.reason
                               : trial.kind == TrialKind::cut  ? "cut short after " + seconds_text(trial.seconds)
                                                               : figure_text(tuning_, trial.figure);
    observer_.note(fmt::format(
        "{}, {}: {}", trial.kind == TrialKind::warm_up ? "warm-up" : fmt::format("trial {}", count_trials(tuning_)),
        tuning_.candidates[trial.candidate].label(), result));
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
  std::optional<Search> search_;
  double budget_end_ = 0;
  Trial trial_;  ///< The one that is running, with the next two.
  double began_ = 0;
  bool may_be_cut_ = false;
};

}  // namespace

int run_trials(TrialsSetup setup, const RunObserver& observer) { return TrialRunner(std::move(setup), observer).run(); }

}  // namespace launch
