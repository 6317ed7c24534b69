// What a login gives a process, and passes on to its children.

#pragma once

#include <string>
#include <string_view>
#include "sys/process.hpp"

namespace launch::sys {

/// This process's variables, umask and limits.
std::string session_text();
/// Takes them on in place of its own, as far as the limits allow. False, with no change, where the text is cut short.
bool adopt_session(std::string_view text);

/// Leaves our terminal and process group, so that no signal for those reaches us.
void start_own_session();

/// Starts a program that may prompt on our terminal, but that never gets Ctrl-C and SIGTERM, which are ours to act on.
int spawn_for_prompts(const Command& command, const Streams& streams);

}  // namespace launch::sys
