#include "compose/program_words.hpp"

#include "model/tokens.hpp"

namespace launch {
Words with_value(Words words, const std::string& value) {
  if (value.empty()) return words;
  return command_with_values(std::move(words), {{"VALUE", value}});
}

Words valgrind_words(const Words& suppressions, const Words& extra) {
  Words words = {"valgrind", "--fair-sched=try", "--track-origins=yes", "--leak-check=yes"};
  for (const auto& file : suppressions) words.push_back("--suppressions=" + file);
  append(words, extra);
  return words;
}

}  // namespace launch
