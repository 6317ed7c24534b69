#pragma once

#include <optional>
#include <string>
#include <vector>

#include "launch/model/machine.hpp"
#include "launch/profile/config.hpp"
#include "launch/scheduler/scheduler.hpp"
#include "launch/starter/starter.hpp"

/// Where we are: the files and the commands of this site, read into plain values.
namespace launch {

/// The user's config, and then the project's, where they exist.
std::vector<Config> read_configs(const Environment& environment, Words& warnings);

/// A platform before its profile has been read in full.
struct PlatformSource {
  std::string name;
  std::string origin;
  std::string text;    ///< Empty for those that need no profile: local, slurm, lsf, pbs and flux.
  std::string reason;  ///< Why it was detected.
  bool is_built_in = true;
};

/// The user's, then the built-in ones, then those without a profile. A name stands once.
std::vector<PlatformSource> known_platforms(const Environment& environment);
/// By name, or by the path of a profile.
PlatformSource find_platform(const std::string& name, const Environment& environment);
PlatformSource detect_platform(const Environment& environment);
/// Without a profile it has no node types: they come from the scheduler or a probe.
Machine load_platform(const PlatformSource& source);

/// The job that we are inside: one of `scheduler`, or of any if that is empty.
std::optional<Allocation> current_allocation(const std::string& scheduler, const Environment& environment);

/// Asks Slurm for the job's GPUs, of which the shell that salloc starts is told nothing.
void count_allocated_gpus(Allocation& job, const Environment& environment);

/// Fills in the queues, rules and one node type of a Slurm site, as they suit `request`.
void ask_slurm(Machine& machine, const Request& request, const std::string& partition);

/// The mpirun that fits `program`: that of the MPI it is linked with, or else the one on PATH.
/// Without `wants_mpirun`, only what it is linked with.
Mpi find_mpi(const Words& program, const Environment& environment, bool wants_mpirun = true);
/// The --mpi plugin under which srun starts `program` as one world. Empty to leave it to the site.
std::string srun_plugin_for(const Words& program, const Environment& environment);
/// The output of `ompi_info --parsable`; empty where there is none to be had.
std::string open_mpi_components(const Mpi& mpi, const Environment& environment);
/// Those files and directories of Open MPI and Mellanox for use under valgrind that exist.
struct ValgrindFiles {
  Words suppressions;
  Words library_directories;
};
ValgrindFiles find_valgrind_files(const Environment& environment);

/// The output of `legate --info`; empty where there is no legate.
std::string legate_info(const Environment& environment);
/// Fills in the memory of NVIDIA GPUs, which the kernel does not tell, if nvidia-smi is there to ask.
void measure_gpu_memory(Node& node, const Environment& environment);

}  // namespace launch
