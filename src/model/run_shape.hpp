#pragma once

namespace launch {

/// What a run asked for, and what else its machine could give it. A count of 0 is not known.
struct RunShape {
  bool takes_advice = false;  ///< It is one program, run once, whose ranks we bind.
  int findings_seconds = 30;  ///< A shorter run has no findings.

  int nodes = 1;
  int ranks_per_node = 1;
  int ranks = 1;
  int memory_mib = 0;      ///< Asked for on each node.
  bool is_shared = false;  ///< Its scheduler gave it part of a node.

  int least_nodes = 1;
  int most_nodes = 1;
  int node_cores = 0;
  int node_memory_mib = 0;
  bool can_share = false;  ///< It could hold less than a whole node.
  bool can_ask_memory = false;

  bool asks_memory = false;  ///< The user named `memory_mib`.
  bool pins_threads = false;
  bool shows_all_gpus = false;
  bool has_binder = false;  ///< Its --wrapper is a tool that binds.
};

/// Calls `field` with the name and the value of each.
template <typename Shape, typename Field>
void each_shape_field(Shape& shape, Field field) {
  field("takes-advice", shape.takes_advice);
  field("findings-seconds", shape.findings_seconds);
  field("nodes", shape.nodes);
  field("ranks-per-node", shape.ranks_per_node);
  field("ranks", shape.ranks);
  field("memory", shape.memory_mib);
  field("shared", shape.is_shared);
  field("least-nodes", shape.least_nodes);
  field("most-nodes", shape.most_nodes);
  field("node-cores", shape.node_cores);
  field("node-memory", shape.node_memory_mib);
  field("can-share", shape.can_share);
  field("can-ask-memory", shape.can_ask_memory);
  field("asks-memory", shape.asks_memory);
  field("pins-threads", shape.pins_threads);
  field("shows-all-gpus", shape.shows_all_gpus);
  field("binder", shape.has_binder);
}

}  // namespace launch
