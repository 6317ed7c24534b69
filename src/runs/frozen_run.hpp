#pragma once

#include "runs/launching.hpp"
#include "snapshot/snapshot.hpp"

namespace launch {

using RunRequest = std::function<RunResult(const Request&)>;

/// Calls `run` with the request. If that asks for a snapshot, it first takes one and moves this process into its
/// workspace, so that no kind of work needs to know. The snapshot is removed again if no run comes of it.
RunResult run_on_its_code(const Request& request, const RunObserver& observer, const RunRequest& run);

/// In a workspace: the same request, with the absolute paths of frozen code leading to the workspace. This process's
/// search paths are changed likewise. Elsewhere it changes nothing.
Request with_frozen_paths(Request request);

/// Comment lines for a dry run: `heading`, and then each file with its size.
std::string frozen_list_text(const std::string& heading, const std::map<std::string, std::int64_t>& sizes);

/// The same for --json: adds the key "snapshot" to a document.
std::string with_frozen_json(const std::string& json, const std::string& root,
                             const std::map<std::string, std::int64_t>& sizes);

}  // namespace launch
