#pragma once

#include <cstdint>
#include <string>

namespace launch {

/// A line on a terminal, for files that are being sent or fetched.
class TransferProgress {
 public:
  /// `action` is such as "sending to HOST".
  TransferProgress(std::string action, int files, std::int64_t bytes);
  TransferProgress(const TransferProgress&) = delete;
  TransferProgress& operator=(const TransferProgress&) = delete;
  ~TransferProgress();

  void add(std::int64_t bytes);
  /// "3 files (12.0 KiB)".
  std::string total_text() const;

 private:
  std::string action_;
  int files_;
  std::int64_t bytes_;
  std::int64_t done_bytes_ = 0;
  double shown_at_ = 0;
};

}  // namespace launch
