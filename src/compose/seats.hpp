#pragma once

#include "compose/layout.hpp"

/// Several groups of ranks that run side by side in the slots of one layout.
namespace launch {

/// The layout of one group, which has `ranks` in all and `ranks_per_node` neighbouring slots on each of its nodes.
Layout group_layout(const Layout& slots, int ranks, int ranks_per_node, Seating seating);

/// For an array with %N that no scheduler holds: `single` again, with seats for as many tasks as fit side by side.
/// `lay_out_slots` divides the nodes for a target with more ranks.
Layout seat_array(const Target& target, Layout single, const std::function<Layout(const Target&)>& lay_out_slots);

}  // namespace launch
