#pragma once

#include <string>
#include <utility>
#include <vector>

#include "model/job_request.hpp"
#include "model/machine.hpp"

namespace launch {

/// What the MPI options come to for Open MPI.
struct OpenMpiSettings {
  std::vector<std::pair<std::string, std::string>> parameters;  ///< MCA names and values.
  Environment variables;
};

OpenMpiSettings open_mpi_settings(const MpiOptions& options, const Node& node);

/// Where srun offers it no PMI that it speaks, Open MPI 4 does not start alone. It fails, and says one of these.
inline Words direct_launch_complaints() {
  return {"OPAL ERROR: Unreachable in file", "appears to have been direct launched using"};
}

/// Refuses a transport that is not among the components in the output of `ompi_info --parsable`.
void check_transport(Transport transport, std::string_view ompi_info, const std::string& origin);

}  // namespace launch
