#pragma once

#include <map>
#include <string>

#include "model/job.hpp"

namespace launch {

/// A program may save a result in the run's directory under a name that we use too. This finds such files after an
/// attempt, and sees to it that they are neither overwritten, removed with our files, nor hidden from git.
class NameClashes {
 public:
  /// Call it before the program starts. `directory` is the job's, or its task's.
  NameClashes(const Job& job, std::string directory, bool has_streams);

  /// `events` and `logged_bytes` are what we have written to the status file and to out.txt; nothing where some of that
  /// failed. A file that we still need is moved aside, which the result then says; else it is empty.
  std::string settle(const std::optional<std::string>& events, std::optional<std::int64_t> logged_bytes) const;

  /// Call it only after a success, of which the scheduler has nothing to say: then a change to its file is the
  /// program's.
  void settle_schedulers_file() const;

 private:
  /// Ours can hold secrets, so their patterns are added to a .gitignore that the program has put in place of ours.
  void restore_ignore_file() const;
  void give_up(const std::string& path) const;
  std::string rescue_status(const std::string& events) const;
  std::string rescue_record() const;

  const Job& job_;
  std::string directory_;
  std::int64_t earlier_log_bytes_;
  std::string ignored_;  ///< What .gitignore held at the start.
  std::string schedulers_stamp_;
  std::map<std::string, std::string> stamps_;  ///< Of the files that we do not write while the program runs.
};

}  // namespace launch
