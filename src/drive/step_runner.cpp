#include "drive/step_runner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "adapters/starter/open_mpi_session.hpp"
#include "drive/queued_job.hpp"
#include "drive/step_files.hpp"
#include "record/judge.hpp"
#include "site/queries.hpp"
#include "sys/host.hpp"
#include "sys/streams.hpp"

namespace launch {
namespace {

bool was_ended_by_scheduler(const std::optional<JobReport>& verdict) {
  return verdict && is_schedulers_doing(verdict->state);
}

/// Open MPI says so itself, where the starter's plugin cannot join its ranks.
bool lacked_plugin(const StepEnding& ending, const Tally& tally) { return ending.has_sought && tally.has_failure(); }

const char* plugin_advice(const Job& job) {
  if (job.mpi == MpiFamily::none) {
    return "launch: Open MPI 4 cannot work alone under this starter; on one node, give --starter fork\n";
  }
  return "launch: Open MPI cannot join its ranks under this plugin; give --mpi openmpi, or --starter mpirun\n";
}

}  // namespace

StepRunner::StepRunner(const StepContext& context, const AttemptLink& link,
                       std::function<void(const std::string&)> record)
    : context_(context),
      job_(context.job),
      link_(link),
      record_(std::move(record)),
      start_{.blanks = {.task = link.task,
                        .node = std::to_string(job_.seating.first_node(link.group)),
                        .slot = std::to_string(job_.seating.first_slot(link.group))},
             .directory = task_directory(job_, link.task),
             .group = link.group,
             .input = sys::describe_input(0)},
      was_input_empty_(sys::has_hung_up(0) && sys::unread_bytes(0) == 0),
      choice_(job_),
      broadcast_(job_) {}

std::optional<StepEnd> StepRunner::run(int number, StepSource& source) {
  start_.number = number;
  start_.blanks.step = sys::random_name();
  start_.blanks.deadline = std::to_string(context_.deadline_now());
  if (number == 0 && !replay_ && may_need_replay()) replay_.emplace();

  NodeWatch nodes(job_, context_.nodes, context_.signals);
  const Evidence evidence = start_and_collect(source, nodes);
  if (!nodes.has_found_bad_node() && starts_again(evidence)) {
    broadcast_.forget();
    return std::nullopt;
  }

  const auto& [ending, tally, verdict] = evidence;
  if (lacked_plugin(ending, tally)) sys::write_all(2, plugin_advice(job_));
  StepResult result =
      judge_step(tally, {ending.status, verdict, ending.lost_output, layout().has_ranks, job_.node_binary});
  result.number = number;
  if (result.status != 0 || tally.needs_verdict()) broadcast_.forget();
  if (link_.is_task && result.status == 0) tell_worker_of_signal(tally);
  if (was_ended_by_scheduler(verdict) || context_.signals.told_to_stop()) return StepEnd{result, tally.was_warned()};
  return StepEnd{nodes.explained(result), tally.was_warned(), nodes.has_found_bad_node()};
}

void StepRunner::choose_hosts() {
  const NodePool& pool = context_.nodes;
  const bool has_moved = pool.has_moved();
  start_.hosts = has_moved ? pool.working_hosts() : std::vector<Host>{};
  start_.ranks = has_moved ? pool.ranks() : layout().ranks;
  start_.overlaps = pool.nodes_set_aside() > 0;
}

std::string StepRunner::reports_path() const { return reports_directory(start_.directory, start_.blanks.step); }

StepRunner::Evidence StepRunner::start_and_collect(StepSource& source, NodeWatch& nodes) {
  std::optional<ReportDirectory> files;
  if (!layout().here || job_.nodes.is_watched())
    files.emplace(reports_path(), [&](std::string_view line) { nodes.take(line); });
  nodes.prepare(reports_path());
  choose_hosts();
  StartCommand start;
  StepProcesses processes = step_command(job_, start_, choice_, broadcast_, start);
  roll_call_.reset();
  if (context_.nodes.can_move() && !start.words.empty() && sys::exists(reports_path()))
    roll_call_.emplace(job_, start, reports_path(), context_.signals);
  context_.nodes.set_roll_call(roll_call_ ? &*roll_call_ : nullptr);
  StepUsage usage;
  watch_over(processes, source, files, usage);
  watch_nodes(processes, source, files, nodes);

  Evidence evidence{run_attached(processes), Tally(start_.ranks, layout().size_may_differ)};
  usage.store_in(start_.directory, start_.number);

  auto& [ending, tally, verdict] = evidence;
  tally.add(ending.reports);
  if (files) files->read_into(tally, usage);
  const bool needs_verdict = tally.needs_verdict() || (ending.status == 0 && may_have_missed_a_signal());
  if (needs_verdict && !context_.signals.told_to_stop()) verdict = ask_for_verdict();
  if (!layout().here && !was_ended_by_scheduler(verdict)) {
    if (job_.nodes.can_lose_nodes() && !tally.is_complete() && !context_.signals.told_to_stop()) nodes.ask_scheduler();
    // After a starter's failure, a report can only explain it better, and some never come.
    const bool may_all_come = ending.status == 0 && !nodes.has_found_bad_node();
    files->await(tally, usage, may_all_come ? job_.file_wait_seconds : std::min(job_.file_wait_seconds, 1),
                 context_.signals);
  }
  if (!was_ended_by_scheduler(verdict) && !context_.signals.told_to_stop()) nodes.investigate(tally, ending.status);
  record_(usage.finish(start_.ranks));
  return evidence;
}

void StepRunner::watch_nodes(StepProcesses& processes, StepSource& source, std::optional<ReportDirectory>& files,
                             NodeWatch& nodes) const {
  if (!job_.nodes.is_watched() || !files) return;
  processes.take_report = [&nodes, others = std::move(processes.take_report)](std::string_view line) {
    return nodes.take(line) || others(line);
  };
  processes.tick = [&nodes, &directory = *files, others = std::move(processes.tick)] {
    nodes.look(directory);
    others();
  };
  processes.wants_end = [&] { return nodes.wants_end() || source.wants_end(); };
}

/// A step is announced once it has lasted a moment, so that a short one costs no more files.
void StepRunner::watch_over(StepProcesses& processes, StepSource& source, std::optional<ReportDirectory>& files,
                            StepUsage& usage) {
  constexpr double moment_seconds = 0.4;
  processes.take_report = [&usage](std::string_view line) { return usage.relay(line); };
  if (link_.is_task) return;

  processes.tick_seconds = source.tick_seconds();
  processes.tick = [&, due = sys::steady_seconds() + moment_seconds, is_announced = false]() mutable {
    source.tick();
    if (sys::steady_seconds() < due) return;
    if (!files) files.emplace(reports_path(), [](std::string_view /*unused*/) {});
    if (!std::exchange(is_announced, true)) record_(event::running({start_.number, start_.blanks.step, start_.ranks}));
    usage.show(reports_path());
  };
  if (job_.idle_seconds == 0) return;

  processes.on_held_output = [this, next = 0.0]() mutable {
    if (sys::steady_seconds() < next) return;
    next = sys::steady_seconds() + moment_seconds;
    record_(std::string(sign_of_life));
  };
}

StepEnding StepRunner::run_attached(const StepProcesses& processes) {
  if (!processes.log.empty()) sys::try_make_directories(sys::parent_of(processes.log));
  if (start_.input.kind == InputStream::file) sys::seek(0, start_.input.offset);
  StepEnding ending = run_processes(processes, context_.signals);
  // Open MPI leaves it behind if it is killed.
  const std::string session = own_open_mpi_session(processes.command.env.set);
  if (!session.empty()) sys::remove_tree(session);
  return ending;
}

/// At a preemption Slurm sends SIGCONT and SIGTERM apart, and the second can come first. A program that ends well on it
/// may then be gone, with its watcher, before the watcher's turn. So a job's success is checked once, at its end.
bool StepRunner::may_have_missed_a_signal() const {
  const bool is_last = start_.number + 1 >= size_of(job_.steps) && !link_.is_task;
  return is_last && job_.is_submitted() && scheduler_named(job_.scheduler).verdicts() != nullptr;
}

std::optional<JobReport> StepRunner::ask_for_verdict() const {
  const Scheduler* scheduler = scheduler_or_none(job_.scheduler);
  if (scheduler == nullptr) return std::nullopt;
  if (is_at_time_limit(job_, link_.deadline)) return JobReport{.state = State::time_limit};

  const Environment environment = sys::current_environment();
  const Reply reply = tell_scheduler(*scheduler, scheduler->own_verdict_query(environment));
  std::optional<JobReport> verdict = scheduler->parse_own_verdict(reply, environment);
  if (verdict || scheduler->is_outage(reply)) return verdict;
  const Answer answer = ask_scheduler(*scheduler, {{scheduler->own_id(environment)}});
  return scheduler->own_report(answer.reports.value_or(JobReports{}), environment);
}

bool StepRunner::has_piped_input() const {
  const bool is_stream = start_.input.kind == InputStream::pipe || start_.input.kind == InputStream::socket;
  return is_stream && !was_input_empty_;
}

/// Our own starter leaves a pipe unread for a loop around us, so it is not copied for that one.
bool StepRunner::may_need_replay() const {
  const Starter* starter = find_starter(layout().starts.front().starter);
  if (starter == nullptr || !starter->traits.reaches_other_nodes) return false;
  const bool has_choice = layout().starts.size() > 1 || !starter->traits.mpi_plugin_variable.empty();
  const bool may_learn_mpi = !job_.mpi && layout().ranks > 1 && has_choice;
  return may_learn_mpi && has_piped_input();
}

bool StepRunner::starts_again(const Evidence& evidence) {
  if (was_ended_by_scheduler(evidence.verdict) || context_.signals.told_to_stop()) return false;
  MpiLibrary shown;
  if (lacked_plugin(evidence.ending, evidence.tally)) shown = {MpiFamily::open_mpi};
  if (const auto& rank = evidence.tally.lone_rank()) shown = rank->lone_mpi;
  if (shown.family == MpiFamily::none || !choice_.learn(layout(), shown)) return false;
  if (has_piped_input() && (start_.number > 0 || !replay_ || !replay_->rewind())) return false;

  sys::write_all(2, fmt::format("launch: the ranks turn out to use {0}, so they start again; --mpi {0} avoids that, "
                                "and --mpi none lets each work alone\n",
                                name_of(with_vendor(shown).family)));
  return true;
}

/// A task that ends well on a signal may only have saved its work.
void StepRunner::tell_worker_of_signal(const Tally& tally) const {
  if (tally.was_warned() || tally.interference() == Interference::none) return;
  record_(event::milestone(tally.interference() == Interference::notified ? Milestone::warned : Milestone::stopped));
}

}  // namespace launch
