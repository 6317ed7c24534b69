#include "bind/rank_monitor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/limits.hpp"
#include "sys/host.hpp"

namespace launch {
namespace {

/// For how long we have been ready to run without a CPU. 0 where the kernel does not tell.
double own_wait_seconds() {
  std::map<int, ThreadTimes> threads;
  read_thread_times(sys::own_pid(), threads);
  return threads[sys::own_pid()].wait_seconds;
}

}  // namespace

RankMonitor::RankMonitor(const WatchSetup& setup, const RankIdentity& identity, Allotment allotment, DriverLink& link)
    : setup_(setup),
      rank_(identity.rank),
      size_(std::max(identity.size, allotment.step_ranks)),
      allotment_(std::move(allotment)),
      link_(link),
      began_(sys::steady_seconds()),
      family_(sys::own_pid()) {
  if (!setup.is_unmeasured) meter_.emplace(rank_, allotment_);
}

std::vector<int> RankMonitor::fds() const { return {gpus_ ? gpus_->fd() : -1, stack_ ? stack_->fd() : -1}; }

double RankMonitor::run_seconds() {
  constexpr double slack_seconds = 2;
  const double now = sys::steady_seconds();
  if (now <= wake_by_ + slack_seconds) return now - began_;
  // The job was suspended, unless its own threads have kept us from the CPU.
  const double earlier_wait = std::exchange(wait_seconds_, own_wait_seconds());
  const double overslept = now - wake_by_ - (wait_seconds_ - earlier_wait);
  if (overslept > slack_seconds) began_ += overslept;
  return now - began_;
}

double RankMonitor::poll() {
  double pause_seconds = 10;
  const double now = run_seconds();
  try {
    pause_seconds = work(now);
  } catch (const std::exception&) {
    gpus_.reset();
    stack_.reset();
    next_sample_ = next_request_ = now + pause_seconds;
  }
  wake_by_ = sys::steady_seconds() + pause_seconds;
  return pause_seconds;
}

double RankMonitor::work(double now) {
  answer_requests(now);
  double next = stack_ ? now + 1 : next_request_;
  if (!meter_) return next - now;
  if (now >= first_seconds && !allotment_.node_gpus.empty())
    gpus_.emplace(rank_, std::exchange(allotment_, {}), helpers_);
  if (gpus_) next = std::min(next, now + gpus_->poll(now));
  if (now >= next_sample_) sample(now);
  return std::max(0.001, std::min(next, next_sample_) - now);
}

void RankMonitor::sample(double now) {
  constexpr double allowance_seconds = 0.015;
  constexpr double share = 0.0003;            // Of a core. Walking page tables has as much again.
  constexpr double reports_per_second = 500;  // From the whole step, to spare a shared file system.
  const double before = sys::own_cpu_seconds() - meter_->walk_seconds();
  meter_->sample(family_.read(helpers_), now);
  wait_seconds_ = own_wait_seconds();
  // Ranks start together, and must not all write together.
  const double spread = size_ / reports_per_second;
  if (now >= next_report_ && (next_report_ == 0 || now >= spread * rank_ / std::max(1, size_))) {
    link_.publish(lines());
    next_report_ = now + std::max(spread, std::min(now / 10, 60.0));
  }
  sampling_seconds_ += sys::own_cpu_seconds() - meter_->walk_seconds() - before;
  next_sample_ = std::max(now + std::clamp(now / 8, first_seconds, 30.0),
                          std::min(1.25 * now, (sampling_seconds_ - allowance_seconds) / share));
}

void RankMonitor::answer_requests(double now) {
  if (!stack_ && now >= next_request_) {
    next_request_ = now + std::max(stack_poll_seconds(size_), std::min(now / 10, stack_poll_slack_seconds));
    const std::int64_t request =
        decimal(sys::read_line(fmt::format("{}/{}", setup_.reports, stack_request_file))).value_or(0);
    if (request > last_request_ && request <= limits::total_ranks)
      stack_.emplace(last_request_ = static_cast<int>(request), rank_, family_.read(helpers_), helpers_);
  }
  if (const auto stack = stack_ ? stack_->poll() : std::nullopt) {
    link_.add_to_file(stack_line(*stack));
    stack_.reset();
  }
}

void RankMonitor::notice(const sys::Ending& ending) {
  if (gpus_) gpus_->notice(ending);
  if (stack_) stack_->notice(ending);
  if (std::erase(helpers_, ending.pid) == 0 && meter_) meter_->count(ending);
}

Words RankMonitor::lines() const {
  Words lines = {use_line(meter_->use())};
  for (const auto& use : gpus_ ? gpus_->uses() : std::vector<GpuUse>{}) lines.push_back(use_line(use));
  return lines;
}

std::string RankMonitor::finish(bool has_left_processes) {
  stack_.reset();
  std::string text;
  try {
    if (meter_) meter_->finish(has_left_processes ? family_.read(helpers_) : std::vector<ProcessUse>{}, run_seconds());
    if (meter_) text = join(lines(), "");
  } catch (const std::exception&) {
    text.clear();
  }
  gpus_.reset();
  return text;
}

}  // namespace launch
