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

/// An Invocation is a job to run.
using CommandLine = std::variant<HelpCall, VersionCall, VerbCall, Invocation>;

/// Whether a word names a file, or a program on PATH. It only chooses the advice in a refusal.
using NamesProgram = std::function<bool(const std::string&)>;

/// `words` follow "launch". Throws where they are refused.
CommandLine read_command_line(const Words& words, const NamesProgram& names_program);

}  // namespace launch
