// --on: the same request on another machine.

#pragma once

#include <optional>
#include "remote/sent_runs.hpp"
#include "settings/verb.hpp"

namespace launch {

/// Starts the work of a request whose `on` names another machine. With `takes_input`, its job may read ours.
int run_on_other_machine(const Request& request, bool takes_input);

/// Carries out a verb wherever its runs are, or where --on says. Nothing where that is just this machine.
std::optional<int> run_verb_elsewhere(const VerbCall& call);

/// Nothing where the word means a run of this machine, or none.
std::optional<SentRun> find_sent_run(const std::string& word, const std::string& host = "");

int pull_verb(const VerbCall& call);

/// `launch serve`.
int serve_verb(const Words& words);

}  // namespace launch
