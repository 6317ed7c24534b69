#pragma once

#include <functional>
#include "remote/protocol.hpp"

namespace launch {

/// Carries out a command line, and returns its exit status.
using RunRemoteCommand = std::function<int(const RemoteCommand&)>;

/// `launch serve`: answers one request on standard input and output, in the user's login environment.
int serve(const Words& words, const RunRemoteCommand& run);

}  // namespace launch
