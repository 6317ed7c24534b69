#pragma once

#include "record/record.hpp"
#include "remote/protocol.hpp"
#include "remote/pulled_files.hpp"
#include "snapshot/snapshot.hpp"

namespace launch {

/// What this machine knows of a run that it has sent to another.
struct SentRun {
  std::string key;  ///< Sorts by time, with those of our own runs.
  std::string host;
  std::string node_binary;  ///< Absolute; empty for none.
  std::string root;         ///< Of the project, here.
  std::string working_directory;
  std::string remote_root;
  std::string remote_snapshot;  ///< Its directory there, by which the server finds the run.
  Words program;
  RemoteState last;  ///< Until the server has first spoken of it, this has only the snapshot's name.

  bool has_ended() const { return !last.status.empty(); }
  /// Or has been cancelled, and we have not heard of it since.
  bool is_over() const { return has_ended() || last.state == name_of(State::cancelled); }
  /// What to pass to a verb to mean it.
  std::string word() const { return shell_word(last.id.empty() ? last.snapshot : last.id); }
};

/// The format launch-sent-1.
std::string sent_run_text(const SentRun& run);
/// Nothing for a damaged text, or one of a later format.
std::optional<SentRun> parse_sent_run(std::string_view text);

/// For launch list: with its last known state.
RunView view_of_sent(const SentRun& run);

/// The user's sent runs, a file each, and their snapshots.
class SentRuns {
 public:
  explicit SentRuns(const Environment& environment);

  /// Throws Error where the user has no home.
  Store store() const;
  std::string snapshot_directory(const SentRun& run) const;
  PulledFiles pulled_files(const std::string& root, const std::string& host) const;

  /// Newest first. One that cannot be read adds to `warnings`.
  std::vector<SentRun> all(Words& warnings) const;
  void save(const SentRun& run) const;
  /// With its snapshot.
  void forget(const SentRun& run) const;

  static std::string new_key();

 private:
  Environment environment_;
  std::string directory_;
};

/// For one that its machine does not know.
Error missing_run(const SentRun& run);

}  // namespace launch
