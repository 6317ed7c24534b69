#include "array_as_tasks.hpp"

#include <fmt/core.h>

#include "launch/scheduler/scheduler.hpp"
#include "settings.hpp"

namespace launch {
namespace {

std::string indices_command(const TaskArray& array) {
  Words commands;
  for (const TaskRange& range : array.ranges) {
    const std::string step = range.step == 1 ? "" : fmt::format("{} ", range.step);
    commands.push_back(fmt::format("seq {} {}{}", range.first, step, range.last));
  }
  return commands.size() == 1 ? commands.front() : fmt::format("({}) | sort -nu", join(commands, "; "));
}

bool suits_farm(const Request& request, const Input& input) {
  const Request::Work& work = request.work;
  const bool has_input = !work.input.empty() || input.has_data_for_us();
  // A farm runs its set-up once for all tasks.
  const bool sets_up_each = contains(join(work.setup, "\n"), "TASK") || contains(join(work.setup, "\n"), "ARRAY");
  return request.parts.empty() && request.asks.until.empty() && request.asks.idle_seconds == 0 && !has_input &&
         !sets_up_each && work.sweep.empty() && work.iterations < 2 && work.extra_args.empty() &&
         contains(Words{"", "plain", "torch", "jax"}, work.runtime);
}

}  // namespace

std::string array_as_tasks(const Request& request, const Site& site, const Recipe& recipe, const Resources& one_task) {
  if (!suits_farm(request, site.input))
    return "run the tasks in one job, with --tasks or --grid; launch help workflow has those";
  Words words = {"launch"};
  if (!request.was_typed("array")) words = {"env", "-u", "LAUNCH_ARRAY", "launch"};
  for (const SettingText& text : recipe.settings) {
    if (text.source == Source::flag && text.name != "array") append(words, flag_words(text));
  }
  append(words, {"--tasks", "-"});
  for (const std::string_view variable :
       {std::string_view("LAUNCH_TASK"),
        std::string_view(scheduler_named(site.machine.scheduler).traits.task_index_variable)}) {
    if (!variable.empty()) append(words, {"--env", fmt::format("{}={}", variable, value_token)});
  }
  if (one_task.total_ranks > 1) append(words, {"--ranks-per-task", std::to_string(one_task.total_ranks)});
  const bool counts_domains = request.spec.per == RanksPer::numa;
  append(words,
         split_on_space(counts_domains ? fmt::format("{}:{}", one_task.nodes, one_task.ranks_per_node) : recipe.spec));
  append(words, recipe.program);
  return fmt::format(
      "this runs all the tasks in one job; give it a larger SPEC to run them side by side, and --time for them all:\n"
      "  {} | {}",
      indices_command(request.asks.array), shell_words(words));
}

}  // namespace launch
