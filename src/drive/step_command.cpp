#include "drive/step_command.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "adapters/runtime/open_mpi.hpp"
#include "adapters/starter/open_mpi_session.hpp"
#include "base/limits.hpp"
#include "drive/nodes/moved_start.hpp"
#include "drive/step_files.hpp"
#include "model/wrapper_flags.hpp"
#include "record/input_receipts.hpp"
#include "record/reports.hpp"
#include "sys/hardware/probe.hpp"
#include "sys/host.hpp"
#include "sys/process.hpp"
#include "sys/streams.hpp"

namespace launch {
namespace {

/// Open MPI's daemons use the same path on every host, so it must be on no shared file system. TMPDIR may be.
std::string session_parent(const Environment& environment) {
  if (sys::is_accessible("/dev/shm")) return "/dev/shm";
  const std::string temporary = value_of(environment, "TMPDIR");
  return temporary.empty() ? "/tmp" : temporary;
}

/// The words that may name a step's MPI program.
Words program_head(const Step& step, const Blanks& blanks) {
  Words words = blanks.fill(step.programs.front().argv);
  if (step.programs.size() > 1) words = parse_wrapper_words(words).program;
  const auto is_option = [](const std::string& word) { return word.starts_with('-'); };
  words.erase(std::remove_if(words.begin() + 1, words.end(), is_option), words.end());
  return words;
}

/// Of a step with several.
std::vector<Words> part_programs(const Step& step, const Blanks& blanks) {
  std::vector<Words> programs;
  programs.reserve(step.programs.size());
  for (const auto& program : step.programs) {
    programs.push_back(unshield_words(parse_wrapper_words(blanks.fill(program.argv)).program));
  }
  return programs;
}

/// Rank 0 says on its standard error how much input it has got, and some options send that elsewhere.
bool hears_rank(const StartCommand& start) {
  const Words diverting = {"output-filename", "--output", "errfile-pattern", "-xml", "merge-stderr"};
  const std::string text = join(start.words, " ");
  return std::none_of(diverting.begin(), diverting.end(),
                      [&](const std::string& option) { return contains(text, option); });
}

/// How rank 0 on another host gets `input`.
WatchSetup remote_input(const InputStream& input, const StartCommand& start) {
  const bool can_pace = hears_rank(start);
  if (!can_pace && input.path.empty()) {
    if (sys::unread_bytes(0) == 0) return {};
    throw Error("mpirun could lose some of the piped input, since a --starter-arg redirects the ranks' output",
                "save the input in a file that the first host can read", exit_status::failed);
  }
  // As in a batch job, a large file is read in place. Pacing it would take long.
  const bool is_large_file = !input.path.empty() && input.bytes_left > limits::copied_input_bytes;
  if (can_pace && !is_large_file) return {.input = std::string(paced_input_name)};
  return {.input = input.path,
          .input_offset = std::to_string(input.offset),
          .input_size = std::to_string(input.offset + input.bytes_left)};
}

/// How rank 0 gets our input, where the starter cannot be left to carry it.
WatchSetup safe_input(const Job& job, const StepLayout& layout, const StartCommand& start, const InputStream& input) {
  // A runtime that starts the ranks passes on no flags of ours.
  const bool can_choose = !start.wrapper.empty() && !contains(layout.flags, "--input");
  if (input.kind == InputStream::other || !can_choose) return {};
  const std::string ours = fmt::format("/proc/{}/fd/0", sys::own_pid());
  if (layout.here && sys::open_input(ours)) return {.input = ours, .input_offset = std::to_string(input.offset)};
  if (job.terminal) return {};
  return remote_input(input, start);
}

void add_open_mpi_session(const StartCommand& start, const std::string& step_name, EnvironmentChanges& changes) {
  Environment environment = sys::current_environment();
  changes.apply_to(environment);
  changes.set.merge(open_mpi_session(session_parent(environment), step_name, environment, start.words));
}

/// Tells the starter which variables the ranks are to get. Under a scheduler, each host has a GPU mask of its own.
void pass_variables(const Starter& starter, const EnvironmentChanges& changes, bool same_gpus, StartCommand& start) {
  const bool keeps_masks = !same_gpus && !start.words.empty();
  if (!start.forwards_environment && !keeps_masks) return;
  Environment environment = sys::current_environment();
  changes.apply_to(environment);

  if (start.forwards_environment) {
    const Words options = starter.forwarding(start.words, environment, same_gpus);
    if (start.repeated.empty()) {
      start.words.insert(start.words.begin() + 1, options.begin(), options.end());
    } else {
      start.repeated.insert(start.repeated.begin(), options.begin(), options.end());
    }
  }
  if (keeps_masks) {
    const Words options = starter.keeping_gpu_masks(start.mpi, start.words, environment);
    start.words.insert(start.words.begin() + 1, options.begin(), options.end());
  }
}

Step with_blanks_filled(Step step, const Blanks& blanks) {
  for (auto& program : step.programs) program.argv = blanks.fill(program.argv);
  return step;
}

}  // namespace

StepProcesses step_command(const Job& job, const StepStart& start, StartChoice& choice, BinaryBroadcast& broadcast,
                           StartCommand& starters_part) {
  const Blanks& blanks = start.blanks;
  const Step& step = job.steps[start.number];
  StepLayout layout = job.layouts[step.layout];
  EnvironmentChanges variables;
  StartCommand command = choice.choose(layout, program_head(step, blanks), variables);
  const Starter& starter = *find_starter(command.starter);
  if (!start.hosts.empty()) {
    const std::string hostfile =
        fmt::format("{}/{}", reports_directory(start.directory, blanks.step), moved_hosts_file);
    move_start(command, start.hosts, hostfile, start.overlaps, variables);
    if (std::exchange(layout.ranks, start.ranks) != start.ranks)
      append(layout.flags, {"--size", std::to_string(start.ranks)});
  } else if (!command.hostfile.empty()) {
    write_hostfile(command, blanks.fill(command.hostfile), layout.ranks, job, job.seating.first_node(start.group));
  }

  starters_part = command;
  const StarterLimits bearable = starter.limits(command.mpi);
  WatchSetup watch;
  if (bearable.input_bytes > 0) watch = safe_input(job, layout, command, start.input);
  watch.temporary_binary = broadcast.send(starter);
  if (watch.temporary_binary) command.wrapper.at(0) = broadcast.path();
  // The set-up may have loaded a UCX with a config file of its own.
  const bool leaves_ucx = !job.shell.empty() && find_nic_configs(sys::current_environment()).ucx;
  append(layout.flags, wrapper_words({.leaves_ucx = leaves_ucx, .watch = watch}));
  layout.flags.pop_back();

  for (const auto& [name, value] : step.env) variables.set[name] = blanks.fill(value);
  add_open_mpi_session(command, blanks.step, variables);
  pass_variables(starter, variables, layout.here || job.scheduler.empty(), command);
  if (step.programs.size() > 1) {
    variables.set.merge(starter.several_programs_variables(blanks.fill(command.words)));
    choice.prepare_for_parts(part_programs(step, blanks), layout.ranks, command, variables);
  }

  const Words words = step_words(layout, command, with_blanks_filled(step, blanks), bearable.program_words);
  const bool paces_input = watch.input == paced_input_name;
  // A scheduler signals the ranks of its own starter itself.
  const bool may_miss_stop = job.is_submitted() && starter.traits.scheduler.empty();
  StepProcesses processes{.command = {blanks.fill(words), std::move(variables)},
                          .copies = starter.traits.reaches_other_nodes ? 0 : layout.ranks,
                          .local_ranks = layout.here ? layout.ranks : 0,
                          .label = job.label,
                          .has_terminal = job.terminal,
                          .may_miss_stop = may_miss_stop,
                          .gives_input = watch.input.empty() || paces_input,
                          .input_window_bytes = paces_input ? bearable.input_bytes : 0,
                          .report_mark = report_mark(reports_directory(start.directory, blanks.step))};
  starter.protect(processes.command, command.words.size());
  if (!starter.traits.mpi_plugin_variable.empty()) processes.sought = direct_launch_complaints();
  if (job.steps.size() > 1) processes.log = fmt::format("{}/{}/out.txt", start.directory, start.number);
  return processes;
}

}  // namespace launch
