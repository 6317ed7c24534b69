#pragma once

#include <string_view>
#include <vector>

#include "launch/base/text.hpp"

/// Reads bash text as far as launch needs to: its commands, pipes, background jobs and quotes. Nothing is expanded.
namespace launch {

/// How the shell reads text that stands at some place.
enum class Quoting : char {
  none,
  single_quotes,
  double_quotes,
  comment,
  other  ///< No quoting is known to keep text as it is, as in arithmetic, a here-document or the words of eval.
};

struct SimpleCommand {
  Words assignments;            ///< Those before its name.
  Words words;                  ///< Without their quotes.
  Words outputs;                ///< The files that it redirects output to.
  std::size_t begin = 0;        ///< Where its first word starts.
  bool is_conditional = false;  ///< It is inside an if or a case, or follows a test with && or ||.
};

/// A command whose output goes into a pipe. `end` is where its | stands.
struct PipeStage {
  std::size_t begin = 0;
  std::size_t end = 0;
  Words words;  ///< Empty for a loop, a group or the like.
};

/// Two or more commands that pipes join. A comment after them is not part of it.
struct Pipeline {
  std::size_t begin = 0;
  std::size_t end = 0;
  bool is_tested = false;  ///< It follows a !, or is in the condition of an if or a loop.
  Words last_words;        ///< Of its last command.
};

/// Commands that run beside the shell. `end` is where the & or the closing bracket stands.
struct SideJob {
  std::size_t begin = 0;
  std::size_t end = 0;
};

struct ShellSyntax {
  std::vector<Quoting> quoting;  ///< For each byte.
  std::vector<SimpleCommand> commands;
  std::vector<PipeStage> stages;
  std::vector<Pipeline> pipelines;
  std::vector<SideJob> jobs;           ///< Those that an & puts in the background, in the order of their ends.
  std::vector<SideJob> substitutions;  ///< The insides of <(...) and >(...).
  bool is_whole = true;  ///< False for a syntax error, or a form that is not known here. The rest was then not read.
};

ShellSyntax scan_shell_text(std::string_view text);

/// Bash text that says, just after a stage of one of `syntax`'s pipes has ended, whether a later stage cut it off. It
/// leaves the stage's status in launch_status.
std::string cut_off_test(const ShellSyntax& syntax);

/// `word` with $NAME in place of each ${NAME}.
std::string without_braces(std::string_view word);

/// Whether `program` is sh, bash or another shell that quotes as they do.
bool is_posix_shell(std::string_view program);

/// The same, or a shell of another kind.
bool is_shell(std::string_view program);

/// Where the program may stand in `command`, behind those that only run another, as in: env A=1 taskset -c 0 ./app.
/// The word after one of their options may be its value, so there can be several places.
std::vector<std::size_t> program_places(const Words& command);

/// A word of a command that a shell will run, as in: env A=1 bash -lc TEXT.
struct ShellText {
  std::size_t position = 0;
  bool is_posix = true;
  std::size_t shell = 0;  ///< Where the program stands that is given it.
};

std::vector<ShellText> find_shell_texts(const Words& command);

}  // namespace launch
