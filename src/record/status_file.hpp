#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "adapters/scheduler/scheduler.hpp"
#include "nodes/bad_node.hpp"

/// The status file: a line for each event of a job, appended by its driver. docs/architecture.md lists them.
namespace launch {

/// How a run ended.
struct Outcome {
  State state = State::unknown;
  int status = 0;
  std::string detail;
  Usage usage;  ///< Of all steps and attempts.
  /// The part of its CPU time that was not spent below its own driver. A run around this one has not counted it.
  double remote_cpu_seconds = 0;
  bool is_accounted = false;  ///< The figures are the scheduler's, so they cover every process of the job.
  std::vector<BadNode> bad_nodes;

  bool is_known() const { return state != State::unknown; }
};

/// The first rank of a step to fail.
struct RankFailure {
  int status = 0;
  std::string rank;  ///< "-" for a program that is no rank.
  std::string host;
  std::string signal;  ///< Its name, or "-".
};

struct StepResult {
  int number = 0;
  int status = 0;
  double seconds = 0;
  std::optional<RankFailure> failure;
  State state = State::failed;  ///< What a status other than 0 stands for.
  std::string detail;           ///< Where no rank's failure explains it.
};

struct RunningStep {
  int number = 0;
  std::string name;  ///< Of its report directory.
  int ranks = 0;
};

/// The job's own account of its latest attempt, and of what the earlier ones used.
struct StatusFile {
  int attempts = 0;  ///< 0 where the job has not started.
  double started = 0;
  double ended = 0;
  std::string job_id;
  std::string driver_host;
  std::string hosts;  ///< Of a queued job, folded.
  std::string log;    ///< The file of --output.
  bool is_set_up = false;
  std::vector<StepResult> steps;
  std::optional<RunningStep> running;  ///< One that has lasted a moment, and has recorded no end.
  Usage used;  ///< As the watchers measured it, up to the attempt's latest event. A figure is 0 where it is not known.
  Usage used_earlier;                     ///< The same for all earlier attempts together.
  bool lacks_cpu_time = false;            ///< Some rank of some attempt was not measured.
  double remote_cpu_seconds = 0;          ///< Of all attempts; see Outcome.
  std::vector<RunningStep> killed_steps;  ///< Of earlier attempts. Only their report directories have their figures.
  std::vector<BadNode> bad_nodes;         ///< Of all attempts.
  int restarts = 0;                       ///< Of a step with a spare, in all attempts.
  int silent_seconds = 0;                 ///< It ended after so long a silence that it may have hung.
  std::optional<int> setup_status;
  bool warned = false;    ///< The ranks got the signal that comes before the time limit.
  bool was_last = false;  ///< It was warned with work left, and no attempt.
  bool requeued = false;
  bool stopped = false;  ///< The driver got a signal to end.
  bool out_of_attempts = false;
  bool has_lost_driver = false;    ///< With its node, so the job was ended from elsewhere.
  std::optional<Outcome> outcome;  ///< One that overrides the steps', as when output was lost.
  std::optional<int> status;       ///< Only a job that reached its end has one.
  std::int64_t output_bytes = 0;
};

/// Adds the times, and keeps the higher peak.
void add_usage(Usage& total, const Usage& more);

/// Reads formats 1 and 2. Skips what it cannot read, such as a last line that is still being written.
StatusFile parse_status_file(std::string_view text);

/// Events that have nothing to tell but that they happened.
enum class Milestone { set_up, warned, last, requeue, stopped, exhausted, orphaned };

/// Each of these gives whole lines. Times are in seconds since the epoch.
namespace event {
std::string start(double time, const std::string& host, const std::string& job_id);
std::string hosts(const std::string& folded);
std::string log(const std::string& path);
std::string milestone(Milestone milestone);
std::string setup_failed(int status);
std::string step(const StepResult& result, double began, double ended);
std::string running(const RunningStep& step);
/// By one step, whose ranks were gone at `time`. The CPU time may be NaN.
std::string used(double cpu_seconds, double peak_memory_kib, double time = 0, double remote_cpu_seconds = 0);
std::string silent(double seconds);
/// It takes the place of an earlier one on the same host.
std::string bad_node(const BadNode& node);
std::string restart();
std::string outcome(const Outcome& outcome);
std::string end(int status, double time, std::int64_t output_bytes);
}  // namespace event

/// What to say of a job that has reached its time limit.
std::string time_limit_advice(int silent_seconds);

/// Whether a job in this state was ended by its scheduler, and not by its own script.
bool is_schedulers_doing(State state);
/// Our exit status for such a state.
int status_for(State state);

}  // namespace launch
