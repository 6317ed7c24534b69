// Which files belong to the project.

#pragma once

#include <map>
#include <set>
#include <string>
#include "sys/file_tree.hpp"

namespace launch {

/// What a snapshot would hold, as the files are now.
struct Project {
  std::string root;
  std::string working_directory;
  bool is_checkout = false;
  std::map<std::string, sys::FileFacts, std::less<>> files;  ///< Files and links, by their paths below `root`.
  std::set<std::string, std::less<>> built;                  ///< Of those, the programs that git ignores.
  std::string outer_config;  ///< A .launch.toml above `root`, which is among `files` as if it lay at the top.
  std::map<std::string, sys::FileFacts> outside;  ///< Programs outside `root`, by their absolute paths.

  /// Where one of `files` is.
  std::string source_of(const std::string& name) const;
};

/// The top of the git checkout that `working_directory` is in, or else that directory. It lists no files.
Project find_project(const std::string& working_directory, const Environment& environment);

/// Adds its files. Throws Error where git fails, or there are too many.
void list_project(Project& project, const Environment& environment);

/// Adds the program at this absolute path, unless it is there already or belongs to installed software.
void include_program(Project& project, const std::string& path);

/// Adds the .launch.toml that applies in the working directory, even if git ignores it or it lies above the project.
void include_config(Project& project);

/// The size of each of its files.
std::map<std::string, std::int64_t> sizes_in(const Project& project);

/// Throws Error, naming the largest files or directories, where the project is past a limit.
void check_project_size(const Project& project);

/// What lies beside its files and is left out, by paths below the root.
std::set<std::string, std::less<>> ignored_in(const Project& project);

/// The files that git tracks in a checkout.
std::set<std::string> tracked_in(const Project& project);

/// Of `paths`, which are below the root of a checkout, those that git ignores now. None where git cannot tell.
Words ignored_by_git(const std::string& root, const Words& paths);

/// A cache or a store of ours. It is never frozen, linked or taken for a result.
bool is_never_frozen(std::string_view name);
/// Such a file only makes git keep a directory, which is for data or results.
bool is_placeholder(std::string_view name);
/// Whether the absolute path is that of a run's directory, YYYY/MM/DD/HHMMSS, or lies in one.
bool is_in_run_directory(const std::string& path);
/// The Python or conda environment that `path` lies in; empty for none.
std::string environment_holding(const std::string& path);

}  // namespace launch
