#include "remote/serve.hpp"
#include <fmt/core.h>
#include <csignal>
#include "base/paths.hpp"
#include "model/snapshot_paths.hpp"
#include "remote/pull.hpp"
#include "remote/served_command.hpp"
#include "remote/served_runs.hpp"
#include "remote/transfer.hpp"
#include "site/own_names.hpp"
#include "snapshot/named_paths.hpp"
#include "snapshot/workspace.hpp"
#include "sys/host.hpp"
#include "sys/log.hpp"
#include "sys/process.hpp"
#include "sys/session.hpp"
#include "sys/signals.hpp"
#include "sys/streams.hpp"

namespace launch {
namespace {

constexpr const char* session_flag = "--session";
constexpr std::string_view session_mark = "\001launch session\002";

/// sshd gives a command the environment of no login, so it lacks the site's modules and SCRATCH. Every shell takes -l
/// alone, and then reads commands; csh takes it in no other way.
void enter_login_environment() {
  constexpr double patience_seconds = 120;
  std::string shell = value_of(sys::current_environment(), "SHELL");
  if (shell.empty()) shell = "/bin/sh";
  const sys::Descriptor script = sys::open_memory_file();
  sys::write_all(script.get(), fmt::format("exec /proc/{}/exe {} {}\n", sys::own_pid(), serve_word, session_flag));
  const Reply reply = sys::capture({.argv = {shell, "-l"}, .input_file = fmt::format("/proc/self/fd/{}", script.get())},
                                   patience_seconds);
  const std::size_t start = reply.output.find(session_mark);
  if (start != std::string::npos &&
      sys::adopt_session(std::string_view(reply.output).substr(start + session_mark.size())))
    return;
  throw Error(fmt::format("the login shell {} ended before it ran our command: {}", shell, trim(reply.errors)),
              "see that its login scripts read no input and do not exit where there is no terminal",
              exit_status::failed);
}

/// What reading the command line needs: the config files, and a batch script that they or the words name.
Words paths_for_reading(const Snapshot& snapshot, const FrozenFiles& files, const std::string& directory,
                        const Words& words) {
  Words paths;
  for (const std::string& word : words) paths.push_back(path_named_by(word, directory, {}));
  for (std::string above = directory; is_within(above, snapshot.root) && above != "/"; above = sys::parent_of(above)) {
    const auto config = files.find(path_in(above, ".launch.toml"));
    if (config == files.end()) continue;
    paths.push_back(config->first);
    for (const TextWord& word : words_in_text(snapshot.store().read_bytes(config->second.id))) {
      paths.push_back(path_named_by(word.text, above, {}));
    }
  }
  return paths;
}

bool is_patient(double silent_seconds) { return silent_seconds < link_patience_seconds; }

class Server {
 public:
  Server(Link& link, const RunRemoteCommand& run) : link_(link), run_(run), index_(sys::current_environment()) {}
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  ~Server() {
    if (snapshot_ && snapshot_owner(snapshot_->directory).empty()) remove_snapshot(snapshot_->directory);
    if (!drawing_.empty()) sys::remove_file(drawing_);
  }

  void run() {
    const Message hello = link_.expect("hello");
    remember_own_name(hello.word(0), hello.word(1), sys::current_environment());
    Message message = link_.receive();
    if (message.kind == "pull") {
      if (const std::optional<Record> record = find_run(message.word(0))) serve_pull(link_, message, *record);
      return;
    }
    if (message.kind == "snapshot") {
      snapshot_ = receive_snapshot(link_, message, sys::current_environment());
      starting_.emplace(snapshot_->file(starting_file));
      Words answer = {snapshot_->root, snapshot_->directory};
      const auto is_lacking = [&](const std::string& name) {
        return sys::file_facts(path_in(snapshot_->root, name)).kind == sys::FileKind::none;
      };
      std::copy_if(message.words.begin() + 4, message.words.end(), std::back_inserter(answer), is_lacking);
      link_.send("ready", answer);
      message = link_.receive();
    }
    for (; message.kind == "attach" && snapshot_; message = link_.receive()) attach(message);
    if (message.kind != "run") throw protocol_error(message);
    run_command(command_from(message));
  }

  void renew() {
    if (starting_) starting_->renew();
  }

 private:
  /// `snapshot` is its directory. The client is told of a run that there is not.
  std::optional<Record> find_run(const std::string& snapshot) {
    std::optional<Record> record = find_served_run(index_, snapshot);
    if (!record) link_.send("no-run", {base_name(snapshot)});
    link_.flush();
    return record;
  }

  /// Gives the verb their directories. The others must not suffer for one that is gone.
  std::vector<Record> find_runs(RemoteCommand& remote) {
    std::vector<Record> runs;
    for (const std::string& snapshot : remote.runs) {
      Words& words = remote.verb_words.value();
      if (const std::optional<Record> record = find_run(snapshot)) {
        std::replace(words.begin(), words.end(), snapshot, record->directory);
        runs.push_back(*record);
      } else {
        std::erase(words, snapshot);
      }
    }
    return runs;
  }

  /// The message names a setting, or stdin, and the file.
  void attach(const Message& message) {
    const std::string path =
        fmt::format("{}/sent/{}/{}", snapshot_->directory, base_name(message.word(0)), base_name(message.word(1)));
    sys::make_directories(sys::parent_of(path));
    sys::NewFile file(path, 0600);
    receive_blocks(link_, [&](std::string_view block) {
      file.write(block);
      renew();
    });
    file.finish();
    attached_[message.word(0)] = path;
  }

  void enter_workspace(RemoteCommand& remote) const {
    const FrozenFiles files = snapshot_->files();
    const std::string directory = plain_path(path_in(snapshot_->root, remote.directory));
    for (std::string& word : remote.words) word = with_own_root(*snapshot_, word);
    preview_workspace(*snapshot_, files, paths_for_reading(*snapshot_, files, directory, remote.words));
    const std::string place = workspace_path(snapshot_->directory, directory);
    sys::make_directories(place);
    sys::enter_directory(place);
  }

  void run_command(RemoteCommand remote) {
    ServedCommand command{.input_file = attached_["stdin"], .starting = &starting_};
    attached_.erase("stdin");
    for (const auto& [setting, path] : attached_) remote.new_flags.push_back(setting + "=" + path);
    if (remote.has_own_binary && snapshot_) remote.new_flags.push_back("node-binary=" + sys::own_path());
    if (remote.wants_drawing) {
      drawing_ = fmt::format("{}/drawing-{}.svg", sys::parent_of(sys::own_path()), sys::random_name());
      remote.new_flags.push_back("svg=" + drawing_);
    }
    command.runs = find_runs(remote);
    if (snapshot_) command.new_snapshot = base_name(snapshot_->directory);
    command.remote = remote;
    command.run = [&] {
      try {
        for (const std::string& assignment : remote.variables)
          sys::change_environment({{split_once(assignment, '=')}, {}});
        if (snapshot_) enter_workspace(remote);
        return run_(remote);
      } catch (const Error& error) {
        log::error(error);
        return error.status();
      }
    };

    // Without a word, the verb would mean the latest run.
    const bool has_lost_all = command.runs.empty() && !remote.runs.empty();
    const int status = has_lost_all ? 0 : relay_command(link_, index_, command);
    if (const std::optional<std::string> svg = sys::try_read(drawing_)) link_.send("drawing", {*svg});
    const bool may_have_run = snapshot_ && !snapshot_owner(snapshot_->directory).empty();
    link_.send("exit", {std::to_string(status), may_have_run ? "1" : "0"});
    link_.flush();
  }

  Link& link_;
  const RunRemoteCommand& run_;
  RunIndex index_;
  std::optional<Snapshot> snapshot_;
  std::optional<sys::Claim> starting_;
  std::map<std::string, std::string> attached_;
  std::string drawing_;
};

}  // namespace

int serve(const Words& words, const RunRemoteCommand& run) {
  if (words == Words{session_flag}) {
    log::result(std::string(session_mark) + sys::session_text());
    return 0;
  }
  const sys::SignalQueue held({SIGPIPE, SIGHUP});
  Link link(sys::adopt_descriptor(sys::keep_across_exec(0)), sys::adopt_descriptor(sys::keep_across_exec(1)));
  // sshd keeps the session open for as long as any of the three is.
  const sys::Descriptor nothing = sys::open_to_write("/dev/null");
  sys::redirect({sys::open_to_read("/dev/null").get(), nothing.get(), nothing.get()});
  try {
    link.send("hello", {protocol_version});
    link.flush();
    enter_login_environment();
    Server server(link, run);
    link.keep_waiting = [&](double silent_seconds) {
      server.renew();
      return is_patient(silent_seconds);
    };
    server.run();
    return 0;
  } catch (const LinkLost&) {
    return exit_status::failed;
  } catch (const Error& error) {
    link.keep_waiting = is_patient;
    link.send_error(Error(fmt::format("on {}: {}", sys::host_name(), error.what()), error.way_out(), error.status()));
    return error.status();
  }
}

}  // namespace launch
