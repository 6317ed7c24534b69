// launch pull. The server lists what the run wrote, the client asks for the files and says which version it has of
// each, and the server sends those that differ.

#pragma once

#include "remote/sent_runs.hpp"

namespace launch {

/// The client's side. `paths` are as the user typed them. Returns the exit status.
int pull(SentRun run, const Words& paths, bool only_lists, const SentRuns& sent);

/// The server's side, once `request` has come.
void serve_pull(Link& link, const Message& request, const Record& record);

}  // namespace launch
