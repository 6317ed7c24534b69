#pragma once

#include "remote/sent_input.hpp"
#include "remote/sent_runs.hpp"

namespace launch {

/// A command for another machine, and what goes with it.
struct Errand {
  std::string host;
  std::string node_binary;
  RemoteCommand command;
  std::vector<SentRun> runs;   ///< Those that it is about.
  bool may_lack_runs = false;  ///< It is no failure if one of them is gone.
  std::string drawing_file;    ///< Where --svg is to write.

  // Where it may start a run:
  std::optional<Snapshot> snapshot;
  std::string remote_directory;
  Words program;
  Words expected_there;  ///< Pulled files that the snapshot leaves out, by their paths below the root.
  SentInput input;
};

/// Carries it out with one login, shows its output and returns its exit status. The runs' states are stored as they
/// come.
int run_errand(Errand errand, const SentRuns& sent);

}  // namespace launch
