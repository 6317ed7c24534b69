#include "cli/rerun.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "cli/log.hpp"
#include "cli/verbs.hpp"
#include "drive/revision.hpp"
#include "runs/inquiry.hpp"
#include "runs/provenance.hpp"
#include "runs/run_directory.hpp"
#include "settings/parts.hpp"
#include "settings/settings.hpp"
#include "sys/host.hpp"
#include "sys/process.hpp"
#include "sys/streams.hpp"
#include "work/farm/farm.hpp"
#include "work/farm/task_reports.hpp"

namespace launch {
namespace {

/// The file with what rank 0 read; empty where there is none.
std::string input_of(const Record& record, const Recipe& recipe) {
  const std::string copy = fmt::format("{}/{}", record.directory, input_copy_file);
  return has_own_file(record, input_copy_file) ? copy : recipe.input;
}

/// A profile is read anew, and the runs that this one waited for have ended.
std::vector<SettingText> repeated_settings(const Record& record, const Recipe& recipe) {
  const std::string input = input_of(record, recipe);
  std::vector<SettingText> settings = recipe.settings;
  std::erase_if(settings, [&](const SettingText& text) {
    return text.source == Source::profile || text.name == "after" || text.name == "after-any" ||
           (text.name == "input" && !input.empty());
  });
  for (const auto& text : settings) {
    if (find_setting(text.name) == nullptr)
      throw Error(fmt::format("{} has the setting {}, which this launch does not know", run_name(record), text.name),
                  "upgrade launch");
  }
  for (auto& text : settings) {
    if (text.name == "tasks") text.values = {fmt::format("{}/{}", record.directory, farm_file::lines)};
  }
  // A list of commands is named after its file.
  const auto is_name = [](const SettingText& text) { return text.name == "job-name"; };
  if (recipe.program.empty() && std::none_of(settings.begin(), settings.end(), is_name))
    settings.push_back({"job-name", {record.name}, "the name of " + run_name(record)});
  if (!input.empty()) settings.push_back({"input", {input}, "the input of " + run_name(record)});
  return settings;
}

Error cannot_repeat(const Record& record) {
  const std::string old_command = fmt::format("launch {} {}", record.spec, shell_words(record.program));
  const std::string path = fmt::format("{}/{}", record.directory, recipe_file);
  const std::string why = record.working_directory.empty()
                              ? "its options were not recorded, since an earlier release started it"
                          : sys::exists(path) ? path + " cannot be read"
                                              : "its files are gone";
  return {fmt::format("{} cannot be run again: {}", run_name(record), why),
          "start it with the options that it needs: " + old_command};
}

void note_changes(const Record& record, const RunFacts& facts, const Recipe& recipe) {
  constexpr double git_patience_seconds = 3;
  const auto& before = facts.revision;
  const auto now = before ? current_revision(recipe.working_directory, git_patience_seconds) : std::nullopt;
  if (before && now && before->commit != now->commit) {
    log::warning(fmt::format("the code has changed since {}: commit {} is now {}", run_name(record),
                             before->commit.substr(0, 12), now->commit.substr(0, 12)));
  } else if (before && now && (before->is_dirty || now->is_dirty)) {
    log::warning(fmt::format("the code {} changed since {}: it {} changes that are not committed",
                             before->is_dirty && now->is_dirty ? "may have" : "has", run_name(record),
                             now->is_dirty ? "has" : "had"));
  }
  const Words modules = loaded_modules(sys::current_environment());
  Words changes;
  for (const auto& name : recipe.modules) {
    if (!contains(modules, name)) changes.push_back("-" + name);
  }
  for (const auto& name : modules) {
    if (!contains(recipe.modules, name)) changes.push_back("+" + name);
  }
  if (!changes.empty())
    log::warning(fmt::format("the loaded modules have changed since {}: {}", run_name(record), join(changes, " ")));
}

/// The new run reads what the old one did, and not the caller's input.
void repeat_input(const Record& record, const Recipe& recipe) {
  const std::int64_t size = sys::size_of_file(recipe.input);
  if (decimal(recipe.input_bytes).value_or(size) != size) {
    throw Error(fmt::format("{} read {} bytes of {}, which now has {}", run_name(record), recipe.input_bytes,
                            recipe.input, size),
                "name the input that you mean with --input");
  }
  const bool lacks_input = recipe.had_pipe && record.task_count == 0 && input_of(record, recipe).empty();
  if (lacks_input && sys::describe_input(0).kind == InputStream::other) {
    throw Error(run_name(record) + " was given a pipe, which was not kept",
                "pipe the same in again, or give --input FILE; --input /dev/null gives it nothing");
  }
  if (!lacks_input && !sys::is_terminal(0)) sys::redirect({.input = sys::open_to_read("/dev/null").get()});
}

/// A flag takes the place of a recorded setting that cannot stand beside it.
void drop_replaced(std::vector<SettingText>& recorded, const std::vector<SettingText>& flags) {
  for (const auto& flag : flags) {
    const std::string other = flag.name == "hosts"         ? "hostfile"
                              : flag.name == "hostfile"    ? "hosts"
                              : flag.name == "mem"         ? "mem-per-cpu"
                              : flag.name == "mem-per-cpu" ? "mem"
                                                           : "";
    const auto axis_of = [](const SettingText& text) { return split_once(trim(text.values.front()), '=').first; };
    std::erase_if(recorded, [&](const SettingText& text) {
      return text.name == other ||
             (flag.name == "grid" && text.name == "grid" && text.values.size() == 1 && axis_of(text) == axis_of(flag));
    });
  }
}

/// Leaves out the tasks that need not run again. False where that is all of them.
bool choose_tasks(const RunIndex& index, const Record& record, bool only_failed, Invocation& invocation) {
  const auto changes_tasks = [](const SettingText& flag) {
    return contains(Words{"tasks", "grid", "array"}, flag.name);
  };
  const auto change = std::find_if(invocation.flags.begin(), invocation.flags.end(), changes_tasks);
  if (only_failed && change != invocation.flags.end())
    throw Error(fmt::format("--failed repeats tasks by their numbers, which {} would change", change->origin),
                "give one of them");
  const std::optional<RunView> view = only_failed ? std::optional(inquire(index, record)) : std::nullopt;
  if (view && !view->outcome)
    throw Error(run_name(record) + " has not ended, so its tasks could run twice",
                "use launch wait or launch cancel first");
  if (record.task_count > 0 && change == invocation.flags.end()) {
    const auto skipped = tasks_to_skip(record, only_failed);
    invocation.skipped_tasks = skipped.value_or("");
    return skipped.has_value();
  }
  if (!view || view->outcome->status == 0 || record.array.empty()) return !view || view->outcome->status != 0;
  std::vector<int> failed;
  for (const auto& [outcome, tasks] : view->task_groups) {
    if (outcome.status != 0) failed.insert(failed.end(), tasks.begin(), tasks.end());
  }
  std::sort(failed.begin(), failed.end());
  TaskArray array = TaskArray::of(failed.empty() ? record.array.indices() : failed);
  array.at_once = record.array.at_once;
  invocation.flags.push_back({"array", {array.to_string()}, "--failed"});
  return true;
}

/// The paths that the caller has typed are the caller's, and the run goes elsewhere.
void anchor_paths(std::vector<SettingText>& flags) {
  for (auto& flag : flags) {
    std::string& value = flag.values.front();
    const bool may_be_name = flag.name == "platform" || flag.name == "image" || flag.name == "preload";
    const bool is_path = may_be_name ? sys::is_regular_file(value) : find_setting(flag.name)->kind == Setting::path;
    if (is_path && !value.empty() && value != "-" && !value.starts_with("~/")) value = sys::absolute_path(value);
  }
}

}  // namespace

std::string command_of(const Record& record, const Recipe& recipe) {
  Words words = {"launch"};
  for (const auto& text : repeated_settings(record, recipe)) {
    const Setting& setting = *find_setting(text.name);
    // The file is read again, and would add these a second time. A variable that is set twice does no harm.
    if (setting.kind == Setting::list && text.source == Source::config_file && text.name != "env") continue;
    append(words, flag_words(text));
  }
  append(words, split_on_space(recipe.spec));
  if (!recipe.program.empty() && recipe.program.front().starts_with('-') && recipe.program.front() != "-m")
    words.emplace_back("--");
  append(words, recipe.program);
  const bool is_elsewhere = sys::real_path(recipe.working_directory) != sys::current_directory();
  return (is_elsewhere ? "cd " + shell_word(recipe.working_directory) + " && " : "") + shell_words(words) +
         (sys::exists(fmt::format("{}/{}", record.directory, farm_file::skipped))
              ? "  # without the tasks that had succeeded before"
              : "");
}

int rerun(Invocation invocation, const Words& words, bool only_failed) {
  const bool is_spec_alone =
      words.size() == 1 && (contains(words[0], ":") || words[0].starts_with("-n ")) && !sys::is_directory(words[0]);
  if (words.size() > 2)
    throw Error("launch rerun does not take " + in_quotes(words[2]), "write: launch rerun [RUN] [SPEC] [OPTIONS]");
  const std::string run = words.empty() || is_spec_alone ? "" : words[0];
  if (!words.empty() && trim(words[0]).empty())
    throw Error("launch rerun was given an empty word", "check the variable that should hold it");
  Words warnings;
  const RunIndex index(sys::current_environment());
  const Record record = index.find(run, warnings);
  log::warnings(warnings);
  const RunFacts facts = facts_of({.record = record});
  if (!facts.recipe) throw cannot_repeat(record);
  const Recipe& recipe = *facts.recipe;
  if (recipe.program.empty() && record.task_count == 0)
    throw Error(run_name(record) + " was a probe of launch's own", "run launch check again, or name another run");
  if (!sys::is_directory(recipe.working_directory))
    throw Error(fmt::format("{} ran in {}, which is gone", run_name(record), recipe.working_directory),
                "launch status shows its command");

  if (recipe.spec == together_word && (is_spec_alone || words.size() == 2))
    throw Error(run_name(record) + " has a SPEC for each of its parts",
                "change them in the command that launch status shows");
  if (recipe.spec == tune_word && (is_spec_alone || words.size() == 2))
    throw Error(run_name(record) + " is a run of launch tune, which takes no SPEC",
                "change the command that launch status shows");
  if (!choose_tasks(index, record, only_failed, invocation)) {
    log::note(fmt::format("nothing to run: all of {} has succeeded", run_name(record)));
    return 0;
  }
  anchor_paths(invocation.flags);
  invocation.recorded = repeated_settings(record, recipe);
  drop_replaced(*invocation.recorded, invocation.flags);
  invocation.recorded_platform = record.platform;
  const auto is_input = [](const SettingText& flag) { return flag.name == "input" || flag.name == "tasks"; };
  if (std::none_of(invocation.flags.begin(), invocation.flags.end(), is_input)) repeat_input(record, recipe);
  invocation.spec = is_spec_alone || words.size() == 2 ? words.back() : recipe.spec;
  if (invocation.spec != recipe.spec)
    std::erase_if(*invocation.recorded, [](const SettingText& text) { return text.name == "total-ranks"; });
  invocation.program = recipe.program;
  invocation.variables_runtime = recipe.variables_runtime;
  note_changes(record, facts, recipe);
  sys::change_directory(recipe.working_directory);
  sys::change_environment({{{"PWD", recipe.working_directory}}, {}});
  return invocation.spec == tune_word ? tune(invocation, nullptr) : run_job(invocation);
}

}  // namespace launch
