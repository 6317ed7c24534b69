#include "remote/served_command.hpp"
#include <array>
#include <csignal>
#include "remote/served_runs.hpp"
#include "sys/children.hpp"
#include "sys/host.hpp"
#include "sys/session.hpp"
#include "sys/signals.hpp"
#include "sys/streams.hpp"

namespace launch {
namespace {

sys::Channel channel_like(sys::TerminalSize size) {
  std::optional<sys::Channel> terminal = size.columns > 0 ? sys::open_raw_terminal(size) : std::nullopt;
  return terminal ? std::move(*terminal) : sys::open_channel();
}

class CommandRelay {
 public:
  CommandRelay(Link& link, const RunIndex& index, const ServedCommand& command)
      : link_(link),
        index_(index),
        command_(command),
        runs_(command.runs),
        outputs_{channel_like(command.remote.output_size), channel_like(command.remote.errors_size)} {}

  int run() {
    start();
    std::optional<sys::Ending> ending;
    while (!(ending = children_.reap(pid_))) {
      wait();
      with_link([&] { serve_client(); });
      pass_output();
      if (sys::steady_seconds() >= next_look_) look_at_runs();
      if (is_lost_ && !has_stopped_it_) act_on_loss();
    }
    // A daemon that the job has left may go on writing.
    constexpr int most_last_reads = 100;
    for (int turn = 0; turn < most_last_reads; ++turn) {
      if (!pass_output()) break;
    }
    look_at_runs();
    if (is_lost_) throw LinkLost();
    return ending->status();
  }

 private:
  void start() {
    sys::Descriptor input = sys::open_to_read(command_.input_file.empty() ? "/dev/null" : command_.input_file);
    if (command_.remote.input == RemoteCommand::Input::pipe) {
      sys::Channel pipe = sys::open_channel();
      input = std::move(pipe.reader);
      input_ = std::move(pipe.writer);
      sys::set_blocking(input.get(), true);
      sys::set_blocking(input_.get(), false);
    }
    pid_ = children_.fork([&] {
      sys::start_own_session();
      sys::redirect(
          {input.get(), outputs_[0].writer.get(), outputs_.at(command_.remote.has_one_output ? 0 : 1).writer.get()});
      sys::close_other_descriptors();
      return command_.run();
    });
    for (sys::Channel& output : outputs_) output.writer = {};
  }

  void wait() {
    const int client = is_lost_ ? -1 : link_.input_fd();
    const double seconds = unwritten_input_.empty() ? 0.1 : 0.005;
    sys::wait_to_read({signals_.fd(), client, outputs_[0].reader.get(), outputs_[1].reader.get()}, seconds);
    while (signals_.next()) continue;
  }

  template <typename Use>
  void with_link(Use use) {
    if (is_lost_) return;
    try {
      use();
      link_.flush();
    } catch (const Error&) {
      // The input stays open, since its end would make a part of it pass for the whole.
      is_lost_ = true;
      link_.close();
    }
  }

  void serve_client() {
    while (const std::optional<Message> message = link_.next()) {
      if (message->kind == "signal") pass_signal(static_cast<int>(message->number(0)), message->number(1) != 0);
      if (message->kind != "input") continue;
      has_asked_for_input_ = false;
      unwritten_input_ = message->word(0);
      has_had_input_ = true;
      if (unwritten_input_.empty()) input_ = {};
    }
    if (link_.silent_seconds() > link_patience_seconds) throw LinkLost();
    if (!input_) return;
    if (sys::await_last_reader(input_.get(), false)) {
      input_ = {};
      unwritten_input_.clear();
      return;
    }
    unwritten_input_.erase(0, sys::write_some(input_.get(), unwritten_input_));
    if (!unwritten_input_.empty() || has_asked_for_input_) return;
    has_asked_for_input_ = true;
    link_.send("more");
  }

  /// To the command, we are a program that means to end the job, unless the signal is SIGHUP.
  void pass_signal(int number, bool ends_job) {
    look_at_runs();
    const bool is_as_sent = ends_job || holds_job() || command_.new_snapshot.empty();
    children_.signal_child(pid_, is_as_sent ? number : SIGHUP);
  }

  bool holds_job() const { return new_run_ && !new_run_->batch; }

  /// Whether there was any.
  bool pass_output() {
    bool had_any = false;
    for (int stream = 1; stream <= 2; ++stream) {
      sys::Descriptor& reader = outputs_.at(stream - 1).reader;
      if (!reader) continue;
      errno = 0;
      const std::string_view bytes = sys::read_some(reader.get(), buffer_);
      if (bytes.empty() && errno != EAGAIN) reader = {};
      if (bytes.empty()) continue;
      had_any = true;
      // Its first words about the new run say that the run has an id.
      if (!command_.new_snapshot.empty() && !is_recorded_) look_at_runs();
      with_link([&] { link_.send("out", {std::to_string(stream), buffer_}); });
    }
    return had_any;
  }

  void look_at_runs() {
    const bool is_awaited = !command_.new_snapshot.empty() && !is_recorded_;
    if (is_awaited && !new_run_) new_run_ = run_with_snapshot(index_.later_than(started_), command_.new_snapshot);
    if (new_run_) tell_state(*new_run_);
    for (Record& run : runs_) tell_state(run);
    if (is_awaited && new_run_ && !new_run_->job.id.empty()) {
      is_recorded_ = true;
      command_.starting->reset();
    } else if (is_awaited) {
      (*command_.starting)->renew();
    }
    next_look_ = sys::steady_seconds() + (is_awaited ? 0.2 : 2);
  }

  void tell_state(Record& run) {
    run = index_.reload(run);
    const RemoteState state = state_of_served(run);
    if (told_[run.key] == state) return;
    told_[run.key] = state;
    with_link([&] { link_.send("state", words_of_state(state)); });
  }

  void act_on_loss() {
    const bool only_follows = command_.new_snapshot.empty() || (is_recorded_ && !holds_job());
    // A job that has had a part of its input would wait for the rest for ever.
    const bool lacks_input = holds_job() && input_ && has_had_input_;
    if (!only_follows && !lacks_input) return;
    has_stopped_it_ = true;
    children_.signal_child(pid_, only_follows ? SIGHUP : SIGTERM);
  }

  Link& link_;
  const RunIndex& index_;
  const ServedCommand& command_;
  std::vector<Record> runs_;
  std::array<sys::Channel, 2> outputs_;
  sys::SignalQueue signals_{{SIGCHLD}};
  sys::Children children_{sys::Children::Reach::children};
  int pid_ = 0;
  const Record started_{.key = RunIndex::new_record("").key};
  std::optional<Record> new_run_;
  std::map<std::string, RemoteState> told_;
  sys::Descriptor input_;
  std::string unwritten_input_, buffer_;
  double next_look_ = 0;
  bool has_asked_for_input_ = false;
  bool has_had_input_ = false;
  bool is_recorded_ = false;
  bool is_lost_ = false;
  bool has_stopped_it_ = false;
};

}  // namespace

int relay_command(Link& link, const RunIndex& index, const ServedCommand& command) {
  return CommandRelay(link, index, command).run();
}

}  // namespace launch
