#include "base/line_buffer.hpp"

#include <algorithm>

namespace launch {

std::string_view LineBuffer::add(std::string_view bytes) {
  constexpr std::size_t longest_line = std::size_t{4} << 20;
  // A carriage return ends a line too, or a progress bar would never show.
  const std::size_t whole = bytes.find_last_of("\n\r") + 1;
  if (whole == 0 && held_.size() < longest_line) {
    held_ += bytes;
    return {};
  }
  const std::string_view lines = release(bytes.substr(0, whole));
  held_ = bytes.substr(whole);
  return lines;
}

std::string_view LineBuffer::flush() {
  // Labelled output is text, and the next rank's label belongs at the start of a line.
  const std::string_view rest = release(!label_.empty() && is_holding() ? "\n" : "");
  held_.clear();
  return rest;
}

std::string_view LineBuffer::release(std::string_view bytes) {
  if (held_.empty() && label_.empty()) return bytes;
  held_ += bytes;
  if (label_.empty()) {
    ready_.swap(held_);
    return ready_;
  }
  ready_.clear();
  for (std::string_view rest = held_; !rest.empty();) {
    const std::string_view line = rest.substr(0, std::min(rest.find('\n'), rest.size() - 1) + 1);
    ready_.append(mid_line_ ? "" : label_).append(line);
    mid_line_ = line.back() != '\n';
    rest.remove_prefix(line.size());
  }
  return ready_;
}

}  // namespace launch
