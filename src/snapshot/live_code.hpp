// Refuses a snapshot where the job would run the live code all the same.

#pragma once

#include "snapshot/project.hpp"

namespace launch {

/// Shell text that a job will run, which we cannot change.
struct JobText {
  std::string origin;
  std::string text;
};

/// Throws Error where a text enters the live project by its absolute path, or runs code from there.
void refuse_live_paths(const Project& project, const std::vector<JobText>& texts, const Environment& environment);

/// Throws Error where one of `paths` is a build directory that CMake has set up for the live sources.
void refuse_live_build(const Project& project, const Words& paths);

/// Throws Error where a Python that the job may use has the project installed in place, as pip install -e does.
/// `paths` are those that the job's words name, and `environment` is the job's.
void refuse_editable_install(const Project& project, const Words& paths, const Environment& environment);

}  // namespace launch
