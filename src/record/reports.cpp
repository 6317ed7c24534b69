#include "record/reports.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/lines.hpp"

namespace launch {
namespace {

/// As in "mpi:openmpi:1:/usr/lib/libmpi.so".
std::string lone_mpi_word(const MpiLibrary& library) {
  const std::string path = escape_spaces(library.path);
  const bool is_one_word = split_on_space(path).size() == 1;
  LineWriter parts(':');
  parts.word(name_of(library.family)).flag(library.needs_pmix).word(is_one_word ? path : "");
  return std::string(trim(lone_mpi_mark)) + parts.text();
}

MpiLibrary parse_lone_mpi(std::string_view word) {
  LineReader parts(word, ':');
  parts.skip();
  const Words& names = names_of(MpiFamily{});
  const auto family = std::find(names.begin(), names.end(), parts.word());
  if (family == names.end()) {
    return {};
  }
  const bool needs_pmix = parts.word().starts_with('1');
  return {static_cast<MpiFamily>(family - names.begin()), unescape_spaces(parts.rest()), needs_pmix};
}

}  // namespace

std::string report_line(const RankReport& report) {
  LineWriter fields;
  fields.number(report.rank).number(report.size).number(report.status);
  fields.number(static_cast<int>(report.interference)).flag(report.warned).flag(report.out_of_memory);
  fields.name(report.signal).name(report.host);
  if (report.lone_mpi.family != MpiFamily::none) {
    fields.word(lone_mpi_word(report.lone_mpi));
  }
  return fields.closed_line();
}

std::optional<RankReport> parse_report(std::string_view line) {
  // That it is closed also shows that it is no measurement.
  std::optional<LineReader> fields = LineReader::closed(line);
  if (!fields) {
    return std::nullopt;
  }
  const auto rank = fields->number_up_to(limits::total_ranks);
  const auto size = fields->number_up_to(limits::total_ranks);
  const auto status = fields->number_up_to(255);
  const auto interference = fields->number_up_to(static_cast<int>(Interference::forced));
  const auto warned = fields->number_up_to(1);
  const auto out_of_memory = fields->number_up_to(1);
  const std::string_view signal = fields->word();
  const std::string_view host = fields->word();
  const std::string_view lone_mpi = fields->word();
  const bool has_numbers = rank && size && status && interference && warned && out_of_memory;
  if (!has_numbers || host.empty() || !fields->at_end()) {
    return std::nullopt;
  }
  return RankReport{.rank = *rank,
                    .size = *size,
                    .status = *status,
                    .signal = std::string(signal == "-" ? "" : signal),
                    .interference = static_cast<Interference>(*interference),
                    .warned = *warned == 1,
                    .out_of_memory = *out_of_memory == 1,
                    .host = std::string(host),
                    .lone_mpi = parse_lone_mpi(lone_mpi)};
}

std::string report_mark(std::string_view reports) { return fmt::format("launch-{}: ", base_name(reports)); }

void Tally::add(std::string_view lines) {
  while (const auto line = take_whole_line(lines)) {
    const auto report = parse_report(*line);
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
