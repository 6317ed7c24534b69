#include "launch/sys/terminal.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include <fmt/core.h>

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

}  // namespace

Caller find_caller() {
  const bool shares_group = getpgid(getppid()) == getpgrp();
  // A shell with job control gives each command a process group, and ignores SIGTTOU so that it can take the terminal
  // back.
  bool controls_jobs = false;
  each_line(fmt::format("/proc/{}/status", getppid()), [&](std::string_view line) {
    if (!line.starts_with("SigIgn:")) return;
    const std::uint64_t ignored = std::stoull(std::string(line.substr(line.size() - 8)), nullptr, 16);
    controls_jobs = ((ignored >> (SIGTTOU - 1)) & 1) != 0;
  });
  const bool has_terminal = static_cast<bool>(Descriptor(open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC)));
  return {.is_prompt = !shares_group && controls_jobs && has_terminal, .gets_keys = shares_group};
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
