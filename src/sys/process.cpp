#include "sys/process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <ctime>

#include "sys/children.hpp"
#include "sys/files.hpp"
#include "sys/host.hpp"
#include "sys/signals.hpp"
#include "sys/terminal.hpp"

namespace launch::sys {
namespace {

constexpr const char* out_of_resources = "run fewer ranks, or raise the limits that ulimit -a shows";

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

/// Undoes, in a child, what we did to our signals.
void restore_defaults() {
  // A signal that our caller ignored could neither end a rank nor be trapped by its shell. nohup's stays ignored.
  for (const int number : {SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU, SIGPIPE})
    signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

[[noreturn]] void become(const Command& command, const Streams& streams) {
  try {
    redirect(streams);
    exec(command);
  } catch (const Error& error) {
    write_all(STDERR_FILENO, fmt::format("launch: {}\n", error.what()));
    _exit(error.status());
  }
}

/// The two outputs of a captured command.
class CapturedOutput {
 public:
  int writer(int stream) const { return channels_.at(stream - 1).writer.get(); }

  /// Once the command has its own copies.
  void close_writers() {
    for (Channel& channel : channels_) {
      channel.writer = {};
    }
  }

  bool is_open() const { return readers_[0] >= 0 || readers_[1] >= 0; }

  /// Adds to `reply` what comes within `seconds`. False where nothing did, not even the end of a stream.
  bool read(double seconds, Reply& reply) {
    const std::vector<int> ready = wait_to_read(readers_, seconds);
    for (const int position : ready) {
      const std::string_view bytes = read_some(readers_[position], buffer_);
      std::string& text = position == 0 ? reply.output : reply.errors;
      text += bytes;
      if (bytes.empty()) {
        readers_[position] = -1;
      }
    }
    return !ready.empty();
  }

  /// A site's wrapper may send the reply through a filter, which ends a moment after the command.
  void read_rest(Reply& reply) {
    const double last_call = steady_seconds() + 1;
    // It reads once however late it is, or a busy machine could cost us the whole reply.
    while (is_open() && read(0.3, reply) && steady_seconds() < last_call) continue;
  }

 private:
  std::array<Channel, 2> channels_{open_channel(), open_channel()};
  std::vector<int> readers_{channels_[0].reader.get(), channels_[1].reader.get()};
  std::string buffer_;
};

void ignore_terminal_signals() {
  for (const int number : {SIGINT, SIGHUP, SIGQUIT}) {
    signal(number, SIG_IGN);
  }
}

/// Starts a command that inherits all but its streams, and saves the half millisecond that fork would cost. 0 for any
/// other command, and where it cannot be run.
int start_quickly(const Command& command, const Streams& streams, bool ignores_terminal) {
  const bool inherits_all =
      command.env.set.empty() && command.env.unset.empty() && command.directory.empty() && command.input_file.empty();
  if (!inherits_all) return 0;
  const Program program(command.argv);
  volatile bool has_failed = false;
  const int pid = vfork();
  if (pid == 0) {
    restore_defaults();
    if (ignores_terminal) ignore_terminal_signals();
    if (command.ignores_sigpipe) signal(SIGPIPE, SIG_IGN);
    redirect(streams);
    program.exec();
    has_failed = true;
    _exit(exit_status::failed);
  }
  if (has_failed) wait_for(pid);
  return pid < 0 || has_failed ? 0 : pid;
}

}  // namespace

void redirect(const Streams& streams) {
  if (streams.input >= 0) dup2(streams.input, STDIN_FILENO);
  if (streams.output >= 0) dup2(streams.output, STDOUT_FILENO);
  if (streams.errors >= 0) dup2(streams.errors, STDERR_FILENO);
}

Channel open_channel(bool terminal) {
  if (auto channel = terminal ? open_raw_terminal() : std::nullopt) return std::move(*channel);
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

void run_detached(const std::function<void()>& work) {
  const int child = fork_process();
  if (child != 0) {
    if (wait_for(child).status() != 0) throw Error("cannot start a process", out_of_resources, exit_status::failed);
    return;
  }
  // No exception may unwind into our caller's code, which the parent is running.
  try {
    leave_process_group();
    if (fork_process() == 0) work();
  } catch (const std::exception&) {
    leave(exit_status::failed);
  }
  leave(0);
}

void exec(const Command& command) {
  if (!command.directory.empty()) change_directory(command.directory);
  if (!command.input_file.empty() && dup2(open_to_read(command.input_file).get(), STDIN_FILENO) < 0) {
    throw system_error("read " + command.input_file, "check its name and permissions", exit_status::failed);
  }
  change_environment(command.env);
  Program(command.argv).exec();
  throw cannot_run(command.argv[0]);
}

int spawn_tied(const Words& argv, const Streams& streams) {
  const Program program(argv);
  const int parent = getpid();
  volatile int reason = 0;
  // Every rank starts this way, and fork would add a fifth to its cost. posix_spawn cannot tie a child to its parent.
  const int pid = vfork();
  if (pid == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_PTRACER, parent);  // Yama otherwise lets only an ancestor attach.
    restore_defaults();
    if (streams.has_own_group) setpgid(0, 0);
    if (streams.terminal >= 0 && setsid() >= 0) ioctl(streams.terminal, TIOCSCTTY, 0);
    redirect(streams);
    if (getppid() == parent) program.exec();
    reason = errno;
    _exit(exit_status::failed);
  }
  if (pid < 0) throw system_error("start a process", out_of_resources, exit_status::failed);
  errno = reason;
  if (errno == 0) return pid;
  wait_for(pid);
  errno = reason;
  throw cannot_run(argv[0]);
}

int spawn(const Command& command, const Streams& streams) {
  const int pid = fork_process();
  if (pid == 0) become(command, streams);
  return pid;
}

int spawn_apart(const Command& command, int output) {
  const int pid = fork_process();
  setpgid(pid, pid);
  if (pid != 0) return pid;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const int nothing = open("/dev/null", O_RDWR);
  redirect({nothing, output, nothing});
  close_other_descriptors();
  become(command, {});
}

void kill_group(int leader) { kill(-leader, SIGKILL); }

Ending wait_for(int pid) { return collect(pid, 0); }

// closefrom needs glibc 2.34, and RHEL 8 and SLES 15 have older ones.
void close_other_descriptors() {
  for (const int fd : numbered_entries("/proc/self/fd")) {
    if (fd > STDERR_FILENO) close(fd);
  }
}

void leave(int status) { _exit(status); }

std::optional<Ending> reap(bool* none_left) { return reap_child(-1, none_left); }

std::optional<Ending> reap_child(int pid, bool* is_gone) {
  const Ending ending = collect(pid, WNOHANG);
  if (is_gone != nullptr) *is_gone = ending.pid < 0;
  return ending.pid > 0 ? std::optional(ending) : std::nullopt;
}

std::optional<int> ended_child(bool* none_left) {
  siginfo_t child{};
  const bool has_children = waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0;
  if (none_left != nullptr) *none_left = !has_children;
  return child.si_pid != 0 ? std::optional(child.si_pid) : std::nullopt;
}

Reply capture(const Command& command, double seconds, const std::function<bool()>& keep_waiting) {
  signal(SIGCHLD, SIG_DFL);
  CapturedOutput output;
  Children children(Children::Reach::children);
  const Descriptor nothing = open_to_read("/dev/null");
  const Streams streams{nothing.get(), output.writer(1), output.writer(2)};
  const auto start_slowly = [&]() -> int {
    if (keep_waiting) ignore_terminal_signals();
    if (command.ignores_sigpipe) signal(SIGPIPE, SIG_IGN);
    become(command, streams);
  };
  const int started = start_quickly(command, streams, static_cast<bool>(keep_waiting));
  const int pid = started != 0 ? children.add(started) : children.fork(start_slowly);
  output.close_writers();

  Reply reply;
  const double deadline = steady_seconds() + seconds;
  double pause_seconds = 5e-5;
  // The command's end counts, and not that of its pipes: a daemon that it starts may hold them for good.
  while (true) {
    if (const std::optional<Ending> ending = children.reap(pid)) {
      output.read_rest(reply);
      reply.status = ending->status();
      reply.was_killed = ending->signal != 0;
      return reply;
    }
    if (steady_seconds() >= deadline || (keep_waiting && !keep_waiting())) {
      break;
    }
    if (output.is_open()) {
      output.read(0.05, reply);
    } else {
      usleep(static_cast<useconds_t>(1e6 * pause_seconds));
      pause_seconds = std::min(0.05, 1.2 * pause_seconds);
    }
  }

  children.kill();
  children.await(pid);
  const bool is_late = steady_seconds() >= deadline;
  output.read_rest(reply);
  if (!is_late) {
    reply.errors += "it was interrupted";
  } else {
    reply.errors += fmt::format("{} did not answer within {} s", command.argv[0], seconds);
  }
  reply.status = exit_status::time_limit;
  reply.was_killed = true;
  return reply;
}

void adopt_orphans() { prctl(PR_SET_CHILD_SUBREAPER, 1); }

void leave_process_group() { setpgid(0, 0); }

bool allow_open_files(std::int64_t count) {
  rlimit limit{};
  const auto wanted = static_cast<rlim_t>(count);
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= wanted) return true;
  limit.rlim_cur = std::min(wanted, limit.rlim_max);
  return setrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur == wanted;
}

void open_standard_streams() {
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
}

void change_directory(const std::string& path) {
  if (chdir(path.c_str()) != 0)
    throw system_error("enter " + path, "check that it exists on this node", exit_status::failed);
}

void enter_directory(const std::string& path) {
  change_directory(path);
  change_environment({{{"PWD", path}}, {}});
}

std::string name_in_pwd(const std::string& directory) {
  std::string named = value_of(current_environment(), "PWD");
  while (named.size() > 1 && named.starts_with('/') && real_path(named) != directory) named = parent_of(named);
  return real_path(named) == directory ? named : directory;
}

double own_cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

double children_cpu_seconds() {
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  const auto seconds = static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec);
  const auto microseconds = static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec);
  return seconds + microseconds / 1e6;
}

double ticks_per_second() { return static_cast<double>(sysconf(_SC_CLK_TCK)); }

int own_pid() { return getpid(); }

int parent_pid() { return getppid(); }

void stop_with_parent() { prctl(PR_SET_PDEATHSIG, SIGTERM); }

bool send_signal(int pid, int signal) { return pid > 0 && kill(pid, signal) == 0; }

}  // namespace launch::sys
