#pragma once

#include <vector>

#include "sys/files.hpp"

namespace launch {

/// Gives a rank its MPI_APPNUM under a starter that knows of only one program.
///
/// MPICH and its relatives ask for the number through the socket in PMI_FD. We give the program another socket, copy
/// between the two, and change the number in the starter's reply. That works for PMI-1 and PMI-2.
class PmiRelay {
 public:
  /// Sets PMI_FD in this process, for the program to inherit.
  PmiRelay(int starters_fd, int program_number);

  /// `pump` has work once one of these can be read.
  std::vector<int> fds() const { return {program_.get(), starter_.get()}; }
  void pump();

 private:
  void pass_replies();

  int program_number_;
  sys::Descriptor starter_;
  sys::Descriptor program_;
  sys::Descriptor inherited_;  ///< The program's own end.
  std::string replies_;        ///< Not yet whole.
  std::string buffer_;
};

}  // namespace launch
