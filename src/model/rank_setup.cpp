#include "launch/model/rank_setup.hpp"

namespace launch {
namespace {

constexpr std::string_view shield = "launch-word=";

/// srun and every mpirun start a second program at ":". Open MPI and Hydra look for a few of their options in the
/// whole command line, and Open MPI drops empty words and strips quotes.
bool is_at_risk(const std::string& word) {
  static const Words options = {"mca",      "gmca", "omca", "pmixmca", "prtemca",
                                "gpmixmca", "am",   "tune", "app",     "configfile"};
  const auto name = word.find_first_not_of('-');
  return word.empty() || word == ":" || word.starts_with(shield) ||
         (name > 0 && name != std::string::npos && contains(options, word.substr(name)));
}

}  // namespace

Words shield_words(Words words) {
  for (auto& word : words) {
    if (is_at_risk(word)) word.insert(0, shield);
  }
  return words;
}

Words unshield_words(Words words) {
  for (auto& word : words) {
    if (word.starts_with(shield)) word.erase(0, shield.size());
  }
  return words;
}

}  // namespace launch
