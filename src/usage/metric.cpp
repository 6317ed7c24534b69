#include "usage/metric.hpp"

#include <fmt/core.h>
#include <re2/re2.h>

#include <array>
#include <charconv>
#include <cmath>
#include <optional>

#include <cctype>
#include "base/error.hpp"
#include "base/text.hpp"
#include "sys/host.hpp"
#include "sys/process.hpp"

namespace launch {
namespace {

/// Fortran writes 1.5D+02, and [0-9.]+ also takes the full stop of a sentence.
std::optional<double> number_in(std::string_view text) {
  std::string word = replace_all(lower_case(trim(text)), "d", "e");
  if (word.starts_with('+')) word.erase(0, 1);
  word.erase(word.find_last_not_of('.') + 1);
  double value = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
  return error == std::errc{} && end == word.data() + word.size() && std::isfinite(value) ? std::optional(value)
                                                                                          : std::nullopt;
}

/// A minus sign, and not a hyphen as in run-3, or a rule of dashes.
bool ends_with_sign(std::string_view text) {
  if (!text.ends_with('-')) return false;
  const char before = text.size() > 1 ? text[text.size() - 2] : ' ';
  return std::isalnum(static_cast<unsigned char>(before)) == 0 && before != '-';
}

/// A pattern such as [0-9.]+ starts or stops inside 1.5e+03 and inside 1,234. A comma or a point that the pattern
/// itself matches beside its group is a separator. `match` and `group` are parts of `output`.
/// It also misses a minus sign, unless it `names_minus` as text before its group.
std::string whole_number(std::string_view output, re2::StringPiece match, re2::StringPiece group, bool names_minus) {
  static const RE2 start("([0-9][0-9.,]*(?:[eEdD][-+]?)?)$", RE2::Latin1);
  static const RE2 fraction("([.,][0-9]+)");
  static const RE2 exponent("([eEdD][-+]?[0-9]+)");
  constexpr std::size_t longest_start = 40;
  const std::size_t at = group.data() - output.data();
  const std::size_t room = std::min(at, longest_start);
  std::string before;
  if (group.begin() == match.begin()) RE2::PartialMatch({group.data() - room, room}, start, &before);
  std::string number = before + std::string(group.data(), group.size());
  if (!names_minus && ends_with_sign(output.substr(0, at - before.size()))) number.insert(0, "-");
  re2::StringPiece rest(group.data() + group.size(), output.size() - at - group.size());
  std::string more;
  if (group.end() == match.end() && decimal(trim(number)) && RE2::Consume(&rest, fraction, &more)) number += more;
  return RE2::Consume(&rest, exponent, &more) ? number + more : number;
}

}  // namespace

Metric::Metric(const std::string& pattern) {
  RE2::Options options(RE2::Latin1);  // Output need not be UTF-8.
  options.set_log_errors(false);
  if (const RE2 alone(pattern, options); !alone.ok())
    throw Error(fmt::format("{} is not a regular expression: {}", in_quotes(pattern), alone.error()),
                "write one such as 'Time: +([0-9.]+)'; lookarounds and backreferences cannot be used");
  pattern_ = std::make_shared<const RE2>("(?m)" + pattern, options);
  if (pattern_->NumberOfCapturingGroups() < 1)
    throw Error(fmt::format("{} does not say where the figure is", in_quotes(pattern)),
                "put parentheses around the number, as in 'Time: +([0-9.]+)'");
}

std::optional<std::string> Metric::last_match(std::string_view output, double most_seconds) const {
  // CPU time counts, so that a busy node loses no figure. It is slower to read, so the wall clock is asked first.
  const auto is_late = [wall_end = sys::steady_seconds() + most_seconds,
                        cpu_end = sys::own_cpu_seconds() + most_seconds] {
    return sys::steady_seconds() > wall_end && sys::own_cpu_seconds() > cpu_end;
  };
  const re2::StringPiece text(output.data(), output.size());
  std::array<re2::StringPiece, 2> match;
  std::optional<std::array<re2::StringPiece, 2>> last;
  for (std::size_t at = 0;
       at < output.size() && pattern_->Match(text, at, text.size(), RE2::UNANCHORED, match.data(), 2);) {
    if (!match[0].empty() && match[1].data() != nullptr) last = match;
    at = std::max(at + 1, match[0].data() - output.data() + match[0].size());
    // One match is quick, but each of many may read to the end of a long line.
    if (is_late())
      throw Error("--metric matches too much of its output", "start the pattern with the words before the figure",
                  exit_status::check_failed);
  }
  if (!last) return std::nullopt;
  return whole_number(output, last->front(), last->back(), contains(pattern_->pattern(), "-("));
}

double Metric::figure_in(std::string_view output, double most_seconds) const {
  const std::optional<std::string> last = last_match(output, most_seconds);
  if (!last)
    throw Error("it printed nothing that --metric matches", "check the pattern against its output",
                exit_status::check_failed);
  const std::string& number = *last;
  if (const auto figure = number_in(number); figure > 0.0) return *figure;
  throw Error(fmt::format("--metric found {}, which is not a number above 0", in_quotes(number)),
              contains(number, ",") ? "print it without a comma; if that separates two numbers, put it in the pattern"
                                    : "put parentheses around a time or a rate",
              exit_status::check_failed);
}

void MetricSearch::add(int stream, std::string_view bytes) {
  constexpr std::size_t most_bytes = 4 << 20;
  constexpr std::size_t overlap_bytes = 64 << 10;  // For a pattern of several lines.
  text_ += lines_.at(stream - 1).add(bytes);
  if (text_.size() < most_bytes) return;
  search();
  const std::size_t line_end = text_.find('\n', text_.size() - overlap_bytes);
  text_.erase(0, line_end == std::string::npos ? text_.size() - overlap_bytes : line_end + 1);
}

std::optional<double> MetricSearch::finish() {
  for (LineBuffer& lines : lines_) text_.append(lines.flush()).append("\n");
  search();
  return last_ ? number_in(*last_) : std::nullopt;
}

void MetricSearch::search() {
  if (auto found = metric_.last_match(text_)) last_ = std::move(found);
}

}  // namespace launch
