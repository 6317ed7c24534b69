#pragma once

#include <deque>
#include <functional>
#include <string>

#include "record/status_file.hpp"
#include "sys/files.hpp"

/// The files through which a driver and those who follow it talk.
namespace launch {

StatusFile read_status_file(const std::string& directory);

/// `launch cancel` leaves a mark in the run's directory, which reaches a driver on any host.
void mark_cancelled(const std::string& run_directory);
bool was_cancelled(const std::string& run_directory);

/// Writes out.txt, which has both outputs. With `indexed`, the file `streams` tells them apart: it has a line
/// "OFFSET STREAM" for each change.
class LogWriter {
 public:
  LogWriter(const std::string& directory, bool indexed);

  /// Says whether the bytes were kept.
  bool write(int stream, std::string_view bytes);
  /// Flushes it, and returns its size.
  std::int64_t finish();
  /// Why some output is missing from it, in a sentence; empty while none is.
  const std::string& failure() const { return failure_; }

 private:
  bool add_to_index(int stream);
  void fail(const std::string& reason);

  std::string directory_;
  bool indexed_;
  std::int64_t index_bytes_ = 0;
  sys::Descriptor file_;
  int stream_ = 1;
  std::string failure_;
};

/// Reads out.txt as it grows. It is opened anew each time, since that is when NFS looks for changes.
class LogReader {
 public:
  explicit LogReader(std::string directory) : directory_(std::move(directory)) {}

  /// Passes on up to some megabytes, each piece with its stream, and says whether there was anything.
  bool pump(const std::function<void(int, std::string_view)>& take);

  /// All that follows counts as standard output, so the index is not read.
  void skip_to(std::int64_t offset);
  std::int64_t offset() const { return offset_; }
  bool exists() const { return sys::exists(directory_ + "/out.txt"); }

 private:
  void read_changes(std::int64_t up_to);

  std::string directory_;
  std::int64_t offset_ = 0;
  int stream_ = 1;
  bool reads_index_ = true;
  std::int64_t index_offset_ = 0;
  std::deque<std::pair<std::int64_t, int>> changes_;
  std::string buffer_, index_buffer_;
};

}  // namespace launch
