#pragma once

#include "site/site.hpp"

/// The questions that gather_site puts to the scheduler and to installed software.
namespace launch {

constexpr double tool_patience_seconds = 60;  // Legate's driver imports a lot, often from a slow file system.

/// Asks the scheduler for the job's GPUs or CPUs, where its variables do not say.
void measure_allocation(Allocation& job, bool needs_gpus, bool needs_cpus, const Environment& environment);

/// Nothing, with `warnings`, where the site will not say. Throws for an outage.
/// `scheduler` must have `cluster_queries`.
std::optional<Cluster> ask_for_cluster(const Scheduler& scheduler, const std::string& name, Words& warnings);

/// Why the scheduler seems to be in use here; empty where it does not. Throws where that cannot be told.
std::string evidence_of(const SchedulerTraits& signs, const Environment& environment);
/// The name of a scheduler that is configured here and that we cannot drive; empty for none.
std::string foreign_scheduler(const Environment& environment);

/// The libraries that a program loads, as ldd lists them. May be empty where it needs only the C library.
std::string libraries_of(const std::string& path);

/// The output of `ompi_info --parsable`; empty where there is none to be had.
std::string open_mpi_components(const Mpi& mpi, const Environment& environment);
ValgrindFiles find_valgrind_files(const Environment& environment);
/// Fills in the memory of NVIDIA GPUs, which the kernel does not tell, if nvidia-smi is there to ask.
void measure_gpu_memory(Node& node, const Environment& environment);

}  // namespace launch
