#include "launch/sys/process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <map>

#include "launch/sys/host.hpp"
#include "launch/sys/signals.hpp"

namespace launch::sys {
namespace {

constexpr const char* out_of_resources = "run fewer ranks, or raise the limits that ulimit -a shows";

std::optional<rlimit> inherited_file_limit;

/// The id is 0 where no child has ended yet, and negative where there is none.
Ending collect(int pid, int options) {
  int status = 0;
  rusage usage{};
  const int ended = static_cast<int>(TEMP_FAILURE_RETRY(wait4(pid, &status, options, &usage)));
  if (ended <= 0) return {ended, exit_status::failed};
  const auto seconds = [](const timeval& time) {
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
  };
  return {ended, WIFEXITED(status) ? WEXITSTATUS(status) : 0, WIFSIGNALED(status) ? WTERMSIG(status) : 0,
          seconds(usage.ru_utime) + seconds(usage.ru_stime), usage.ru_maxrss};
}

/// The fields of /proc/PID/stat from the state on, which is the third. The name before it may hold anything.
Words stat_fields(const std::string& pid) {
  const std::string stat = try_read("/proc/" + pid + "/stat").value_or("");
  return split_on_space(std::string_view(stat).substr(stat.rfind(')') + 1));
}

/// Parents first. `visit` says whether to go on to a process's children.
void visit_descendants(int root, const std::function<bool(int)>& visit) {
  std::multimap<std::int64_t, int> children;
  for (const auto& name : list_directory("/proc")) {
    const Words fields = decimal(name) ? stat_fields(name) : Words{};
    if (fields.size() > 1) children.emplace(decimal(fields[1]).value_or(0), static_cast<int>(*decimal(name)));
  }
  std::vector<int> family = {root};
  for (std::size_t i = 0; i < family.size(); ++i) {
    for (auto child = children.find(family[i]); child != children.end(); child = children.find(family[i])) {
      if (visit(child->second)) family.push_back(child->second);
      children.erase(child);
    }
  }
}

std::optional<Channel> open_terminal() {
  Descriptor master(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK));
  if (!master || unlockpt(master.get()) != 0) return std::nullopt;
  Descriptor slave(open(ptsname(master.get()), O_RDWR | O_NOCTTY | O_CLOEXEC));
  termios mode{};
  if (!slave || tcgetattr(slave.get(), &mode) != 0) return std::nullopt;
  cfmakeraw(&mode);
  tcsetattr(slave.get(), TCSANOW, &mode);
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0) ioctl(slave.get(), TIOCSWINSZ, &size);
  return Channel{std::move(master), std::move(slave)};
}

/// A program's words, made ready so that starting it allocates nothing.
class Program {
 public:
  explicit Program(const Words& argv) : here_(argv[0].empty() || contains(argv[0], "/") ? "" : "./" + argv[0]) {
    for (const auto& word : argv) words_.push_back(const_cast<char*>(word.c_str()));
    words_.push_back(nullptr);
  }

  /// Returns only on failure.
  void exec() const {
    execvp(words_[0], words_.data());
    // As mpirun and srun do, look in the working directory last.
    if (errno == ENOENT && !here_.empty()) execvp(here_.c_str(), words_.data());
  }

 private:
  std::string here_;
  std::vector<char*> words_;
};

Error cannot_run(const std::string& name) {
  const bool missing = errno == ENOENT || errno == ENOTDIR;
  return system_error(
      "run " + in_quotes(name),
      missing ? "check its name, PATH and any #! line" : "check that it is an executable for this machine",
      missing ? exit_status::not_found : exit_status::not_executable);
}

/// Undoes, in a child, what we did to our signals and limits.
void restore_defaults() {
  // A shell starts background commands with these two ignored, which would keep us from passing them on.
  signal(SIGINT, SIG_DFL);
  signal(SIGQUIT, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  if (inherited_file_limit) setrlimit(RLIMIT_NOFILE, &*inherited_file_limit);
}

void redirect(const Streams& streams) {
  if (streams.input >= 0) dup2(streams.input, STDIN_FILENO);
  if (streams.output >= 0) dup2(streams.output, STDOUT_FILENO);
  if (streams.errors >= 0) dup2(streams.errors, STDERR_FILENO);
}

[[noreturn]] void become(const Command& command, const Streams& streams) {
  try {
    redirect(streams);
    if (!command.directory.empty() && chdir(command.directory.c_str()) != 0) {
      throw system_error("enter " + command.directory, "", exit_status::failed);
    }
    if (!command.input_file.empty() && dup2(open_to_read(command.input_file).get(), STDIN_FILENO) < 0) {
      throw system_error("read " + command.input_file, "", exit_status::failed);
    }
    change_environment(command.env);
    exec(command.argv);
  } catch (const Error& error) {
    write_all(STDERR_FILENO, fmt::format("launch: {}\n", error.what()));
    _exit(error.status());
  }
}

}  // namespace

Channel open_channel(bool terminal) {
  if (auto channel = terminal ? open_terminal() : std::nullopt) return std::move(*channel);
  int ends[2];  // NOLINT(modernize-avoid-c-arrays)
  if (pipe2(ends, O_CLOEXEC) != 0) throw system_error("open a pipe", out_of_resources, exit_status::failed);
  fcntl(ends[0], F_SETFL, O_NONBLOCK);
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

int fork_process() {
  const int pid = fork();
  if (pid < 0) throw system_error("start a process", out_of_resources, exit_status::failed);
  if (pid == 0) restore_defaults();
  return pid;
}

void exec(const Words& argv) {
  Program(argv).exec();
  throw cannot_run(argv[0]);
}

int spawn_tied(const Words& argv, const Streams& streams) {
  const Program program(argv);
  const int parent = getpid();
  volatile int reason = 0;
  // Every rank starts this way, and fork would add a fifth to its cost. posix_spawn cannot tie a child to its parent.
  const int pid = vfork();
  if (pid == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    restore_defaults();
    redirect(streams);
    if (getppid() == parent) program.exec();
    reason = errno;
    _exit(exit_status::failed);
  }
  if (pid < 0) throw system_error("start a process", out_of_resources, exit_status::failed);
  errno = reason;
  if (errno != 0) throw cannot_run(argv[0]);
  return pid;
}

int spawn(const Command& command, const Streams& streams) {
  const int pid = fork_process();
  if (pid == 0) become(command, streams);
  return pid;
}

Ending wait_for(int pid) { return collect(pid, 0); }

void leave(int status) { _exit(status); }

std::optional<Ending> reap(bool* none_left) {
  const Ending ending = collect(-1, WNOHANG);
  if (none_left != nullptr) *none_left = ending.pid < 0;
  return ending.pid > 0 ? std::optional(ending) : std::nullopt;
}

Reply capture(const Command& command, double seconds) {
  signal(SIGCHLD, SIG_DFL);
  Channel output = open_channel();
  Channel errors = open_channel();
  const int pid = spawn(command, {open_to_read("/dev/null").get(), output.writer.get(), errors.writer.get()});
  output.writer = {};
  errors.writer = {};

  Reply reply;
  std::vector<int> fds = {output.reader.get(), errors.reader.get()};
  std::string buffer;
  const double deadline = steady_seconds() + seconds;
  while (fds[0] >= 0 || fds[1] >= 0) {
    const double left = deadline - steady_seconds();
    if (left <= 0) {
      kill(pid, SIGKILL);
      wait_for(pid);
      reply.errors += fmt::format("{} did not answer within {} s", command.argv[0], seconds);
      reply.status = exit_status::time_limit;
      return reply;
    }
    for (const int stream : wait_to_read(fds, left)) {
      const std::string_view bytes = read_some(fds[stream], buffer);
      (stream == 0 ? reply.output : reply.errors) += bytes;
      if (bytes.empty()) fds[stream] = -1;
    }
  }
  reply.status = wait_for(pid).status();
  return reply;
}

void adopt_orphans() { prctl(PR_SET_CHILD_SUBREAPER, 1); }

void signal_descendants(int signal) {
  visit_descendants(getpid(), [&](int pid) { return kill(pid, signal), true; });
}

void signal_handlers(int child, int signal) {
  constexpr std::size_t caught_field = 31;
  bool was_sent = false;
  visit_descendants(getpid(), [&](int pid) {
    const Words fields = stat_fields(std::to_string(pid));
    const bool catches =
        fields.size() > caught_field && (decimal(fields[caught_field]).value_or(0) >> (signal - 1) & 1) != 0;
    if (catches) was_sent = kill(pid, signal) == 0 || was_sent;
    return !catches;
  });
  if (!was_sent) kill(child, signal);
}

void leave_process_group() { setpgid(0, 0); }

void allow_many_files() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  inherited_file_limit = limit;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

int own_pid() { return getpid(); }

std::int64_t start_ticks(int pid) {
  constexpr std::size_t start_field = 19;
  const Words fields = stat_fields(std::to_string(pid));
  return fields.size() > start_field && fields[0] != "Z" ? decimal(fields[start_field]).value_or(0) : 0;
}

bool send_signal(int pid, int signal) { return pid > 0 && kill(pid, signal) == 0; }

}  // namespace launch::sys
