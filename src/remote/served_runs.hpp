// The server finds a run by the name of its snapshot, which the client knows before the run exists.

#pragma once

#include "remote/protocol.hpp"
#include "runs/index.hpp"

namespace launch {

/// Held in a snapshot's directory from its arrival until its run is recorded, or is sure not to be.
constexpr const char* starting_file = "starting";

/// The run with the snapshot of that name, among these records.
std::optional<Record> run_with_snapshot(const std::vector<Record>& records, const std::string& name);

/// The same among all runs. `directory` is the snapshot's. If the run is still being started, this waits for that.
/// Nothing means that no job came of it, and none will. Throws Error where that cannot be told.
std::optional<Record> find_served_run(const RunIndex& index, const std::string& directory);

RemoteState state_of_served(const Record& record);

}  // namespace launch
