#pragma once

#include <string>
#include <vector>

#include "sys/process.hpp"

namespace launch {

/// A terminal for rank 0, joined to the watcher's own streams. It works under every starter; srun --pty would also
/// throw away the output of all other ranks.
class RankTerminal {
 public:
  /// `description` is WatchSetup::terminal. `output` is where what the terminal shows goes, or -1 for our own stream.
  RankTerminal(const std::string& description, int output);

  /// Puts the terminal in place of those of `streams` that the description names.
  void attach(sys::Streams& streams) const;
  /// The descriptors that `pump` has work for once they can be read.
  std::vector<int> fds() const;
  bool has_backlog() const { return !typed_.empty(); }
  /// Moves what can be moved without waiting.
  void pump();

 private:
  std::string streams_;
  sys::Channel channel_;
  int output_;
  bool has_input_ = true;
  std::string typed_;
  std::string buffer_;
};

}  // namespace launch
