#pragma once

#include <string_view>
#include <vector>

#include "base/text.hpp"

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

/// `word` with $NAME in place of each ${NAME}.
std::string without_braces(std::string_view word);

}  // namespace launch
