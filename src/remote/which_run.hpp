#pragma once

#include "remote/sent_runs.hpp"

namespace launch {

/// The sent run that `word` means: an id, HOST:ID or a name, or if it is empty the latest run. Nothing where it means a
/// run of this machine, or none. `runs` are newest first, and `own` is what the word would mean without them.
/// Throws Error where the id is of runs on several machines.
std::optional<SentRun> sent_run_meant(const std::string& word, const std::vector<SentRun>& runs,
                                      const std::optional<Record>& own);

/// A word that means this run, and none of the others.
std::string word_among(const SentRun& run, const std::vector<SentRun>& runs);

}  // namespace launch
