#pragma once

#include "model/job.hpp"

namespace launch {

struct Setup {
  Words commands;
  std::string signal;                 ///< That of --signal, which a trap of the set-up's may wait for.
  bool is_on_one_of_several = false;  ///< Other nodes have ranks too.
};

/// job.sh: changes directory, runs the set-up, and becomes `driver`, a launch binary.
std::string script_text(const Job& job, const Setup& setup, const std::string& driver);

}  // namespace launch
