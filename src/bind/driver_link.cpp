#include "bind/driver_link.hpp"

#include <fmt/core.h>

#include "sys/host.hpp"
#include "sys/signals.hpp"
#include "sys/streams.hpp"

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

namespace {

/// srun ends the step as soon as it hears that a rank has failed, and may drop output that is still on its way. It
/// gives no receipt, so all that we can do is wait until our pipe has been read, and a moment more.
void let_errors_through() {
  constexpr int most_pauses = 40;
  for (int pauses = 0; pauses < most_pauses && sys::unread_bytes(2) > 0; ++pauses) sys::wait_to_read({}, 0.05);
  sys::wait_to_read({}, 0.5);
}

}  // namespace

bool DriverLink::claim_abort() const {
  const std::string claim = reports_ + "/.abort";
  return sys::create_exclusively(claim, "") || !sys::exists(claim);
}

void DriverLink::send_by_stream(const std::string& line) const {
  const sys::Descriptor pipe = open_drivers(collector_[1]);
  sys::write_all(pipe ? pipe.get() : 2, pipe ? line : report_mark(reports_) + line);
}

void DriverLink::send(const std::string& line) const {
  if (open_drivers(collector_[1]) || !add_to_file(line)) send_by_stream(line);
}

void DriverLink::release_terminal() const { send_by_stream(std::string(terminal_closed_line)); }

std::string DriverLink::node_file() const {
  return fmt::format("{}/{}", reports_, replace_all(sys::host_name(), "/", "_"));
}

bool DriverLink::add_to_file(const std::string& lines) const {
  // The first line end closes what a full disk may have left of another rank's line.
  return sys::append_to_file(node_file(), "\n" + lines);
}

bool DriverLink::deliver(const RankReport& report, const std::string& measurements, bool ends_step) const {
  const std::string line = report_line(report);
  // Only a short write to a pipe is kept apart from other ranks'.
  const auto send_all = [&](int fd, const std::string& mark) {
    for (const auto& measured : split(measurements, '\n')) {
      if (!measured.empty()) sys::write_all(fd, mark + measured + "\n");
    }
    return sys::write_all(fd, mark + line);
  };
  if (const sys::Descriptor pipe = open_drivers(collector_[1])) return send_all(pipe.get(), "");
  // The driver made the directory. A host that shares no file system with it does not have it.
  if (report.failed_by_itself() && ends_step)
    sys::create_exclusively(fmt::format("{}/{}", reports_, first_failure_file), line);
  if (add_to_file(measurements + line)) return true;
  if (!send_all(2, report_mark(reports_))) return false;
  if (report.failed_by_itself()) let_errors_through();
  return true;
}

bool DriverLink::rewrite(std::size_t position, std::string line) {
  places_.resize(std::max(places_.size(), position + 1));
  Place& place = places_[position];
  const bool fits = line.size() <= place.bytes;
  // A line that outgrows its place takes a larger one. The first leaves a node of eight ranks and GPUs within 4 KiB.
  const std::size_t first_bytes = line.starts_with('r') ? 340 : 168;
  const std::size_t bytes =
      fits ? place.bytes : std::max(first_bytes, line.size() + (line.size() > first_bytes ? 100 : 0));
  line.insert(line.size() - 1, bytes - line.size(), ' ');
  if (fits) return sys::write_at(node_file(), place.offset, line);
  const auto offset = sys::append_at(node_file(), "\n" + line);
  if (offset) place = {*offset + 1, bytes};
  return offset.has_value();
}

void DriverLink::publish(const Words& lines) {
  const sys::Descriptor pipe = open_drivers(collector_[1]);
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const int fd = pipe ? pipe.get() : rewrite(i, lines[i]) || sys::exists(reports_) ? -1 : 2;
    if (fd >= 0 && sys::has_room(fd)) sys::write_some(fd, (pipe ? "" : report_mark(reports_)) + lines[i]);
  }
}

}  // namespace launch
