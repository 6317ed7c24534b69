#include "drive/step_processes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <set>
#include <utility>

#include "base/limits.hpp"
#include "base/line_buffer.hpp"
#include "drive/paced_input.hpp"
#include "model/rank_setup.hpp"
#include "model/wrapper_flags.hpp"
#include "record/report_filter.hpp"
#include "record/reports.hpp"
#include "sys/children.hpp"
#include "sys/descendants.hpp"
#include "sys/host.hpp"
#include "sys/process.hpp"
#include "sys/process_facts.hpp"
#include "sys/signal_witness.hpp"
#include "sys/terminal.hpp"

namespace launch {
namespace {

/// One output of a rank or of the starter.
struct OutputSource {
  sys::Channel channel;  ///< We keep the writing end too, for ranks to open through /proc.
  int stream = 1;
  std::optional<LineBuffer> lines;
  std::optional<ReportFilter> filter;
  double held_since = 0;

  bool is_holding() const { return (lines && lines->is_holding()) || (filter && filter->is_holding()); }
};

/// We need four open files for each local rank, and Open MPI about as many. Short of them, it hangs.
void allow_files_for(int local_ranks) {
  const std::int64_t files = 64 + 6 * std::int64_t{local_ranks};
  if (!sys::allow_open_files(files + files / 2) && !sys::allow_open_files(files) && local_ranks > 8) {
    throw Error(fmt::format("{} need about {} open files, and the hard limit is lower",
                            count_of(local_ranks, "local rank"), files),
                "run fewer ranks, or raise ulimit -Hn", exit_status::failed);
  }
}

class StepRun {
 public:
  StepRun(const StepProcesses& step, StepSignals& signals)
      : step_(step), signals_(signals), is_watched_(sys::is_terminal(1) || sys::is_terminal(2)) {
    allow_files_for(step.local_ranks);
    if (step.input_window_bytes > 0) input_.emplace(step.input_window_bytes);
    if (!step.log.empty()) log_ = sys::open_to_append(step.log);
    if (!step.log.empty() && !log_) lose_log();
    if (step.local_ranks > 0 && !step.report_mark.empty()) reports_ = sys::open_channel();
    // One process whose output needs no work writes straight to ours.
    if (step.copies == 1 && !step.label && step.log.empty()) return;
    const bool cuts_lines = step.local_ranks > 1 || step.label;
    for (int rank = 0; rank < step.local_ranks; ++rank) {
      const bool waits = cuts_lines && !(rank == 0 && step.has_terminal);
      add_sources(waits ? std::optional(LineBuffer(step.label ? fmt::format("{}: ", rank) : "")) : std::nullopt, false);
    }
    if (step.copies == 0) add_sources(std::nullopt, !step.report_mark.empty());
  }

  StepEnding run() {
    // Whoever ended the job while the step was being prepared has found none of its processes to signal.
    signals_.poll();
    if (signals_.told_to_stop()) return {.status = exit_status::cancelled};
    std::optional<sys::TerminalMode> mode;
    if (step_.has_terminal) mode.emplace().pass_keys();
    if (step_.may_miss_stop) witness_.emplace();
    try {
      start();
    } catch (const Error&) {
      children_.kill();
      throw;
    }
    if (sys::has_pending_end()) take_early_stop();
    std::vector<int> fds = fds_to_watch();
    while (children_.any_running()) {
      pass_data_on(fds);
      signals_.poll();
      if (signals_.told_to_stop()) pass_stop_on(signals_.stop_signal());
      // From here on, Ctrl-C cancels the run again.
      if (mode && contains(ending_.reports, terminal_closed_line)) mode.reset();
      reap();
      if (is_watched_) show_prompts();
      if (step_.tick) step_.tick();
      if (step_.wants_end && !children_.is_ending() && step_.wants_end()) stop();
    }
    for (auto& source : sources_) drain(source);
    take_reports();
    return std::move(ending_);
  }

 private:
  /// The sources, the reports, the signals, and last a place for the input.
  std::vector<int> fds_to_watch() const {
    std::vector<int> fds;
    for (const auto& source : sources_) fds.push_back(source.channel.reader.get());
    fds.insert(fds.end(), {reports_.reader.get(), signals_.fd(), -1});
    return fds;
  }

  /// Waits a tick at most for output, reports or input, and takes what has come.
  void pass_data_on(std::vector<int>& fds) {
    if (input_) fds.back() = input_->fd();
    const double seconds = children_.longest_wait(is_watched_ ? 0.1 : step_.tick_seconds);
    for (const int ready : sys::wait_to_read(fds, seconds)) {
      if (ready < size_of(sources_)) forward(sources_[ready]);
      if (ready == size_of(sources_)) take_reports();
      if (input_ && ready == size_of(fds) - 1) input_->copy();
    }
  }

  /// A process that a rank left behind may write for ever, so this takes no more than a pipe can hold.
  void drain(OutputSource& source) {
    constexpr std::size_t most_bytes = 1 << 20;
    for (std::size_t taken = 0; taken < most_bytes;) {
      const std::size_t bytes = forward(source);
      if (bytes == 0) break;
      taken += bytes;
    }
    flush(source);
  }

  void add_sources(const std::optional<LineBuffer>& lines, bool may_have_reports) {
    for (const int stream : {1, 2}) {
      sources_.push_back({sys::open_channel(sys::is_terminal(stream)), stream, lines});
      if (may_have_reports) sources_.back().filter.emplace(step_.report_mark, step_.label);
    }
  }

  void start() {
    const sys::Descriptor nothing = sys::open_to_read("/dev/null");
    const auto streams_of = [&](int pair, bool reads) {
      const auto writer = [&](int stream) {
        return sources_.empty() ? -1 : sources_[2 * pair + stream - 1].channel.writer.get();
      };
      const int input = input_ ? input_->starters_input() : -1;
      return sys::Streams{reads && step_.gives_input ? input : nothing.get(), writer(1), writer(2)};
    };
    Command command = step_.command;
    Words writers;
    for (int i = 0; step_.copies == 0 && i < 2 * step_.local_ranks; ++i)
      writers.push_back(std::to_string(sources_[i].channel.writer.get()));
    command.env.unset.emplace_back(collector_variable);
    if (step_.local_ranks > 0) {
      command.env.set[collector_variable] = fmt::format(
          "{}:{}:{}", sys::own_pid(), reports_.writer ? std::to_string(reports_.writer.get()) : "", join(writers, ","));
    }
    if (step_.copies == 0) children_.spawn(command, streams_of(step_.local_ranks, true));
    for (int rank = 0; rank < step_.copies; ++rank) {
      if (step_.copies > 1) {
        command.env.set["LAUNCH_RANK"] = command.env.set["LAUNCH_LOCAL_RANK"] = std::to_string(rank);
        command.env.set["LAUNCH_SIZE"] = command.env.set["LAUNCH_LOCAL_SIZE"] = std::to_string(step_.copies);
      }
      children_.spawn(command, streams_of(rank, rank == 0));
    }
  }

  /// It came while the processes were being started, so it has missed some, whoever else was signalled.
  void take_early_stop() {
    if (!step_.may_miss_stop) return children_.signal(SIGTERM);
    has_taken_stop_ = true;
    has_stop_missed_ranks_ = true;
  }

  /// The signal goes to the watchers and not to mpirun, which would kill the ranks a second later, or in Open MPI 5.0.7
  /// exit and leave them running. Each gets it only once, since the driver repeats the scheduler's.
  void pass_stop_on(const sys::Signal& signal) {
    if (!std::exchange(has_taken_stop_, true)) {
      has_stop_missed_ranks_ = signal.is_passed_on || (witness_ && witness_->has_missed(signal.number));
    }
    if (!has_stop_missed_ranks_ || sys::steady_seconds() < next_look_for_watchers_) return;

    const auto is_watcher = [](int pid) { return is_watcher_command(sys::arguments_of(pid)); };
    for (const int pid : sys::topmost_processes(children_.running(), is_watcher)) {
      if (stopped_watchers_.insert(pid).second) sys::pass_signal_on(pid, signal.number);
    }
    // Some ranks may have yet to start.
    next_look_for_watchers_ = sys::steady_seconds() + step_.tick_seconds;
  }

  /// A starter needs a moment to pass the signal on, and then waits for any node that does not answer.
  void stop() {
    constexpr double grace_seconds = 5;
    children_.end(SIGTERM, grace_seconds);
  }

  /// The first of our processes to fail gives the step its status, and ends the others.
  void reap() {
    constexpr double grace_seconds = 2;
    while (const auto ending = children_.reap_own()) {
      if (ending->status() == 0 || ending_.status != 0) continue;
      ending_.status = ending->status();
      if (signals_.told_to_stop()) {
        // A signal from outside has reached every rank already, and each may be busy with it.
        const bool is_schedulers = step_.may_miss_stop || signals_.stop_signal().is_passed_on;
        children_.end(0, is_schedulers ? limits::saving_seconds : 5 * grace_seconds);
      } else {
        children_.end(SIGTERM, grace_seconds);
      }
    }
  }

  void take_reports() {
    for (std::string_view bytes = "-"; reports_.reader && !bytes.empty();)
      piped_ += bytes = sys::read_some(reports_.reader.get(), buffer_);
    sort_reports(piped_);
  }

  /// Takes the whole lines out of `text`.
  void sort_reports(std::string& text) {
    std::size_t start = 0;
    for (auto end = text.find('\n'); end != std::string::npos; end = text.find('\n', start)) {
      const std::string_view line = std::string_view(text).substr(start, end + 1 - start);
      const bool is_taken = (input_ && input_->take_receipt(line)) || (step_.take_report && step_.take_report(line));
      if (!is_taken) ending_.reports += line;
      start = end + 1;
    }
    text.erase(0, start);
  }

  std::size_t forward(OutputSource& source) {
    if (source.filter) take_reports();
    const std::string_view bytes = sys::read_some(source.channel.reader.get(), buffer_);
    const std::string_view ready = source.lines    ? source.lines->add(bytes)
                                   : source.filter ? source.filter->add(bytes, streamed_)
                                                   : bytes;
    sort_reports(streamed_);
    if (step_.on_held_output && source.lines && ready.empty() && !bytes.empty()) step_.on_held_output();
    for (const auto& text : step_.sought)
      ending_.has_sought = ending_.has_sought || (source.stream == 2 && contains(ready, text));
    // A starter says at length that a rank has failed, which would mislead where the step starts again.
    if (!source.filter || step_.local_ranks == 0 || !contains(ending_.reports, lone_mpi_mark))
      write(source.stream, ready);
    if (is_watched_ && !bytes.empty()) source.held_since = sys::steady_seconds();
    return bytes.size();
  }

  /// Someone at a terminal has to see a prompt, though it ends no line.
  void show_prompts() {
    const double patience_seconds = step_.has_terminal ? 0.02 : 0.5;
    const double now = sys::steady_seconds();
    for (auto& source : sources_) {
      if (source.is_holding() && now > source.held_since + patience_seconds) flush(source);
    }
  }

  void flush(OutputSource& source) {
    write(source.stream, source.lines ? source.lines->flush() : source.filter ? source.filter->flush() : "");
  }

  void write(int stream, std::string_view bytes) {
    if (log_ && !sys::write_all(log_.get(), bytes)) lose_log();
    if (!sys::write_all(stream, bytes) && ending_.lost_output.empty()) ending_.lost_output = std::strerror(errno);
  }

  void lose_log() {
    sys::write_all(2, fmt::format("launch: warning: cannot write {}: {}\n", step_.log, std::strerror(errno)));
    log_ = {};
  }

  const StepProcesses& step_;
  StepSignals& signals_;
  bool is_watched_;
  std::vector<OutputSource> sources_;  ///< Two for each local rank, and then the starter's two.
  sys::Channel reports_;
  std::optional<PacedInput> input_;
  sys::Descriptor log_;
  sys::Children children_{sys::Children::Reach::trees, sys::program_patience_seconds};
  std::optional<sys::SignalWitness> witness_;
  bool has_taken_stop_ = false;
  bool has_stop_missed_ranks_ = false;
  std::set<int> stopped_watchers_;
  double next_look_for_watchers_ = 0;
  StepEnding ending_;
  std::string buffer_;
  std::string piped_, streamed_;  ///< Reports that are not sorted yet.
};

}  // namespace

void StepSignals::poll(double seconds) {
  for (auto signal = queue_.next(seconds); signal; signal = queue_.next()) {
    clock_.notice(*signal);
    if (!told_to_stop() && signal->ends_ranks()) stop_signal_ = *signal;
  }
  clock_.now();
}

StepEnding run_processes(const StepProcesses& step, StepSignals& signals) { return StepRun(step, signals).run(); }

}  // namespace launch
