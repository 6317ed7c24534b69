// What a workspace has besides the frozen files.

#pragma once

#include "snapshot/filling.hpp"

namespace launch {

/// The live file that the job is to see at each path.
using LiveData = std::map<std::string, std::string>;

/// Of the live entries in `directories` that are not frozen, those that the job is to see: what was ignored when the
/// snapshot was taken, and the data and results that have come since, but no code. Also what lies above the project.
/// `awaited` are the snapshots of the runs that it came after; `has_waited` is true even if those had none.
Words choose_live_data(const Snapshot& snapshot, const FrozenFiles& files,
                       const std::set<std::string, std::less<>>& directories, const Words& awaited, bool has_waited);

/// Puts it in the workspace, as like the real thing as costs little. A symbolic link would be copied by cp -r, missed
/// by find, and left by cd and "..". So directories are made and files hard-linked, up to a bound. Across file systems,
/// small files are copied. Only what is left gets a symbolic link.
ShownFiles show_live_data(const Snapshot& snapshot, const LiveData& data, sys::Claim& claim);

}  // namespace launch
