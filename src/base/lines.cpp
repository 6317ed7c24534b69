#include "base/lines.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "base/command.hpp"

namespace launch {
namespace {

constexpr char closing_field = '.';

/// As `trim` has it, whatever the locale.
bool is_white_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

/// std::hash may differ between the build that writes a line and the one that reads it.
std::string checksum_of(std::string_view text) {
  std::uint32_t sum = 0;
  for (const unsigned char byte : text) {
    sum = 31 * sum + byte;
  }
  return fmt::format("{:x}", sum);
}

}  // namespace

std::string_view whole_lines(std::string_view text) { return text.substr(0, text.rfind('\n') + 1); }

std::optional<std::string_view> take_whole_line(std::string_view& text) {
  const std::size_t end = text.find('\n');
  if (end == std::string_view::npos) {
    return std::nullopt;
  }
  const std::string_view line = text.substr(0, end);
  text.remove_prefix(end + 1);
  return line;
}

std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), taken.size() + 1));
  return taken;
}

LineWriter& LineWriter::word(std::string_view word) {
  if (has_field_) {
    text_ += separator_;
  }
  has_field_ = true;
  text_ += word;
  return *this;
}

LineWriter& LineWriter::words(const Words& words) {
  for (const std::string& each : words) {
    word(each);
  }
  return *this;
}

LineWriter& LineWriter::name(std::string_view text) {
  const Words parts = split_on_space(text);
  return word(parts.empty() ? "-" : join(parts, "-"));
}

LineWriter& LineWriter::number(std::int64_t value) { return word(std::to_string(value)); }

LineWriter& LineWriter::flag(bool value) { return word(value ? "1" : "0"); }

LineWriter& LineWriter::fixed(double value, int decimals) { return word(fmt::format("{:.{}f}", value, decimals)); }

LineWriter& LineWriter::rest(std::string_view text) { return word(join(split_on_space(text), " ")); }

LineWriter& LineWriter::quoted(const Words& words) { return word(shell_words(words)); }

std::string LineWriter::line() const { return text_ + '\n'; }

std::string LineWriter::closed_line() const { return text_ + separator_ + closing_field + '\n'; }

std::string LineWriter::sealed_line() const { return text_ + ' ' + checksum_of(text_) + '\n'; }

LineReader::LineReader(std::string_view line, char separator) : unread_(line), separator_(separator) {
  if (separator_ == any_space) {
    skip_space();
  }
}

std::optional<LineReader> LineReader::closed(std::string_view line, char separator) {
  if (separator == any_space) {
    line = trim(line);
  }
  if (line.size() < 2 || line.back() != closing_field) {
    return std::nullopt;
  }
  const char before = line[line.size() - 2];
  const bool is_own_field = separator == any_space ? is_white_space(before) : before == separator;
  if (!is_own_field) {
    return std::nullopt;
  }
  line.remove_suffix(2);
  return LineReader(line, separator);
}

std::optional<LineReader> LineReader::sealed(std::string_view line, char separator) {
  line = trim(line);
  const std::size_t last_space = line.rfind(' ');
  if (last_space == std::string_view::npos) {
    return std::nullopt;
  }
  const std::string_view fields = line.substr(0, last_space);
  if (line.substr(last_space + 1) != checksum_of(fields)) {
    return std::nullopt;
  }
  return LineReader(fields, separator);
}

void LineReader::skip_space() {
  while (!unread_.empty() && is_white_space(unread_.front())) {
    unread_.remove_prefix(1);
  }
  at_end_ = unread_.empty();
}

std::string_view LineReader::word() {
  if (separator_ != any_space) {
    const std::size_t unread_bytes = unread_.size();
    const std::string_view field = take_until(unread_, separator_);
    at_end_ = field.size() == unread_bytes;  // After a separator there is another field, if only an empty one.
    return field;
  }
  const std::string_view field(unread_.begin(), std::find_if(unread_.begin(), unread_.end(), is_white_space));
  unread_.remove_prefix(field.size());
  skip_space();
  return field;
}

std::optional<std::int64_t> LineReader::number() { return decimal(word()); }

std::optional<int> LineReader::number_up_to(int most) {
  const std::optional<std::int64_t> value = number();
  if (!value || *value > most) {
    return std::nullopt;
  }
  return static_cast<int>(*value);
}

std::optional<std::int64_t> LineReader::signed_number() {
  const std::string_view field = word();
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(field.begin(), field.end(), value);
  if (error != std::errc{} || end != field.end()) {
    return std::nullopt;
  }
  return value;
}

Words LineReader::words() {
  Words fields;
  while (!at_end_) {
    fields.emplace_back(word());
  }
  return fields;
}

std::string LineReader::rest() {
  const char between = separator_ == any_space ? ' ' : separator_;
  return join(words(), {&between, 1});
}

std::vector<QuotedLine> read_quoted_lines(std::string_view text) {
  std::vector<QuotedLine> lines;
  for (const Words& words : split_shell_lines(text)) {
    if (!words.empty()) {
      lines.push_back({words.front(), {words.begin() + 1, words.end()}});
    }
  }
  return lines;
}

std::string escape_spaces(std::string_view text) { return replace_all(replace_all(text, "%", "%25"), " ", "%20"); }

std::string unescape_spaces(std::string_view word) { return replace_all(replace_all(word, "%20", " "), "%25", "%"); }

}  // namespace launch
