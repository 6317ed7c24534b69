// A job with a snapshot runs in a workspace, which repeats the absolute paths of the live files:
//
//     OUTPUT/.launch-snapshots-UID/runs/NAME/workspace/home/ada/project/train.py
//
// So a path alone tells which snapshot it belongs to, and which file it stands for.

#pragma once

#include <string>
#include <string_view>

namespace launch {

/// With the user's id after it, the name of a store.
constexpr std::string_view snapshot_store_prefix = ".launch-snapshots-";
constexpr const char* snapshots_in_store = "runs";
constexpr const char* workspace_name = "workspace";

/// The directory of the snapshot in whose workspace `path` lies; empty for any other path.
std::string snapshot_holding(std::string_view path);

/// What a path in a workspace stands for. Any other path is returned as it is.
std::string live_path(std::string_view path);

/// Where the job of the snapshot in `snapshot_directory` sees the absolute path `live`.
std::string workspace_path(std::string_view snapshot_directory, std::string_view live);

}  // namespace launch
