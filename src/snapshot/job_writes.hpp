#pragma once

#include "snapshot/filling.hpp"

namespace launch {

/// What is in a workspace, by live paths.
struct JobWrites {
  Filling filling;
  Words written;                                    ///< Files and links that the job made or changed.
  std::map<std::string, unsigned> new_directories;  ///< With their permissions.
  /// Our symbolic links that the job has renamed: the data that each leads to, by its new name.
  std::map<std::string, std::string> renamed;
  Words copied_links;           ///< Those of `written` that are copies of such a link.
  Words removed;                ///< Shown files that are gone, children first.
  bool has_most_frozen = true;  ///< Otherwise something other than the job may have been removing files.
  Words unchanged;              ///< Frozen files, shown files and caches.
  Words directories;            ///< All of them, children first.
};

/// Compares a filled workspace with its snapshot, whose files are `files`. Throws where a part cannot be read.
JobWrites find_job_writes(const Snapshot& snapshot, const FrozenFiles& files, const std::function<void()>& meanwhile);

}  // namespace launch
