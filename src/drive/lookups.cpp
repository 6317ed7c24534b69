#include "launch/drive/lookups.hpp"

#include <fmt/core.h>

#include "launch/base/error.hpp"
#include "launch/site/site.hpp"
#include "launch/sys/host.hpp"

namespace launch {

std::string look_up(Lookup lookup, const Words& program, const Environment& environment) {
  if (lookup == Lookup::mpi_plugin) return srun_plugin_for(program, environment);
  if (lookup == Lookup::free_port) return std::to_string(sys::free_port());
  const auto job = current_allocation("", environment);
  return job && !job->hosts.empty() ? job->hosts.front().name : sys::host_name();
}

Mpi late_mpi(const Words& program, const Environment& environment) {
  Mpi mpi = find_mpi(program, environment);
  if (mpi.family != MpiFamily::none || mpi.linked == MpiFamily::none) return mpi;
  throw Error(fmt::format("{} is linked with {}, whose mpirun is not on PATH", program.at(0), name_of(mpi.linked)),
              "load it in --setup", exit_status::failed);
}

}  // namespace launch
