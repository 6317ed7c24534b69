#pragma once

#include "sys/process.hpp"

namespace launch {

/// Copies the starter's input to rank 0's program, as launch/record/input_receipts.hpp describes.
class InputReceiver {
 public:
  /// `mark` goes before each receipt.
  explicit InputReceiver(std::string mark);

  int programs_input() const { return pipe_.reader.get(); }

  /// `pump` has work once this can be read, or this many seconds have passed; negative for never.
  int fd() const { return has_ended_ ? -1 : source_.get(); }
  double patience_seconds() const { return !held_.empty() || owes_receipt() ? pause_seconds_ : -1; }

  void pump();

  /// Once the program has ended: waits for the input to end. Hydra 4.0 fails if it has some for a rank that is gone.
  /// `pause` calls `pump` within that many seconds, and says whether to go on.
  void finish(const std::function<bool(double)>& pause);

 private:
  bool owes_receipt() const;

  std::string mark_;
  sys::Descriptor source_;
  sys::Channel pipe_;
  bool has_ended_ = false;
  std::string held_;  ///< What the program's pipe had no room for.
  std::int64_t handed_bytes_ = 0;
  std::int64_t told_bytes_ = 0;
  double pause_seconds_ = 0;  ///< Grows while the program reads nothing.
  std::string buffer_;
};

}  // namespace launch
