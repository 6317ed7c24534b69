#include "remote/client.hpp"
#include <fmt/core.h>
#include <csignal>
#include <cstring>
#include "remote/connection.hpp"
#include "remote/transfer.hpp"
#include "remote/which_run.hpp"
#include "sys/caller.hpp"
#include "sys/host.hpp"
#include "sys/log.hpp"
#include "sys/process.hpp"
#include "sys/streams.hpp"

namespace launch {
namespace {

sys::TerminalSize size_if_terminal(int fd) {
  if (!sys::is_terminal(fd) || value_of(sys::current_environment(), "TERM") == "dumb") return {};
  return {sys::terminal_size(fd).rows, sys::terminal_columns(fd)};
}

/// Removes a snapshot that has got no run. Its files stay in the store, for the next try.
class UnsentSnapshot {
 public:
  explicit UnsentSnapshot(std::string directory) : directory_(std::move(directory)) {}
  UnsentSnapshot(const UnsentSnapshot&) = delete;
  UnsentSnapshot& operator=(const UnsentSnapshot&) = delete;
  ~UnsentSnapshot() {
    if (!directory_.empty() && snapshot_owner(directory_).empty()) remove_snapshot(directory_);
  }

 private:
  std::string directory_;
};

class Client {
 public:
  Client(Errand& errand, const SentRuns& sent)
      : errand_(errand), sent_(sent), connection_(errand.host, errand.node_binary), link_(connection_.link()) {}

  int run() {
    try {
      if (errand_.snapshot) send_code();
    } catch (const LinkLost&) {
      throw connection_.loss("so nothing was submitted");
    }
    if (errand_.snapshot) remember_new_run();
    try {
      start_command();
      return follow_command();
    } catch (const LinkLost&) {
      return say_what_goes_on();
    }
  }

 private:
  void send_code() {
    places_ = send_snapshot(link_, errand_.host, *errand_.snapshot, errand_.remote_directory, errand_.expected_there);
    if (!places_.lacking.empty()) refuse_without(places_.lacking);
    send_attachments(link_, errand_.input);
    link_.flush();
    if (sys::has_stop_signal()) throw LinkLost();
  }

  /// A later job there may have removed them, or the site has. Only the user can tell whether this one needs them.
  void refuse_without(const Words& names) const {
    PulledFiles pulled = sent_.pulled_files(errand_.snapshot->root, errand_.host);
    for (const std::string& name : names) pulled.forget(name);
    pulled.save();
    throw Error(fmt::format("{} no longer has {} that you pulled, such as {}, so nothing was submitted", errand_.host,
                            count_of(size_of(names), "file"), in_quotes(names.front())),
                "run the command again, which sends yours; or first remove those that the job should not see");
  }

  /// Before the server may start it, so that it can be asked about whatever happens next.
  void remember_new_run() {
    const Snapshot& snapshot = *errand_.snapshot;
    new_snapshot_ = base_name(snapshot.directory);
    errand_.runs.push_back({.key = SentRuns::new_key(),
                            .host = errand_.host,
                            .node_binary = errand_.node_binary,
                            .root = snapshot.root,
                            .working_directory = snapshot.working_directory,
                            .remote_root = places_.root,
                            .remote_snapshot = places_.snapshot,
                            .program = errand_.program,
                            .last = {.snapshot = new_snapshot_}});
    sent_.save(errand_.runs.back());
  }

  void start_command() {
    RemoteCommand& command = errand_.command;
    command.host = errand_.host;
    command.has_one_output = sys::is_same_stream(1, 2);
    command.input = errand_.input.input;
    command.wants_drawing = !errand_.drawing_file.empty();
    command.has_own_binary = connection_.runs_node_binary();
    command.output_size = size_if_terminal(1);
    command.errors_size = size_if_terminal(2);
    link_.keep_waiting = [this](double /*silent_seconds*/) { return !sys::has_stop_signal() || is_patient(); };
    link_.send("run", words_of_command(command));
    link_.flush();
    // Make and Python's shell=True signal only the sh that stands between them and us.
    if (caller_.is_waiting_shell && errand_.snapshot) sys::stop_with_parent();
  }

  /// After a signal, the other side gets some time to act on it and to say so.
  bool is_patient() const { return signal_ != 0 && sys::steady_seconds() < signalled_at_ + 30; }

  int follow_command() {
    while (true) {
      while (const std::optional<Message> message = link_.next()) {
        if (message->kind == "exit") return conclude_command(*message);
        take(*message);
        attend();
      }
      const int input = wants_input_ && errand_.input.streams ? 0 : -1;
      const std::vector<int> ready = sys::wait_to_read({input, link_.input_fd(), connection_.signals().fd()}, 1);
      if (!ready.empty() && ready.front() == 0) pass_input();
      attend();
    }
  }

  /// Passes on signals, and shows that we are there.
  void attend() {
    while (const std::optional<sys::Signal> signal = connection_.signals().next()) {
      if (!signal->asks_to_stop()) continue;
      // A terminal that has gone is as a lost connection, and so is a second Ctrl-C. GNU timeout sends its signal
      // twice.
      const bool is_repeated = signal_ != 0 && signal->from_terminal;
      const bool is_first = signal_ == 0;
      if (is_first) signal_ = signal->number;
      if (signal->number == SIGHUP || is_repeated) throw LinkLost();
      if (!is_first) continue;
      signalled_at_ = sys::steady_seconds();
      link_.send("signal", {std::to_string(signal_), sys::ends_job_too(caller_, *signal) ? "1" : "0"});
    }
    if (signal_ != 0 && !is_patient()) throw LinkLost();
    if (sys::steady_seconds() > alive_at_ + alive_interval_seconds) {
      alive_at_ = sys::steady_seconds();
      link_.send("alive");
    }
    link_.flush();
  }

  void pass_input() {
    std::string buffer;
    errno = 0;
    if (sys::read_some(0, buffer).empty() && errno != 0) return;
    wants_input_ = false;
    has_open_input_ = !buffer.empty();
    has_sent_all_input_ = buffer.empty();
    link_.send("input", {buffer});
  }

  void take(const Message& message) {
    if (message.kind == "out") {
      show_output(message.number(0) == 1 ? 1 : 2, message.word(1));
    } else if (message.kind == "more") {
      wants_input_ = true;
    } else if (message.kind == "drawing" && !errand_.drawing_file.empty()) {
      sys::write_output(errand_.drawing_file, message.word(0));
    } else if (message.kind == "state" || message.kind == "no-run") {
      take_state(message);
    } else {
      throw protocol_error(message);
    }
  }

  void show_output(int stream, std::string_view bytes) {
    const auto keep_waiting = [&] {
      attend();
      return true;
    };
    if (outlets_.at(stream - 1).write(bytes, keep_waiting) || stream == 2) return;
    output_failure_ = errno != 0 ? errno : EIO;
    // As here, that ends a job which no scheduler holds.
    link_.send("signal", {std::to_string(SIGTERM), "0"});
    link_.flush();
    throw LinkLost();
  }

  void take_state(const Message& message) {
    for (SentRun& run : errand_.runs) {
      if (run.last.snapshot != message.word(0)) continue;
      if (message.kind == "no-run") {
        sent_.forget(run);
        has_lost_run_ = !errand_.may_lack_runs;
        if (has_lost_run_) log::error(missing_run(run));
        return;
      }
      run.last = state_from(message.words);
      try {
        sent_.save(run);
      } catch (const Error& error) {
        log::warning(error.what());  // It can still be found, by its snapshot.
      }
    }
  }

  int conclude_command(const Message& exit) {
    const int status = static_cast<int>(std::min<std::int64_t>(exit.number(0), 255));
    if (!new_snapshot_.empty()) {
      const SentRun& run = errand_.runs.back();
      if (run.last.directory.empty() && exit.number(1) == 0) sent_.forget(run);
      if (run.has_ended())
        log::note(fmt::format("launch pull {} fetches what it wrote on {}", word_for(run), run.host));
    }
    if (status == 0 && has_lost_run_) return exit_status::failed;
    // SIGHUP has stood for ours, to leave the job running.
    return signal_ != 0 && status == exit_status::signal_base + SIGHUP ? exit_status::signal_base + signal_ : status;
  }

  std::string word_for(const SentRun& run) const {
    Words unused;
    return word_among(run, sent_.all(unused));
  }

  std::string fate_of(const SentRun& run) const {
    if (run.last.id.empty()) return "the job may have been submitted, so do not start it again before you have looked";
    const bool is_held_by_launch = run.last.scheduler.empty();
    if (is_held_by_launch && (output_failure_ != 0 || has_open_input_))
      return fmt::format("that ends run {}", run.word());
    if (has_open_input_) return fmt::format("run {} goes on, and fails if it needs the rest of its input", run.word());
    if (is_held_by_launch && errand_.input.input == RemoteCommand::Input::pipe && !has_sent_all_input_)
      return fmt::format("run {} goes on, but waits for ever if it reads its input", run.word());
    return fmt::format("run {} goes on", run.word());
  }

  int say_what_goes_on() {
    std::string why = fmt::format("the connection to {} was lost", errand_.host);
    int status = exit_status::failed;
    if (output_failure_ != 0) {
      why = fmt::format("the output cannot be written: {}", std::strerror(output_failure_));
      if (output_failure_ == EPIPE) status = exit_status::signal_base + SIGPIPE;
    } else if (signal_ != 0) {
      why = fmt::format("{} came, and {} has not answered", sys::signal_name(signal_), errand_.host);
      status = exit_status::signal_base + signal_;
    } else if (const std::optional<Error> said = link_.last_words()) {
      throw Error(*said);
    }
    if (sys::is_terminal(2)) log::aside("\r\033[K");
    if (new_snapshot_.empty())
      throw Error(why + ", so the command may not have been done", "run it again; the runs go on", status);
    const SentRun& run = errand_.runs.back();
    const std::string fact = fate_of(run);
    throw Error(fmt::format("{}; {}", why, fact),
                fmt::format("come back:  launch logs --follow {0}\n  or end it:  launch cancel {0}", word_for(run)),
                status);
  }

  Errand& errand_;
  const SentRuns& sent_;
  const sys::Caller caller_ = sys::find_caller();
  Connection connection_;
  Link& link_;
  std::array<sys::Outlet, 2> outlets_{sys::Outlet(1), sys::Outlet(2)};
  SentPlaces places_;
  std::string new_snapshot_;  ///< The name of that of the last of the errand's runs, if that is new.
  bool has_lost_run_ = false;
  bool wants_input_ = false;
  bool has_open_input_ = false;  ///< A part has been sent, and not yet its end.
  bool has_sent_all_input_ = false;
  int output_failure_ = 0;
  int signal_ = 0;
  double signalled_at_ = 0;
  double alive_at_ = sys::steady_seconds();
};

}  // namespace

int run_errand(Errand errand, const SentRuns& sent) {
  const UnsentSnapshot unsent(errand.snapshot ? errand.snapshot->directory : "");
  for (const SentRun& run : errand.runs) errand.command.runs.push_back(run.remote_snapshot);
  return Client(errand, sent).run();
}

}  // namespace launch
