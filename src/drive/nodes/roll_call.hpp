#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>
#include "base/hosts.hpp"
#include "drive/step_processes.hpp"
#include "model/job.hpp"

namespace launch {

/// Finds out which nodes answer and whether they see the files that a watcher needs. It uses
/// only /bin/sh, since a node that has lost a mount may not be able to start launch.
class RollCall {
 public:
  /// `start` is how the step was started. `reports` is its report directory.
  RollCall(const Job& job, StartCommand start, std::string reports, StepSignals& signals);

  /// For each of `hosts` that answers: what it lacks, as NodeReport::fault has it. With `insists`, those that do not
  /// are asked again in smaller groups, since one dead node can keep a starter from reaching the others.
  std::map<std::string, std::string> ask(const std::vector<Host>& hosts, bool insists);
  /// How many processes there run `launch VERB`, stopped ones too. Nothing where it does not answer, or cannot tell.
  std::optional<int> count_processes(const Host& host, const std::string& verb) const;
  /// Whether the host was asked alone, and did not answer.
  bool is_silent(const std::string& host) const { return contains(silent_, host); }

 private:
  void ask_group(const std::vector<Host>& hosts, bool insists);
  void ask_once(const std::vector<Host>& hosts);
  /// Runs `script` with `arguments` once on each.
  Reply run_on(std::vector<Host> hosts, const char* script, const Words& arguments) const;

  const Job& job_;
  StartCommand start_;
  std::string reports_;
  StepSignals& signals_;
  int starts_left_ = 0;
  std::map<std::string, std::string> answers_;
  Words silent_;
};

}  // namespace launch
