#pragma once

#include <string>
#include "adapters/scheduler/batch_scripts.hpp"

namespace launch {

/// A batch script, as its scheduler is to get it.
struct ScriptText {
  std::string text;       ///< Without a BOM, Windows line ends, or DirectiveSyntax::reply_options.
  std::string header;     ///< Its directive lines.
  Words directives;       ///< Their words.
  int first_command = 0;  ///< Its line, from 1; 0 where there is none.
  Words borrowed;         ///< As ScriptSubmission has them.
};

/// `bytes` are the file that the user calls `name`. Throws Error, with the line, for a directive that the scheduler
/// would ignore; and where the script has none for it. Null `scheduler` is a machine without one.
ScriptText read_script(std::string_view bytes, const std::string& name, const Scheduler* scheduler);

/// What the kernel would run the script with, by its #! line. Empty where it has none.
Words interpreter_of(std::string_view text);

}  // namespace launch
