// Names of log files, in Slurm's notation: logs/%x-%j.out.

#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace launch {

/// The files of --output and --error, as patterns. Each is empty where it is not asked for.
struct NamedLogs {
  std::string output;  ///< It gets standard error too, unless that has a file of its own.
  std::string errors;
  bool appends = false;  ///< The files hold the output of earlier work, which this run goes on with.
};

/// What each letter after a % stands for.
using LogFields = std::map<char, std::string>;

/// Stands in a name for a field that is not known yet.
constexpr char unknown_field = '\0';

/// Slurm's %a for a job that is no array.
constexpr const char* no_task_index = "4294967294";

/// Fills in `pattern`. %% is one %, and a width, as in %4a, pads a number with zeros. A letter that `fields` lacks
/// becomes unknown_field.
std::string log_name(std::string_view pattern, const LogFields& fields);

/// The same, with what `field` gives for each letter and its width.
std::string with_log_fields(std::string_view pattern, const std::function<std::string(char, std::size_t)>& field);

/// The letters of its fields, in order. A % at the end counts as a space.
std::string log_letters(std::string_view pattern);

/// The pattern that gives just `text`.
std::string literal_log_pattern(std::string_view text);

/// The directory of a file that log_name has named, as far as it is known. Empty where it has none.
std::string known_directory(std::string_view name);

/// Throws Error unless --output takes it.
void check_log_pattern(const std::string& pattern);

/// Whether each task of an array gets a file of its own.
bool tells_tasks_apart(std::string_view pattern);

}  // namespace launch
