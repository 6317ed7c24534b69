#include "usage/meter/gpu_meter.hpp"

#include <algorithm>

#include "sys/host.hpp"

namespace launch {

GpuMeter::GpuMeter(int rank, const Allotment& allotment, std::vector<int>& helpers) : vendor_(allotment.vendor) {
  constexpr std::size_t name_bytes = 12;  // Enough of a UUID to tell it from the others.
  const Environment environment = sys::current_environment();
  gpus_ = named_gpus(vendor_, allotment.node_gpus, environment);
  for (const auto& gpu : gpus_)
    cards_.push_back({{.rank = rank, .position = size_of(cards_), .name = gpu.id.substr(0, name_bytes)}});
  if (vendor_ == GpuVendor::nvidia && !sys::on_path(nvidia_query().front(), environment).empty())
    query_.emplace(Command{nvidia_query(), {.unset = {"LD_PRELOAD"}}}, true, helpers);
}

void GpuMeter::Card::add(const GpuReading& reading, double now) {
  // A reading tells of a moment, and must not stand for a long time in which there was none.
  constexpr double longest_seconds = 20;
  const double since = std::max(use.seconds, now - longest_seconds);
  busy.add(since, now, reading.busy_share.value_or(unknown_figure));
  memory.add(since, now, reading.memory_mib.value_or(unknown_figure));
  use.memory_mib = std::fmax(use.memory_mib, std::round(reading.memory_mib.value_or(unknown_figure)));
  use.total_mib = std::round(reading.total_mib.value_or(use.total_mib));
  if (reading.watts) {
    joules += *reading.watts * (now - since);
    powered_seconds += now - since;
    use.watts = std::round(joules / powered_seconds);
  }
  use.seconds = now;
}

void GpuMeter::read_query(double now) {
  query_->read(unread_);
  const std::size_t whole = unread_.rfind('\n') + 1;
  for (const auto& line : whole == 0 ? Words{} : split(std::string_view(unread_).substr(0, whole), '\n')) {
    for (std::size_t i = 0; i < gpus_.size(); ++i) {
      if (const auto reading = parse_nvidia_line(line, gpus_[i])) cards_[i].add(*reading, now);
    }
  }
  unread_.erase(0, whole);
}

double GpuMeter::poll(double now) {
  constexpr double longest_pause = 10;
  if (query_) read_query(now);
  if (vendor_ == GpuVendor::nvidia) return longest_pause;
  if (now < next_reading_) return next_reading_ - now;
  if (vendor_ == GpuVendor::intel && now >= next_search_) {
    intel_.find_clients();
    next_search_ = now + std::min(now / 2, 120.0);
  }
  const auto readings =
      vendor_ == GpuVendor::intel ? intel_.read(gpus_, now - last_reading_) : std::vector<GpuReading>{};
  for (std::size_t i = 0; i < gpus_.size(); ++i)
    cards_[i].add(readings.empty() ? read_amd_gpu(gpus_[i]) : readings[i], now);
  last_reading_ = now;
  next_reading_ = now + std::clamp(now / 30, 1.0, longest_pause);
  return next_reading_ - now;
}

void GpuMeter::notice(const sys::Ending& ending) {
  if (query_) query_->notice(ending);
}

std::vector<GpuUse> GpuMeter::uses() const {
  std::vector<GpuUse> uses;
  for (const auto& card : cards_) {
    uses.push_back(card.use);
    uses.back().busy = card.busy.series();
    uses.back().memory = card.memory.series();
  }
  return uses;
}

}  // namespace launch
