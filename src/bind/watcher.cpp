#include "bind/watcher.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "adapters/starter/open_mpi_session.hpp"
#include "adapters/starter/starter.hpp"
#include "record/input_receipts.hpp"
#include "sys/descendants.hpp"
#include "sys/hardware/probe.hpp"
#include "sys/host.hpp"
#include "sys/process.hpp"
#include "sys/streams.hpp"

namespace launch {
namespace {

/// Signals that are due to the program, at times in seconds since the epoch.
class Alarms {
 public:
  explicit Alarms(const WatchSetup& setup) {
    const auto deadline = decimal(setup.deadline);
    if (setup.signal.empty() || !deadline) return;
    const auto end = static_cast<double>(*deadline);
    // A program that starts when the warning is due, or nearly so, needs a moment to set its handler.
    const double now = sys::epoch_seconds();
    const double earliest = now + std::min(5.0, (end - now) / 2);
    due_.emplace_back(std::max(end - setup.lead_seconds, earliest), sys::parse_warning_signal(setup.signal));
    if (!setup.stop_at_deadline) return;
    const double margin = std::min(20.0, setup.lead_seconds / 2.0);
    due_.emplace_back(end - margin, SIGTERM);
    due_.emplace_back(end - margin / 2, SIGKILL);
  }

  /// Sends what is due, and returns the seconds until it is to be called again; negative for never.
  double ring(sys::Children& children, int pid, const std::vector<int>& spared, double now) {
    for (; next_ < due_.size(); ++next_) {
      const double left = due_[next_].first - now;
      if (left > 0) return std::min(left, sys::RunClock::tick_seconds);
      if (next_ == 0) {
        sys::signal_handlers(pid, due_[next_].second, spared);
      } else if (due_[next_].second == SIGKILL) {
        children.kill();
      } else {
        children.signal(due_[next_].second);
      }
    }
    return -1;
  }

  bool has_warned() const { return next_ > 0; }

 private:
  std::vector<std::pair<double, int>> due_;
  std::size_t next_ = 0;
};

std::optional<AbortRequest> abort_request_of(const std::string& launcher, const Environment& environment) {
  const Starter* starter = find_starter(launcher);
  return starter == nullptr ? std::nullopt : starter->abort_request(environment);
}

/// Hydra 4.0 looks for dead ranks only when a stream closes, and misses one that has not quite died by then. So a child
/// sends the request if Hydra is still there a second later. Sent at once, it could cut off the last output.
void abort_later(const AbortRequest& request) {
  if (request.fd < 0 || sys::fork_process() != 0) return;
  const sys::Descriptor nothing = sys::open_to_write("/dev/null");
  sys::redirect({nothing.get(), nothing.get(), nothing.get()});
  if (sys::wait_to_read({request.fd}, 1).empty()) sys::write_all(request.fd, request.text);
  sys::leave(0);
}

/// The pause lets the rank's last output through, and a step whose ranks all fail end by itself.
void abort_later(const Command& command) {
  if (sys::fork_process() != 0) return;
  const sys::Descriptor nothing = sys::open_to_write("/dev/null");
  sys::redirect({nothing.get(), nothing.get(), nothing.get()});
  sys::wait_to_read({}, 0.5);
  sys::leave(sys::capture(command, 60).status);
}

/// Of two waits, where a negative one never ends.
double shorter_wait(double seconds, double other_seconds) {
  if (seconds < 0 || other_seconds < 0) return std::max(seconds, other_seconds);
  return std::min(seconds, other_seconds);
}

}  // namespace

Watcher::Watcher(const RankSetup& setup, const RankIdentity& identity, const Environment& environment)
    : setup_(setup.watch),
      report_{.rank = identity.rank, .size = identity.size},
      link_(setup.watch.reports, environment),
      check_(setup, identity, link_),
      abort_request_(abort_request_of(setup.launcher, environment)),
      signals_(sys::job_signals()) {
  const Starter* starter = find_starter(setup.launcher);
  if (starter == nullptr) return;
  is_started_by_scheduler_ = !starter->traits.scheduler.empty();
  abort_command_ = starter->abort_command(environment);
  missing_variables_ = starter->missing_variables(identity, environment);
  if (setup.part > 0 && !starter->traits.numbers_programs) program_number_ = setup.part - 1;
}

sys::Descriptor Watcher::open_input() {
  // Hydra leaves the other ranks an input that never ends.
  if (report_.rank != 0) return abort_request_ ? sys::open_to_read("/dev/null") : sys::Descriptor();
  if (setup_.input == paced_input_name) receiver_.emplace(report_mark(setup_.reports));
  open_input_ = OpenInput::find(setup_);
  if (open_input_) return open_input_->for_program();
  if (setup_.input.empty() || receiver_) return {};

  sys::Descriptor input = sys::open_input(setup_.input);
  if (!input)
    throw sys::system_error("open the input " + setup_.input, "keep it where rank 0 can read it until the job ends",
                            exit_status::failed);
  if (const auto size = decimal(setup_.input_size); size && *size != sys::file_size(input.get())) {
    throw Error(fmt::format("the input {} had {} bytes at submission, and now has {}", setup_.input, *size,
                            sys::file_size(input.get())),
                "keep it unchanged until the job ends", exit_status::failed);
  }
  sys::seek(input.get(), decimal(setup_.input_offset).value_or(0));
  return input;
}

/// The ranks of one world keep their step's session directory. Any other gets one beside it.
void Watcher::choose_open_mpi_session(const Environment& environment) {
  const std::string steps = own_open_mpi_session(environment);
  const bool has_daemon = environment.contains("PMIX_RANK");
  if (steps.empty() || (setup_.one_world && has_daemon)) return;
  if (setup_.one_world && environment.contains("PMI_RANK")) {
    steps_session_ = steps;
    return;
  }
  const Environment variables = open_mpi_session(sys::parent_of(steps), sys::random_name(), environment);
  own_session_ = own_open_mpi_session(variables);
  sys::change_environment({variables, {}});
}

int Watcher::start(const Words& program) {
  output_ = link_.output(report_.rank, 1);
  errors_ = link_.output(report_.rank, 2);
  const sys::Descriptor input = open_input();
  sys::Streams streams{receiver_ ? receiver_->programs_input() : input.get(), output_.get(), errors_.get()};
  // await_filters leaves out processes that share our input, and must leave out those that share the program's.
  if (report_.rank == 0 && setup_.terminal.empty()) sys::redirect({.input = streams.input});
  if (report_.rank == 0 && !setup_.terminal.empty()) {
    const bool shows_output = contains(split_once(setup_.terminal, ':').first, "1");
    terminal_.emplace(setup_.terminal, shows_output ? output_.get() : errors_.get()).attach(streams);
  }
  sys::change_environment({missing_variables_, {collector_variable}});
  const Environment environment = sys::current_environment();
  choose_open_mpi_session(environment);
  if (const auto pmi_fd = decimal(value_of(environment, "PMI_FD")); pmi_fd && program_number_ && setup_.one_world) {
    relay_.emplace(static_cast<int>(*pmi_fd), *program_number_);
  }
  if (setup_.one_world && report_.size != 1) guard_.emplace(report_.rank, environment);
  sys::adopt_orphans();
  if (is_started_by_scheduler_ && !terminal_) missed_signals_.start_witness();
  check_.expect(program);
  const bool has_missed_stop = sys::has_pending_end();
  const int pid = children_.spawn_tied(program, streams);
  check_.confirm_start();
  // The witness gets it too, so that the scheduler's signal is not passed on again.
  if (has_missed_stop) children_.signal(SIGTERM);
  return pid;
}

sys::Ending Watcher::run(const Words& program, Allotment allotment) {
  pid_ = start(program);
  monitor_.emplace(setup_, RankIdentity{.rank = report_.rank, .size = report_.size}, std::move(allotment), link_);
  if (const auto witness = missed_signals_.witness_pid()) monitor_->add_helper(*witness);
  const std::string oom_file = cgroup_oom_file();
  const std::int64_t earlier_kills = oom_kills(oom_file);
  const sys::Ending ending = await_program();
  missed_signals_.await_savers([this](double seconds) { wait(shorter_wait(seconds, monitor_->poll())); });
  sys::Leftovers leftovers(sys::Leftovers::Scope::work, helpers());
  finish_measuring(leftovers);
  await_late_stop(ending);
  report_.out_of_memory = oom_kills(oom_file) > earlier_kills;
  if (report_.lone_mpi.family != MpiFamily::none) return {.code = exit_status::failed};
  if (open_input_ && open_input_->is_used_up()) {
    sys::write_all(2, OpenInput::complaint());
    return {.code = exit_status::failed};
  }
  return finish_leftovers(leftovers, ending);
}

sys::Ending Watcher::await_program() {
  Alarms alarms(setup_);
  while (true) {
    const double alarm_in = alarms.ring(children_, pid_, helpers(), clock_.now());
    report_.warned = alarms.has_warned();
    const double work_in = monitor_->poll();
    const double input_in = open_input_ ? 1 : -1;
    wait(children_.longest_wait(shorter_wait(shorter_wait(alarm_in, work_in), input_in)));
    // Without its input, the rest of its time would be wasted.
    if (open_input_ && open_input_->is_used_up()) children_.kill();
    while (const auto child = children_.reap()) {
      monitor_->notice(*child);
      if (child->pid == pid_) return *child;
    }
  }
}

void Watcher::finish_measuring(sys::Leftovers& leftovers) {
  bool none_left = false;
  const auto reap_all = [&] {
    while (const auto child = leftovers.reap(&none_left)) monitor_->notice(*child);
  };
  // The witness may be slow to die on a busy node, and meanwhile a short background job could end unseen.
  reap_all();
  missed_signals_.end_witness();
  reap_all();
  measurements_ = monitor_->finish(!none_left);
  monitor_.reset();
}

/// Slurm signals a step's processes one after another, so our signal may come after the program has acted on its own.
/// When it ends the step, it first sends SIGCONT to all.
void Watcher::await_late_stop(const sys::Ending& ending) {
  starter_.await_signals();
  wait(0);
  while (ending.status() == 0 && timing_.expects_stop()) wait(0.05);
  // A failure cannot wait: Open MPI sends the same two to a rank that calls MPI_Abort. The scheduler will be asked.
  if (timing_.expects_stop()) report_.interference = std::max(report_.interference, Interference::notified);
}

std::vector<int> Watcher::helpers() const { return monitor_ ? monitor_->helpers() : std::vector<int>{}; }

/// The starter ends whatever is left of a rank as soon as we exit.
sys::Ending Watcher::finish_leftovers(sys::Leftovers& leftovers, const sys::Ending& ending) {
  const auto pause = [this](double seconds) {
    wait(seconds);
    return !timing_.has_stop();
  };
  const auto fault = leftovers.finish(pause, ending.status() == 0 && !timing_.has_stop());
  // A failure must be reported before the starter stops us, and ends the step in any case.
  if (receiver_ && ending.status() == 0) receiver_->finish(pause);
  if (terminal_) terminal_->pump();
  if (terminal_) link_.release_terminal();
  if (!fault || timing_.has_stop()) return ending;
  sys::write_all(2, fmt::format("launch: error: rank {} {}\n", report_.rank, fault->text));
  return ending.status() == 0 ? sys::Ending{.code = fault->status} : ending;
}

void Watcher::wait(double seconds) {
  std::vector<int> fds = terminal_ ? terminal_->fds() : std::vector<int>{};
  fds.push_back(signals_.fd());
  for (const int fd : guard_ ? guard_->fds() : std::vector<int>{}) fds.push_back(fd);
  for (const int fd : monitor_ ? monitor_->fds() : std::vector<int>{}) fds.push_back(fd);
  for (const int fd : relay_ ? relay_->fds() : std::vector<int>{}) fds.push_back(fd);
  if (receiver_) fds.push_back(receiver_->fd());
  if (receiver_) seconds = shorter_wait(seconds, receiver_->patience_seconds());
  if (guard_) seconds = shorter_wait(seconds, guard_->patience_seconds());
  const double began = sys::steady_seconds();
  if (seconds != 0) sys::wait_to_read(fds, terminal_ && terminal_->has_backlog() ? 0.02 : seconds);
  const double waited_seconds = sys::steady_seconds() - began;
  if (terminal_) terminal_->pump();
  if (receiver_) receiver_->pump();
  if (relay_) relay_->pump();
  timing_.look(sys::steady_seconds(), waited_seconds);
  for (const sys::Signal& signal : signals_.take_waiting()) notice(signal);
  if (guard_) report_.lone_mpi = guard_->check();
  if (report_.lone_mpi.family == MpiFamily::none) return;
  children_.kill();
  guard_.reset();
}

void Watcher::notice(const sys::Signal& signal) {
  clock_.notice(signal);
  if (signal.number == SIGCHLD || signal.number == SIGPIPE) return;
  if (children_.any_running() && !terminal_) missed_signals_.pass_on(signal, pid_);
  // A script may signal its own process group, as `kill 0` does.
  if (signal.sender == pid_) return;
  if (signal.number == SIGCONT) {
    timing_.notice_continue(sys::steady_seconds());
  } else {
    report_.interference =
        std::max(report_.interference, signal.ends_ranks() ? Interference::asked : Interference::notified);
    // On its terminal the program is in a session of its own, which a signal to our process group misses.
    if (terminal_) children_.signal_child(pid_, signal.number);
  }
  if (signal.ends_ranks() && monitor_) monitor_->hurry();
  if (signal.ends_ranks()) timing_.notice_stop(sys::steady_seconds());
  if (signal.ends_ranks() && setup_.temporary_binary) sys::remove_tree(sys::real_path("/proc/self/exe"));

  if (timing_.came_together()) report_.interference = Interference::forced;
}

int Watcher::end_as(const sys::Ending& ending, int stay_seconds) {
  if (!own_session_.empty()) sys::remove_tree(own_session_);
  // Open MPI removes it unless it is cut short, and the other ranks are about to be.
  if (!steps_session_.empty() && ending.status() != 0 && !report_.warned) sys::remove_tree(steps_session_);
  report_.status = ending.status();
  report_.host = sys::host_name();
  if (ending.signal != 0) report_.signal = sys::signal_name(ending.signal);
  const bool ends_step = !setup_.check.is_independent || ending.status() > exit_status::signal_base;
  const bool is_delivered = link_.deliver(report_, measurements_, ends_step);
  // Told of a failure, the starter would end the ranks that are still saving. The driver has our report.
  if (ending.status() == 0 || (report_.warned && report_.failed_by_itself() && is_delivered)) return 0;
  if (!ends_step && is_delivered) return 0;
  const double leave_at = sys::steady_seconds() + stay_seconds;
  while (!timing_.has_stop() && sys::steady_seconds() < leave_at) wait(0.1);
  if (abort_request_ && report_.failed_by_itself()) abort_later(*abort_request_);
  if (abort_command_ && link_.claim_abort()) abort_later(*abort_command_);
  if (ending.signal != 0) sys::die_by(ending.signal);
  if (abort_request_) sys::die_by(SIGKILL);
  return ending.status();
}

}  // namespace launch
