#pragma once

#include "compose/target.hpp"
#include "model/layout.hpp"

/// How much of each node a job or a step asks for.
namespace launch {

/// One node, as the planner has it.
struct NodeUse {
  int ranks = 1;
  int usable_cores = 0;  ///< These two are less than the node's in a small allocation.
  int usable_gpus = 0;
  int gpus = 0;       ///< 0 where the job leaves them out.
  int part_gpus = 0;  ///< Of 1/K.
  std::optional<int> gpus_per_rank;
};

struct Share {
  bool is_whole = true;
  bool in_shared_queue = false;
  bool is_exact = false;    ///< The queue takes no fewer cores.
  bool is_default = false;  ///< The user has given no size.
  int cores = 0;
  int gpus = 0;
  int cores_each = 0;  ///< These two are 0 unless the user has sized each rank.
  int gpus_each = 0;
  int usable_cores = 0;
  std::string note;
};

Share choose_share(const Target& target, const NodeUse& use);

/// `counts`, which has the nodes and ranks, with the rest filled in. `memory_mib` is the share's even part.
Resources resources_for(const Target& target, const Share& share, const Resources& counts, std::int64_t memory_mib);

}  // namespace launch
