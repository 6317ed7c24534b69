#pragma once

#include <string>
#include <vector>

#include "record/record.hpp"

namespace launch {

/// The user's runs, one file each, so that no lock is needed.
class RunIndex {
 public:
  explicit RunIndex(const Environment& environment);

  /// Empty where the user has no home.
  const std::string& directory() const { return directory_; }

  /// A record for a run that this process starts now.
  static Record new_record(const std::string& run_directory);

  /// Writes the record to job.json and to the index. Throws only if neither can be written; else returns any complaint.
  std::string save(const Record& record) const;
  void forget(const Record& record) const;
  /// The latest saved state of `record`.
  Record reload(const Record& record) const;

  /// Newest first, at most `most`. A record that cannot be read adds to `warnings`.
  std::vector<Record> latest(int most, Words& warnings) const;
  /// Those that were started after `record`, newest first. One that cannot be read is left out.
  std::vector<Record> later_than(const Record& record) const;
  /// Newest first.
  std::vector<Record> named(const std::string& name, Words& warnings) const;

  /// `run` is a job id, a run directory, or failing those a name; empty for the latest run. Nothing where no run fits.
  std::optional<Record> try_find(const std::string& run, Words& warnings) const;
  Record find(const std::string& run, Words& warnings) const;

 private:
  std::string directory_;
};

}  // namespace launch
