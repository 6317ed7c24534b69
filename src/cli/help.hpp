// Help, the manual page and completion scripts, all from the tables of verbs and of settings.
#pragma once

#include <string>

#include "base/text.hpp"

namespace launch {

/// What `launch help` takes, besides the verbs.
Words help_topics();

/// The page of a topic or a verb; with neither, the first page, which fits one screen. "man" is the manual page, and
/// "markdown" the tables in docs/settings.md.
std::string help_text(const std::string& topic);

/// Prints that page, and returns the exit status.
int show_help(const std::string& topic);

Words completion_shells();
std::string completion_script(const std::string& shell);

}  // namespace launch
