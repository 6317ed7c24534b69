#include "launch/runs/run_directory.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "launch/sys/host.hpp"
#include "launch/sys/process.hpp"

namespace launch {
namespace {

constexpr int date_levels = 3;

bool has_runs(const std::string& output_directory) {
  const Words names = sys::list_directory(output_directory);
  return std::any_of(names.begin(), names.end(), [](const auto& name) { return name.size() == 4 && decimal(name); });
}

}  // namespace

std::string proposed_run_directory(const std::string& output_directory) {
  return output_directory + sys::format_time(sys::now_seconds(), "/%Y/%m/%d/%H%M%S");
}

std::string create_run_directory(const std::string& proposed) {
  for (int number = 1;; ++number) {
    std::string path = number == 1 ? proposed : fmt::format("{}-{}", proposed, number);
    // Each time round, since a refused launch beside us may have removed the empty parents.
    sys::make_directories(sys::parent_of(proposed));
    if (sys::make_new_directory(path)) return path;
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
  for (const auto& [name, content] : composition.files) sys::write_atomically(directory + "/" + name, content, 0600);
  const std::string& copy = composition.binary_copy;
  if (copy.empty() || sys::is_executable(copy)) return;
  sys::make_directories(sys::parent_of(copy));
  sys::copy_atomically("/proc/self/exe", copy);
}

void remove_job(const Composition& composition) {
  const std::string& copy = composition.binary_copy;
  std::string directory = composition.job.run_directory;
  sys::remove_tree(directory);
  for (int level = 0; level < date_levels; ++level) sys::remove_if_empty(directory = sys::parent_of(directory));
  const std::string output = sys::parent_of(directory);
  if (copy.empty() || has_runs(output)) return;
  // Another launch makes its run directory before it looks for the copy. So if it has seen the copy, we see its run.
  const std::string aside = fmt::format("{}.{}.{}", copy, sys::host_name(), sys::own_pid());
  if (sys::rename_file(copy, aside) && !(has_runs(output) && sys::rename_file(aside, copy))) sys::remove_tree(aside);
  sys::remove_if_empty(sys::parent_of(copy));
}

}  // namespace launch
