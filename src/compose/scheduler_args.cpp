#include "compose/scheduler_args.hpp"

#include <fmt/core.h>

namespace launch {
namespace {

/// Whether the flag does its work, although we have `ours` for it.
bool is_harmless(const Target& target, std::string_view ours) {
  const JobRequest& request = target.request;
  // A script under --runtime none has starter lines of its own, which inherit these.
  if (ours == instead::spec || ours == instead::placement || ours == "distribution")
    return !target.runtime->traits.has_ranks && target.submits();
  // Until we rely on a dependency of our own.
  return ours == "after" && target.submits() && !request.origins.contains("after") &&
         !request.origins.contains("after-any");
}

std::string way_instead(std::string_view ours) {
  if (ours == instead::spec) return "give the nodes and ranks in SPEC, or with -n";
  if (ours == instead::placement)
    return "leave it out, since launch places the ranks; launch help placement has the options";
  if (ours == instead::directory) return "change to that directory first, or give --setup 'cd DIR'";
  if (ours == "output") return "use --output and --error; --output-dir moves the run's own files";
  return fmt::format("use --{}, or leave it out", ours);
}

/// We keep the variable from the scheduler, so only one task would run. Inside a job, it was meant for that job.
void refuse_array_variable(const Target& target) {
  if (!target.submits() || target.request.where.interactive || !target.request.asks.array.empty()) return;
  const Environment& environment = target.site.environment;
  const std::string variable(target.place.scheduler()->traits.array_variable);
  const std::string range = value_of(environment, variable);
  if (range.empty() || !target.place.scheduler()->own_id(environment).empty()) return;
  throw Error(fmt::format("{}: {} would be ignored, and the program would run only once", variable, in_quotes(range)),
              fmt::format("use --array, or unset {}", variable));
}

}  // namespace

void refuse_stray_scheduler_args(const JobRequest& request, const Scheduler& scheduler) {
  bool may_be_value = false;
  for (const auto& word : request.asks.scheduler_args) {
    const bool is_option = word.starts_with('-');
    if (!is_option && !may_be_value && scheduler.setting_instead_of(word).empty()) {
      throw Error(fmt::format("{}: the scheduler would take {} for the job's script",
                              request.origin_of("scheduler-arg"), in_quotes(word)),
                  "give only options here, each followed by its value");
    }
    may_be_value = is_option && !contains(word, "=");
  }
}

void check_scheduler_args(const Target& target) {
  const JobRequest& request = target.request;
  refuse_array_variable(target);
  // A config file's words are for the jobs that are submitted, and not for their steps.
  if (!target.submits() && !request.was_typed("scheduler-arg")) return;
  const Scheduler& scheduler =
      target.place.scheduler() != nullptr ? *target.place.scheduler() : *all_schedulers().front();
  refuse_stray_scheduler_args(request, scheduler);
  for (const auto& word : request.asks.scheduler_args) {
    const std::string_view ours = scheduler.setting_instead_of(word);
    if (ours.empty() || is_harmless(target, ours)) continue;
    if (word == "--no-requeue" && !request.retry.runs_again()) continue;
    const char* why = target.submits() ? "would be ignored, or change the job in a way that launch could not follow"
                                       : "would be ignored, since nothing is submitted here";
    throw Error(fmt::format("{}: {} {}", request.origin_of("scheduler-arg"), in_quotes(word), why), way_instead(ours));
  }
}

}  // namespace launch
