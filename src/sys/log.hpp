#pragma once

#include <string_view>

#include <string>
#include "base/error.hpp"
#include "base/text.hpp"

/// Results go to standard output, and everything that we have to say to standard error.
namespace launch::log {

/// Throws where it cannot be written.
void result(std::string_view text);
/// Prints `text` and empties it, once it is long. So a million rows are printed as they come.
void result_if_long(std::string& text);

/// Passes on a job's output as it is, to standard error, where standard output is for a result.
void aside(std::string_view bytes);
void note(std::string_view text);
/// Even after `be_quiet`.
void always_note(std::string_view text);
void warning(std::string_view text);
void warnings(const Words& texts);
void error(std::string_view text);
void error(const Error& error);

/// Drops notes.
void be_quiet();

/// Shows one line on a terminal, until the next message or `clear_live_line` removes it.
void live_line(std::string_view text);
void clear_live_line();

}  // namespace launch::log
