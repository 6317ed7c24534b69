#include "launch/sys/terminal.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include <fmt/core.h>

#include "launch/base/shell_syntax.hpp"
#include "launch/sys/descendants.hpp"

namespace launch::sys {
namespace {

std::optional<Channel> open_terminal(TerminalSize size, void (*adjust)(termios*)) {
  Descriptor master(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK));
  if (!master || unlockpt(master.get()) != 0) return std::nullopt;
  Descriptor slave(open(ptsname(master.get()), O_RDWR | O_NOCTTY | O_CLOEXEC));
  termios mode{};
  if (!slave || tcgetattr(slave.get(), &mode) != 0) return std::nullopt;
  adjust(&mode);
  tcsetattr(slave.get(), TCSANOW, &mode);
  const winsize window{static_cast<unsigned short>(size.rows), static_cast<unsigned short>(size.columns)};
  ioctl(slave.get(), TIOCSWINSZ, &window);
  return Channel{std::move(master), std::move(slave)};
}

/// From the background, changing the mode would stop this process.
void set_input_mode(const termios& mode) {
  const pid_t foreground = tcgetpgrp(STDIN_FILENO);
  if (foreground < 0 || foreground == getpgrp()) tcsetattr(STDIN_FILENO, TCSANOW, &mode);
}

bool ignores_signal(int pid, int signal) {
  bool ignores = false;
  each_line(fmt::format("/proc/{}/status", pid), [&](std::string_view line) {
    if (!line.starts_with("SigIgn:")) return;
    const std::uint64_t ignored = std::stoull(std::string(line.substr(line.size() - 8)), nullptr, 16);
    ignores = ((ignored >> (signal - 1)) & 1) != 0;
  });
  return ignores;
}

Words arguments_of(int pid) {
  Words words = split(try_read(fmt::format("/proc/{}/cmdline", pid)).value_or(""), '\0');
  std::erase(words, "");
  return words;
}

/// It was given neither a script nor a command.
bool is_bare_shell(int pid) {
  const Words words = arguments_of(pid);
  const auto is_option = [](const std::string& word) { return word.starts_with('-'); };
  return is_shell(process_name(pid)) && !words.empty() && std::all_of(words.begin() + 1, words.end(), is_option);
}

/// A shell has SIGINT ignored in a command that it puts in the background, and nohup does so with SIGHUP.
bool is_waiting_shell(int pid) {
  const Words words = arguments_of(pid);
  return words.size() == 3 && is_posix_shell(words[0]) && words[1] == "-c" && !contains(words[2], "<(") &&
         getpgid(pid) == getpgrp() && !ignores_signal(getpid(), SIGINT) && !ignores_signal(getpid(), SIGHUP);
}

}  // namespace

Caller find_caller() {
  const int caller = program_above();
  const bool shares_group = getpgid(caller) == getpgrp();
  // A shell with job control ignores SIGTTOU, so that it can take the terminal back. It gives each command a process
  // group, except the one in $(...).
  const bool controls_jobs = ignores_signal(caller, SIGTTOU) && (!shares_group || is_bare_shell(caller));
  const bool has_terminal = static_cast<bool>(Descriptor(open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC)));
  return {.is_prompt = controls_jobs && has_terminal,
          .gets_keys = shares_group,
          .is_waiting_shell = is_waiting_shell(getppid())};
}

void leave_terminal() {
  const Descriptor terminal(open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (terminal) ioctl(terminal.get(), TIOCNOTTY);
}

TerminalSize terminal_size(int fd) {
  winsize window{};
  ioctl(fd, TIOCGWINSZ, &window);
  return {window.ws_row, window.ws_col};
}

std::optional<Channel> open_raw_terminal() {
  return open_terminal(terminal_size(isatty(STDOUT_FILENO) != 0 ? STDOUT_FILENO : STDERR_FILENO), cfmakeraw);
}

std::optional<Channel> open_program_terminal(TerminalSize size) {
  // The user's own terminal adds the carriage returns, so the log has none.
  return open_terminal(size, [](termios* mode) { mode->c_oflag &= ~static_cast<tcflag_t>(ONLCR); });
}

TerminalMode::TerminalMode() : saved_(std::make_unique<termios>()) {
  if (tcgetattr(STDIN_FILENO, saved_.get()) != 0) saved_.reset();
}

TerminalMode::~TerminalMode() {
  if (saved_) set_input_mode(*saved_);
}

void TerminalMode::pass_keys() const {
  if (!saved_) return;
  termios mode = *saved_;
  cfmakeraw(&mode);
  mode.c_oflag = saved_->c_oflag;
  set_input_mode(mode);
}

}  // namespace launch::sys
