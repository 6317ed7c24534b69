// An array is one job for each index. A scheduler runs those; without one, we do. Each may be a series.

#include <fmt/core.h>

#include <algorithm>

#include "drive/jobs.hpp"
#include "runs/start.hpp"
#include "sys/host.hpp"
#include "work/array/array_history.hpp"
#include "work/array/large_array.hpp"
#include "work/kind.hpp"
#include "work/series/series.hpp"

namespace launch {
namespace {

class Array : public Work {
 public:
  explicit Array(const Request& request) : Work(request), tasks_(TaskArray::parse(request.value("array"))) {}

  RunResult run(const RunObserver& observer) const override {
    std::string way_out;  // For a site that does not take so many tasks.
    const auto compose = [&](const Target& target, const Layout& layout, const Booking& booking) {
      if (!target.submits()) return compose_job(target, layout, booking);
      if (target.request.where.interactive) {
        throw Error(origin() + ": an array cannot be interactive", "leave out --interactive");
      }
      if (way_out.empty()) way_out = way_to_run_array(job(), target.site, recipe_of(request()), layout);
      Composition made = compose_job(target, layout, booking);
      check_highest_index(target.machine.rules.max_array_index, way_out);
      return made;
    };
    try {
      return run_job(request(), job(), observer, compose);
    } catch (const JobRefused& refusal) {
      const std::string reply = lower_case(refusal.reply());
      if (!contains(reply, "array") && !contains(reply, "maxsubmit")) throw;
      throw Error(refusal.what(), way_out);
    }
  }

 protected:
  void shape(JobRequest& job) const override {
    add_series(request(), job);
    job.asks.array = tasks_;
    job.traits.tokens = {"VALUE"};
    job.traits.input = InputUse::repeated;
  }

 private:
  std::string origin() const { return request().job.origin_of("array"); }

  void check_highest_index(int limit, const std::string& way_out) const {
    if (limit == 0 || tasks_.highest() <= limit) return;
    throw Error(fmt::format("{}: index {} is above this site's limit of {}", origin(), tasks_.highest(), limit),
                way_out);
  }

  TaskArray tasks_;
};

/// The tasks of an array that no scheduler holds.
class LocalTasks : public JobSource {
 public:
  LocalTasks(const Job& job, const TaskArray& array) : job_(job), indices_(array.indices()) {}

  std::optional<JobTurn> next() override {
    if (started_ == indices_.size()) return std::nullopt;
    return JobTurn{&job_, std::to_string(indices_[started_++])};
  }

  void take(const JobTurn& turn, const JobEnd& end) override {
    fold_task(groups_, static_cast<int>(decimal(turn.task).value()), end.outcome);
  }

  /// Tasks that never started get the outcome `cancelled`.
  std::vector<TaskGroup> finish(const std::optional<Outcome>& cancelled) {
    while (started_ < indices_.size()) fold_task(groups_, indices_[started_++], cancelled.value());
    // As if they had run in turn, so that the run has the status of the lowest failed task.
    for (auto& group : groups_) std::sort(group.tasks.begin(), group.tasks.end());
    std::sort(groups_.begin(), groups_.end(), [](const TaskGroup& a, const TaskGroup& b) { return a.tasks < b.tasks; });
    return std::move(groups_);
  }

 private:
  const Job& job_;
  std::vector<int> indices_;
  std::size_t started_ = 0;
  std::vector<TaskGroup> groups_;
};

class ArrayDriving : public Driving {
 public:
  AttachedEnd run_attached(const Job& job, const Record& record, sys::SignalQueue& signals,
                           const RunObserver& observer) const override {
    const double began = sys::steady_seconds();
    Job with_id = job;
    with_id.log_id = record.job.id;
    LocalTasks tasks(with_id, record.array);
    AttachedEnd end{.task_groups = tasks.finish(drive_jobs(tasks, job.seating.groups, signals, observer))};
    end.outcome = judge_array(end.task_groups);
    if (job.seating.groups > 1) end.outcome.usage.elapsed_seconds = sys::steady_seconds() - began;
    return end;
  }
};

class ArrayRepeating : public Repeating {
 public:
  bool choose_failed(const RunView& view, Invocation& invocation) const override {
    if (view.outcome->status == 0) return false;
    invocation.flags.push_back(array_of_failed(view));
    return true;
  }
};

std::vector<Setting> array_settings() {
  return {{.topic = "workflow",
           .option = {"array", "RANGE", "A task for each index: 1-15%4, 0-20:5, 1,7"},
           .apply = only_check<TaskArray::parse>,
           .is_common = true,
           .numbers_tasks = true}};
}

std::string array_asked_by(const Request& request) { return origin_of_first(request, {"array"}); }

}  // namespace

const Kind& array_kind() {
  static const ArrayDriving driving;
  static const ArrayRepeating repeating;
  static const Kind kind{.name = "array",
                         .asked_by = array_asked_by,
                         .build = build_work<Array>,
                         .settings = array_settings,
                         .holds = "series",
                         .driving = &driving,
                         .history = &array_history(),
                         .repeating = &repeating};
  return kind;
}

}  // namespace launch
