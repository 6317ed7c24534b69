#pragma once

#include "model/rank_setup.hpp"

/// A RankSetup as the arguments of `launch bind` and `launch watch`. One list of flags serves both directions.
namespace launch {

/// The flags for `setup`, up to and including "--". Its launcher and its program are left to the caller.
Words wrapper_words(const RankSetup& setup);

/// Reads flags, and then the program. Every rank does this, so it is done without CLI11.
RankSetup parse_wrapper_words(const Words& words);

/// Whether wrapper_words can carry this table. One that it cannot is left out, and each node plans for itself.
bool fits_in_words(const BindingTable& table);

/// Whether a process with this command line is a rank's watcher.
bool is_watcher_command(const Words& argv);

}  // namespace launch
