#pragma once

#include <optional>
#include <string>
#include "drive/observer.hpp"
#include "runs/index.hpp"

namespace launch {

/// In a batch script's directory: the scheduler may count a shell's status among those of the job's steps.
constexpr const char* entered_file = "entered";

/// What launch shell is asked for.
struct ShellChoice {
  std::string host;         ///< Empty for the job's first.
  std::optional<int> task;  ///< Of an array. Without one, the first that is running.
  Words command;            ///< Empty for the user's shell.
};

/// The command that runs it on a node of the running job, by way of `launch enter`. Throws Error where the job is not
/// running, or has no such node.
Command shell_command(const RunIndex& index, const Record& record, const ShellChoice& choice,
                      const RunObserver& observer);

}  // namespace launch
