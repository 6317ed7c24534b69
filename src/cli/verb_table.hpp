// The one table of verbs. Dispatch, each verb's help, the manual page and the completions all follow from it.
#pragma once

#include <string>
#include <string_view>
#include <vector>
#include "settings/verb.hpp"

namespace launch {

/// The verbs for users. Those that only job scripts call are in `run_helper`.
const std::vector<Verb>& all_verbs();
/// Null for any other word.
const Verb* find_verb(std::string_view name);
Words verb_names();

constexpr const char* named_job_word = "run";

}  // namespace launch
