#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"

/// The codec for what we store, or send between our processes: lines of fields.
///
/// A reader may meet a line that is still being written, or that a crash has cut short. There are three guards:
///  - A line without its line end is not read: see `whole_lines` and `take_whole_line`.
///  - A closed line has "." as its last field. That is for files where the next writer ends a line that was cut short.
///  - A sealed line ends with a checksum. That is for lines that are rewritten in place.
namespace launch {

/// `text` without a last line that is unfinished.
std::string_view whole_lines(std::string_view text);
/// Removes the first line from `text`, and returns it without its line end. Leaves an unfinished line where it is.
std::optional<std::string_view> take_whole_line(std::string_view& text);
/// Removes and returns the text up to the first `separator`, or all of it.
std::string_view take_until(std::string_view& text, char separator);

/// Builds one line, as in: LineWriter().word("end").number(status).line()
class LineWriter {
 public:
  explicit LineWriter(char separator = ' ') : separator_(separator) {}

  /// As it is, so it must hold neither the separator nor a line end.
  LineWriter& word(std::string_view word);
  LineWriter& words(const Words& words);
  /// Any text as one word: white space becomes "-", and so does an empty text. That cannot be undone.
  LineWriter& name(std::string_view text);
  LineWriter& number(std::int64_t value);
  /// 1 or 0.
  LineWriter& flag(bool value);
  LineWriter& fixed(double value, int decimals);
  /// Any text as the last field. Each run of white space becomes one space.
  LineWriter& rest(std::string_view text);
  /// Any words, quoted as for a shell. Read them with `read_quoted_lines`.
  LineWriter& quoted(const Words& words);

  /// The fields so far, without a line end.
  const std::string& text() const { return text_; }
  std::string line() const;
  std::string closed_line() const;
  std::string sealed_line() const;

 private:
  char separator_;
  bool has_field_ = false;
  std::string text_;
};

/// Reads the fields of one line in order. Each call takes a field, whether or not that is valid.
/// It does not copy the line, which has to outlive it.
class LineReader {
 public:
  /// As a separator: any run of white space. With another separator, a field may be empty.
  static constexpr char any_space = '\0';

  explicit LineReader(std::string_view line, char separator = any_space);
  /// The fields before the closing "."; nothing where the line lacks that.
  static std::optional<LineReader> closed(std::string_view line, char separator = any_space);
  /// The fields before the checksum; nothing where that is wrong. White space around the line does not count.
  static std::optional<LineReader> sealed(std::string_view line, char separator);

  bool at_end() const { return at_end_; }

  /// Empty where there is no field left.
  std::string_view word();
  /// As `word`, but a copy.
  std::string text() { return std::string(word()); }
  void skip() { word(); }
  /// Decimal digits alone.
  std::optional<std::int64_t> number();
  /// The same, but nothing above `most`.
  std::optional<int> number_up_to(int most);
  /// Decimal digits, perhaps after a minus sign.
  std::optional<std::int64_t> signed_number();
  /// All the fields that are left.
  Words words();
  /// The same as one text. With `any_space`, one space stands between them.
  std::string rest();

 private:
  void skip_space();

  std::string_view unread_;
  char separator_;
  bool at_end_ = false;
};

/// A line whose first word says what the others are.
struct QuotedLine {
  std::string kind;
  Words words;

  bool is_just(std::string_view word) const { return kind == word && words.empty(); }
};

/// Leaves out blank lines. A quoted word may span lines. Throws Error where a quote is never closed.
std::vector<QuotedLine> read_quoted_lines(std::string_view text);

/// For a part of a word: writes each space as %20, and each % as %25.
std::string escape_spaces(std::string_view text);
std::string unescape_spaces(std::string_view word);

}  // namespace launch
