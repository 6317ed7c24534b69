#pragma once

#include "launch/model/mpi.hpp"
#include "launch/model/variables.hpp"

/// What a job finds out once its set-up has run.
namespace launch {

/// Empty where the variable is better left unset.
std::string look_up(Lookup lookup, const Words& program, const Environment& environment);

/// The mpirun for `program`. Throws where it is linked with an MPI that has none on PATH.
Mpi late_mpi(const Words& program, const Environment& environment);

}  // namespace launch
