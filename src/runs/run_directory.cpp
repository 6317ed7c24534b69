#include "runs/run_directory.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "drive/step_files.hpp"
#include "model/own_files.hpp"
#include "record/reports.hpp"
#include "sys/host.hpp"
#include "sys/process.hpp"
#include "sys/streams.hpp"
#include "work/farm/queue.hpp"
#include "work/farm/task_list.hpp"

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

bool is_our_ignore_file(const std::string& path) {
  return sys::try_read(path).value_or("").starts_with(ignore_file_header);
}

/// The paths of the files that the program has written under names of ours.
Words programs_files(const std::string& run_directory) {
  const std::string list = run_directory + "/" + ignore_file;
  Words paths;
  if (!is_our_ignore_file(list)) paths.push_back(list);
  bool is_ours = false;
  sys::each_line(list, [&](std::string_view line) {
    is_ours = is_ours || line == trim(ignore_file_header);
    if (is_ours && line.starts_with("!/")) paths.push_back(run_directory + std::string(line.substr(1)));
  });
  return paths;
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

/// Programs may write into a run's directory too, so this goes by what the record says that the run has.
class OwnFiles {
 public:
  OwnFiles(const Record& record, bool only_lists)
      : record_(record), only_lists_(only_lists), kept_(programs_files(record.directory)) {}

  Words remove() {
    for (const int task : record_.array.indices()) {
      remove_attempts(fmt::format("{}/{}", record_.directory, task));
      remove_directory(fmt::format("{}/{}", record_.directory, task));
    }
    if (record_.task_count > 0) remove_farm();
    if (record_.spec.starts_with(tune_word)) remove_trials();
    remove_attempts(record_.directory);
    Words names = record_.files;
    append(names, {"job.json", "job.sh", "cancelled"});
    if (record_.batch) names.emplace_back(scheduler_output_file);
    if (is_first_release()) append(names, {"launch", "hosts.*"});
    remove_named(record_.directory, names);
    remove_directory(record_.directory);
    return std::move(removed_);
  }

 private:
  bool is_first_release() const { return record_.working_directory.empty(); }

  void remove_directory(const std::string& path) const {
    if (!only_lists_) sys::remove_if_empty(path);
  }

  void remove_file(const std::string& path) {
    if (contains(kept_, path)) return;
    if (!sys::is_link(path) && sys::is_regular_file(path) && (only_lists_ || sys::remove_file(path)))
      removed_.push_back(path);
  }

  void remove_named(const std::string& directory, const Words& patterns) {
    for (const auto& name : sys::is_link(directory) ? Words{} : sys::list_directory(directory)) {
      if (matches_any(patterns, name)) remove_file(fmt::format("{}/{}", directory, name));
    }
  }

  /// What a driver writes, for a job or for one task of an array.
  void remove_attempts(const std::string& directory) {
    Words names = {"status", "out.txt", "streams", ".said.*"};
    std::string buffer;
    const std::string usage = fmt::format("{}/{}", directory, usage_file);
    if (sys::is_regular_file(usage) && sys::read_some(sys::open_to_read(usage).get(), buffer).starts_with(usage_format))
      names.emplace_back(usage_file);
    if (is_first_release()) append(names, {"hosts", "failed.*"});
    if (directory != record_.directory && contains(record_.files, "hosts")) names.emplace_back("hosts");
    const int steps = size_of(record_.step_values);
    for (int step = 0; steps > 1 && step < steps; ++step) {
      remove_named(fmt::format("{}/{}", directory, step), {"out.txt"});
      remove_directory(fmt::format("{}/{}", directory, step));
    }
    for (const auto& name : sys::list_directory(directory)) {
      if (name.starts_with("reports.")) remove_reports(fmt::format("{}/{}", directory, name));
    }
    remove_named(directory, names);
  }

  void remove_farm() {
    for (int round = count_rounds(record_.directory); round > 0; --round) {
      const std::string directory = round_directory(record_.directory, round);
      if (!only_lists_) remove_queues(directory);
      for (const auto& shard : sys::list_directory(directory)) {
        for (const auto& name :
             decimal(shard) ? sys::list_directory(fmt::format("{}/{}", directory, shard)) : Words{}) {
          if (name.ends_with(".log") || name.ends_with(".out"))
            remove_file(fmt::format("{}/{}/{}", directory, shard, name));
        }
        remove_directory(fmt::format("{}/{}", directory, shard));
      }
      remove_directory(directory);
      remove_directory(sys::parent_of(directory));
    }
    for (const char* name :
         {farm_file::description, farm_file::lines, farm_file::skipped, farm_file::world, farm_file::progress})
      remove_file(fmt::format("{}/{}", record_.directory, name));
    remove_named(fmt::format("{}/{}", record_.directory, farm_file::directory), {"hosts.*"});
    remove_directory(fmt::format("{}/{}", record_.directory, farm_file::directory));
  }

  void remove_trials() {
    const std::string all = fmt::format("{}/{}", record_.directory, trials_directory);
    for (const int number : sys::is_link(all) ? std::vector<int>{} : sys::numbered_entries(all)) {
      const std::string directory = fmt::format("{}/{}", all, number);
      remove_attempts(directory);
      remove_named(directory, {"hosts", "hosts.*"});
      remove_directory(directory);
    }
    remove_directory(all);
    remove_named(record_.directory, {tuning_file});
  }

  /// A driver that was killed leaves them.
  void remove_reports(const std::string& directory) {
    std::string buffer;
    for (const auto& name : sys::is_link(directory) ? Words{} : sys::list_directory(directory)) {
      const std::string path = fmt::format("{}/{}", directory, name);
      if (!sys::is_regular_file(path)) continue;
      const std::string_view head = trim(sys::read_some(sys::open_to_read(path).get(), buffer));
      const std::string_view line = head.substr(0, head.find('\n'));
      if (contains(Words{".abort", relayed_file, stack_request_file}, name) || parse_report(line) ||
          !use_subject(line).empty() || parse_stack(line))
        remove_file(path);
    }
    remove_directory(directory);
  }

  const Record& record_;
  bool only_lists_;
  Words kept_;
  Words removed_;
};

}  // namespace

std::string proposed_run_directory(const std::string& output_directory) {
  return output_directory + sys::format_time(sys::now_seconds(), "/%Y/%m/%d/%H%M%S");
}

std::string create_run_directory(const std::string& proposed) {
  for (int number = 1;; ++number) {
    std::string path = number == 1 ? proposed : fmt::format("{}-{}", proposed, number);
    if (sys::exists(path)) continue;
    if (make_with_parents(path)) return path;
  }
}

std::string token_of(const std::string& run_directory) {
  const Words parts = split(run_directory, '/');
  return join({parts.end() - std::min(size_of(parts), date_levels + 1), parts.end()}, "/") + "/";
}

void write_job(const Composition& composition) {
  const std::string& directory = composition.job.run_directory;
  // Only their owner may read them: --env and --setup can hold secrets.
  sys::write_atomically(directory + "/job.sh", composition.script, 0700);
  if (composition.task_count > 0) sys::make_directories(fmt::format("{}/{}", directory, farm_file::directory));
  if (composition.task_file.lines > 0)
    sys::copy_input(sys::open_to_read(composition.task_file.path).get(),
                    fmt::format("{}/{}", directory, farm_file::lines));
  for (const auto& [name, content] : composition.files) sys::write_atomically(directory + "/" + name, content, 0600);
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
  sys::remove_tree(composition.job.run_directory);
  remove_empty_parents(composition.job.run_directory);
}

Words remove_run_files(const Record& record, bool only_lists) {
  try {
    if (parse_record(sys::try_read(record.directory + "/job.json").value_or(""), "").key != record.key) return {};
  } catch (const Error&) {
    return {};  // Nothing shows that the directory is still this run's.
  }
  Words removed = OwnFiles(record, only_lists).remove();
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
  return !is_wanted && !remove_run_files(record, false).empty();
}

}  // namespace launch
