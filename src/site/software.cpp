#include <fmt/core.h>

#include <algorithm>

#include "launch/scheduler/slurm_cluster.hpp"
#include "launch/sys/process.hpp"
#include "lookups.hpp"

namespace launch {
namespace {

struct LinkedMpi {
  MpiFamily family = MpiFamily::none;
  std::string library;
  bool is_vendors = false;  ///< Cray's, which comes with a plugin of its own that the site has made the default.
};

std::string path_of(const std::string& program, const Environment& environment) {
  const std::string path = sys::on_path(program, environment);
  return path.empty() ? sys::find_program("./" + program, "") : path;
}

LinkedMpi mpi_of_file(const std::string& path) {
  for (const auto& line : split(path.empty() ? "" : libraries_of(sys::absolute_path(path)), '\n')) {
    const auto [name, rest] = split_once(trim(line), ' ');
    const std::string library = rest.starts_with("=> /") ? rest.substr(3, rest.rfind(" (") - 3) : "";
    if (name.starts_with("libmpi_cray") || name.starts_with("libmpi_gnu") || name.starts_with("libmpi_nvidia")) {
      return {MpiFamily::mpich, library, true};
    }
    if (name.starts_with("libmpich.so") || name.starts_with("libmpi.so.12")) return {MpiFamily::mpich, library};
    if (name == "libmpi.so.20" || name == "libmpi.so.40") return {MpiFamily::open_mpi, library};
  }
  return {};
}

/// The MPI program may come after `env`, a profiler or the like, or be named by its path in a shell script.
LinkedMpi linked_mpi(const Words& program, const Environment& environment) {
  constexpr std::size_t most_tried = 32;
  Words names = program;
  std::string buffer;
  for (std::size_t i = 0; i < std::min(names.size(), most_tried); ++i) {
    const std::string path = path_of(names[i], environment);
    if (LinkedMpi linked = mpi_of_file(path); linked.family != MpiFamily::none) return linked;
    const std::string_view head =
        path.empty() || i >= program.size() ? "" : sys::read_some(sys::open_to_read(path).get(), buffer);
    if (!head.starts_with("#!") || !contains(head.substr(0, head.find('\n')), "sh")) continue;
    for (const auto& word : split_on_space(replace_all(head, "\"", " "))) {
      if (contains(word, "/") && !word.starts_with('#') && !contains(names, word) && sys::is_executable(word))
        names.push_back(word);
    }
  }
  return {};
}

/// Whether `mpirun` comes with an MPI library of its own, other than the one at `library`.
bool is_another_mpis(const std::string& mpirun, const std::string& library) {
  const std::string prefix = sys::parent_of(sys::parent_of(sys::real_path(mpirun)));
  const bool has_own = sys::exists(prefix + "/lib/libmpi.so") || sys::exists(prefix + "/lib64/libmpi.so");
  return has_own && !library.empty() && !sys::real_path(library).starts_with(prefix + "/");
}

MpiFamily family_of(const std::string& mpirun) {
  // The file's real name usually tells, and saves starting it.
  const std::string real = sys::base_name(sys::real_path(mpirun));
  if (real == "orterun" || real == "prterun") return MpiFamily::open_mpi;
  if (real == "mpiexec.hydra") return MpiFamily::mpich;
  const Reply reply = sys::capture({.argv = {mpirun, "--version"}}, tool_patience_seconds);
  const std::string said = reply.output + reply.errors;
  return contains(said, "HYDRA") || contains(said, "Intel(R) MPI") ? MpiFamily::mpich : MpiFamily::open_mpi;
}

}  // namespace

Mpi find_mpi(const Words& program, const Environment& environment, bool wants_mpirun) {
  const LinkedMpi linked = linked_mpi(program, environment);
  if (!wants_mpirun) return {.linked = linked.family};
  Words candidates = {"mpirun"};
  if (linked.family != MpiFamily::none) candidates.push_back("mpirun." + name_of(linked.family));
  // An MPI in a prefix of its own has its mpirun there, and another version's may not do.
  const std::string own =
      sys::real_path(sys::parent_of(sys::parent_of(sys::real_path(linked.library)))) + "/bin/mpirun";
  if (!linked.library.empty() && sys::real_path(own) != sys::real_path(sys::on_path("mpirun", environment)) &&
      !own.starts_with("/usr/bin")) {
    candidates.insert(candidates.begin(), own);
  }
  for (const auto& name : candidates) {
    const std::string path = sys::on_path(name, environment);
    const MpiFamily family = path.empty() || is_another_mpis(path, linked.library) ? MpiFamily::none : family_of(path);
    if (family != MpiFamily::none && (linked.family == MpiFamily::none || linked.family == family))
      return {family, name, linked.family};
  }
  return {.linked = linked.family};
}

std::string srun_plugin_for(const Words& program, const Environment& environment) {
  const LinkedMpi linked = linked_mpi(program, environment);
  if (linked.is_vendors) return "";
  // A script may load an MPI that we cannot see. Then the site's default holds, or failing that the MPI on PATH.
  MpiFamily family = linked.family;
  if (family == MpiFamily::none) {
    const std::string mpirun = sys::on_path("mpirun", environment);
    if (mpirun.empty()) return "";
    for (const auto& line : split(sys::capture(slurm_config_query(""), tool_patience_seconds).output, '\n')) {
      const auto [key, value] = split_once(line, '=');
      if (trim(key) == "MpiDefault" && trim(value) != "none" && trim(value) != "(null)") return "";
    }
    family = family_of(mpirun);
  }
  const Reply list = sys::capture({.argv = {"srun", "--mpi=list"}}, tool_patience_seconds);
  for (const char* plugin : family == MpiFamily::open_mpi ? std::vector{"pmix", "pmi2"} : std::vector{"pmi2"}) {
    if (contains(list.output + list.errors, plugin)) return plugin;
  }
  if (linked.family == MpiFamily::none || list.status != 0) return "";
  throw Error(fmt::format("{} is an {} program, and this srun has no plugin to start it as one world", program.at(0),
                          name_of(family)),
              "run it with --starter mpirun", exit_status::failed);
}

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
