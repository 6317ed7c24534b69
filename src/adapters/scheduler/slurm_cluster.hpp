#pragma once

#include <string>
#include <vector>

#include "model/cluster.hpp"

/// A Slurm site that has no profile, as Slurm itself describes it.
namespace launch {

/// `cluster` is empty for the one that we are on.
Command slurm_nodes_query(const std::string& cluster);
Command slurm_config_query(const std::string& cluster);

/// A line for each node, so it is for after a refusal.
Command slurm_node_details_query(const std::string& cluster);
Environment parse_node_addresses(std::string_view details);
/// The most CPUs that a node of `partitions` keeps for the system.
int parse_specialized_cpus(std::string_view details, const Words& partitions);
Command slurm_partition_details_query(const std::string& cluster);
/// The lowest MaxMemPerCPU of `partitions`, in MiB; 0 where none has one.
std::int64_t parse_memory_per_cpu_cap(std::string_view details, const Words& partitions);
/// A value from slurm.conf, or from what that query prints; empty where it is not set.
std::string slurm_setting(std::string_view config, std::string_view name);
Cluster parse_slurm_cluster(std::string_view nodes, std::string_view config);

/// The fewest GPUs that a job has on a node, from the output of `scontrol --details show job`.
std::optional<int> parse_job_gpus(std::string_view details);

}  // namespace launch
