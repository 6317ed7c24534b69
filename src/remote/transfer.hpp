// Sends a snapshot. The server asks first for the pages of the list that it lacks, and then for the files, so a small
// change costs one page and one file.

#pragma once

#include "remote/link.hpp"
#include "snapshot/snapshot.hpp"

namespace launch {

/// Directories on the server.
struct SentPlaces {
  std::string root;
  std::string snapshot;
  Words lacking;  ///< Of the files that were expected there.
};

/// The client's side. `remote_directory` is the setting, and may be empty.
SentPlaces send_snapshot(Link& link, const std::string& host, const Snapshot& snapshot,
                         const std::string& remote_directory, const Words& expected);

/// The server's side, once `request` has come. It does not yet answer `ready`. Throws Error where the files do not fit,
/// and then leaves none of them.
Snapshot receive_snapshot(Link& link, const Message& request, const Environment& environment);

/// Where the project lies that has the root `sender_root` on the client.
std::string remote_project_directory(const std::string& setting, const std::string& sender_root,
                                     const Environment& environment);

}  // namespace launch
