#pragma once

#include "sys/process.hpp"

namespace launch {

/// Lets a pipe on our standard input be read again from its start. A child copies it into a pipe of ours, which takes
/// its place, and keeps the first limits::copied_input_bytes in memory.
class InputReplay {
 public:
  InputReplay();
  InputReplay(const InputReplay&) = delete;
  InputReplay& operator=(const InputReplay&) = delete;
  ~InputReplay() { stop(); }

  /// False where more was read than was kept.
  bool rewind();

 private:
  void start();
  /// False where the child does not end, and so may hold input that is not kept.
  bool stop();
  void feed(int to) const;

  sys::Descriptor source_;
  sys::Descriptor kept_;
  sys::Channel order_;  ///< Closed to stop the child, which must not lose what it has just read.
  sys::Channel done_;
};

}  // namespace launch
