#pragma once

#include <string>

#include "launch/base/text.hpp"

namespace launch {

enum class MpiFamily { none, open_mpi, mpich };

const Words& names_of(MpiFamily);

/// The mpirun that goes with a program.
struct Mpi {
  MpiFamily family = MpiFamily::none;
  std::string mpirun = "mpirun";
  MpiFamily linked = MpiFamily::none;  ///< What the program itself is linked with, where that shows.
};

}  // namespace launch
