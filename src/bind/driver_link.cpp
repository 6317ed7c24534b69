#include "driver_link.hpp"

#include <fmt/core.h>

namespace launch {

DriverLink::DriverLink(std::string reports, const Environment& environment)
    : reports_(std::move(reports)), collector_(split(value_of(environment, collector_variable), ':')) {
  collector_.resize(3);
}

sys::Descriptor DriverLink::open_drivers(const std::string& fd) const {
  return fd.empty() ? sys::Descriptor() : sys::open_to_write(fmt::format("/proc/{}/fd/{}", collector_[0], fd));
}

sys::Descriptor DriverLink::output(int rank, int stream) const {
  const Words fds = split(collector_[2], ',');
  const std::int64_t position = 2 * std::int64_t{rank} + stream - 1;
  return open_drivers(position < size_of(fds) ? fds[position] : "");
}

bool DriverLink::claim_abort() const {
  const std::string claim = reports_ + "/.abort";
  return sys::create_exclusively(claim, "") || !sys::exists(claim);
}

void DriverLink::release_terminal() const {
  const sys::Descriptor pipe = open_drivers(collector_[1]);
  sys::write_all(pipe ? pipe.get() : 2, (pipe ? "" : report_mark(reports_)).append(terminal_closed_line));
}

bool DriverLink::deliver(const RankReport& report) const {
  const std::string line = report_line(report);
  if (const sys::Descriptor pipe = open_drivers(collector_[1])) return sys::write_all(pipe.get(), line);
  // The driver made the directory. A host that shares no file system with it does not have it.
  if (report.failed_by_itself()) sys::create_exclusively(fmt::format("{}/{}", reports_, first_failure_file), line);
  // The first line end closes what a full disk may have left of another rank's line.
  if (sys::append_to_file(fmt::format("{}/{}", reports_, replace_all(report.host, "/", "_")), "\n" + line)) return true;
  return sys::write_all(2, report_mark(reports_) + line);
}

}  // namespace launch
