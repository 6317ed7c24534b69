#include "usage/stacks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/hosts.hpp"
#include "base/id_set.hpp"
#include "base/limits.hpp"
#include "base/lines.hpp"

namespace launch {
namespace {

constexpr const char* nameless = "??";
constexpr std::string_view stack_kind = "s\t";

/// What follows the number and the address in "#1  0x00007f28 ...".
std::optional<std::string> after_address(std::string_view line) {
  if (!line.starts_with('#')) return std::nullopt;
  take_until(line, ' ');
  line = trim(line);
  if (line.starts_with("0x")) take_until(line, ' ');
  return std::string(trim(line));
}

/// "#1  0x00007f28 PMPI_Recv", and perhaps a version after an @.
std::optional<std::string> elfutils_frame(std::string_view line) {
  const auto rest = after_address(line);
  return rest ? std::optional(rest->empty() ? nameless : split_once(*rest, '@').first) : std::nullopt;
}

/// "#1  0x00007f28 in PMPI_Recv () from /lib/libmpi.so"
std::optional<std::string> gdb_frame(std::string_view line) {
  const auto rest = after_address(line);
  if (!rest) return std::nullopt;
  const std::string name = rest->substr(rest->starts_with("in ") ? 3 : 0);
  return name.substr(0, name.find(" ("));
}

/// "    train (main.py:12)"
std::optional<std::string> py_spy_frame(std::string_view line) {
  return line.starts_with("    ") && line.ends_with(')') ? std::optional(std::string(trim(line))) : std::nullopt;
}

/// py-spy starts with the command line and Python's version. Under `python -c`, the command line has the program's
/// source in it, whose indented calls look like frames.
std::string_view without_py_spy_heading(std::string_view output) {
  const auto version = output.rfind("\nPython v");
  return version == std::string_view::npos ? output : output.substr(version + 1);
}

std::string printable(std::string text) {
  constexpr std::size_t longest = 100;
  std::replace_if(
      text.begin(), text.end(), [](unsigned char c) { return c < ' ' || c == 0x7f; }, ' ');
  return text.size() > longest ? text.substr(0, longest) + "..." : text;
}

constexpr std::string_view site_mark = " at ...";

/// The end of the address in a frame's line, which is the same wherever the program is loaded.
std::string site_of(std::string_view line) {
  const Words words = split_on_space(line);
  const bool has_address = words.size() > 1 && words[1].starts_with("0x") && words[1].size() > 4;
  return has_address ? std::string(site_mark) + words[1].substr(words[1].size() - 3) : "";
}

/// Ranks that wait in the same MPI call spin through different parts of the library, so those are left out. The
/// caller gets its site, since one function may make the same call in several places.
Words without_noise(Words frames, const Words& sites) {
  const auto is_mpi_call = [](const std::string& name) {
    return matches_any({"MPI_*", "PMPI_*", "pmpi_*"}, name) || (name.starts_with("mpi_") && name.ends_with('_'));
  };
  const auto call = std::find_if(frames.rbegin(), frames.rend(), is_mpi_call);
  if (call != frames.rend()) {
    if (call->starts_with('P') || call->starts_with('p')) call->erase(0, 1);
    if (call != frames.rbegin()) *call.base() += sites[call.base() - frames.begin()];
    frames.erase(frames.begin(), call.base() - 1);
  }
  while (frames.size() > 1 && matches_any({"_start", "__libc_start*", nameless}, frames.back())) frames.pop_back();
  frames.erase(std::unique(frames.begin(), frames.end(),
                           [](const auto& a, const auto& b) { return a == nameless && b == nameless; }),
               frames.end());
  return frames;
}

std::string ranks_label(const std::vector<int>& ranks) {
  return (ranks.size() == 1 ? "rank " : "ranks ") + IdSet(ranks).brief_text();
}

std::string without_site(std::string text) {
  const auto at = text.find(site_mark);
  return at == std::string::npos ? text : text.erase(at, site_mark.size() + 3);
}

struct StackGroup {
  std::string text;
  std::vector<int> ranks;
  std::set<std::string> hosts;
};

}  // namespace

const std::vector<StackTool>& stack_tools() {
  // Without --readnever each gdb would load the debug information, and a node has one for each rank.
  static const std::vector<StackTool> tools = {
      {"py-spy", true,
       [](const std::string& pid) {
         return Words{"dump", "--pid", pid};
       },
       py_spy_frame},
      {"eu-stack", false,
       [](const std::string& pid) {
         return Words{"-1", "-p", pid};
       },
       elfutils_frame},
      {"gdb", false,
       [](const std::string& pid) {
         return Words{"-nx", "-batch",        "--readnever", "-iex", "set auto-load off", "-ex", "set width 0",
                      "-ex", "backtrace 256", "-p",          pid};
       },
       gdb_frame}};
  return tools;
}

Words frames_in(const StackTool& tool, std::string_view output) {
  constexpr int most_frames = 40;
  Words frames, sites;
  if (tool.frame == py_spy_frame) {
    output = without_py_spy_heading(output);
  }
  while (!output.empty()) {
    const std::string_view line = take_until(output, '\n');
    if (!frames.empty() && line.starts_with("Thread")) break;
    if (auto frame = tool.frame(line)) frames.push_back(printable(std::move(*frame))), sites.push_back(site_of(line));
  }
  if (std::all_of(frames.begin(), frames.end(), [](const auto& name) { return name == nameless; })) return {};
  frames = without_noise(std::move(frames), sites);
  if (size_of(frames) > most_frames) {
    frames.erase(frames.begin() + most_frames / 2, frames.end() - most_frames / 2);
    frames.insert(frames.begin() + most_frames / 2, "...");
  }
  return frames;
}

std::string stack_line(const RankStack& stack) {
  LineWriter fields('\t');
  fields.word(trim(stack_kind)).number(stack.request).number(stack.rank);
  fields.word(stack.host).word(printable(stack.program)).word(stack.state).word(stack.problem);
  return fields.words(stack.frames).sealed_line();
}

std::optional<RankStack> parse_stack(std::string_view line) {
  auto fields = line.starts_with(stack_kind) ? LineReader::sealed(line, '\t') : std::nullopt;
  if (!fields) return std::nullopt;
  fields->skip();
  const auto request = fields->number_up_to(limits::total_ranks);
  const auto rank = fields->number_up_to(limits::total_ranks);
  if (!request || !rank) return std::nullopt;
  RankStack stack{*request, *rank};
  stack.host = fields->word();
  stack.program = fields->word();
  stack.state = fields->word();
  if (fields->at_end()) return std::nullopt;
  stack.problem = fields->word();
  stack.frames = fields->words();
  return stack;
}

double stack_poll_seconds(int ranks) { return std::clamp(ranks / 500.0, 1.0, 60.0); }

std::string stacks_text(const std::vector<RankStack>& stacks, const std::vector<int>& ended,
                        const std::vector<int>& silent) {
  constexpr int most_groups = 20;
  std::map<std::string, StackGroup> by_text;
  std::set<std::string> problems;
  for (const auto& stack : stacks) {
    const std::string text = stack.frames.empty()
                                 ? fmt::format("{} is {}\n", stack.program, stack.state)
                                 : fmt::format("{}\n    {}\n", stack.program, join(stack.frames, "\n    "));
    StackGroup& group = by_text.try_emplace(text, StackGroup{text}).first->second;
    group.ranks.push_back(stack.rank);
    group.hosts.insert(stack.host);
    if (!stack.problem.empty()) problems.insert(stack.problem);
  }
  std::vector<StackGroup> groups;
  groups.reserve(by_text.size());
  std::map<std::string, int> namesakes;
  for (const auto& [text, group] : by_text) ++namesakes[without_site(text)];
  for (auto& [text, group] : by_text) {
    if (namesakes[without_site(text)] == 1) group.text = without_site(text);
    groups.push_back(std::move(group));
  }
  std::sort(groups.begin(), groups.end(), [](const StackGroup& a, const StackGroup& b) {
    return std::pair{a.ranks.size(), a.ranks.front()} < std::pair{b.ranks.size(), b.ranks.front()};
  });
  Words paragraphs;
  if (!silent.empty())
    paragraphs.push_back(ranks_label(silent) + ": no answer; a node may be stuck, or cannot see the run's directory\n");
  if (!ended.empty()) paragraphs.push_back(ranks_label(ended) + ": ended\n");
  for (int i = 0; i < size_of(groups); ++i) {
    const StackGroup& group = groups[i];
    // The last is the commonest, with which the odd ones are to be compared.
    if (i < most_groups - 1 || i + 1 == size_of(groups)) {
      paragraphs.push_back(fmt::format("{} on {}: {}", ranks_label(group.ranks),
                                       brief_host_names({group.hosts.begin(), group.hosts.end()}), group.text));
    } else if (i == most_groups - 1) {
      paragraphs.push_back(fmt::format("({} not shown)\n", count_of(size_of(groups) - most_groups, "other stack")));
    }
  }
  for (const auto& problem : problems) paragraphs.push_back(problem + "\n");
  return join(paragraphs, "\n");
}

}  // namespace launch
