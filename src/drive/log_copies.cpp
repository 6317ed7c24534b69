#include "drive/log_copies.hpp"
#include <fmt/core.h>
#include <cerrno>
#include <cstring>
#include "adapters/scheduler/scheduler.hpp"
#include "base/hosts.hpp"
#include "sys/host.hpp"
#include "sys/process.hpp"

namespace launch {

namespace {

LogFields fields_in_job(const Job& job, const std::string& task) {
  const Environment environment = sys::current_environment();
  const Scheduler* scheduler = job.is_submitted() ? &scheduler_named(job.scheduler) : nullptr;
  const std::string run_id = job.log_id.empty() ? own_run_id(job.mode) : job.log_id;
  std::string id = scheduler != nullptr ? scheduler->own_id(environment) : run_id;
  // As launch list spells it.
  if (const auto spelt = scheduler != nullptr ? scheduler->parse_id(id) : std::nullopt) id = spelt->id;
  LogFields fields = fields_before_start(job.name);
  fields['A'] = fields['j'] = id;
  fields['a'] = task.empty() ? no_task_index : task;
  fields['N'] = short_host_name(sys::host_name());
  if (task.empty()) return fields;

  // Only some schedulers give each task an id of its own.
  const std::string own = scheduler != nullptr ? value_of(environment, scheduler->traits.task_id_variable) : "";
  fields['j'] = own.empty() ? id + "_" + task : own;
  return fields;
}

}  // namespace

LogFields fields_before_start(const std::string& job_name) { return {{'x', job_name}, {'u', sys::user_name()}}; }

std::string own_run_id(JobMode mode) { return fmt::format("{}-{}", name_of(mode), sys::own_pid()); }

void prepare_log(const std::string& name) {
  const std::string directory = known_directory(name);
  if (!directory.empty()) sys::make_directories(directory);
  const bool is_known = name.find(unknown_field) == std::string::npos;
  if (is_known && sys::is_directory(name)) {
    throw Error(in_quotes(name) + " is a directory", "name a file; --output-dir moves the run's own files");
  }
  const std::string needed = is_known && sys::exists(name) ? name : directory + "/";
  if (!sys::is_writable(needed)) throw sys::system_error("write " + needed, "name a file that you may write");
}

LogCopies::LogCopies(const Job& job, const std::string& task, bool is_first_attempt) {
  const std::array patterns = {job.logs.output, job.logs.errors.empty() ? job.logs.output : job.logs.errors};
  if (patterns[1].empty()) return;
  const LogFields fields = fields_in_job(job, task);
  for (std::size_t i = 0; i < patterns.size(); ++i) {
    if (patterns.at(i).empty()) continue;
    const std::string& path = paths_.at(i) = log_name(patterns.at(i), fields);
    sys::try_make_directories(sys::parent_of(path));
    // Both append, so they may be one file under two names.
    const bool is_stream = path.starts_with("/dev/std") || path.starts_with("/dev/fd/");
    const bool is_stale = is_first_attempt && !job.logs.appends && !is_stream && sys::is_regular_file(path);
    if (is_stale && !sys::open_anew(path)) fail(path);
    files_.at(i) = sys::open_to_append(path);
    if (!files_.at(i)) fail(path);
  }
}

void LogCopies::write(int stream, std::string_view bytes) {
  const sys::Descriptor& file = files_.at(stream - 1);
  if (file && !sys::write_all(file.get(), bytes)) fail(paths_.at(stream - 1));
}

void LogCopies::finish() {
  for (std::size_t i = 0; i < files_.size(); ++i) {
    if (files_.at(i) && !sys::flush(files_.at(i).get())) fail(paths_.at(i));
  }
}

void LogCopies::fail(const std::string& path) {
  if (failure_.empty()) failure_ = fmt::format("cannot write {}: {}", path, std::strerror(errno));
}

}  // namespace launch
