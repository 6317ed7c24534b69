// The loop over the steps of one attempt. The job's kind of work says what to start, the judge how that ended, and the
// retry policy what follows.

#include "drive/steps.hpp"

#include <fmt/core.h>

#include <utility>

#include "drive/driving.hpp"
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
        context_{job, signals_, link.deadline},
        runner_(context_, link, [this](const std::string& lines) { record(lines); }) {}

  int run() {
    record(event::milestone(Milestone::set_up));
    try {
      enter_job(job_, runner_.blanks(), link_.group);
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
    while (!end) end = runner_.run(number, source);
    return *end;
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
                              .until_exists = !retry.until.empty() && sys::exists_now(retry.until)});
  }

  bool is_warning_due() const {
    const int lead_seconds = job_.retry.checkpoint.lead_seconds;
    return lead_seconds > 0 && link_.deadline > 0 && sys::now_seconds() + lead_seconds >= context_.deadline_now();
  }

  const Job& job_;
  const AttemptLink& link_;
  sys::Descriptor events_;
  StepSignals signals_;
  const StepContext context_;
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
