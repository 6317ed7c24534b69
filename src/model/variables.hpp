#pragma once

#include <map>
#include <string>

#include "base/command.hpp"

namespace launch {

/// What a job can find out only once its set-up has run and its nodes are known.
enum class Lookup { free_port, first_host, host_addresses, secret };

const Words& names_of(Lookup);

/// The changes to a job's environment that are the same for all its ranks, in the order in which they are made.
struct JobVariables {
  Words unset;
  Environment defaults;  ///< Set where neither the caller nor the set-up has.
  Environment exports;
  std::map<std::string, Lookup> looked_up;  ///< Defaults too.

  friend bool operator==(const JobVariables&, const JobVariables&) = default;
};

}  // namespace launch
