#pragma once

#include <string>
#include "base/text.hpp"

namespace launch {

/// What the driver needs to know to find a bad node, and to do without it.
struct NodePolicy {
  int nodes = 1;  ///< That the ranks run on. The next two are set only where the nodes are watched.
  int ranks_per_node = 0;
  bool cyclic = false;
  int spares = 0;
  bool outlives_nodes = false;  ///< The other ranks go on when a node is gone, as a farm's workers do.
  bool are_alike = false;       ///< A profile describes them all.
  bool has_own_check = false;   ///< --node-check.
  int check_seconds = 0;        ///< How much longer than usual a node may take to start its ranks.
  Words excluded;               ///< Of the allocation that we are inside.
  Words named;                  ///< The lines of a hostfile, where the starter is told its hosts.

  bool is_watched() const { return ranks_per_node > 0; }
  /// Whether the job goes on after that.
  bool can_lose_nodes() const { return outlives_nodes || spares > 0; }
  /// Whether we choose the step's nodes from the job's, and not the starter.
  bool picks_nodes() const { return spares > 0 || !excluded.empty(); }
};

}  // namespace launch
