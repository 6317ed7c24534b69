#pragma once

#include <functional>

#include "base/text.hpp"

namespace launch {

/// What names a program: a script or binary, and not the interpreter or wrapper before it. Where no word does, the
/// whole command. `exists` says whether a word is a file or a command on PATH. The caller resolves a path.
std::string program_word(const Words& program, const std::function<bool(const std::string&)>& exists);

}  // namespace launch
