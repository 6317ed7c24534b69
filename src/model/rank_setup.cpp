#include "model/rank_setup.hpp"

#include <algorithm>

namespace launch {
namespace {

constexpr std::string_view shield = "launch-word=";
constexpr std::string_view pack = "launch-words=";

/// srun and every mpirun start a second program at ":". Open MPI and Hydra look for a few of their options in the
/// whole command line, and Open MPI drops empty words and strips quotes.
bool is_at_risk(const std::string& word) {
  static const Words options = {"mca",      "gmca", "omca", "pmixmca", "prtemca",
                                "gpmixmca", "am",   "tune", "app",     "configfile"};
  const auto name = word.find_first_not_of('-');
  return word.empty() || word == ":" || word.starts_with(shield) || word.starts_with(pack) ||
         (name > 0 && name != std::string::npos && contains(options, word.substr(name)));
}

}  // namespace

Words shield_words(Words words) {
  for (auto& word : words) {
    if (is_at_risk(word)) word.insert(0, shield);
  }
  return words;
}

Words pack_words(const Words& words) {
  constexpr std::size_t longest = 30'000;
  Words packs;
  for (const auto& word : words) {
    const std::string quoted = shell_word(word);
    if (quoted.size() > longest) {
      packs.push_back(std::string(shield) + word);
      continue;
    }
    if (packs.empty() || !packs.back().starts_with(pack) || packs.back().size() > longest) packs.emplace_back(pack);
    packs.back() += quoted + " ";
  }
  return packs;
}

Words unshield_words(const Words& words) {
  Words restored;
  for (const auto& word : words) {
    if (word.starts_with(pack)) {
      append(restored, split_shell_words(word.substr(pack.size())));
    } else {
      restored.push_back(word.substr(word.starts_with(shield) ? shield.size() : 0));
    }
  }
  return restored;
}

Words program_of(const RankSetup& setup, int rank) {
  Words words = unshield_words(setup.program);
  std::int64_t first_rank = 0;
  for (const auto& part : setup.parts) {
    const auto [ranks, length] = split_once(part, ':');
    const auto end = words.begin() + std::min<std::int64_t>(decimal(length).value_or(0), size_of(words) - 1);
    first_rank += decimal(ranks).value_or(0);
    if (rank < first_rank && end != words.begin()) return {words.begin(), end};
    words.erase(words.begin(), end);
  }
  return words;
}

}  // namespace launch
