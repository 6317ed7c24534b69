#include "drive/step_usage.hpp"

#include <fmt/core.h>

#include "sys/host.hpp"
#include "sys/shared_files.hpp"

namespace launch {
namespace {

/// The program may have saved a result under that name.
bool is_ours_or_missing(const std::string& path) {
  if (!sys::exists_now(path)) return true;
  std::string start;
  const std::string expected = fmt::format("{} ", usage_format);
  return sys::is_regular_file(path) && sys::read_at(sys::open_to_read(path).get(), 0, expected.size(), start) &&
         start == expected;
}

}  // namespace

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
  directory_ = directory;
  step_ = step;
}

std::string StepUsage::path() const { return fmt::format("{}/{}", directory_, usage_file); }

void StepUsage::store(const StepUse& use) {
  if (!earlier_) {
    if (!is_ours_or_missing(path())) return;
    earlier_ = read_stored_usage(directory_);
    if (earlier_->use.ranks.empty()) {
      file_ = sys::open_anew(path());
      sys::write_all(file_.get(), usage_header(step_, 1));
    }
  }
  if (earlier_->use.ranks.empty()) {
    // Each line has its checksum, so a full disk leaves a report that lacks some ranks and says so.
    sys::write_all(file_.get(), use.text());
  } else {
    held_.add(use.text());
  }
}

void StepUsage::join_with_earlier() {
  if (!earlier_ || held_.ranks.empty()) return;
  earlier_->append(step_, held_);
  try {
    sys::write_atomically(path(), usage_header(earlier_->step, earlier_->stages) + earlier_->use.text());
  } catch (const Error&) {
    return;  // The file still says how many stages it covers.
  }
}

void StepUsage::add(std::string_view lines) {
  StepUse use;
  use.add(lines);
  for (const auto& [number, rank] : use.ranks) {
    cpu_seconds_[number] = rank.cpu_seconds;
    peak_kib_ = std::fmax(peak_kib_, rank.largest_process_kib);
  }
  const bool has_figures = !use.ranks.empty() || !use.gpus.empty();
  if (has_figures && !directory_.empty()) store(use);
}

std::string StepUsage::finish(int ranks) {
  std::string lines;
  for (const auto& [subject, line] : latest_) lines += line;
  add(lines);
  file_ = {};
  join_with_earlier();

  double total = 0;
  for (const auto& [rank, seconds] : cpu_seconds_) total += seconds;
  const double below_us = sys::children_cpu_seconds() - children_cpu_seconds_before_;
  const double remote = std::fmax(0, total - below_us);
  const bool lacks_ranks = !cpu_seconds_.empty() && size_of(cpu_seconds_) < ranks;
  return event::used(lacks_ranks ? unknown_figure : total, peak_kib_, sys::epoch_seconds(), remote);
}

}  // namespace launch
