#include "runs/enter.hpp"
#include <fmt/core.h>
#include <optional>
#include <tuple>
#include "adapters/scheduler/scheduler.hpp"
#include "adapters/starter/starter.hpp"
#include "base/command_words.hpp"
#include "base/error.hpp"
#include "base/lines.hpp"
#include "base/units.hpp"
#include "model/rank_setup.hpp"
#include "model/wrapper_flags.hpp"
#include "plan/gpu_mask.hpp"
#include "sys/files.hpp"
#include "sys/host.hpp"
#include "sys/log.hpp"
#include "sys/process.hpp"
#include "sys/process_facts.hpp"
#include "sys/signals.hpp"

namespace launch {

namespace {

const Words& entry_names() {
  static const Words names = {"print", "run", "run-as-given"};
  return names;
}

bool belongs_to_job(const Environment& environment, const JobMarks& marks) {
  if (environment.contains(shell_variable)) return false;
  if (!marks.run_directory.empty()) {
    return value_of(environment, "LAUNCH_RUN_DIR") == marks.run_directory &&
           (marks.task.empty() || value_of(environment, "LAUNCH_TASK") == marks.task);
  }
  const Scheduler& scheduler = scheduler_named(marks.scheduler);
  return scheduler.spells_id(scheduler.own_id(environment), marks.id) &&
         (marks.task.empty() || value_of(environment, scheduler.traits.task_index_variable) == marks.task);
}

struct JobProcess {
  int pid = 0;
  bool is_watcher = false;
  bool may_lack_exports = false;  ///< /proc has a shell's variables as of its start, and so has a subshell's.
  Environment environment;
};

/// A watcher was started with all that the set-up left, before its rank's share was cut out. The first is the
/// outermost. Where there is none, the latest process has seen most of the script.
std::optional<JobProcess> find_job_process(const JobMarks& marks) {
  std::optional<JobProcess> best;
  std::tuple<bool, std::int64_t> best_rank;
  for (const int pid : sys::numbered_entries("/proc")) {
    // The arguments come first, so that the variables are never those from before an exec that the arguments show.
    const Words words = sys::arguments_of(pid);
    JobProcess process{.pid = pid, .environment = sys::environment_of(pid)};
    if (!belongs_to_job(process.environment, marks)) continue;
    process.may_lack_exports = words.empty() || is_shell(words.front());
    process.is_watcher = is_watcher_command(words);
    const std::tuple rank = {process.is_watcher, (process.is_watcher ? -1 : 1) * sys::start_ticks(pid)};
    if (best && rank < best_rank) continue;
    best = std::move(process);
    best_rank = rank;
  }
  return best;
}

/// A step may be about to start, or a script's next command.
std::optional<JobProcess> await_job_process(const JobMarks& marks, double seconds) {
  constexpr double next_command_seconds = 2;
  const double began = sys::steady_seconds();
  while (true) {
    std::optional<JobProcess> process = find_job_process(marks);
    const bool is_best = process && (process->is_watcher || marks.run_directory.empty());
    const double waited = sys::steady_seconds() - began;
    if (waited >= seconds || (is_best && (!process->may_lack_exports || waited >= next_command_seconds)))
      return process;
    sys::wait_to_read({}, 0.1);
  }
}

/// Without what made that process one rank of one step.
Environment variables_of_job(Environment environment) {
  leaving_step(environment).apply_to(environment);
  const EnvironmentChanges of_the_rank{.unset = {collector_variable, "LAUNCH_RANK", "LAUNCH_SIZE", "LAUNCH_LOCAL_*"}};
  of_the_rank.apply_to(environment);
  return environment;
}

/// Those that describe this terminal, and the step that the scheduler has made for us with all of the job's GPUs.
bool stays_ours(const std::string& name, const Scheduler* scheduler) {
  const bool is_of_step = scheduler != nullptr && scheduler->describes_job(name, false);
  return is_of_step || name == "TERM" || name == shell_variable || contains(gpu_mask_variables(), name);
}

void take_variables(const Environment& jobs, const JobMarks& marks) {
  EnvironmentChanges changes{jobs};
  for (const auto& [name, value] : sys::current_environment()) {
    if (stays_ours(name, scheduler_or_none(marks.scheduler))) {
      changes.set[name] = value;
    } else if (!jobs.contains(name)) {
      changes.unset.push_back(name);
    }
  }
  sys::change_environment(changes);
}

}  // namespace

Words enter_words(Entry entry, const JobMarks& marks, const Words& command) {
  Words words = {entry_names().at(static_cast<std::size_t>(entry)),
                 marks.run_directory,
                 marks.scheduler,
                 marks.id,
                 marks.task,
                 marks.working_directory};
  append(words, command);
  return words;
}

int enter_job_here(const Words& words) {
  constexpr int own_words = 6;
  if (size_of(words) <= own_words) throw Error("launch enter is for launch shell", "use launch shell");
  const auto entry = static_cast<Entry>(parse_choice(words[0], entry_names()));
  const JobMarks marks{words[1], words[2], words[3], words[4], words[5]};
  const std::optional<JobProcess> process = await_job_process(marks, entry == Entry::run_as_given ? 1 : 5);
  if (!process && entry != Entry::run_as_given) {
    throw Error("no process of the job is on " + sys::host_name(), "launch status says whether it has ended",
                exit_status::failed);
  }
  if (entry == Entry::print) {
    // flux exec would cut the output at a NUL.
    Words words_of_variables;
    for (const auto& [name, value] : variables_of_job(process->environment)) append(words_of_variables, {name, value});
    log::result(LineWriter().word(variables_mark).quoted(words_of_variables).line());
    return 0;
  }

  std::string directory = process ? sys::link_target(fmt::format("/proc/{}/cwd", process->pid)) : "";
  if (!sys::is_directory(directory)) directory = marks.working_directory;
  if (sys::is_directory(directory)) sys::change_directory(directory);
  if (process) take_variables(variables_of_job(process->environment), marks);
  sys::exec({{words.begin() + own_words, words.end()}, {{{shell_variable, "1"}}}});
}

}  // namespace launch
