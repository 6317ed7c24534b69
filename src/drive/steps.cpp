#include "drive/steps.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "adapters/runtime/open_mpi.hpp"
#include "adapters/starter/open_mpi_session.hpp"
#include "adapters/starter/starter.hpp"
#include "base/limits.hpp"
#include "drive/input_replay.hpp"
#include "drive/lookups.hpp"
#include "drive/queued_job.hpp"
#include "drive/start_choice.hpp"
#include "drive/step_files.hpp"
#include "drive/step_reports.hpp"
#include "model/wrapper_flags.hpp"
#include "record/input_receipts.hpp"
#include "site/queries.hpp"
#include "sys/hardware/probe.hpp"
#include "sys/host.hpp"
#include "sys/process.hpp"
#include "sys/shared_files.hpp"
#include "sys/streams.hpp"
#include "work/farm/task_rounds.hpp"

namespace launch {
namespace {

constexpr double command_patience_seconds = 30;

/// Open MPI's daemons use the same path on every host, so it must be on no shared file system. TMPDIR may be.
std::string session_parent(const Environment& environment) {
  if (sys::is_accessible("/dev/shm")) return "/dev/shm";
  const std::string temporary = value_of(environment, "TMPDIR");
  return temporary.empty() ? "/tmp" : temporary;
}

class StepDriver {
 public:
  StepDriver(const Job& job, const AttemptLink& link)
      : job_(job),
        link_(link),
        events_(sys::adopt_descriptor(link.events_fd)),
        scheduler_(scheduler_or_none(job.scheduler)),
        directory_(task_directory(job, link.task)),
        blanks_{.task = link.task,
                .node = std::to_string(job.seating.first_node(link.group)),
                .slot = std::to_string(job.seating.first_slot(link.group))},
        input_(sys::describe_input(0)) {}

  int run() {
    record(event::milestone(Milestone::set_up));
    try {
      prepare();
      const int status = run_all();
      remove_broadcast();
      return status;
    } catch (const Error& error) {
      sys::write_all(2, fmt::format("launch: error: {}\n  {}\n", error.what(), error.way_out()));
      record(event::outcome({State::failed, error.status(), error.what()}));
      return error.status();
    }
  }

 private:
  void record(const std::string& lines) const { sys::write_all(events_.get(), lines); }

  /// The words that may name a step's MPI program.
  Words program_head(const Step& step) const {
    Words words = blanks_.fill(step.programs.front().argv);
    if (step.programs.size() > 1) words = parse_wrapper_words(words).program;
    words.erase(
        std::remove_if(words.begin() + 1, words.end(), [](const std::string& word) { return word.starts_with('-'); }),
        words.end());
    return words;
  }

  void prepare() {
    // After a set-up, the directory is whatever that left.
    if (job_.shell.empty()) {
      sys::change_directory(job_.working_directory);
      sys::change_environment({{{"PWD", job_.working_directory}}, {}});
    }
    const JobVariables& variables = job_.variables;
    sys::change_environment({.unset = variables.unset});
    if (job_.is_submitted() && job_.layouts.front().has_ranks)
      sys::change_environment({.unset = scheduler_->traits.variables_against_steps});
    const Environment before = sys::current_environment();
    EnvironmentChanges changes;
    for (const auto& [name, value] : variables.defaults) {
      if (!before.contains(name)) changes.set[name] = value;
    }
    for (const auto& [name, value] : variables.exports) changes.set[name] = blanks_.fill(value);
    sys::change_environment(changes);
    for (const auto& [name, lookup] : variables.looked_up) {
      const Environment environment = sys::current_environment();
      if (!value_of(environment, name).empty()) continue;
      const std::string value = value_for(lookup, environment);
      if (!value.empty()) sys::change_environment({{{name, value}}, {}});
    }
  }

  std::string value_for(Lookup lookup, const Environment& environment) const {
    if (lookup == Lookup::first_host && job_.seating.node_groups > 1) {
      const std::vector<Host> hosts = hosts_from(job_, job_.seating.first_node(link_.group));
      if (!hosts.empty()) return hosts.front().name;
    }
    return look_up(lookup, environment);
  }

  int run_all() {
    int status = 0;
    for (int number = 0; number < size_of(job_.steps); ++number) {
      const bool has_more = number + 1 < size_of(job_.steps);
      signals_.poll();
      if (signals_.told_to_stop()) return stopped();
      bool was_warned = false;
      const double began = sys::epoch_seconds();
      const StepResult result = job_.is_farm ? run_farm(was_warned) : run_step(number, was_warned);
      if (signals_.told_to_stop()) return stopped();
      record(event::step(result, began, sys::epoch_seconds()));
      if (status == 0) status = result.status;
      const bool is_job_ending = result.state == State::preempted || result.state == State::time_limit;
      const bool has_failed = status != 0 && (!job_.keep_going || is_job_ending);
      // A program that has just started is spared the signal, so a series of short steps would never get it.
      was_warned = was_warned || (has_more && !has_failed && is_warning_due());
      const bool may_run_again = link_.attempt < job_.attempts;
      // Whatever status warned ranks end with may only mean "saved", so no further step starts.
      if (was_warned) record(event::milestone(Milestone::warned));
      const bool is_cut_short = was_warned && (has_more || status != 0);
      if (!job_.until.empty() && (was_warned || (status == 0 && !has_more))) {
        if (!is_finished()) return run_again();
        if (!is_cut_short) break;
        record(event::outcome(
            {State::time_limit, exit_status::time_limit,
             blanks_.fill(job_.until) +
                 " exists, but the program was stopped before it had ended; check that the file is complete"}));
        return exit_status::time_limit;
      }
      if (may_run_again && (was_warned || result.state == State::preempted)) {
        record(event::milestone(Milestone::requeue));
        return was_warned ? exit_status::time_limit : exit_status::failed;
      }
      if (was_warned && (job_.attempts > 0 || has_more)) {
        record(event::milestone(Milestone::last));
        return exit_status::time_limit;
      }
      if (has_failed) break;
    }
    return status;
  }

  bool is_warning_due() const {
    return job_.lead_seconds > 0 && link_.deadline > 0 && sys::now_seconds() + job_.lead_seconds >= deadline_seconds();
  }

  bool is_finished() const { return sys::exists_now(blanks_.fill(job_.until)); }

  int run_again() const {
    const std::string detail = fmt::format("{} does not exist after {}; raise --attempts, or go on with launch rerun",
                                           blanks_.fill(job_.until), count_of(job_.attempts, "attempt"));
    record(link_.attempt < job_.attempts ? event::milestone(Milestone::requeue)
                                         : event::outcome({State::time_limit, exit_status::time_limit, detail}));
    return exit_status::time_limit;
  }

  int stopped() {
    record(event::milestone(Milestone::stopped));
    if (!broadcast_.empty()) sys::remove_tree(broadcast_);
    broadcast_.clear();
    return exit_status::cancelled;
  }

  /// Spares the shared file system thousands of ranks that all read one file. The job goes on without it if need be.
  bool broadcast(const Starter& starter) {
    if (job_.broadcast.empty() || is_broadcast_whole_) return is_broadcast_whole_;
    const auto allocation = scheduler_->allocation(sys::current_environment(), "");
    if (broadcast_.empty())
      broadcast_ = fmt::format("/tmp/launch.{}.{}", allocation ? allocation->id : "", sys::random_name());
    const auto commands = starter.broadcast(job_.broadcast, broadcast_, allocation ? allocation->nodes : 1);
    if (!commands) return false;
    removal_ = commands->remove;
    return is_broadcast_whole_ = sys::capture(commands->copy, 10 * command_patience_seconds).status == 0 &&
                                 sys::capture({{broadcast_, "--version"}}, command_patience_seconds).status == 0;
  }

  void remove_broadcast() const {
    if (!broadcast_.empty() && !removal_.argv.empty()) sys::capture(removal_, command_patience_seconds);
  }

  /// How rank 0 gets our input, where the starter cannot be left to carry it.
  WatchSetup safe_input(const StepLayout& layout, const StartCommand& start, const StarterLimits& bearable) const {
    // A runtime that starts the ranks passes on no flags of ours.
    const bool can_choose = !start.wrapper.empty() && !contains(layout.flags, "--input");
    if (bearable.input_bytes == 0 || input_.kind == InputStream::other || !can_choose) return {};
    const std::string ours = fmt::format("/proc/{}/fd/0", sys::own_pid());
    if (layout.here && sys::open_input(ours)) return {.input = ours, .input_offset = std::to_string(input_.offset)};
    if (job_.terminal) return {};
    // Rank 0 says on its standard error how much it has got.
    const Words diverting = {"output-filename", "--output", "errfile-pattern", "-xml", "merge-stderr"};
    const bool hears_rank = std::none_of(diverting.begin(), diverting.end(), [&](const std::string& option) {
      return contains(join(start.words, " "), option);
    });
    if (!hears_rank && input_.path.empty() && sys::unread_bytes(0) > 0)
      throw Error("mpirun could lose some of the piped input, since a --starter-arg redirects the ranks' output",
                  "save the input in a file that the first host can read", exit_status::failed);
    if (!hears_rank && input_.path.empty()) return {};
    // As in a batch job, a large file is read in place. Pacing it would take long.
    if (!input_.path.empty() && (input_.bytes_left > limits::copied_input_bytes || !hears_rank)) {
      return {.input = input_.path,
              .input_offset = std::to_string(input_.offset),
              .input_size = std::to_string(input_.offset + input_.bytes_left)};
    }
    return {.input = std::string(paced_input_name)};
  }

  /// Of a step with several.
  std::vector<Words> part_programs(const Step& step) const {
    std::vector<Words> programs;
    programs.reserve(step.programs.size());
    for (const auto& program : step.programs) {
      programs.push_back(unshield_words(parse_wrapper_words(blanks_.fill(program.argv)).program));
    }
    return programs;
  }

  /// Adds Open MPI's session directory to `changes`, and tells the starter which variables the ranks are to get.
  void pass_variables(const Starter& starter, bool here, StartCommand& start, EnvironmentChanges& changes) const {
    Environment environment = sys::current_environment();
    changes.apply_to(environment);
    changes.set.merge(open_mpi_session(session_parent(environment), blanks_.step, environment, start.words));
    changes.apply_to(environment);
    // Under a scheduler, each host has a GPU mask of its own.
    const bool same_gpus = here || scheduler_ == nullptr;
    if (start.forwards_environment) {
      const Words options = starter.forwarding(start.words, environment, same_gpus);
      Words& place = start.repeated.empty() ? start.words : start.repeated;
      place.insert(place.begin() + (start.repeated.empty() ? 1 : 0), options.begin(), options.end());
    }
    if (same_gpus || start.words.empty()) return;
    const Words options = starter.keeping_gpu_masks(start.mpi, start.words, environment);
    start.words.insert(start.words.begin() + 1, options.begin(), options.end());
  }

  StepProcesses processes_of(int number) {
    const Step& step = job_.steps[number];
    StepLayout layout = job_.layouts[step.layout];
    EnvironmentChanges variables;
    StartCommand start = choice_.choose(layout, program_head(step), variables);
    const Starter* starter = find_starter(start.starter);
    if (!start.hostfile.empty())
      write_hostfile(start, blanks_.fill(start.hostfile), layout.ranks, job_, job_.seating.first_node(link_.group));
    const StarterLimits limits = starter->limits(start.mpi);
    WatchSetup watch = safe_input(layout, start, limits);
    const bool paces_input = watch.input == paced_input_name;
    watch.temporary_binary = broadcast(*starter);
    if (watch.temporary_binary) start.wrapper.at(0) = broadcast_;
    // The set-up may have loaded a UCX with a config file of its own.
    const bool leaves_ucx = !job_.shell.empty() && find_nic_configs(sys::current_environment()).ucx;
    append(layout.flags, wrapper_words({.leaves_ucx = leaves_ucx, .watch = watch}));
    layout.flags.pop_back();

    StepProcesses processes{
        .copies = starter->traits.reaches_other_nodes ? 0 : layout.ranks,
        .local_ranks = layout.here ? layout.ranks : 0,
        .label = job_.label,
        .has_terminal = job_.terminal,
        .gives_input = watch.input.empty() || paces_input,
        .input_window_bytes = paces_input ? limits.input_bytes : 0,
        .sought = starter->traits.mpi_plugin_variable.empty() ? Words{} : direct_launch_complaints(),
        .report_mark = report_mark(reports_path())};
    processes.command.env = std::move(variables);
    for (const auto& [name, value] : step.env) processes.command.env.set[name] = blanks_.fill(value);
    pass_variables(*starter, layout.here, start, processes.command.env);
    if (step.programs.size() > 1) {
      processes.command.env.set.merge(starter->several_programs_variables(blanks_.fill(start.words)));
      choice_.prepare_for_parts(part_programs(step), layout.ranks, start, processes.command.env);
    }
    Step filled = step;
    for (auto& program : filled.programs) program.argv = blanks_.fill(program.argv);
    processes.command.argv = blanks_.fill(step_words(layout, start, filled, limits.program_words));
    starter->protect(processes.command, start.words.size());
    if (job_.steps.size() > 1) processes.log = fmt::format("{}/{}/out.txt", directory_, number);
    return processes;
  }

  std::int64_t deadline_seconds() const {
    return link_.deadline + static_cast<std::int64_t>(signals_.suspended_seconds());
  }

  std::string deadline() const { return std::to_string(deadline_seconds()); }

  std::string reports_path() const { return reports_directory(directory_, blanks_.step); }

  std::optional<JobReport> ask_for_verdict() const {
    if (scheduler_ == nullptr) return std::nullopt;
    if (is_at_time_limit(job_, link_.deadline)) return JobReport{.state = State::time_limit};
    const Environment environment = sys::current_environment();
    const Reply reply = tell_scheduler(*scheduler_, scheduler_->own_verdict_query(environment));
    if (auto verdict = scheduler_->parse_own_verdict(reply, environment); verdict || scheduler_->is_outage(reply))
      return verdict;
    const JobReports reports =
        ask_scheduler(*scheduler_, {{scheduler_->own_id(environment)}}).reports.value_or(JobReports{});
    return scheduler_->own_report(reports, environment);
  }

  /// A step is announced once it has lasted a moment, so that a short one costs no more files.
  void watch_over(StepProcesses& processes, const RunningStep& step, std::optional<ReportDirectory>& files,
                  StepUsage& usage) {
    constexpr double moment_seconds = 0.4;
    processes.take_report = [&usage](std::string_view line) { return usage.relay(line); };
    if (link_.is_task) return;
    if (rounds_) processes.tick_seconds = 0.1;
    processes.tick = [&, step, due = std::optional(sys::steady_seconds() + moment_seconds)]() mutable {
      if (rounds_) rounds_->collect_if_due();
      if (due && sys::steady_seconds() < *due) return;
      if (!files) files.emplace(reports_path());
      if (std::exchange(due, std::nullopt)) record(event::running(step));
      usage.show(reports_path());
    };
    if (job_.idle_seconds == 0) return;
    processes.on_held_output = [this, next = 0.0]() mutable {
      if (sys::steady_seconds() < next) return;
      next = sys::steady_seconds() + moment_seconds;
      record(std::string(sign_of_life));
    };
  }

  StepEnding run_attached(const StepProcesses& processes) {
    if (!processes.log.empty()) sys::try_make_directories(sys::parent_of(processes.log));
    if (input_.kind == InputStream::file) sys::seek(0, input_.offset);

    StepEnding ending = run_processes(processes, signals_);
    // Open MPI leaves it behind if it is killed.
    const std::string session = own_open_mpi_session(processes.command.env.set);
    if (!session.empty()) sys::remove_tree(session);
    return ending;
  }

  /// Our own starter leaves a pipe unread for a loop around us, so it is not copied for that one.
  bool may_need_replay(const StepLayout& layout) const {
    const StartCommand& first = layout.starts.front();
    const Starter* starter = find_starter(first.starter);
    const bool has_choice =
        layout.starts.size() > 1 || (starter != nullptr && !starter->traits.mpi_plugin_variable.empty());
    return (input_.kind == InputStream::pipe || input_.kind == InputStream::socket) && !was_empty_ && !job_.mpi &&
           layout.ranks > 1 && has_choice && starter != nullptr && starter->traits.reaches_other_nodes;
  }

  /// Whether the step is to start again, since a rank has shown its MPI and there is a better way to start that.
  bool starts_again(const StepLayout& layout, const MpiLibrary& lone, int number) {
    if (lone.family == MpiFamily::none || signals_.told_to_stop() || !choice_.learn(layout, lone)) return false;
    const bool is_piped = input_.kind == InputStream::pipe || input_.kind == InputStream::socket;
    if (is_piped && !was_empty_ && (number > 0 || !replay_ || !replay_->rewind())) return false;
    const std::string name = name_of(with_vendor(lone).family);
    sys::write_all(2, fmt::format("launch: the ranks turn out to use {0}, so they start again; --mpi {0} avoids that, "
                                  "and --mpi none lets each work alone\n",
                                  name));
    return true;
  }

  StepResult run_step(int number, bool& was_warned) {
    const StepLayout& layout = job_.layouts[job_.steps[number].layout];
    blanks_.step = sys::random_name();
    blanks_.deadline = deadline();
    if (number == 0 && !replay_ && may_need_replay(layout)) replay_.emplace();
    StepProcesses processes = processes_of(number);
    std::optional<ReportDirectory> files;
    if (!layout.here) files.emplace(reports_path());
    StepUsage usage;
    watch_over(processes, {number, blanks_.step, layout.ranks}, files, usage);

    const StepEnding ending = run_attached(processes);
    usage.store_in(directory_, number);

    Tally tally(layout.ranks, layout.size_may_differ);
    tally.add(ending.reports);
    if (files) files->read_into(tally, usage);
    const auto verdict = tally.needs_verdict() && !signals_.told_to_stop() ? ask_for_verdict() : std::nullopt;
    // After a starter's failure, a report can only explain it better, and some never come.
    const int patience = ending.status == 0 ? job_.file_wait_seconds : std::min(job_.file_wait_seconds, 1);
    if (!layout.here && !(verdict && is_schedulers_doing(verdict->state)))
      files->await(tally, usage, patience, signals_);
    record(usage.finish(layout.ranks));

    const bool lacked_plugin = ending.has_sought && tally.has_failure();
    const MpiLibrary lone = tally.lone_rank() ? tally.lone_rank()->lone_mpi
                                              : MpiLibrary{lacked_plugin ? MpiFamily::open_mpi : MpiFamily::none};
    if (!(verdict && is_schedulers_doing(verdict->state)) && starts_again(layout, lone, number)) {
      is_broadcast_whole_ = false;
      return run_step(number, was_warned);
    }
    StepResult result = tally.judge(ending.status, verdict);
    result.number = number;
    if (lacked_plugin) {
      sys::write_all(
          2,
          job_.mpi == MpiFamily::none
              ? "launch: Open MPI 4 cannot work alone under this starter; on one node, give --starter fork\n"
              : "launch: Open MPI cannot join its ranks under this plugin; give --mpi openmpi, or --starter mpirun\n");
    }
    if (result.failure && !layout.has_ranks) result.failure->rank = "-";
    if (ending.status != 0 && !result.failure && !tally.is_complete() && !job_.node_binary.empty())
      result.detail += fmt::format("; or {} is not a launch of this release, built for the nodes", job_.node_binary);
    if (result.status == 0 && !ending.lost_output.empty())
      result = {.number = number,
                .status = exit_status::failed,
                .detail = "its output could not be written: " + ending.lost_output};
    // Watchers that were stopped have removed their nodes' copies.
    is_broadcast_whole_ = is_broadcast_whole_ && result.status == 0 && !tally.needs_verdict();
    was_warned = tally.was_warned();
    // A task that ends well on a signal may only have saved its work.
    if (link_.is_task && result.status == 0 && !was_warned && tally.interference() != Interference::none)
      record(event::milestone(tally.interference() == Interference::notified ? Milestone::warned : Milestone::stopped));
    return result;
  }

  /// Starts the workers once, and again only if they have ended well and yet left tasks, which their queues allow.
  StepResult run_farm(bool& was_warned) {
    TaskRounds& rounds = rounds_.emplace(job_);
    StepResult result;
    const auto may_go_on = [&] {
      return rounds.has_work() && result.status == 0 && !was_warned && !signals_.told_to_stop();
    };
    for (bool has_advanced = true; has_advanced && may_go_on(); has_advanced = rounds.end()) {
      sys::change_environment(
          {{{round_variable, std::to_string(rounds.begin())}, {deadline_variable, deadline()}}, {}});
      result = run_step(0, was_warned);
      // A network file system shows a journal late, and its tasks must not run again.
      const double end = sys::steady_seconds() + (job_.layouts.front().here ? 0 : job_.file_wait_seconds);
      for (rounds.collect(); may_go_on() && sys::steady_seconds() < end; rounds.collect())
        signals_.poll(sys::RunClock::tick_seconds);
    }
    was_warned = was_warned && rounds.has_work();
    if (!was_warned) return rounds.judge(result);
    return {.status = exit_status::time_limit,
            .state = State::time_limit,
            .detail = "it stopped with " + count_of(rounds.unfinished(), "task") + " left"};
  }

  const Job& job_;
  const AttemptLink& link_;
  sys::Descriptor events_;
  StepSignals signals_;
  const Scheduler* scheduler_;
  std::string directory_;
  Blanks blanks_;
  InputStream input_;
  bool was_empty_ = sys::has_hung_up(0) && sys::unread_bytes(0) == 0;
  std::optional<InputReplay> replay_;
  StartChoice choice_{job_};
  std::optional<TaskRounds> rounds_;
  std::string broadcast_;  ///< The copy's path on every node.
  bool is_broadcast_whole_ = false;
  Command removal_;
};

}  // namespace

std::string AttemptLink::word() const {
  return fmt::format("{}:{}:{}:{}:{}", events_fd, attempt, deadline, task, group);
}

AttemptLink AttemptLink::parse(const std::string& word) {
  const Words parts = split(word, ':');
  if (parts.size() != 5 || !decimal(parts[4]) || !decimal(parts[0]) || !decimal(parts[1]) || !decimal(parts[2]))
    throw Error("job.sh takes no arguments", "run it without them");
  return {static_cast<int>(*decimal(parts[0])), static_cast<int>(*decimal(parts[1])), *decimal(parts[2]), parts[3],
          static_cast<int>(*decimal(parts[4]))};
}

std::string task_directory(const Job& job, const std::string& task) {
  return task.empty() ? job.run_directory : job.run_directory + "/" + task;
}

int run_steps(const Job& job, const AttemptLink& link) { return StepDriver(job, link).run(); }

}  // namespace launch
