#include "array_as_tasks.hpp"

#include <fmt/core.h>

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

bool suits_farm(const Request& request) {
  const Request::Work& work = request.work;
  return request.parts.empty() && request.asks.until.empty() && request.asks.idle_seconds == 0 && work.input.empty() &&
         work.iterations < 2 && work.extra_args.empty() && contains(Words{"", "plain", "torch", "jax"}, work.runtime);
}

}  // namespace

std::string array_as_tasks(const Request& request, const Recipe& recipe, const Resources& one_task) {
  if (!suits_farm(request)) return "run the tasks in one job, with --tasks or --grid; launch help workflow has those";
  Words words = {"launch"};
  for (const SettingText& text : recipe.settings) {
    if (text.source == Source::flag && text.name != "array") append(words, flag_words(text));
  }
  append(words, {"--tasks", "-", "--env", "LAUNCH_TASK=" + std::string(value_token)});
  if (one_task.total_ranks > 1) append(words, {"--ranks-per-task", std::to_string(one_task.total_ranks)});
  append(words, split_on_space(recipe.spec));
  append(words, recipe.program);
  return fmt::format(
      "this runs all the tasks in one job; give it a larger SPEC to run them side by side, and --time for them all:\n"
      "  {} | {}",
      indices_command(request.asks.array), shell_words(words));
}

}  // namespace launch
