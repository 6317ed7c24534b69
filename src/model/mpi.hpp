#pragma once

#include <string>

#include "base/text.hpp"

namespace launch {

enum class MpiFamily { none, open_mpi, mpich, intel, cray };
const Words& names_of(MpiFamily);

/// Whether its mpirun is MPICH's Hydra, or Intel's version of that.
inline bool uses_hydra(MpiFamily family) { return family == MpiFamily::mpich || family == MpiFamily::intel; }

/// The MPI that a program loads.
struct MpiLibrary {
  MpiFamily family = MpiFamily::none;
  std::string path;         ///< Empty where it is not known.
  bool needs_pmix = false;  ///< It speaks no older PMI.
};

/// `libraries` are the paths of all that a process has loaded, or would load. Intel's MPI passes for MPICH here.
MpiLibrary mpi_among(const Words& libraries);

/// The mpirun that goes with a program.
struct Mpi {
  MpiFamily family = MpiFamily::none;
  std::string mpirun = "mpirun";
  MpiFamily needed = MpiFamily::none;  ///< What the program itself is linked with, or the user has named.
};

}  // namespace launch
