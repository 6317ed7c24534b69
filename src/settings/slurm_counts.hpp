// sbatch's way to give the size of a job.

#pragma once

#include <string>
#include <vector>
#include "model/machine.hpp"
#include "settings/options.hpp"

namespace launch {

/// -N and --ntasks-per-node. They say what SPEC says, so they are no settings.
const std::vector<Option>& count_options();

/// Those of `flags` that are among them.
std::vector<SettingText> count_flags(const std::vector<SettingText>& flags);

/// `spec` with the nodes and ranks that `counts` give in place of its own. It may be empty, or "-n N". Where the last
/// node is then not full, --total-ranks is added to `settings`.
std::string spec_with_counts(const std::string& spec, const std::vector<SettingText>& counts,
                             std::vector<SettingText>& settings);

}  // namespace launch
