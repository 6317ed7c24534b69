#pragma once

#include "base/command.hpp"
#include "model/mpi.hpp"

/// Whether a part of `launch together` needs a starter that sets MPI_APPNUM.
namespace launch {

/// Whether this MPI asks for the number through PMI_FD, where the watcher can answer under any starter.
inline bool takes_number_from_watcher(const MpiLibrary& library) {
  return uses_hydra(library.family) && !library.needs_pmix;
}

/// The word or file of `program` that may read the number from its starter; empty where none shows. That is a text that
/// has APPNUM in it, or an MPI program or one of its libraries that can read a communicator's attributes. The files
/// that the words name are searched, and those that such a script names. Nothing of the program is run.
std::string appnum_reader(const Words& program, const Environment& environment);

}  // namespace launch
