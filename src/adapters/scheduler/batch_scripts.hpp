// Submitting a script that the user wrote. The scheduler reads its directives. We read only those that tell where its
// output goes, and what the run is called.

#pragma once

#include <functional>
#include <optional>
#include <string>
#include "adapters/scheduler/scheduler.hpp"
#include "model/log_names.hpp"

namespace launch {

/// Which lines of a script are directives to a scheduler.
struct DirectiveSyntax {
  Words marks;  ///< One of them starts the line. The first is the usual one.
  bool may_be_indented = false;
  bool may_start_late = false;  ///< The first may follow commands. Otherwise the first command ends them.
  bool continues = false;       ///< A backslash at the end of a line joins the next to it.
  /// Options that only change what the submitting command waits for or prints. launch does both its own way.
  Words reply_options;
  Words jobless_options;  ///< No batch job comes of a script that has one.
  /// Those of other schedulers that it obeys as well.
  Words borrowed_marks;
  Words tags;             ///< Where not empty, any punctuation and then one of these is a mark too.
  Words array_variables;  ///< They tell a task how large its array is.
};

/// A user's script, and what our options ask for over its directives.
struct ScriptSubmission {
  Submission asked;  ///< Only what the user gave. Of its resources, only the memory is set.
  NamedLogs logs;
  Words counts;       ///< Such as --nodes=2.
  std::string typed;  ///< Its path, as the user gave it.
  std::string path;   ///< Of the file to submit. It has the same base name.
  Words arguments;
  Words directives;  ///< Their words.
  Words borrowed;    ///< The lines that have `borrowed_marks`.
  Environment environment;
  std::string working_directory;
  std::function<bool(const std::string&)> is_directory = [](const std::string& /*path*/) { return false; };
};

/// What the scheduler will make of that.
struct ScriptPlan {
  Command submit;
  std::string name;
  TaskArray array;  ///< Empty also where its range cannot be read here.
  int seconds = 0;  ///< Its time limit; 0 where unknown.
  /// Absolute patterns. %i is the id as `id_in_file_names` gives it, and %* is any text.
  /// With no `output`, the scheduler writes no file.
  NamedLogs logs;
  std::string directory;  ///< Where the script starts, if that is known.
  bool passes_environment = true;
  /// Under `needs_wrapper`: the files that the wrapper has to open for the script.
  NamedLogs redirected;
};

/// A scheduler takes scripts that have its directives.
class BatchScripts {
 public:
  explicit BatchScripts(DirectiveSyntax rules) : syntax(std::move(rules)) {}
  virtual ~BatchScripts() = default;

  const DirectiveSyntax syntax;
  /// Refuses, by name, what this scheduler cannot do.
  virtual ScriptPlan plan(const ScriptSubmission& script) const = 0;
  virtual std::string id_in_file_names(const std::string& id) const { return id; }
  /// It may forget a job as it ends. So it is given a wrapper, which has the same directives, runs the script with its
  /// arguments and writes a status file.
  virtual bool needs_wrapper() const { return false; }
  /// Whether its reports have the path of the file that was submitted.
  virtual bool reports_path() const { return false; }
};

/// The value of the last of `flags` among `words`: "-o X", "--output X", "--output=X", and with `may_join` "-oX".
std::optional<std::string> last_value(const Words& words, const Words& flags, bool may_join = true);

/// `pattern` where it is absolute or empty, and else in `directory`.
std::string pattern_in(const std::string& directory, const std::string& pattern);

/// Empty for text that is no range. The scheduler then judges it.
TaskArray array_or_none(const std::string& text);

const BatchScripts& slurm_scripts();

}  // namespace launch
