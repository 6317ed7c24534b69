#pragma once

#include "record/record.hpp"

namespace launch {

/// Removes files that launch wrote for a run. Programs may write into a run's directory too, so it goes by names, and
/// keeps a file that the program has written under a name of ours.
class RunFiles {
 public:
  RunFiles(const Record& record, bool only_lists);

  void remove_file(const std::string& path);
  void remove_named(const std::string& directory, const Words& patterns);
  /// What a driver writes there.
  void remove_attempts(const std::string& directory);
  /// Only if it is empty.
  void remove_directory(const std::string& path) const;

  /// Nothing is removed, and `removed` has what would be.
  bool only_lists() const { return only_lists_; }
  const Words& removed() const { return removed_; }

 private:
  void remove_reports(const std::string& directory);

  const Record& record_;
  bool only_lists_;
  Words kept_;
  Words removed_;
};

bool is_our_ignore_file(const std::string& path);
/// The paths of the files that the program has written under names of ours.
Words programs_files(const std::string& run_directory);

}  // namespace launch
