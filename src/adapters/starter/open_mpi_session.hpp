#pragma once

#include <string>

#include "base/command.hpp"

/// Keeps Open MPI's processes out of each other's session directory.
///
/// By default all of a user's mpiruns, daemons and lone ranks on a host share one. Each that ends removes it if it is
/// empty, and one that is just starting then fails. So the driver names another for each step, and the watcher one for
/// each rank that works alone. Open MPI makes the directory if it needs it. TMPDIR is not changed.
namespace launch {

/// Open MPI 4's.
constexpr const char* open_mpi_session_variable = "OMPI_MCA_orte_top_session_dir";

/// Variables that give Open MPI a new session directory below `parent`. `name` must be unique. None where the user has
/// chosen a place, in `environment` or in the starter's `words`.
Environment open_mpi_session(const std::string& parent, const std::string& name, const Environment& environment,
                             const Words& words = {});

/// The directory that `open_mpi_session` has named in `environment`; empty where it has named none.
std::string own_open_mpi_session(const Environment& environment);

}  // namespace launch
