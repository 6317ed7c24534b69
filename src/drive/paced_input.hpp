#pragma once

#include "sys/process.hpp"

namespace launch {

/// Copies our standard input to a starter, as launch/record/input_receipts.hpp describes.
class PacedInput {
 public:
  /// At most `window_bytes` are on their way at a time. They must fit in a pipe.
  explicit PacedInput(std::int64_t window_bytes);

  int starters_input() const { return pipe_.reader.get(); }

  /// Call `copy` once this can be read. Negative while nothing may be sent.
  int fd() const;
  void copy();

  /// False for a line that is no receipt.
  bool take_receipt(std::string_view line);

 private:
  sys::Channel pipe_;
  std::int64_t window_bytes_;
  std::int64_t sent_bytes_ = 0;
  std::int64_t received_bytes_ = 0;
};

}  // namespace launch
