#include "drive/name_clashes.hpp"

#include <fmt/core.h>

#include "adapters/scheduler/scheduler.hpp"
#include "drive/step_files.hpp"
#include "model/job_file.hpp"
#include "model/own_files.hpp"
#include "record/recipe.hpp"
#include "record/record.hpp"
#include "sys/files.hpp"

namespace launch {
namespace {

/// Empty for anything but a plain file.
std::string head_of(const std::string& path) {
  std::string head;
  if (sys::is_regular_file(path)) sys::read_little(sys::open_to_read(path).get(), head);
  return head;
}

/// Whether the path is a directory, or a file with content that does not start with `ours`.
bool starts_otherwise(const std::string& path, std::string_view ours) {
  const std::string head = head_of(path);
  return sys::is_directory(path) || (!head.empty() && !head.starts_with(ours));
}

/// Whether the path is a directory, or a file with a character that is not among `ours`.
bool has_other_characters(const std::string& path, std::string_view ours) {
  return sys::is_directory(path) || head_of(path).find_first_not_of(ours) != std::string::npos;
}

std::string ignore_path(const Job& job) { return fmt::format("{}/{}", job.run_directory, ignore_file); }

std::string schedulers_path(const Job& job) { return fmt::format("{}/{}", job.run_directory, scheduler_output_file); }

std::string moved_aside(const std::string& path) {
  return fmt::format("it wrote {0}, which launch needs for itself; what it wrote is in {0}.saved", path);
}

}  // namespace

NameClashes::NameClashes(const Job& job, std::string directory, bool has_streams)
    : job_(job), directory_(std::move(directory)), earlier_log_bytes_(sys::size_of_file(directory_ + "/out.txt")) {
  ignored_ = sys::try_read(ignore_path(job)).value_or("");
  if (job.mode == JobMode::batch) schedulers_stamp_ = sys::file_stamp(schedulers_path(job));
  Words names = {"job.sh", job_file_name, recipe_file, environment_file};
  // The copy of a pipe may be written after the job has started.
  if (!sys::exists(fmt::format("{}/{}", job.run_directory, open_input_file))) names.emplace_back(input_copy_file);
  if (job.array) append(names, {"status", "out.txt", usage_file});
  if (job.array || !has_streams) names.emplace_back("streams");
  for (const auto& name : names) {
    const std::string path = fmt::format("{}/{}", job.run_directory, name);
    stamps_[path] = sys::file_stamp(path);
  }
}

std::string NameClashes::settle(const std::optional<std::string>& events,
                                std::optional<std::int64_t> logged_bytes) const {
  restore_ignore_file();
  for (const auto& [path, stamp] : stamps_) {
    const std::string now = sys::file_stamp(path);
    if (!now.empty() && now != stamp) give_up(path);
  }
  const std::string log = directory_ + "/out.txt";
  if (logged_bytes && sys::exists(log) && sys::size_of_file(log) != earlier_log_bytes_ + *logged_bytes) give_up(log);
  const std::string usage = fmt::format("{}/{}", directory_, usage_file);
  if (starts_otherwise(usage, "launch-usage-")) give_up(usage);
  const std::string revision = fmt::format("{}/{}", job_.run_directory, revision_file);
  if (starts_otherwise(revision, "# branch.oid")) give_up(revision);
  const std::string index = directory_ + "/streams";
  if (has_other_characters(index, "0123456789 \n")) give_up(index);
  const std::string mark = job_.run_directory + "/cancelled";
  if (has_other_characters(mark, "")) give_up(mark);
  Words complaints = {events ? rescue_status(*events) : "", rescue_record()};
  std::erase(complaints, "");
  return join(complaints, "; ");
}

void NameClashes::settle_schedulers_file() const {
  // The scheduler writes of an array's other tasks there too.
  if (job_.mode != JobMode::batch || job_.array) return;
  const std::string path = schedulers_path(job_);
  if (sys::file_stamp(path) != schedulers_stamp_ && sys::size_of_file(path) > 0) give_up(path);
}

void NameClashes::restore_ignore_file() const {
  const std::string list = ignore_path(job_);
  const std::size_t ours = ignored_.find(ignore_file_header);
  const std::string text = sys::try_read(list).value_or("");
  if (ours == std::string::npos || contains(text, ignore_file_header)) return;
  sys::append_to_file(list, (text.empty() ? "" : "\n") + ignored_.substr(ours));
  if (!text.empty()) give_up(list);
}

void NameClashes::give_up(const std::string& path) const {
  const std::string list = ignore_path(job_);
  const std::string line = fmt::format("!{}\n", path.substr(job_.run_directory.size()));
  const std::string text = sys::try_read(list).value_or("");
  if (contains(text, ignore_file_header) && !contains(text, line)) sys::append_to_file(list, line);
}

std::string NameClashes::rescue_status(const std::string& events) const {
  const std::string path = directory_ + "/status";
  const std::string text = sys::try_read(path).value_or(events);
  // The job's own words stand between our earlier events, if it left those, and the ones that we have added since.
  Words lines = split(text, '\n');
  const Words ours = split(events, '\n');
  std::erase_if(lines, [&](const std::string& line) { return !line.empty() && contains(ours, line); });
  const std::string theirs = join(lines, "\n");
  if (text.ends_with(events) || trim(theirs).empty()) return "";
  try {
    sys::write_atomically(path + ".saved", theirs);
    sys::write_atomically(path, events);
  } catch (const Error& error) {
    return error.what();
  }
  return moved_aside(path);
}

std::string NameClashes::rescue_record() const {
  const std::string path = job_.run_directory + "/job.json";
  const auto text = sys::try_read(path);
  try {
    if (text) parse_record(*text, job_.run_directory);
    return "";
  } catch (const Error&) {
    sys::rename_file(path, path + ".saved");
    return moved_aside(path);
  }
}

}  // namespace launch
