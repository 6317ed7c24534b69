// The loop over the steps of one attempt. The job's kind of work says what to start, the judge how that ended, and the
// retry policy what follows.

#include "drive/steps.hpp"

#include <fmt/core.h>

#include <utility>

#include "base/units.hpp"
#include "drive/driving.hpp"
#include "drive/frozen_code.hpp"
#include "drive/step_environment.hpp"
#include "drive/step_runner.hpp"
#include "record/retry_policy.hpp"
#include "sys/host.hpp"
#include "sys/shared_files.hpp"
#include "sys/streams.hpp"

namespace launch {
namespace {

class StepLoop {
 public:
  StepLoop(const Job& job, const AttemptLink& link)
      : job_(job),
        link_(link),
        events_(sys::adopt_descriptor(link.events_fd)),
        nodes_(job, [this](const std::string& lines) { record(lines); }),
        context_{job, signals_, nodes_, link.deadline},
        runner_(context_, link, [this](const std::string& lines) { record(lines); }) {}

  int run() {
    record(event::milestone(Milestone::set_up));
    try {
      enter_job(job_, runner_.blanks());
      looked_up_.emplace(job_, link_.group);
      look_up_variables();
      const int status = run_all(*driving_of(job_).steps(context_));
      runner_.broadcast().remove_everywhere();
      return status;
    } catch (const Error& error) {
      sys::write_all(2, fmt::format("launch: error: {}\n  {}\n", error.what(), error.way_out()));
      record(event::outcome({State::failed, error.status(), error.what()}));
      return error.status();
    }
  }

 private:
  void record(const std::string& lines) const { sys::write_all(events_.get(), lines); }

  int run_all(StepSource& source) {
    int status = 0;
    double began = sys::epoch_seconds();
    signals_.poll();
    while (!signals_.told_to_stop()) {
      const auto next = source.next();
      if (const auto* start = std::get_if<StepSource::Start>(&next)) {
        source.take(run_ranks(start->number, source));
        continue;
      }

      const auto& end = std::get<StepEnd>(next);
      record(event::step(end.result, began, sys::epoch_seconds()));
      const AfterStep after = decide(end, status);
      record(after.events());
      if (after.next != AfterStep::step) return after.status;
      status = after.status;
      began = sys::epoch_seconds();
      signals_.poll();
    }

    record(event::milestone(Milestone::stopped));
    runner_.broadcast().remove_here();
    return exit_status::cancelled;
  }

  StepEnd run_ranks(int number, StepSource& source) {
    std::optional<StepEnd> end;
    while (!end) {
      const double began = sys::steady_seconds();
      end = runner_.run(number, source);
      if (end && !job_.nodes.outlives_nodes && takes_spares(*end, sys::steady_seconds() - began)) end.reset();
    }
    return *end;
  }

  void look_up_variables() const {
    if (looked_up_) looked_up_->set(nodes_.has_moved() ? nodes_.working_hosts().front().name : "");
  }

  /// Whether the step is to start again, with spares in the place of its bad nodes.
  bool takes_spares(const StepEnd& end, double seconds) {
    if (!end.has_bad_node) return false;
    if (job_.nodes.spares > 0) nodes_.find_lost_nodes();
    const SpareFacts facts{.bad_nodes = nodes_.count_bad(),
                           .spares = nodes_.spares(),
                           .is_ending = end.was_warned || is_warning_due() || signals_.told_to_stop(),
                           .has_lost_input = runner_.has_piped_input()};
    if (after_bad_node(facts) == Again::no) {
      if (facts.has_lost_input && facts.spares > 0)
        sys::write_all(2, "launch: no spare is used, since piped input cannot be read again; put it in a file\n");
      return false;
    }
    const Words spares = nodes_.replace_bad_nodes("a spare, and a restart after " + seconds_text(seconds));
    record(event::restart());
    const std::int64_t attempt = decimal(value_of(sys::current_environment(), "LAUNCH_ATTEMPT")).value_or(1) + 1;
    sys::change_environment({{{"LAUNCH_ATTEMPT", std::to_string(attempt)}}, {}});
    look_up_variables();
    sys::write_all(2, fmt::format("launch: attempt {} starts, with the spare {}\n", attempt, brief_host_names(spares)));
    return true;
  }

  AfterStep decide(const StepEnd& end, int earlier_status) const {
    Retry retry = job_.retry;
    retry.until = runner_.blanks().fill(retry.until);
    return after_step(retry, {.attempt = link_.attempt,
                              .status = earlier_status != 0 ? earlier_status : end.result.status,
                              .state = end.result.state,
                              .has_more = end.result.number + 1 < size_of(job_.steps),
                              .keep_going = job_.keep_going,
                              .was_warned = end.was_warned,
                              .is_warning_due = is_warning_due(),
                              .until_exists = !retry.until.empty() && exists_for_job(job_, retry.until),
                              .has_bad_node = end.has_bad_node,
                              .is_queued = job_.mode == JobMode::batch});
  }

  bool is_warning_due() const {
    const int lead_seconds = job_.retry.checkpoint.lead_seconds;
    return lead_seconds > 0 && link_.deadline > 0 && sys::now_seconds() + lead_seconds >= context_.deadline_now();
  }

  const Job& job_;
  const AttemptLink& link_;
  sys::Descriptor events_;
  StepSignals signals_;
  NodePool nodes_;
  const StepContext context_;
  std::optional<LookedUpVariables> looked_up_;
  StepRunner runner_;
};

}  // namespace

std::variant<StepSource::Start, StepEnd> StepSource::next() {
  if (ended_) return *std::exchange(ended_, std::nullopt);
  return Start{started_++};
}

std::string AttemptLink::word() const {
  return fmt::format("{}:{}:{}:{}:{}", events_fd, attempt, deadline, task, group);
}

AttemptLink AttemptLink::parse(const std::string& word) {
  const Words parts = split(word, ':');
  if (parts.size() != 5 || !decimal(parts[4]) || !decimal(parts[0]) || !decimal(parts[1]) || !decimal(parts[2]))
    throw Error("job.sh takes no arguments", "run it without them");
  return {static_cast<int>(*decimal(parts[0])), static_cast<int>(*decimal(parts[1])), *decimal(parts[2]), parts[3],
          static_cast<int>(*decimal(parts[4]))};
}

std::string task_directory(const Job& job, const std::string& task) {
  return task.empty() ? job.run_directory : job.run_directory + "/" + task;
}

int run_steps(const Job& job, const AttemptLink& link) { return StepLoop(job, link).run(); }

}  // namespace launch
