#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace launch {

/// Finds the tasks in the bytes of a task file: every line that is neither blank nor a comment, without the space
/// around it. Takes a BOM and any line ends. Throws Error for what is not text, and for a line that no program could be
/// given.
class LineScanner {
 public:
  using Take = std::function<void(std::string_view line, std::int64_t offset)>;

  explicit LineScanner(Take take) : take_(std::move(take)) {}

  void add(std::string_view bytes);
  /// The last line need not have a line end.
  void finish() { add("\n"); }

 private:
  void end_line(std::string_view line);

  Take take_;
  std::string held_;
  std::int64_t offset_ = 0;
  std::int64_t number_ = 1;
};

}  // namespace launch
