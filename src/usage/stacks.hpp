#pragma once

#include <optional>
#include <vector>

#include "base/command.hpp"

/// Where the ranks of a step are.
namespace launch {

/// A program that can print the stack of a running process.
struct StackTool {
  std::string_view name;
  bool needs_python = false;
  Words (*arguments)(const std::string& pid);
  /// The function that a line of its output names, or nothing.
  std::optional<std::string> (*frame)(std::string_view line);
};

/// The best comes first.
const std::vector<StackTool>& stack_tools();

/// The functions of the first thread in the tool's output, the innermost first. None if it named none.
Words frames_in(const StackTool& tool, std::string_view output);

struct RankStack {
  int request = 0;  ///< The number of the one that it answers.
  int rank = 0;
  std::string host;
  std::string program;
  std::string state;    ///< "sleeping in read".
  std::string problem;  ///< Why there are no frames.
  Words frames;
};

std::string stack_line(const RankStack& stack);
/// Nothing for a damaged line, or another kind.
std::optional<RankStack> parse_stack(std::string_view line);

/// A file in a step's report directory, with the number of the latest request for stacks.
constexpr const char* stack_request_file = ".stacks";
/// How often each watcher of so many ranks reads that file.
double stack_poll_seconds(int ranks);
/// In a long run it does so no more often than this.
constexpr double stack_poll_slack_seconds = 3;
/// The longest that a watcher then takes.
constexpr double stack_patience_seconds = 30;

/// Like stacks merged, and the rarest first. `ended` and `silent` are the ranks that have none.
std::string stacks_text(const std::vector<RankStack>& stacks, const std::vector<int>& ended,
                        const std::vector<int>& silent);

}  // namespace launch
