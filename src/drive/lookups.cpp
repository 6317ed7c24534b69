#include "drive/lookups.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "site/site.hpp"
#include "sys/host.hpp"

namespace launch {

std::string look_up(Lookup lookup, const Environment& environment) {
  if (lookup == Lookup::free_port) return std::to_string(sys::free_port());
  if (lookup == Lookup::secret) return sys::random_name() + sys::random_name() + sys::random_name();
  const auto job = current_allocation("", environment);
  if (lookup == Lookup::host_addresses) return job ? host_addresses(*job) : "";
  return job && !job->hosts.empty() ? job->hosts.front().name : sys::host_name();
}

Mpi late_mpi(const MpiEvidence& evidence, const Environment& environment) {
  Mpi mpi = find_mpirun(evidence, environment);
  if (mpi.family != MpiFamily::none || mpi.needed == MpiFamily::none) return mpi;
  throw Error(fmt::format("the program's MPI is {}, whose mpirun is not on PATH", name_of(mpi.needed)),
              "load it with --setup; or give --mpi none, if each rank is to work alone", exit_status::failed);
}

}  // namespace launch
