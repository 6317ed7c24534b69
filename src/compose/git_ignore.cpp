#include "compose/git_ignore.hpp"

#include <algorithm>

#include "adapters/scheduler/scheduler.hpp"
#include "model/own_files.hpp"
#include "record/recipe.hpp"

namespace launch {

Words attempt_patterns(const std::string& directory, bool has_streams, bool has_hosts, int steps) {
  Words names = {"status", "out.txt", "usage", "reports." + std::string(12, '?') + "/", ".said.*"};
  if (has_streams) names.emplace_back("streams");
  if (has_hosts) append(names, {"hosts", "hosts.*"});
  for (int step = 0; steps > 1 && step < steps; ++step) names.push_back(std::to_string(step) + "/out.txt");
  for (auto& name : names) name.insert(0, directory);
  return names;
}

std::string ignore_file_text(const Composition& composition) {
  const Job& job = composition.job;
  const bool is_batch = job.mode == JobMode::batch;
  Words patterns = {ignore_file, "job.sh",      "job.json",  ".job.json.*",
                    recipe_file, revision_file, "cancelled", input_copy_file};
  for (const auto& [name, content] : composition.files) {
    if (!contains(name, "/")) patterns.push_back(name);
  }
  if (composition.leaves_pipe_unread) patterns.emplace_back(open_input_file);
  if (job.restores_environment) patterns.emplace_back(environment_file);
  if (is_batch) patterns.emplace_back(scheduler_output_file);
  if (composition.binary_copy == job.run_directory + "/launch") patterns.emplace_back("launch");
  append(patterns, composition.ignore_patterns);

  const std::vector<StartCommand>& starts = job.layouts.front().starts;
  const bool has_hosts =
      std::any_of(starts.begin(), starts.end(), [](const auto& start) { return !start.hostfile.empty(); });
  append(patterns, attempt_patterns(job.array ? "[0-9]*/" : "", is_batch || job.seating.groups > 0, has_hosts,
                                    size_of(job.steps)));
  return std::string(ignore_file_header) + "/" + join(patterns, "\n/") + "\n";
}

}  // namespace launch
