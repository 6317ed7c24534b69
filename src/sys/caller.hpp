#pragma once

#include "sys/signals.hpp"

namespace launch::sys {

/// Who started this process.
struct Caller {
  bool is_prompt = false;         ///< A shell at which a person types.
  bool gets_keys = false;         ///< It is in our process group, so that Ctrl-C reaches it too.
  bool is_waiting_shell = false;  ///< It is an sh -c that has us in the foreground, so only a signal ends it first.
};

Caller find_caller();

/// Whether a signal to stop following a queued job is to cancel it too. A program that ends its launch takes the job
/// for ended, and may start the same again. A person means to detach.
bool ends_job_too(const Caller& caller, const Signal& signal);

/// Whether our parent has the same standard input, as the shell of a `while read` loop does. A wrapper such as
/// timeout is looked past.
bool parent_shares_input();

}  // namespace launch::sys
