// A batch script that the user wrote, given in place of SPEC and a program. The scheduler runs it, with no driver of
// ours.

#include <fmt/core.h>
#include "base/error.hpp"
#include "drive/log_copies.hpp"
#include "model/own_files.hpp"
#include "record/json.hpp"
#include "runs/provenance.hpp"
#include "runs/rerun.hpp"
#include "runs/run_directory.hpp"
#include "runs/shell.hpp"
#include "runs/start.hpp"
#include "site/site.hpp"
#include "sys/files.hpp"
#include "work/kind.hpp"
#include "work/script/script_files.hpp"
#include "work/script/script_history.hpp"
#include "work/script/script_job.hpp"
#include "work/script/script_logs.hpp"
#include "work/script/script_workspace.hpp"

namespace launch {

namespace {

std::string script_ignore_text() {
  std::string text(ignore_file_header);
  for (const char* name : {ignore_file, "job.json", ".job.json.*", recipe_file, revision_file, "cancelled", "status",
                           "[0-9]*/status", scheduler_output_file, entered_file, script_logs_file, script_file::copy,
                           script_file::submitted, script_file::wrapper}) {
    text += fmt::format("/{}\n", name);
  }
  return text;
}

/// Slurm before 23.02 and the other schedulers fail a job whose log has no directory, and cannot say so in that log.
/// One that cannot be made here may exist on the nodes.
void make_log_directories(const ScriptPlan& plan) {
  if (!plan.directory.empty() && !sys::is_directory(plan.directory)) return;
  for (const std::string& pattern : {plan.logs.output, plan.logs.errors}) {
    const std::string directory = known_directory(log_name(pattern, fields_before_start(plan.name)));
    if (!directory.empty()) sys::try_make_directories(directory);
  }
}

class Script : public Work {
 public:
  explicit Script(const Request& request) : Work(request), options_(script_options_of(request)) {}

  RunResult run(const RunObserver& observer) const override {
    ScriptOptions options = options_;
    JobRequest& job = options.job;
    job.work = this->job().work;
    const ScriptFile file = read_file(observer);
    Site site = gather_files(job, request().machine, request().environment);
    const bool has_input = std::exchange(site.input, {}).has_data_for_us();
    const RunIndex index(site.environment);
    const Scheduler* scheduler = scheduler_or_none(site.machine.scheduler);
    const Dependencies dependencies =
        scheduler == nullptr ? Dependencies{} : resolve_dependencies(job, scheduler, index, false);
    const auto compose = [&](const std::string& directory) {
      return compose_script(options, file, site,
                            {directory, dependencies.after, dependencies.after_any, {}, dependencies.snapshots});
    };
    const ScriptJob first = compose(proposed_run_directory(site.output.path));
    if (job.was_typed("metric") && first.plan.array.empty()) {
      throw Error("--metric compares tasks, and this script is no array", "leave it out");
    }
    if (has_input) {
      throw Error("standard input has data, and a batch script would not get it",
                  "have the script read a file; give </dev/null if the data is not for it");
    }
    for (const std::string& note : options.notes) observer.note(note);
    if (first.plan.logs.output.empty()) observer.note("the script names no output file, so there is nothing to show");
    if (job.output.dry_run) return {.output = dry_run_text(first.composition)};

    if (first.opens_workspace) prepare_workspace_for(first, file.path);
    make_log_directories(first.plan);
    const auto with_own_files = [](ScriptJob made) {
      made.composition.files[script_logs_file] = script_logs_text(made.plan.logs, made.plan.name);
      made.composition.files[ignore_file] = script_ignore_text();
      return std::move(made.composition);
    };
    const auto compose_for = [&](const std::string& directory, const Concessions& /*none*/) {
      return with_own_files(compose(directory));
    };
    try {
      Followed followed =
          start_run({job, site, dependencies, with_own_files(first), recipe(site), compose_for}, index, observer);
      if (job.output.no_wait) return {.left_running = std::move(followed.view.record)};
      return {.followed = std::move(followed)};
    } catch (const JobRefused& refusal) {
      throw Error(refusal.what(), "change the script's directives; --dry-run shows the command");
    }
  }

 private:
  /// In a rerun, `carried` names the earlier run's copy.
  ScriptFile read_file(const RunObserver& observer) const {
    const std::string& typed = options_.job.program.front();
    const std::string& copy = request().invocation.carried;
    ScriptFile file{sys::absolute_path(typed), sys::read_input(copy.empty() ? typed : copy, "batch script")};
    file.has_them = copy.empty() || sys::try_read(typed) == file.bytes;
    if (!file.has_them && sys::exists(typed)) {
      const TaskArray& array = options_.job.asks.array;
      observer.warn(fmt::format("{} has changed, and this runs it as it was; for the new one: launch {}{}", typed,
                                array.empty() ? "" : "--array " + array.to_string() + " ",
                                shell_words(options_.job.program)));
    }
    return file;
  }

  Recipe recipe(const Site& site) const {
    return {.working_directory = site.working_directory,
            .spec = join(options_.counts, " "),
            .program = options_.job.program,
            .settings = options_.settings,
            .modules = loaded_modules(site.environment)};
  }

  std::string dry_run_text(Composition composition) const {
    const Command& submit = composition.submit;
    if (composition.is_self_contained) composition.files.clear();
    if (!options_.job.output.json) return pasteable_text(composition);
    return json_text({{"schema", 1},
                      {"submit", submit.argv},
                      {"submit_input", submit.input_file.empty() ? Json() : Json(submit.input_file)},
                      {"files", composition.files}});
  }

  ScriptOptions options_;
};

class ScriptRepeating : public Repeating {
 public:
  bool reads_input() const override { return false; }

  Invocation words_of(const Record& record, const Recipe& recipe, const Changes& changes) const override {
    if (!changes.spec.empty()) {
      throw Error(run_name(record) + " is a batch script, which takes no SPEC", "give -N or --ntasks-per-node");
    }
    Invocation invocation{.program = recipe.program};
    if (!changes.chooses_code()) invocation.carried = script_path(record, script_file::copy);
    for (const std::string& count : split_on_space(recipe.spec)) {
      const auto [flag, value] = split_once(count, '=');
      invocation.verb_flags.push_back({flag.substr(2), {value}, flag});
    }
    invocation.verb_flags.insert(invocation.verb_flags.end(), changes.counts.begin(), changes.counts.end());
    return invocation;
  }

  bool choose_failed(const RunView& view, Invocation& invocation) const override {
    if (view.outcome->status == 0) return false;
    if (view.task_groups.empty() && view.record.array.empty()) return true;
    invocation.flags.push_back(array_of_failed(view));
    refuse_changed_shares(view.record, invocation.flags.back().values.front());
    return true;
  }

 private:
  /// A script that divides its work by the size of its array would give a task another share, and succeed.
  static void refuse_changed_shares(const Record& record, const std::string& failed) {
    if (TaskArray::parse(failed).count() == record.array.count()) return;
    const std::string text = sys::try_read(script_path(record, script_file::copy)).value_or("");
    for (const std::string& variable : scheduler_named(record.scheduler).batch_scripts()->syntax.array_variables) {
      if (!contains(text, variable)) continue;
      throw Error(fmt::format("{} reads {}, which would change in an array of just the failed tasks",
                              record.program.front(), variable),
                  fmt::format("leave out --failed; or if that does no harm: launch --array {} {}", failed,
                              shell_words(record.program)));
    }
  }
};

std::string script_asked_by(const Request& request) {
  const Invocation& invocation = request.invocation;
  const bool has_program_alone = invocation.verb.empty() && invocation.spec.empty() && !invocation.program.empty();
  return has_program_alone ? "a batch script" : "";
}

}  // namespace

const Kind& script_kind() {
  static const ScriptRepeating repeating;
  static const Kind kind{.name = "script",
                         .asked_by = script_asked_by,
                         .build = build_work<Script>,
                         .holds = "array",
                         .history = &script_history(),
                         .repeating = &repeating,
                         .own_verb = open_workspace_word,
                         .run_own_verb = open_workspace_verb};
  return kind;
}

}  // namespace launch
