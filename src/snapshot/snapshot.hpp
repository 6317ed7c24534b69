#pragma once

#include <set>
#include "snapshot/store.hpp"

namespace launch {

/// What is in a snapshot's directory.
namespace snapshot_file {
constexpr const char* description = "snapshot";
constexpr const char* owner = "run";          ///< Names the run's directory, once there is one.
constexpr const char* filled = "filled";      ///< The workspace is complete.
constexpr const char* results = "results";    ///< What the job wrote, and where that is now.
constexpr const char* awaited = "awaited";    ///< The snapshots of all the runs that its job came after.
constexpr const char* emptying = "emptying";  ///< We have begun to take files out of the workspace.
constexpr const char* for_script = "script";  ///< The workspace is a batch script's.
constexpr const char* begun = "begun";        ///< A batch script's workspace has had a first try at filling it.
constexpr const char* canary = "canary";
constexpr const char* removed = "removed";  ///< Has the data that the job removed.
constexpr const char* claim = "claim";      ///< Held while the workspace is filled or emptied.
constexpr const char* ended = "ended";      ///< Has a file for each task of an array that has ended.
}  // namespace snapshot_file

/// One run's frozen code. All its paths are those of the live files, without links.
struct Snapshot {
  std::string directory;
  std::string root;               ///< Of the project.
  std::string working_directory;  ///< Within `root`.
  std::string tree;               ///< The project's files, by their paths below `root`.
  FrozenFiles outside;            ///< Programs that lie outside the project.
  /// What lay beside the frozen files and was left out, as git's ignored files are. By their paths below `root`.
  std::set<std::string, std::less<>> ignored;
  std::int64_t taken = 0;  ///< Seconds since the epoch.
  std::string revision;    ///< For revision_file.
  bool is_checkout = false;
  /// Where it came from another machine: the names of the project's root there. `root` then has only data and results.
  Words sent_from;

  bool was_sent() const { return !sent_from.empty(); }

  Store store() const { return Store::of_snapshot(directory); }
  std::string file(const char* name) const { return directory + "/" + name; }
  /// All of them, by their absolute paths.
  FrozenFiles files() const;
};

/// Changes each path in the sender's project to the same path in ours: the word itself, or a part after "=" or ":".
std::string with_own_root(const Snapshot& snapshot, std::string word);

/// The size of each of its files.
std::map<std::string, std::int64_t> sizes_in(const Snapshot& snapshot);

/// The format launch-snapshot-1.
std::string snapshot_text(const Snapshot& snapshot);
/// Nothing for a damaged text, or one of a later format.
std::optional<Snapshot> parse_snapshot(std::string_view text);

/// Throws Error where it is gone or damaged.
Snapshot read_snapshot(const std::string& directory);
/// Without its `directory`. Nothing where it is gone or damaged.
std::optional<Snapshot> snapshot_description(const std::string& directory);
/// False where there is none.
bool is_sent_snapshot(const std::string& directory);
/// Gives it the directory `name` in `store`, whose claim must be held. A failure leaves nothing behind.
void save_snapshot(Snapshot& snapshot, const Store& store, const std::string& name);
/// A name that no other snapshot has, on any machine.
std::string new_snapshot_name();

/// The directory of the run that the snapshot was made for; empty while there is none.
std::string snapshot_owner(const std::string& directory);
/// False where it has one already, as for a launch inside the job.
bool set_snapshot_owner(const std::string& directory, const std::string& run_directory);

/// Whether its job has, or had, a workspace that is not emptied yet.
bool has_filled_workspace(const std::string& directory);

/// Removes one whose workspace has no results. Its objects stay until the store is swept.
void remove_snapshot(const std::string& directory);
/// Removes what no snapshot needs any more, and the store itself if that is all. A failure only leaves files behind.
void sweep_store(const Store& store);

}  // namespace launch
