#pragma once

#include <string>

#include "base/text.hpp"

/// Help, the manual page and completion scripts, all from the settings table.
namespace launch {

/// The verbs for users.
Words verb_names();

/// With no topic, the short help. "man" is the manual page, and "markdown" the table in docs/settings.md.
std::string help_text(const std::string& topic);

/// For bash, zsh or fish.
std::string completion_script(const std::string& shell);

}  // namespace launch
