#pragma once

#include <optional>
#include <string>

#include "settings/request.hpp"

/// The scripts that `launch` stands in for when it is called by their names. Each only translates its words.
namespace launch {

const Words& old_script_names();

/// `argv` starts with the script's path. Nothing where it only printed its usage.
std::optional<Invocation> translate_run_sh(const Words& argv);
std::optional<Invocation> translate_upcxx_run(const Words& argv);
std::optional<Invocation> translate_run_mpi(const Words& argv);
std::optional<Invocation> translate_mpi_launch(const Words& argv);

/// `launch links DIRECTORY`
int make_links(const std::string& directory);

}  // namespace launch
