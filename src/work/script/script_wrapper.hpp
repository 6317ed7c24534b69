#pragma once

#include <string>
#include "work/script/script_text.hpp"

namespace launch {

/// The text of the wrapper that BatchScripts::needs_wrapper asks for. It runs the file `runnable`, which has the text
/// of `script`.
std::string script_wrapper(const ScriptText& script, const std::string& runnable, const ScriptSubmission& submission,
                           const ScriptPlan& plan, const Scheduler& scheduler);

/// Whether the scheduler numbers the tasks by their places in the list, from 0.
bool is_numbered_by_place(const TaskArray& array, const Scheduler& scheduler);

}  // namespace launch
