#include "drive/queued_job.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "adapters/starter/starter.hpp"
#include "base/error.hpp"
#include "drive/run_files.hpp"
#include "record/record.hpp"
#include "site/site.hpp"
#include "sys/host.hpp"
#include "sys/signals.hpp"

namespace launch {
namespace {

/// A network file system may show the end of a job late, and one that was killed has none.
bool has_succeeded(const std::string& directory, double patience_until) {
  while (true) {
    sys::list_directory(directory);
    const StatusFile file = read_status_file(directory);
    if (file.status || file.stopped || sys::steady_seconds() >= patience_until) return file.status == 0;
    sys::wait_to_read({}, 0.5);
  }
}

}  // namespace

std::string own_task(const Job& job, const Environment& environment) {
  if (!job.array) return "";
  const std::vector<int> listed =
      job.task_list.empty() ? std::vector<int>{} : TaskArray::parse(job.task_list).indices();
  if (listed.size() == 1) return std::to_string(listed[0]);
  const std::string_view variable =
      job.is_submitted() ? scheduler_named(job.scheduler).traits.task_index_variable : "LAUNCH_TASK";
  const std::string text = value_of(environment, variable);
  const std::int64_t index = decimal(text).value_or(-1);
  if (index < 0 || (!listed.empty() && index >= size_of(listed))) {
    throw Error(fmt::format("this job is an array, and {} is {}", variable, in_quotes(text)),
                "set it to a task's index", exit_status::failed);
  }
  return listed.empty() ? text : std::to_string(listed[index]);
}

std::string own_hosts(const Job& job) {
  Words names;
  try {
    for (const auto& host : current_allocation(job.scheduler, sys::current_environment()).value_or(Allocation{}).hosts)
      names.push_back(host.name);
  } catch (const Error&) {
    return "";  // They are only for the record.
  }
  return fold_host_names(names);
}

EnvironmentChanges callers_variables(const Job& job, const Scheduler& scheduler, const Environment& environment) {
  static const Words of_the_host = {"PBS_*",
                                    "SSH_*",
                                    "HOST",
                                    "HOSTNAME",
                                    "TMPDIR",
                                    "XDG_RUNTIME_DIR",
                                    "CUDA_VISIBLE_DEVICES",
                                    "ROCR_VISIBLE_DEVICES",
                                    "ZE_AFFINITY_MASK"};
  EnvironmentChanges changes;
  if (job.restores_environment) {
    const std::string path = fmt::format("{}/{}", job.run_directory, environment_file);
    for (const auto& entry : split(sys::read_input(path, "job's environment"), '\0')) {
      const auto [name, value] = split_once(entry, '=');
      if (!name.empty() && !matches_any(of_the_host, name) && !scheduler.describes_job(name, true) &&
          !misleads_starter(name))
        changes.set[name] = value;
    }
  }
  const std::string callers =
      changes.set.contains("PATH") ? changes.set["PATH"] : value_of(environment, scheduler.traits.path_variable);
  if (callers.empty()) return changes;
  // A compute node may have a starter that the login node lacks.
  Words directories = split(callers, ':');
  for (const auto& directory : split(value_of(environment, "PATH"), ':')) {
    if (!directory.empty() && !contains(directories, directory)) directories.push_back(directory);
  }
  changes.set["PATH"] = join(directories, ":");
  return changes;
}

std::optional<Outcome> unmet_need(const Job& job) {
  const double patience_until = sys::steady_seconds() + job.file_wait_seconds;
  for (const auto& directory : job.needs) {
    const auto text = sys::try_read(directory + "/job.json");
    if (!text)
      return Outcome{State::not_started, exit_status::failed,
                     fmt::format("it depends on the run in {}, which cannot be read", directory)};
    const Record run = parse_record(*text, directory);
    const std::vector<int> tasks = run.array.indices();
    const auto task_succeeded = [&](int task) {
      return has_succeeded(fmt::format("{}/{}", directory, task), patience_until);
    };
    if (tasks.empty() ? !has_succeeded(directory, patience_until)
                      : !std::all_of(tasks.begin(), tasks.end(), task_succeeded))
      return Outcome{State::not_started, exit_status::failed,
                     fmt::format("it depends on {}, which did not succeed", run_name(run))};
  }
  return std::nullopt;
}

bool is_at_time_limit(const Job& job, std::int64_t deadline) {
  if (!job.is_submitted() || deadline == 0 || !scheduler_named(job.scheduler).traits.is_late_with_verdicts)
    return false;
  // The scheduler's clock started before ours, with the prologue.
  const int slack_seconds = std::clamp(job.seconds / 20, 10, 120);
  return sys::now_seconds() + slack_seconds >= deadline && !was_cancelled(job.run_directory);
}

}  // namespace launch
