#include "runs/index.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runs/run_directory.hpp"
#include "site/site.hpp"
#include "sys/host.hpp"
#include "sys/process.hpp"
#include "sys/process_facts.hpp"

namespace launch {
namespace {

Record read_record(const std::string& path) { return parse_record(sys::try_read(path).value_or(""), path); }

/// Newest first.
Words record_paths(const std::string& directory) {
  Words paths = directory.empty() ? Words{} : sys::list_directory(directory);
  std::erase_if(paths, [](const std::string& name) { return name.starts_with('.') || !name.ends_with(".json"); });
  std::reverse(paths.begin(), paths.end());
  for (auto& name : paths) name.insert(0, directory + "/");
  return paths;
}

/// `visit` says whether to go on. A record that cannot be read gives a warning.
template <typename Visit>
void each_record(const Words& paths, Words& warnings, Visit visit) {
  for (const auto& path : paths) {
    try {
      if (!visit(read_record(path))) return;
    } catch (const Error& error) {
      if (sys::exists(path)) warnings.push_back(fmt::format("{}; {}", error.what(), error.way_out()));
    }
  }
}

}  // namespace

RunIndex::RunIndex(const Environment& environment) {
  if (const std::string state = state_directory(environment); !state.empty()) directory_ = state + "/launch";
}

Record RunIndex::new_record(const std::string& run_directory) {
  const std::int64_t now = sys::now_microseconds();
  const int pid = sys::own_pid();
  return {.key = fmt::format("{:017}-{:07}.json", now, pid),
          .directory = run_directory,
          .created = now / 1'000'000,
          .job = {.token = token_of(run_directory)},
          .outer_directory = value_of(sys::current_environment(), "LAUNCH_RUN_DIR"),
          .owner = {sys::host_name(), sys::boot_id(), pid, sys::start_ticks(pid)}};
}

std::string RunIndex::save(const Record& record) const {
  const std::string text = record_json(record);
  std::optional<Error> failure;
  try {
    sys::write_atomically(record.directory + "/job.json", text);
  } catch (const Error& error) {
    failure = error;
  }
  try {
    if (directory_.empty()) throw Error("neither HOME nor XDG_STATE_HOME is set", "");
    sys::make_directories(directory_);
    sys::write_atomically(directory_ + "/" + base_name(record.key), text, 0600);
  } catch (const Error& error) {
    if (failure) throw Error(*failure);
    return fmt::format("{}; launch list will miss this run, so name it by its directory", error.what());
  }
  return failure ? failure->what() : "";
}

void RunIndex::forget(const Record& record) const {
  if (!directory_.empty()) sys::remove_tree(directory_ + "/" + base_name(record.key));
}

Record RunIndex::reload(const Record& record) const {
  Record latest = record;
  // Either copy may be gone, or have missed the last change.
  for (const auto& path : {directory_ + "/" + base_name(record.key), record.directory + "/job.json"}) {
    try {
      Record saved = read_record(path);
      saved.directory = record.directory;
      if (saved.key == record.key && !latest.outcome && (!saved.job.id.empty() || saved.outcome))
        latest = std::move(saved);
    } catch (const Error&) {
      continue;
    }
  }
  return latest;
}

std::vector<Record> RunIndex::latest(int most, Words& warnings) const {
  const Words paths = record_paths(directory_);
  std::vector<Record> records;
  records.reserve(std::min(most, size_of(paths)));
  each_record(paths, warnings, [&](Record record) {
    records.push_back(std::move(record));
    return size_of(records) < most;
  });
  return records;
}

std::vector<Record> RunIndex::later_than(const Record& record) const {
  Words paths = record_paths(directory_);
  std::erase_if(paths, [&](const std::string& path) { return base_name(path) <= record.key; });
  std::vector<Record> records;
  Words ignored_warnings;
  each_record(paths, ignored_warnings, [&](Record later) {
    records.push_back(std::move(later));
    return true;
  });
  return records;
}

std::vector<Record> RunIndex::named(const std::string& name, Words& warnings) const {
  std::vector<Record> records;
  each_record(record_paths(directory_), warnings, [&](Record record) {
    if (record.name == name) records.push_back(std::move(record));
    return true;
  });
  return records;
}

std::optional<Record> RunIndex::try_find(const std::string& run, Words& warnings) const {
  const bool is_directory = !run.empty() && sys::exists(run + "/job.json");
  const std::string directory = run.empty() ? "" : sys::absolute_path(run);
  if (is_directory) {
    try {
      Record record = read_record(run + "/job.json");
      record.directory = directory;  // It may have been moved.
      return reload(record);
    } catch (const Error& error) {
      warnings.emplace_back(error.what());
    }
  }
  std::optional<Record> found;
  std::optional<Record> namesake;
  const std::string id(trim(run));
  each_record(record_paths(directory_), warnings, [&](Record record) {
    const bool has_id = !id.empty() && (record.batch ? scheduler_named(record.scheduler).spells_id(id, record.job.id)
                                                     : record.job.id == id);
    if (!namesake && record.name == run) namesake = record;
    if (run.empty() || has_id || record.directory == directory) found = std::move(record);
    return !found;
  });
  return found ? found : namesake;
}

Record RunIndex::find(const std::string& run, Words& warnings) const {
  const std::size_t before = warnings.size();
  auto record = try_find(run, warnings);
  // Acting on the run before a damaged one would cancel, or vouch for, the wrong job.
  if (run.empty() && warnings.size() > before) {
    throw Error(fmt::format("the latest run is not known: {}", warnings[before]), "name a run by its id or directory",
                exit_status::failed);
  }
  if (record) return std::move(*record);
  if (run.empty()) throw Error("no run has been started yet", "start one, as in: launch 1 hostname");
  throw Error(fmt::format("{} is neither the id, the directory nor the name of a run", in_quotes(run)),
              "launch list shows the runs");
}

}  // namespace launch
