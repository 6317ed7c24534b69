#pragma once

#include "model/variables.hpp"
#include "site/mpi.hpp"

/// What a job finds out once its set-up has run.
namespace launch {

/// Empty where the variable is better left unset.
std::string look_up(Lookup lookup, const Environment& environment);

/// Throws where an MPI is certain, and has no mpirun here.
Mpi late_mpi(const MpiEvidence& evidence, const Environment& environment);

}  // namespace launch
