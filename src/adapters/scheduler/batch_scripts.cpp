#include "adapters/scheduler/batch_scripts.hpp"
#include "base/error.hpp"

namespace launch {

std::optional<std::string> last_value(const Words& words, const Words& flags, bool may_join) {
  std::optional<std::string> value;
  for (auto word = words.begin(); word != words.end(); ++word) {
    const bool is_long = word->starts_with("--");
    if (contains(flags, *word)) {
      if (word + 1 != words.end()) value = *++word;
    } else if (is_long && contains(flags, split_once(*word, '=').first)) {
      value = split_once(*word, '=').second;
    } else if (!is_long && may_join && contains(flags, word->substr(0, 2))) {
      value = word->substr(2);
    }
  }
  return value;
}

std::string pattern_in(const std::string& directory, const std::string& pattern) {
  if (pattern.empty() || pattern.starts_with('/')) return pattern;
  return literal_log_pattern(directory) + "/" + (pattern.starts_with("./") ? pattern.substr(2) : pattern);
}

TaskArray array_or_none(const std::string& text) {
  try {
    return text.empty() ? TaskArray{} : TaskArray::parse(text);
  } catch (const Error&) {
    return {};
  }
}

}  // namespace launch
