#include "record/task_csv.hpp"

#include <fmt/core.h>

#include <charconv>

#include "base/command.hpp"
#include "base/text.hpp"

namespace launch {
namespace {

/// Such as -1, +.5 or -1e-3, and not -inf or -1+2.
bool is_signed_number(std::string_view text) {
  if (!text.starts_with('-') && !text.starts_with('+')) return false;
  text.remove_prefix(1);
  if (text.find_first_of("0123456789.") != 0) return false;
  double value = 0;
  const char* end = text.data() + text.size();
  return std::from_chars(text.data(), end, value).ptr == end;
}

/// A spreadsheet would run text that starts like a formula, even in quotes. The apostrophe makes it text.
std::string text_cell(const std::string& text) {
  const bool may_be_formula = text.find_first_of("=+-@\t\r") == 0 && !is_signed_number(text);
  return fmt::format("\"{}{}\"", may_be_formula ? "'" : "", replace_all(text, "\"", "\"\""));
}

}  // namespace

std::string csv_header(const TaskRow& row) {
  Words ours = {"task", "state", "status", "seconds", "host", "peak_memory_mib", "tries"};
  if (row.is_scored) ours.emplace_back("metric");
  Words names = ours;
  auto place = names.begin() + 1;
  for (const auto& [name, value] : row.values) {
    const std::string heading = contains(ours, name) ? "grid." + name : name;
    place = names.insert(place, is_variable_name(name) ? heading : text_cell(heading)) + 1;
  }
  return join(names, ",") + "\n";
}

std::string csv_line(const TaskRow& row) {
  std::string line = std::to_string(row.task);
  for (const auto& [name, value] : row.values) line += "," + text_cell(value);
  const std::string metric = row.metric ? fmt::format(",{}", *row.metric) : ",";
  return fmt::format("{},{},{},{},{},{},{}{}\n", line, row.state, row.status ? std::to_string(*row.status) : "",
                     row.status && row.seconds >= 0 ? fmt::format("{:.3f}", row.seconds) : "",
                     row.host.empty() ? "" : text_cell(row.host),
                     row.peak_memory_kib > 0 ? std::to_string((row.peak_memory_kib + 1023) / 1024) : "", row.tries,
                     row.is_scored ? metric : "");
}

}  // namespace launch
