#pragma once

#include <string>
#include <vector>

#include "model/job_request.hpp"
#include "model/machine.hpp"

/// A site that has no profile, as its scheduler describes it.
namespace launch {

/// Nodes of one partition that are alike.
struct NodeShape {
  std::string partition;
  int nodes = 0;
  int sockets = 1;
  int cores = 1;
  int cpus = 1;  ///< What -c counts: its cores, or its hardware threads.
  std::int64_t memory_mib = 0;
  std::vector<std::pair<std::string, int>> gpus;  ///< Types and counts. The type may be empty.
  Words features;
};

struct Cluster {
  std::string name;
  std::vector<Queue> partitions;    ///< Those that take jobs.
  Words down_partitions;            ///< They take jobs, but start none.
  bool may_pick_partition = false;  ///< The site has a filter, which may choose for a job that names none.
  std::string default_partition;
  std::vector<NodeShape> shapes;
  SiteRules rules;
};

/// Its GPUs of one type, or of any if `type` is empty.
int count_gpus(const NodeShape& shape, const std::string& type);

/// Whether `partitions`, a comma list, have enough nodes that suit the request.
bool has_nodes_for(const Cluster& cluster, const std::string& partitions, const JobRequest& request);

/// The least that a node of `partitions`, a comma list, has if it suits the request. Refuses what none of them can
/// take, naming a partition that can.
NodeType choose_nodes(const Cluster& cluster, const std::string& partitions, const JobRequest& request);

/// Whether nodes with `features` can be among those that a --constraint expression selects.
bool satisfies(const Words& features, std::string_view constraint);

}  // namespace launch
