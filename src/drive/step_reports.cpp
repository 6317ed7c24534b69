#include "drive/step_reports.hpp"

#include <algorithm>

#include <fmt/core.h>
#include "base/lines.hpp"
#include "drive/step_files.hpp"
#include "sys/host.hpp"
#include "sys/shared_files.hpp"

namespace launch {

ReportDirectory::ReportDirectory(std::string path, TakeLine take) : path_(std::move(path)), take_(std::move(take)) {
  try {
    sys::make_new_directory(path_);
    // NFS remembers for a while that a file was missing.
    sys::create_exclusively(path_ + "/" + stack_request_file, "");
  } catch (const Error&) {
    path_.clear();
  }
}

ReportDirectory::~ReportDirectory() {
  if (!path_.empty()) sys::remove_tree(path_);
}

void ReportDirectory::peek(const std::function<bool(const std::string&)>& wanted, const TakeLine& take) const {
  for (const auto& name : sys::list_directory(path_)) {
    if (!name.starts_with('.') && wanted(name)) sys::each_line(path_ + "/" + name, take);
  }
}

std::optional<RankReport> ReportDirectory::first_failure() const {
  return parse_report(sys::try_read_now(fmt::format("{}/{}", path_, first_failure_file)).value_or(""));
}

void ReportDirectory::read_into(Tally& tally, StepUsage& usage) {
  for (const auto& name : sys::list_directory(path_)) {
    if (name.starts_with('.') && name != first_failure_file) continue;
    const std::string text = sys::try_read(path_ + "/" + name).value_or("");
    if (name == first_failure_file) {
      tally.set_first_failure(text);
      continue;
    }
    std::size_t& done = bytes_read_[name];
    const std::size_t whole = whole_lines(text).size();
    if (whole > done) {
      std::string_view lines = std::string_view(text).substr(done, whole - done);
      tally.add(lines);
      usage.add(lines);
      while (const auto line = take_whole_line(lines)) take_(*line);
    }
    done = std::max(done, whole);
  }
}

void ReportDirectory::await(Tally& tally, StepUsage& usage, double seconds, StepSignals& signals) {
  const double end = sys::steady_seconds() + seconds;
  while (!path_.empty() && !tally.is_complete() && !tally.has_failure() && !signals.told_to_stop() &&
         sys::steady_seconds() < end) {
    signals.poll(sys::RunClock::tick_seconds);
    read_into(tally, usage);
  }
}

}  // namespace launch
