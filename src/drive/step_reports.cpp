#include "drive/step_reports.hpp"

#include <algorithm>

#include "base/lines.hpp"
#include "drive/step_files.hpp"
#include "sys/host.hpp"

namespace launch {

ReportDirectory::ReportDirectory(std::string path) : path_(std::move(path)) {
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

void ReportDirectory::read_into(Tally& tally, StepUsage& usage) {
  for (const auto& name : sys::list_directory(path_)) {
    if (name == relayed_file || name == stack_request_file) continue;
    const std::string text = sys::try_read(path_ + "/" + name).value_or("");
    if (name == first_failure_file) {
      tally.set_first_failure(text);
      continue;
    }
    std::size_t& done = bytes_read_[name];
    const std::size_t whole = whole_lines(text).size();
    if (whole > done) {
      tally.add(std::string_view(text).substr(done, whole - done));
      usage.add(std::string_view(text).substr(done, whole - done));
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
