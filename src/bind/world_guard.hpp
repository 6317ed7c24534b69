#pragma once

#include "bind/lone_pmi.hpp"
#include "model/mpi.hpp"
#include "sys/process.hpp"

namespace launch {

/// Notices an MPI that finds no starter of its kind, and would run its rank as a world of one.
///
/// MPICH and its relatives greet the descriptor that PMI_FD names, so where the starter has set none, we do. Open MPI
/// can be asked to have rank 0 write its parameters to a file, under a heading with the world's size; we name a small
/// pipe. Either way the program waits inside MPI_Init, so it has done none of its work when it is stopped.
///
/// Rank 0 alone may run a serial tool that happens to use MPI. So it is only held for a while, in which the other ranks
/// end the step if they start alone too, and is then let through.
class WorldGuard {
 public:
  /// Sets the variables in this process, for the program to inherit.
  WorldGuard(int rank, const Environment& environment);

  /// `check` has work once one of these can be read, or this many seconds have passed; negative for never.
  std::vector<int> fds() const;
  double patience_seconds() const { return held_until_ ? 0.1 : -1; }

  /// The MPI that is starting alone; of no family while none is.
  MpiLibrary check();

 private:
  MpiLibrary check_rank_0();

  bool is_first_;
  bool has_pmi_;       ///< The starter offers PMI 1 or 2, and is not Hydra.
  bool is_told_size_;  ///< The starter has set PMI_SIZE.
  std::optional<double> held_until_;
  bool is_let_through_ = false;
  LonePmi lone_pmi_;
  std::string requests_;
  std::pair<sys::Descriptor, sys::Descriptor> greetings_;
  sys::Channel parameters_;
  std::string buffer_;
};

}  // namespace launch
