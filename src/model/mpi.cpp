#include "model/mpi.hpp"

#include <algorithm>

namespace launch {

const Words& names_of(MpiFamily /*unused*/) {
  static const Words names = {"none", "openmpi", "mpich", "intel", "cray"};
  return names;
}

MpiLibrary mpi_among(const Words& libraries) {
  const auto find = [&](const Words& patterns) {
    const auto found = std::find_if(libraries.begin(), libraries.end(),
                                    [&](const std::string& path) { return matches_any(patterns, base_name(path)); });
    return found == libraries.end() ? std::string() : *found;
  };
  const bool has_pmix = !find({"libpmix.so*"}).empty();
  if (auto path =
          find({"libmpi_cray*", "libmpi_gnu*", "libmpi_nvidia*", "libmpi_intel*", "libmpi_amd*", "libmpi_aocc*"});
      !path.empty())
    return {MpiFamily::cray, std::move(path)};
  if (auto path = find({"libmpich.so*", "libmpi.so.12*"}); !path.empty()) {
    // cray-mpich-abi gives Cray's library MPICH's name.
    const bool is_crays = contains(path, "/lib-abi-mpich/") || !find({"libpals.so*"}).empty();
    return {is_crays ? MpiFamily::cray : MpiFamily::mpich, std::move(path), has_pmix && !is_crays};
  }
  // Open MPI 5 has lost both PMI-2 and libopen-rte.
  if (auto path = find({"libmpi.so.20*", "libmpi.so.40*"}); !path.empty())
    return {MpiFamily::open_mpi, std::move(path), has_pmix && find({"libopen-rte*"}).empty()};
  return {};
}

}  // namespace launch
