#include "runs/rerun.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "drive/revision.hpp"
#include "model/snapshot_paths.hpp"
#include "runs/inquiry.hpp"
#include "runs/provenance.hpp"
#include "runs/run_directory.hpp"
#include "settings/parts.hpp"
#include "settings/rules.hpp"
#include "settings/settings.hpp"
#include "settings/slurm_counts.hpp"
#include "snapshot/snapshot.hpp"
#include "sys/host.hpp"
#include "sys/process.hpp"
#include "sys/streams.hpp"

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
  for (auto& text : settings) repeating_of(record).use_own_copy(record, text);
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
  std::string why = sys::exists(path) ? path + " cannot be read" : "its files are gone";
  if (record.is_of_first_release()) why = "its options were not recorded, since an earlier release started it";
  return {fmt::format("{} cannot be run again: {}", run_name(record), why),
          "start it with the options that it needs: " + old_command};
}

void warn_of_new_code(const Record& record, const RunFacts& facts, const RunObserver& observer) {
  constexpr double git_patience_seconds = 3;
  const auto& before = facts.revision;
  if (!before) return;
  const auto now = current_revision(facts.recipe->working_directory, git_patience_seconds);
  if (!now) return;
  if (before->commit != now->commit) {
    observer.warn(fmt::format("the code has changed since {}: commit {} is now {}", run_name(record),
                              before->commit.substr(0, 12), now->commit.substr(0, 12)));
  } else if (before->is_dirty || now->is_dirty) {
    observer.warn(fmt::format("the code {} changed since {}: it {} changes that are not committed",
                              before->is_dirty && now->is_dirty ? "may have" : "has", run_name(record),
                              now->is_dirty ? "has" : "had"));
  }
}

void warn_of_new_modules(const Record& record, const Recipe& recipe, const RunObserver& observer) {
  const Words modules = loaded_modules(sys::current_environment());
  Words changes;
  for (const auto& name : recipe.modules) {
    if (!contains(modules, name)) changes.push_back("-" + name);
  }
  for (const auto& name : modules) {
    if (!contains(recipe.modules, name)) changes.push_back("+" + name);
  }
  if (changes.empty()) return;
  observer.warn(fmt::format("the loaded modules have changed since {}: {}", run_name(record), join(changes, " ")));
}

/// People mend their list, and then type the command that the closing line proposed.
void warn_of_edited_lists(const Record& record, const Recipe& recipe, const Changes& changes,
                          const RunObserver& observer) {
  for (const SettingText& named : recipe.settings) {
    SettingText copy = named;
    repeating_of(record).use_own_copy(record, copy);
    const auto takes_its_place = [&](const SettingText& flag) {
      return flag.name == named.name || replaces(flag, named);
    };
    if (copy.values == named.values || std::any_of(changes.flags.begin(), changes.flags.end(), takes_its_place))
      continue;
    const std::string& typed = named.values.front();
    const std::string path = typed.starts_with('/') ? typed : recipe.working_directory + "/" + typed;
    if (!sys::is_regular_file(path) || sys::have_same_bytes(path, copy.values.front())) continue;
    observer.warn(fmt::format("{} has changed, and this runs it as it was; for the new one, add --{} {}", typed,
                              named.name, shell_word(path)));
  }
}

/// The new run reads what the old one did, and not the caller's input.
void repeat_input(const Record& record, const Recipe& recipe) {
  const std::int64_t size = sys::size_of_file(recipe.input);
  if (decimal(recipe.input_bytes).value_or(size) != size) {
    throw Error(fmt::format("{} read {} bytes of {}, which now has {}", run_name(record), recipe.input_bytes,
                            recipe.input, size),
                "name the input that you mean with --input");
  }
  const bool lacks_input = recipe.had_pipe && repeating_of(record).reads_input() && input_of(record, recipe).empty();
  if (lacks_input && sys::describe_input(0).kind == InputStream::other) {
    throw Error(run_name(record) + " was given a pipe, which was not kept",
                "pipe the same in again, or give --input FILE; --input /dev/null gives it nothing");
  }
  if (!lacks_input && !sys::is_terminal(0)) sys::redirect({.input = sys::open_to_read("/dev/null").get()});
}

/// Leaves out the tasks that need not run again. False where that is all of them.
bool choose_tasks(const RunIndex& index, const Record& record, const Changes& changes, Invocation& invocation) {
  const Repeating& repeating = repeating_of(record);
  const auto numbers_tasks = [](const SettingText& flag) { return find_setting(flag.name)->numbers_tasks; };
  if (!changes.only_failed) {
    if (std::none_of(changes.flags.begin(), changes.flags.end(), numbers_tasks))
      repeating.choose_same(record, invocation);
    return true;
  }
  for (const SettingText& flag : changes.flags) {
    if (!numbers_tasks(flag) || repeating.matches_by_text(flag.name)) continue;
    throw Error(fmt::format("--failed repeats tasks by their numbers, which {} would change", flag.origin),
                "give one of them");
  }
  const RunView view = inquire(index, record);
  if (!view.outcome) {
    throw Error(run_name(record) + " has not ended, so its tasks could run twice",
                "use launch wait or launch cancel first");
  }
  return repeating_of(record).choose_failed(view, invocation);
}

std::vector<SettingText> kept_settings(const Record& record, const Recipe& recipe, const Changes& changes) {
  std::vector<SettingText> settings = repeated_settings(record, recipe);
  for (const SettingText& flag : changes.flags) {
    std::erase_if(settings, [&](const SettingText& recorded) { return replaces(flag, recorded); });
  }
  if (!changes.counts.empty() || (!changes.spec.empty() && changes.spec != recipe.spec)) {
    std::erase_if(settings, [](const SettingText& text) { return text.name == "total-ranks"; });
  }
  return settings;
}

const Recipe& repeatable_recipe(const Record& record, const RunFacts& facts) {
  if (!facts.recipe) throw cannot_repeat(record);
  const Recipe& recipe = *facts.recipe;
  if (!repeating_of(record).can_repeat(recipe)) {
    throw Error(run_name(record) + " was a probe of launch's own", "run launch check again, or name another run");
  }
  // A change of branch may have removed it.
  if (!record.snapshot.empty() && sys::exists(record.snapshot)) sys::try_make_directories(recipe.working_directory);
  if (!sys::is_directory(recipe.working_directory)) {
    throw Error(fmt::format("{} ran in {}, which is gone", run_name(record), recipe.working_directory),
                "launch status shows its command");
  }
  return recipe;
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
  std::string text = shell_words(words);
  if (is_elsewhere) text = fmt::format("cd {} && {}", shell_word(recipe.working_directory), text);
  const std::string comment = repeating_of(record).left_out(record);
  return comment.empty() ? text : text + "  # " + comment;
}

RunFacts facts_with_command(const RunView& view) {
  RunFacts facts = facts_of(view);
  if (facts.recipe && repeating_of(view.record).can_repeat(*facts.recipe)) {
    facts.command = command_of(view.record, *facts.recipe);
  }
  return facts;
}

SettingText array_of_failed(const RunView& view) {
  std::vector<int> failed;
  for (const auto& [outcome, tasks] : view.task_groups) {
    if (outcome.status != 0) failed.insert(failed.end(), tasks.begin(), tasks.end());
  }
  std::sort(failed.begin(), failed.end());
  // It may have failed before any task started.
  TaskArray array = TaskArray::of(failed.empty() ? view.record.array.indices() : failed);
  array.at_once = view.record.array.at_once;
  return {"array", {array.to_string()}, "--failed"};
}

Invocation Repeating::words_of(const Record& record, const Recipe& recipe, const Changes& changes) const {
  if (changes.has_size() && recipe.spec == together_word) {
    throw Error(run_name(record) + " has a SPEC for each of its parts",
                "change them in the command that launch status shows");
  }
  Invocation invocation{.program = recipe.program};
  invocation.spec =
      spec_with_counts(changes.spec.empty() ? recipe.spec : changes.spec, changes.counts, invocation.flags);
  return invocation;
}

std::optional<Invocation> prepare_rerun(const RunIndex& index, const Record& record, const Changes& changes,
                                        const RunObserver& observer) {
  const RunFacts facts = facts_of({.record = record});
  const Recipe& recipe = repeatable_recipe(record, facts);
  Invocation invocation = repeating_of(record).words_of(record, recipe, changes);
  invocation.flags.insert(invocation.flags.end(), changes.flags.begin(), changes.flags.end());
  if (!choose_tasks(index, record, changes, invocation)) return std::nullopt;
  anchor_paths(invocation.flags);
  invocation.recorded = kept_settings(record, recipe, changes);
  invocation.recorded_platform = record.platform;
  invocation.variables_runtime = recipe.variables_runtime;

  const auto is_input = [](const SettingText& flag) { return contains(Words{"input", "tasks", "table"}, flag.name); };
  if (std::none_of(changes.flags.begin(), changes.flags.end(), is_input)) repeat_input(record, recipe);
  warn_of_edited_lists(record, recipe, changes, observer);
  warn_of_new_modules(record, recipe, observer);
  if (!changes.chooses_code()) invocation.snapshot = record.snapshot;
  if (!invocation.snapshot.empty()) {
    observer.note(fmt::format("this runs the snapshot of {}; rerun --snapshot takes a new one", run_name(record)));
  } else if (!changes.chooses_code()) {
    warn_of_new_code(record, facts, observer);
  }

  // A snapshot that has come from another machine for this run has us in its workspace.
  const std::string sent = snapshot_holding(sys::real_path("."));
  const bool stays_in_workspace = !sent.empty() && snapshot_owner(sent).empty();
  if (stays_in_workspace) return invocation;
  sys::enter_directory(recipe.working_directory);
  return invocation;
}

}  // namespace launch
