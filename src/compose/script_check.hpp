#pragma once

#include "compose/target.hpp"
#include "model/layout.hpp"

/// Parts of a batch script that people bring along, and that would not do here what they did there.
namespace launch {

/// Whether a line, without the space around it, gives an option to any scheduler.
bool is_directive(std::string_view line);

/// Refuses scheduler directives in the program or the set-up, since no scheduler would read them.
void refuse_directives(const Target& target, const ProgramFile& file);
/// The same for other shell text of the user's.
void refuse_directives_in_commands(const std::string& text, const std::string& origin);

/// Refuses a program that starts ranks itself, as mpirun does, where each of our ranks would run it.
void refuse_starter_as_program(const Target& target, const Resources& resources, const ProgramFile& file);

}  // namespace launch
