#pragma once

#include "launch/model/mpi.hpp"
#include "launch/sys/process.hpp"

namespace launch {

/// Notices an MPI that finds no starter of its kind, and would run its rank as a world of one.
///
/// MPICH and its relatives greet the descriptor that PMI_FD names, so where the starter has set none, we do. Open MPI
/// can be asked to have rank 0 write its parameters to a file, under a heading with the world's size; we name a small
/// pipe. Either way the program waits inside MPI_Init, so it has done none of its work when it is stopped.
class WorldGuard {
 public:
  /// Sets the variables in this process, for the program to inherit.
  WorldGuard(int rank, const Environment& environment);

  /// `check` has work once one of these can be read.
  std::vector<int> fds() const { return {greetings_.first.get(), parameters_.reader.get()}; }

  /// The MPI that is starting alone; of no family while none is.
  MpiLibrary check();

 private:
  std::pair<sys::Descriptor, sys::Descriptor> greetings_;
  sys::Channel parameters_;
  std::string buffer_;
};

}  // namespace launch
