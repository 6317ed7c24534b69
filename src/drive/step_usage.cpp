#include "step_usage.hpp"

#include <fmt/core.h>

#include "launch/drive/step_files.hpp"
#include "launch/sys/host.hpp"

namespace launch {

bool StepUsage::relay(std::string_view line) {
  has_news_ = true;
  const std::string_view subject = use_subject(line);
  if (subject.empty()) return endings_ += line, false;
  latest_[std::string(subject)] = line;
  return true;
}

void StepUsage::show(const std::string& reports_directory) {
  if (!has_news_ || sys::steady_seconds() < next_showing_) return;
  has_news_ = false;
  next_showing_ = sys::steady_seconds() + 0.4 + size_of(latest_) / 500.0;
  std::string text = endings_;
  for (const auto& [subject, line] : latest_) text += line;
  try {
    sys::write_atomically(fmt::format("{}/{}", reports_directory, relayed_file), text);
  } catch (const Error&) {
    has_news_ = true;
  }
}

void StepUsage::store_in(const std::string& directory, int step) {
  path_ = fmt::format("{}/{}", directory, usage_file);
  header_ = fmt::format("{} {}\n", usage_format, step);
}

void StepUsage::add(std::string_view lines) {
  StepUse use;
  use.add(lines);
  for (const auto& [number, rank] : use.ranks) {
    cpu_seconds_[number] = rank.cpu_seconds;
    peak_kib_ = std::fmax(peak_kib_, rank.largest_process_kib);
  }
  if (path_.empty() || (use.ranks.empty() && use.gpus.empty())) return;
  if (!header_.empty()) file_ = sys::open_anew(path_);
  // Each line has its checksum, so a full disk leaves a report that lacks some ranks and says so.
  sys::write_all(file_.get(), std::exchange(header_, "") + use.text());
}

std::string StepUsage::finish(int ranks) {
  std::string lines;
  for (const auto& [subject, line] : latest_) lines += line;
  add(lines);
  file_ = {};
  double total = size_of(cpu_seconds_) >= ranks ? 0 : unknown_figure;
  for (const auto& [rank, seconds] : cpu_seconds_) total += seconds;
  return cpu_seconds_.empty() ? "" : event::used(total, peak_kib_);
}

}  // namespace launch
