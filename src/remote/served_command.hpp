#pragma once

#include <functional>
#include "remote/protocol.hpp"
#include "runs/index.hpp"
#include "sys/claim.hpp"

namespace launch {

/// A command that the server is to run.
struct ServedCommand {
  RemoteCommand remote;
  std::function<int()> run;                       ///< Called in a process of its own, and returns the exit status.
  std::string input_file;                         ///< For RemoteCommand::Input::file.
  std::string new_snapshot;                       ///< The name of that of the run which it may start; empty for none.
  std::vector<Record> runs;                       ///< Those that it is about.
  std::optional<sys::Claim>* starting = nullptr;  ///< That snapshot's. It is kept up until the run can be found.
};

/// Runs it, and passes on its output, its runs' states and the client's signals. Returns its exit status.
///
/// If the link is lost, a command that only follows or asks is told to stop, which leaves its job in the queue. One
/// that holds a job itself, as on a machine with no scheduler, goes on to its end unless its input was cut short, and
/// this waits for it.
int relay_command(Link& link, const RunIndex& index, const ServedCommand& command);

}  // namespace launch
