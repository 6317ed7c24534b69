// What a command line asks for: help, a verb or a job. Reading it starts nothing and asks the system nothing.
#pragma once

#include <functional>
#include <string>
#include <variant>

#include "cli/verb_table.hpp"

namespace launch {

struct HelpCall {
  std::string topic;  ///< A verb; empty for the first page.
};

struct VersionCall {};

/// An Invocation is a job to run. One without a SPEC has a batch script as its program.
using CommandLine = std::variant<HelpCall, VersionCall, VerbCall, Invocation>;

/// What a word names on this machine.
enum class Named {
  nothing,
  program,  ///< A file, or a program on PATH. That only chooses the advice in a refusal.
  batch_script
};
using LookUp = std::function<Named(const std::string&)>;

/// `words` follow "launch". Throws where they are refused.
CommandLine read_command_line(const Words& words, const LookUp& look_up);

}  // namespace launch
