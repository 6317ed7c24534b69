#include "record/reports.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "base/error.hpp"
#include "base/limits.hpp"

namespace launch {
namespace {

std::string lone_mpi_text(const MpiLibrary& library) {
  if (library.family == MpiFamily::none) return "";
  const std::string path = replace_all(replace_all(library.path, "%", "%25"), " ", "%20");
  return fmt::format("{}{}:{:d}:{}", lone_mpi_mark, name_of(library.family), library.needs_pmix,
                     split_on_space(path).size() == 1 ? path : "");
}

MpiLibrary parse_lone_mpi(const std::string& word) {
  const auto [name, rest] = split_once(split_once(word, ':').second, ':');
  const Words& names = names_of(MpiFamily{});
  const auto family = std::find(names.begin(), names.end(), name);
  if (family == names.end()) return {};
  return {static_cast<MpiFamily>(family - names.begin()),
          replace_all(replace_all(split_once(rest, ':').second, "%20", " "), "%25", "%"), rest.starts_with('1')};
}

}  // namespace

std::string report_line(const RankReport& report) {
  const auto word = [](const std::string& text) { return trim(text).empty() ? "-" : join(split_on_space(text), "-"); };
  return fmt::format("{} {} {} {} {:d} {:d} {} {}{} .\n", report.rank, report.size, report.status,
                     static_cast<int>(report.interference), report.warned, report.out_of_memory, word(report.signal),
                     word(report.host), lone_mpi_text(report.lone_mpi));
}

std::optional<RankReport> parse_report(std::string_view line) {
  // The last word shows that the line is whole, and that it is no measurement.
  const Words words = trim(line).ends_with('.') ? split_on_space(line) : Words{};
  if (words.size() < 9 || words.size() > 10 || words.back() != ".") return std::nullopt;
  bool is_valid = true;
  const auto number = [&](int position, int most) {
    const std::int64_t value = decimal(words[position]).value_or(-1);
    is_valid = is_valid && value >= 0 && value <= most;
    return is_valid ? static_cast<int>(value) : 0;
  };
  RankReport report{.rank = number(0, limits::total_ranks),
                    .size = number(1, limits::total_ranks),
                    .status = number(2, 255),
                    .signal = words[6] == "-" ? "" : words[6],
                    .interference = static_cast<Interference>(number(3, static_cast<int>(Interference::forced))),
                    .warned = number(4, 1) == 1,
                    .out_of_memory = number(5, 1) == 1,
                    .host = words[7],
                    .lone_mpi = parse_lone_mpi(words[8])};
  return is_valid ? std::optional(std::move(report)) : std::nullopt;
}

std::string report_mark(std::string_view reports) { return fmt::format("launch-{}: ", base_name(reports)); }

void Tally::add(std::string_view lines) {
  for (auto end = lines.find('\n'); end != std::string_view::npos; end = lines.find('\n')) {
    const auto report = parse_report(lines.substr(0, end));
    lines.remove_prefix(end + 1);
    if (!report) continue;
    if (reported_ == 0) told_size_ = report->size;
    if (report->rank >= size_of(seen_)) seen_.resize(report->rank + 1);
    if (seen_[report->rank] && !repeated_) repeated_ = report->rank;
    if (!seen_[report->rank] && report->rank < expected()) ++reported_;
    seen_[report->rank] = true;
    auto& first = report->failed_by_itself() ? failure_ : stopped_failure_;
    if (report->status != 0 && !first) first = report;
    if (report->lone_mpi.family != MpiFamily::none && !lone_rank_) lone_rank_ = report;
    if (report->out_of_memory && !out_of_memory_) out_of_memory_ = report;
    interference_ = std::max(interference_, report->interference);
    warned_ = warned_ || report->warned;
  }
}

void Tally::set_first_failure(std::string_view line) {
  const auto report = parse_report(line);
  if (report && report->failed_by_itself()) failure_ = report;
  if (report && report->lone_mpi.family != MpiFamily::none) lone_rank_ = report;
}

bool Tally::needs_verdict() const {
  return failure_ ? failure_->interference != Interference::none
                  : interference_ != Interference::none || !is_complete();
}

std::string Tally::missing_ranks() const {
  constexpr std::size_t longest = 100;
  std::string text;
  const auto is_missing = [&](int rank) { return rank < expected() && (rank >= size_of(seen_) || !seen_[rank]); };
  for (int first = 0; first < expected(); ++first) {
    if (!is_missing(first)) continue;
    if (text.size() > longest) return text + ",...";
    int last = first;
    while (is_missing(last + 1)) ++last;
    text += (text.empty() ? "" : ",") + (last == first ? std::to_string(first) : fmt::format("{}-{}", first, last));
    first = last;
  }
  return text;
}

}  // namespace launch
