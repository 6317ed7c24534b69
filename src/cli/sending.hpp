// From a request to an errand for another machine.

#pragma once

#include "remote/client.hpp"
#include "settings/verb.hpp"

namespace launch {

/// The host of a typed --on; empty for none, and for this machine.
std::string typed_host(const Invocation& invocation);

/// An errand with the words as they were typed. Settings that say how launch itself is to act are added to them, from
/// wherever they came; the other machine has its own variables and config for the rest.
Errand errand_for(const Request& request, const std::string& host);

/// Says where it goes, and carries it out.
int send_errand(Errand errand);

/// Sends an earlier run to its machine again, with its own snapshot unless the call asks for a new one.
int rerun_sent(const VerbCall& call, const SentRun& run, const Words& verb_words);

}  // namespace launch
