#pragma once

#include "launch/model/rank_setup.hpp"

namespace launch {

/// The arguments of `launch bind` that follow its --launcher, up to and including "--".
Words wrapper_words(const RankSetup& setup);
/// The options that set up a watcher, for `launch bind` and `launch watch` alike.
Words watch_words(const WatchSetup& watch);

/// Whether wrapper_words can carry this table. One that it cannot is left out, and each node plans for itself.
bool fits_in_words(const BindingTable& table);

}  // namespace launch
