#include <fmt/core.h>

#include <algorithm>

#include "site/lookups.hpp"
#include "sys/process.hpp"

namespace launch {

std::string open_mpi_components(const Mpi& mpi, const Environment& environment) {
  const std::string mpirun = sys::on_path(mpi.mpirun, environment);
  const std::string ompi_info = mpirun.empty() ? "" : sys::find_program("ompi_info", sys::parent_of(mpirun));
  return ompi_info.empty() ? "" : sys::capture({.argv = {ompi_info, "--parsable"}}, tool_patience_seconds).output;
}

ValgrindFiles find_valgrind_files(const Environment& environment) {
  ValgrindFiles files;
  const std::string mpirun = sys::real_path(sys::on_path("mpirun", environment));
  for (const auto& prefix : {value_of(environment, "MPI_HOME"), sys::parent_of(sys::parent_of(mpirun))}) {
    const std::string path = prefix + "/share/openmpi/openmpi-valgrind.supp";
    if (prefix.starts_with('/') && files.suppressions.empty() && sys::exists(path)) files.suppressions.push_back(path);
  }
  for (const char* directory : {"/usr/lib64/mlnx_ofed/valgrind", "/usr/lib/mlnx_ofed/valgrind"}) {
    if (sys::is_directory(directory)) files.library_directories.emplace_back(directory);
  }
  return files;
}

void measure_gpu_memory(Node& node, const Environment& environment) {
  const auto is_unmeasured = [](const Gpu& gpu) {
    return gpu.vendor == GpuVendor::nvidia && gpu.memory_mib == 0 && !gpu.id.starts_with("MIG-");
  };
  if (std::none_of(node.gpus.begin(), node.gpus.end(), is_unmeasured) ||
      sys::on_path("nvidia-smi", environment).empty())
    return;
  const Command query{.argv = {"nvidia-smi", "--query-gpu=pci.bus_id,memory.total", "--format=csv,noheader,nounits"}};
  for (const auto& line : split(sys::capture(query, tool_patience_seconds).output, '\n')) {
    const auto [address, memory] = split_once(line, ',');
    for (auto& gpu : node.gpus) {
      // nvidia-smi pads the PCI domain to eight digits.
      if (is_unmeasured(gpu) && !gpu.pci.empty() && lower_case(address).ends_with(gpu.pci))
        gpu.memory_mib = decimal(trim(memory)).value_or(0);
    }
  }
}

}  // namespace launch
