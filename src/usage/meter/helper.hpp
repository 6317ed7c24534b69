#pragma once

#include "sys/process.hpp"
#include "sys/signals.hpp"

namespace launch {

/// A program that a watcher runs beside its rank. It may hang, so it is killed when this goes, and never waited for.
class Helper {
 public:
  /// Its id is added to `started`. With `needs_terminal`, it writes each line at once.
  Helper(const Command& command, bool needs_terminal, std::vector<int>& started)
      : channel_(sys::open_channel(needs_terminal)), pid_(sys::spawn_apart(command, channel_.writer.get())) {
    channel_.writer = {};
    started.push_back(pid_);
  }
  Helper(const Helper&) = delete;
  Helper& operator=(const Helper&) = delete;
  ~Helper() {
    if (!has_ended_) sys::kill_group(pid_);
  }

  /// -1 once it has closed its output.
  int fd() const { return channel_.reader.get(); }
  void notice(const sys::Ending& ending) { has_ended_ = has_ended_ || ending.pid == pid_; }

  /// Adds what it has written to `text`, up to a limit.
  void read(std::string& text) {
    constexpr std::size_t most_bytes = 1 << 18;
    if (fd() < 0 || sys::wait_to_read({fd()}, 0).empty()) return;
    const std::size_t before = text.size();
    sys::read_little(fd(), text);
    if (text.size() == before || text.size() > most_bytes) channel_.reader = {};
  }

 private:
  sys::Channel channel_;
  int pid_;
  bool has_ended_ = false;
};

}  // namespace launch
