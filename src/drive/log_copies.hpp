#pragma once

#include <array>
#include <string>
#include <string_view>
#include "model/job.hpp"
#include "sys/files.hpp"

namespace launch {

/// The fields that are known before a job has an id.
LogFields fields_before_start(const std::string& job_name);

/// The id that a run has where no scheduler numbers it. This process must be the one that drives it.
std::string own_run_id(JobMode mode);

/// Makes the directories of a log as far as its name is known. Throws Error where the file could not be written.
void prepare_log(const std::string& name);

/// The files of --output and --error, which get what out.txt gets.
class LogCopies {
 public:
  LogCopies() = default;
  /// `task` is empty outside an array. Only the first attempt empties the files.
  LogCopies(const Job& job, const std::string& task, bool is_first_attempt);

  /// `stream` is 1 or 2.
  void write(int stream, std::string_view bytes);
  void finish();
  /// Of the file that gets standard output; empty for none.
  const std::string& output_path() const { return paths_[0]; }
  /// Why some output is missing from them, in a sentence; empty while none is.
  const std::string& failure() const { return failure_; }

 private:
  void fail(const std::string& path);

  std::array<std::string, 2> paths_;
  std::array<sys::Descriptor, 2> files_;
  std::string failure_;
};

}  // namespace launch
