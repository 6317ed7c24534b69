// What the filling of a workspace and its emptying agree on.

#pragma once

#include <set>
#include "snapshot/snapshot.hpp"

namespace launch {

/// Changes whenever a file is written or replaced, and is the same on every host.
struct FileStamp {
  std::uint64_t inode = 0;
  std::int64_t size = 0;
  std::int64_t modified_ns = 0;

  static FileStamp of(const sys::FileFacts& facts) { return {facts.inode, facts.size, facts.modified_ns}; }
  friend bool operator==(const FileStamp&, const FileStamp&) = default;
};

/// A live file that a workspace shows.
struct ShownFile {
  enum How : char {
    directory = 'd',  ///< As a directory, whose entries are shown one by one.
    hard_link = 'h',
    copy = 'c',  ///< A small file on another file system, or a link of the user's.
    link = 'l',  ///< By a symbolic link of ours.
  };

  How how = link;
  FileStamp live;  ///< As the job started.
  FileStamp own;   ///< Of what stands for it in the workspace.
};

/// By their live paths.
using ShownFiles = std::map<std::string, ShownFile, std::less<>>;

/// How the job found its workspace.
struct Filling {
  std::int64_t modified_ns = 0;  ///< That its frozen files were given.
  std::int64_t ended_ns = 0;     ///< By the file system's clock.
  ShownFiles shown;

  /// Whether `path` lies below a directory that was shown by a link.
  bool is_behind_link(std::string_view path) const;
};

/// That marks the workspace as complete.
void save_filling(const Snapshot& snapshot, const Filling& filling);
Filling read_filling(const Snapshot& snapshot);

/// A site's purge takes old files out of a workspace too, and that must not pass for the job's doing. So there is one
/// file that is older than any other.
void place_canary(const Snapshot& snapshot);
bool has_been_purged(const Snapshot& snapshot);

/// Makes a link of ours to the absolute path `live`.
void link_to_live(const std::string& live, const std::string& path);
/// The live path that a link with this target stands for; empty where it is not a link of ours.
std::string linked_live_path(const std::string& target);

/// The target that the user's link at `path` gets, so that from the workspace it leads where it should.
std::string target_in_workspace(const Snapshot& snapshot, const std::string& path, const std::string& target);

void write_frozen_link(const Snapshot& snapshot, const std::string& path, const FrozenFile& file);

/// The time that a frozen file is given in the workspace.
std::int64_t modified_in_workspace(const std::string& path, const FrozenFile& file, std::int64_t modified_ns);

/// The directories that a workspace needs for these files.
std::set<std::string, std::less<>> directories_for(const Snapshot& snapshot, const FrozenFiles& files);

}  // namespace launch
