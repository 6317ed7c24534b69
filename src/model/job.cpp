#include "model/job.hpp"

#include <fmt/core.h>

#include "model/layout.hpp"
#include "model/rank_setup.hpp"
#include "model/wrapper_flags.hpp"

namespace launch {

std::string Blanks::fill(std::string_view text) const {
  if (text.find('\0') == std::string_view::npos) return std::string(text);
  const std::string seated = replace_all(replace_all(text, blank::node, node), blank::slot, slot);
  return replace_all(replace_all(replace_all(seated, blank::task, task), blank::step, step), blank::deadline, deadline);
}

Words Blanks::fill(Words words) const {
  for (auto& word : words) word = fill(word);
  return words;
}

const Words& names_of(JobMode /*unused*/) {
  static const Words names = {"local", "step", "batch", "interactive"};
  return names;
}

Words step_words(const StepLayout& layout, const StartCommand& start, const Step& step, int most_words) {
  Words program;
  RankSetup parts;
  for (const auto& part : step.programs) {
    append(program, part.argv);
    if (&part != &step.programs.back()) parts.parts.push_back(fmt::format("{}:{}", part.ranks, part.argv.size()));
  }
  if (start.wrapper.empty()) return program;
  Words rank = start.wrapper;
  append(rank, layout.flags);
  append(rank, wrapper_words(parts));
  const std::vector<RankBlock> blocks = parse_blocks(start.repeated.empty() ? "" : start.blocks);
  append(rank, most_words > 0 && size_of(program) * std::max(1, size_of(blocks)) > most_words ? pack_words(program)
                                                                                              : shield_words(program));
  Words words = start.words;
  if (blocks.empty()) append(words, rank);
  for (const auto& block : blocks) {
    if (&block != blocks.data()) words.emplace_back(":");
    for (const auto& word : start.repeated)
      words.push_back(word == ranks_per_node_token ? std::to_string(block.ranks_per_node) : word);
    words.push_back(std::to_string(block.nodes * block.ranks_per_node));
    append(words, rank);
  }
  return words;
}

}  // namespace launch
