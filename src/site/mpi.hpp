#pragma once

#include <optional>

#include "adapters/starter/starter.hpp"
#include "model/mpi.hpp"

/// Which MPI a program has, and how that is started here.
namespace launch {

struct MpiEvidence {
  MpiLibrary library;
  bool is_certain = false;  ///< Otherwise it is only that of a program among the arguments, as behind `env`.
};

/// What can be seen without running `program`. The user's `named` family wins.
MpiEvidence mpi_of(const Words& program, const Environment& environment, std::optional<MpiFamily> named);

/// Tells Intel's library from MPICH's, whose name it has.
MpiLibrary with_vendor(MpiLibrary library);

/// The mpirun of that MPI. Without certain evidence, any on PATH will do.
Mpi find_mpirun(const MpiEvidence& evidence, const Environment& environment);

/// The value for the starter's `mpi_plugin_variable`; empty to leave it to the site. Throws where none would do.
std::string mpi_plugin(const Starter& starter, const MpiEvidence& evidence, const Environment& environment);

}  // namespace launch
