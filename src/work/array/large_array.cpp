// The command that we offer for an array above its site's limit.

#include "work/array/large_array.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "adapters/scheduler/scheduler.hpp"
#include "settings/settings.hpp"

namespace launch {
namespace {

/// Each job has a process of ours that follows it and polls the scheduler.
constexpr int most_jobs_at_once = 20;

std::string indices_command(const TaskArray& array) {
  Words commands;
  for (const TaskRange& range : array.ranges) {
    const std::string step = range.step == 1 ? "" : fmt::format("{} ", range.step);
    commands.push_back(fmt::format("seq {} {}{}", range.first, step, range.last));
  }
  return commands.size() == 1 ? commands.front() : fmt::format("({}) | sort -nu", join(commands, "; "));
}

bool may_read_index(const std::string& setup) { return contains(setup, "TASK") || contains(setup, "ARRAY"); }

bool suits_farm(const JobRequest& request, const Input& input) {
  const JobRequest::Around& around = request.around;
  const bool has_input = !around.input.empty() || input.has_data_for_us();
  // A farm runs its set-up once for all tasks.
  const bool sets_up_each = may_read_index(join(around.setup, "\n"));
  return request.parts.empty() && request.retry.until.empty() && request.asks.idle_seconds == 0 && !has_input &&
         !sets_up_each && request.runs.size() == 1 && request.runs.front().extra_args.empty() &&
         contains(Words{"", "plain", "torch", "jax"}, around.runtime);
}

/// NAME=%%VALUE%%, for each variable in which a task of an array finds its index.
Words index_assignments(const Site& site) {
  Words assignments = {fmt::format("LAUNCH_TASK={}", value_token)};
  const std::string_view variable = scheduler_named(site.machine.scheduler).traits.task_index_variable;
  if (!variable.empty()) assignments.push_back(fmt::format("{}={}", variable, value_token));
  return assignments;
}

/// The user's command up to its SPEC, with `options` in the place of --array.
Words command_without_array(const JobRequest& request, const Site& site, const Recipe& recipe, const Words& options) {
  Words words = {"launch"};
  if (!request.was_typed("array")) words = {"env", "-u", "LAUNCH_ARRAY", "launch"};
  append(words, options);
  for (const SettingText& text : recipe.settings) {
    if (text.source == Source::flag && text.name != "array") append(words, flag_words(text));
  }
  for (const std::string& assignment : index_assignments(site)) append(words, {"--env", assignment});
  return words;
}

std::string tasks_in_one_job(const JobRequest& request, const Site& site, const Recipe& recipe, const Resources& task) {
  Words options = {"--tasks", "-"};
  if (task.total_ranks > 1) append(options, {"--ranks-per-task", std::to_string(task.total_ranks)});
  Words words = command_without_array(request, site, recipe, options);
  const bool counts_domains = request.spec.per == RanksPer::numa;
  append(words, split_on_space(counts_domains ? fmt::format("{}:{}", task.nodes, task.ranks_per_node) : recipe.spec));
  append(words, recipe.program);
  return fmt::format(
      "this runs all the tasks in one job; give it a larger SPEC to run them side by side, and --time for them all:\n"
      "  {} | {}",
      indices_command(request.asks.array), shell_words(words));
}

/// A job that is no task of an array would get a whole node.
Words size_options(const Layout& layout) {
  if (!layout.default_part_gpus) return {};
  if (*layout.default_part_gpus == 0) return {"--cores-per-rank", "1"};
  return {"--gpus-per-rank", std::to_string(*layout.default_part_gpus)};
}

/// xargs fills in the token, and fails if any job does.
std::string job_for_each_task(const JobRequest& request, const Site& site, const Recipe& recipe, const Layout& layout) {
  const auto comes_before_flags = [](const SettingText& text) {
    return text.name == "setup" && text.source != Source::flag && may_read_index(join(text.values, "\n"));
  };
  if (std::any_of(recipe.settings.begin(), recipe.settings.end(), comes_before_flags))
    return "give the set-up that reads the index with --setup; launch can then offer a command that runs all the tasks";
  if (request.around.input.empty() && site.input.has_data_for_us())
    return "give the input as a file, with --input; launch can then offer a command that runs all the tasks";

  Words options = size_options(layout);
  if (!request.around.setup.empty()) append(options, {"--setup", "export " + join(index_assignments(site), " ")});
  // xargs gives up after a status of 255. dash would drop exported functions, such as `module`.
  Words words = {"bash", "-c", "\"$@\" || exit 1", "bash"};
  // xargs holds jobs back only while their commands run.
  if (request.output.no_wait) options.emplace_back("--no-wait=false");
  Recipe waiting = recipe;
  std::erase_if(waiting.settings, [](const SettingText& text) { return text.name == "no-wait"; });
  append(words, command_without_array(request, site, waiting, options));
  append(words, split_on_space(recipe.spec));
  append(words, recipe.program);
  const TaskArray& array = request.asks.array;
  const int at_once = array.at_once > 0 ? std::min(array.at_once, most_jobs_at_once) : most_jobs_at_once;
  return fmt::format("this runs each task as a job of its own, {} at a time:\n  {} | xargs -P {} -I {} {}", at_once,
                     indices_command(array), at_once, value_token, shell_words(words));
}

}  // namespace

std::string way_to_run_array(const JobRequest& request, const Site& site, const Recipe& recipe, const Layout& layout) {
  if (suits_farm(request, site.input)) return tasks_in_one_job(request, site, recipe, layout.resources);
  return job_for_each_task(request, site, recipe, layout);
}

}  // namespace launch
