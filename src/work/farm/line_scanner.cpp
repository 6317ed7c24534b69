#include "work/farm/line_scanner.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"

namespace launch {

void LineScanner::add(std::string_view bytes) {
  while (!bytes.empty()) {
    const auto* end = std::find_if(bytes.begin(), bytes.end(), [](char c) { return c == '\n' || c == '\r' || c == 0; });
    const std::string_view piece(bytes.begin(), end);
    if (end != bytes.end() && *end == 0) {
      throw Error(fmt::format("line {} has a NUL byte, so the file is UTF-16, or is not text", number_),
                  "save it as UTF-8, with one task on each line");
    }
    if (held_.size() + piece.size() > limits::task_line_bytes)
      throw Error(fmt::format("line {} is longer than {} bytes", number_, limits::task_line_bytes),
                  "put what it does in a script");
    if (end == bytes.end() || !held_.empty()) held_ += piece;
    if (end == bytes.end()) return;
    end_line(held_.empty() ? piece : held_);
    held_.clear();
    number_ += *end == '\n' ? 1 : 0;
    bytes.remove_prefix(piece.size() + 1);
  }
}

void LineScanner::end_line(std::string_view line) {
  // Files that were joined with cat have a BOM at the start of each.
  const std::string_view task = trim(line.substr(line.starts_with("\xEF\xBB\xBF") ? 3 : 0));
  if (!task.empty() && !task.starts_with('#')) take_(task, offset_ + (task.data() - line.data()));
  offset_ += size_of(line) + 1;
}

}  // namespace launch
