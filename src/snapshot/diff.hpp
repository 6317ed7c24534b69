// How the code of a run differs from other code.

#pragma once

#include "snapshot/freeze.hpp"

namespace launch {

/// One side of a comparison.
struct CodeVersion {
  FrozenFiles files;           ///< By their paths below the root; a program outside it by its absolute path.
  std::optional<Store> store;  ///< Nothing for the live files.
  Project project;             ///< For the live files.
};

CodeVersion version_in(const Snapshot& snapshot);
/// The snapshot's project as it is now, without the results that runs have added to it, nor those in `pulled`.
CodeVersion live_version_of(const Snapshot& snapshot, const Words& pulled, const Environment& environment);

/// The paths whose content, kind or executable bit differs.
Words differing_paths(const FrozenFiles& before, const FrozenFiles& after);

/// Has git print a patch of these paths.
void print_patch(const CodeVersion& before, const CodeVersion& after, const Words& paths,
                 const Environment& environment);

}  // namespace launch
