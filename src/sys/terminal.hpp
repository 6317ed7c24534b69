#pragma once

#include <memory>
#include <optional>

#include "sys/process.hpp"

struct termios;

namespace launch::sys {

struct TerminalSize {
  int rows = 0;
  int columns = 0;
};

TerminalSize terminal_size(int fd);

/// This process and its children can then no longer open /dev/tty.
void leave_terminal();

/// A pseudo-terminal that passes bytes unchanged, as large as our own. Nothing where none is to be had.
std::optional<Channel> open_raw_terminal();
std::optional<Channel> open_raw_terminal(TerminalSize size);
/// One with line editing, echo and Ctrl-C, for a program to run on. Its `reader` is written to as well.
std::optional<Channel> open_program_terminal(TerminalSize size);

/// Restores the mode of the terminal on `fd` when it goes. Does nothing where that is no terminal.
class TerminalMode {
 public:
  explicit TerminalMode(int fd = 0);
  TerminalMode(const TerminalMode&) = delete;
  TerminalMode& operator=(const TerminalMode&) = delete;
  ~TerminalMode();

  /// Passes every key on at once, Ctrl-C included, and echoes none.
  void pass_keys() const;

 private:
  int fd_;
  std::unique_ptr<::termios> saved_;
};

}  // namespace launch::sys
