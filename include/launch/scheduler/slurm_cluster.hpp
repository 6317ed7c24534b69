#pragma once

#include <string>
#include <vector>

#include "launch/model/cluster.hpp"

/// A Slurm site that has no profile, as Slurm itself describes it.
namespace launch {

Command slurm_nodes_query();
Command slurm_config_query();
Cluster parse_slurm_cluster(std::string_view nodes, std::string_view config);

/// The fewest GPUs that a job has on a node, from the output of `scontrol --details show job`.
std::optional<int> parse_job_gpus(std::string_view details);

}  // namespace launch
