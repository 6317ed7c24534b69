#include "runs/run_directory.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "model/own_files.hpp"
#include "model/snapshot_paths.hpp"
#include "runs/history.hpp"
#include "runs/run_files.hpp"
#include "snapshot/snapshot.hpp"
#include "sys/host.hpp"
#include "sys/process.hpp"
#include "sys/streams.hpp"

namespace launch {
namespace {

constexpr int date_levels = 3;

bool has_runs(const std::string& output_directory) {
  const Words names = sys::list_directory(output_directory);
  return std::any_of(names.begin(), names.end(), [](const auto& name) { return name.size() == 4 && decimal(name); });
}

/// False where it exists. A launch beside us removes empty parents, and may do so between any two of these steps.
bool make_with_parents(const std::string& path) {
  constexpr int most_tries = 100;
  for (int tries = 1; tries < most_tries; ++tries) {
    if (sys::try_make_directories(sys::parent_of(path)) && sys::make_new_directory(path)) return true;
    if (sys::exists(path)) return false;
  }
  sys::make_directories(sys::parent_of(path));
  return sys::make_new_directory(path);
}

void copy_binary(const std::string& copy, const std::string& run_directory) {
  const std::string directory = sys::parent_of(copy);
  if (directory != run_directory && !sys::make_new_directory(directory, 0755) && !sys::only_we_can_change(directory))
    throw Error(directory + " can be changed by another user",
                "run the command again; it then keeps its copy of launch elsewhere");
  if (directory != run_directory)
    sys::create_exclusively(directory + "/" + ignore_file,
                            std::string(ignore_file_header).append(binaries_ignore_patterns));
  const std::string own = "/proc/self/exe";
  const bool is_usable =
      sys::is_executable(copy) && sys::only_we_can_change(copy) && sys::size_of_file(copy) == sys::size_of_file(own);
  if (!is_usable) sys::copy_atomically(own, copy);
}

/// The directories of the date, and with the last run the copies of launch.
void remove_empty_parents(std::string directory) {
  for (int level = 0; level < date_levels; ++level) {
    directory = sys::parent_of(directory);
    if (!decimal(base_name(directory))) return;  // The run has been moved.
    sys::remove_if_empty(directory);
  }
  const std::string output = sys::parent_of(directory);
  for (const std::string& place : {output + "/.launch", fmt::format("{}/.launch-{}", output, sys::user_id())}) {
    if (!sys::only_we_can_change(place) || has_runs(output)) continue;
    for (const auto& name : sys::list_directory(place)) {
      if (!name.starts_with("launch-") || contains(name, ".")) continue;
      // Another launch makes its run directory before it looks for the copy. So if it has seen the copy, we see its
      // run.
      const std::string copy = fmt::format("{}/{}", place, name);
      const std::string aside = fmt::format("{}.{}.{}", copy, sys::host_name(), sys::own_pid());
      if (sys::rename_file(copy, aside) && !(has_runs(output) && sys::rename_file(aside, copy)))
        sys::remove_file(aside);
    }
    const std::string list = place + "/" + ignore_file;
    if (sys::list_directory(place).size() == 1 && is_our_ignore_file(list) && !has_runs(output)) sys::remove_file(list);
    sys::remove_if_empty(place);
  }
}

Words remove_own_files(const Record& record, bool only_lists) {
  RunFiles files(record, only_lists);
  history_of(record).remove_files(record, files);
  files.remove_attempts(record.directory);
  Words names = record.files;
  append(names, {"job.json", "job.sh", "cancelled"});
  if (record.batch) names.emplace_back(scheduler_output_file);
  if (record.is_of_first_release()) append(names, {"launch", "hosts.*"});
  files.remove_named(record.directory, names);
  files.remove_directory(record.directory);
  return files.removed();
}

}  // namespace

std::string proposed_run_directory(const std::string& output_directory) {
  return output_directory + sys::format_time(sys::now_seconds(), "/%Y/%m/%d/%H%M%S");
}

std::string create_run_directory(const std::string& proposed) {
  const auto path_of = [&](int number) { return number == 1 ? proposed : fmt::format("{}-{}", proposed, number); };
  // A loop may start a hundred runs in a second, so the search for the first free number takes long strides first.
  int number = 1;
  for (const int stride : {16, 4}) {
    while (sys::exists(path_of(number)) && sys::exists(path_of(number + stride))) number += stride;
  }
  while (sys::exists(path_of(number)) || !make_with_parents(path_of(number))) ++number;
  return path_of(number);
}

std::string token_of(const std::string& run_directory) {
  const Words parts = split(run_directory, '/');
  return join({parts.end() - std::min(size_of(parts), date_levels + 1), parts.end()}, "/") + "/";
}

void write_job(const Composition& composition) {
  const std::string& directory = composition.job.run_directory;
  // Only their owner may read them: --env and --setup can hold secrets.
  if (!composition.script.empty()) sys::write_atomically(directory + "/job.sh", composition.script, 0700);
  const auto path_of = [&](const std::string& name) {
    std::string path = directory + "/" + name;
    if (contains(name, "/")) sys::make_directories(sys::parent_of(path));
    return path;
  };
  for (const FileCopy& copy : composition.copies)
    sys::copy_input(sys::open_to_read(copy.source).get(), path_of(copy.name));
  for (const auto& [name, content] : composition.files) sys::write_atomically(path_of(name), content, 0600);
  std::string variables;
  for (const auto& [name, value] : composition.environment)
    variables.append(name).append("=").append(value).push_back('\0');
  if (composition.job.restores_environment) sys::write_atomically(directory + "/" + environment_file, variables, 0600);
  const std::string& copy = composition.binary_copy;
  if (copy.empty()) return;
  try {
    copy_binary(copy, directory);
  } catch (const Error&) {
    copy_binary(copy, directory);  // A launch beside us may just have removed the empty directory.
  }
}

void copy_input(const Composition& composition) {
  if (!composition.input_copy) return;
  const std::string& named = composition.input_copy->named;
  const sys::Descriptor file = named.empty() ? sys::Descriptor() : sys::open_input(named);
  if (!named.empty() && !file)
    throw sys::system_error("read the input " + in_quotes(named), "check its name and permissions");
  sys::copy_input(named.empty() ? 0 : file.get(), composition.job.run_directory + "/" + input_copy_file);
}

void remove_job(const Composition& composition) {
  const std::string snapshot = snapshot_holding(composition.job.working_directory);
  if (!snapshot.empty() && snapshot_owner(snapshot) == composition.job.run_directory)
    sys::remove_file(snapshot + "/" + snapshot_file::owner);
  sys::remove_tree(composition.job.run_directory);
  remove_empty_parents(composition.job.run_directory);
}

bool has_results_in_workspace(const Record& record) {
  return !record.snapshot.empty() && has_filled_workspace(record.snapshot);
}

Words remove_run_files(const Record& record, bool only_lists) {
  if (has_results_in_workspace(record)) return {};
  try {
    if (parse_record(sys::try_read(record.directory + "/job.json").value_or(""), "").key != record.key) return {};
  } catch (const Error&) {
    return {};  // Nothing shows that the directory is still this run's.
  }
  Words removed = remove_own_files(record, only_lists);
  if (!only_lists && !sys::exists(record.directory)) remove_empty_parents(record.directory);
  return removed;
}

bool has_own_file(const Record& record, const std::string& name) {
  const std::string path = record.directory + "/" + name;
  return contains(record.files, name) && sys::exists(path) && !contains(programs_files(record.directory), path);
}

bool tidy_up(const Record& record) {
  const bool is_wanted = !record.outcome || record.keep_files == KeepFiles::always ||
                         (record.keep_files == KeepFiles::failed && record.outcome->status != 0);
  if (is_wanted || remove_run_files(record, false).empty()) return false;
  // launch pull needs one that was sent.
  if (record.snapshot.empty() || is_sent_snapshot(record.snapshot)) return true;
  remove_snapshot(record.snapshot);
  sweep_store(Store::of_snapshot(record.snapshot));
  return true;
}

bool tidy_up(const RunView& view) {
  const Record& record = view.record;
  return view.outcome && record.outcome && view.outcome->status == record.outcome->status && tidy_up(record);
}

}  // namespace launch
