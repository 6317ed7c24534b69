#pragma once

#include <optional>

#include "base/command.hpp"
#include "model/machine.hpp"
#include "model/run_shape.hpp"

/// What a run was asked to do, in enough detail to do it again.
namespace launch {

/// In the run's directory. Only its owner can read it, since --env and --setup can hold secrets.
constexpr const char* recipe_file = "recipe";
constexpr const char* revision_file = "revision";

struct Recipe {
  std::string working_directory;
  std::string spec;
  Words program;
  std::vector<SettingText> settings;  ///< Those that took effect, weakest first.
  std::string variables_runtime;      ///< See JobRequest::Around.
  std::string input;                  ///< The file that rank 0 read, if it was too large to copy.
  std::string input_bytes;            ///< How much of that file it was given.
  bool had_pipe = false;              ///< It was given a pipe, of which there is no copy.
  RunShape shape;
  Words submit;
  Words modules;
  std::string hosts;  ///< Folded; empty where a scheduler picks them.
};

/// Lines of words as a shell quotes them, because JSON cannot hold every byte.
std::string recipe_text(const Recipe& recipe);

/// Nothing for a damaged file, or one of a later format.
std::optional<Recipe> parse_recipe(std::string_view text);

/// The state of the git checkout that a run started in.
struct Revision {
  std::string commit;
  bool is_dirty = false;  ///< A tracked file had changed.
};

Command revision_query(const std::string& directory);

/// Reads that command's output.
std::optional<Revision> parse_revision(std::string_view output);

/// The least of such output that says the same.
std::string revision_text(const Revision& revision);

}  // namespace launch
