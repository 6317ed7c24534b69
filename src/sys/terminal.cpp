#include "sys/terminal.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <cstdlib>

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
void set_mode(int fd, const termios& mode) {
  const pid_t foreground = tcgetpgrp(fd);
  if (foreground < 0 || foreground == getpgrp()) tcsetattr(fd, TCSANOW, &mode);
}

}  // namespace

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
  return open_raw_terminal(terminal_size(isatty(STDOUT_FILENO) != 0 ? STDOUT_FILENO : STDERR_FILENO));
}

std::optional<Channel> open_raw_terminal(TerminalSize size) { return open_terminal(size, cfmakeraw); }

std::optional<Channel> open_program_terminal(TerminalSize size) {
  // The user's own terminal adds the carriage returns, so the log has none.
  return open_terminal(size, [](termios* mode) { mode->c_oflag &= ~static_cast<tcflag_t>(ONLCR); });
}

TerminalMode::TerminalMode(int fd) : fd_(fd), saved_(std::make_unique<termios>()) {
  if (tcgetattr(fd_, saved_.get()) != 0) saved_.reset();
}

TerminalMode::~TerminalMode() {
  if (saved_) set_mode(fd_, *saved_);
}

void TerminalMode::pass_keys() const {
  if (!saved_) return;
  termios mode = *saved_;
  cfmakeraw(&mode);
  mode.c_oflag = saved_->c_oflag;
  set_mode(fd_, mode);
}

}  // namespace launch::sys
