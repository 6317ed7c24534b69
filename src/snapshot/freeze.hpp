#pragma once

#include "snapshot/project.hpp"
#include "snapshot/snapshot.hpp"

namespace launch {

/// Puts the project's files in the store, and saves a snapshot of them under that name.
Snapshot freeze(const Project& project, const Store& store, const std::string& name);

/// The project's files as a snapshot would list them. The store only spares reading those that it knows.
FrozenFiles identify_files(const Project& project, const Store& store);

/// Saves the same code as a new snapshot in `store`, for another run. Throws Error where a file of it is gone.
Snapshot freeze_again(Snapshot earlier, const Store& store, const std::string& name);

}  // namespace launch
