#include "drive/broadcast.hpp"

#include <fmt/core.h>

#include "adapters/scheduler/scheduler.hpp"
#include "sys/host.hpp"
#include "sys/process.hpp"

namespace launch {
namespace {

constexpr double command_patience_seconds = 30;

}  // namespace

bool BinaryBroadcast::send(const Starter& starter) {
  if (job_.broadcast.empty() || is_whole_) return is_whole_;
  const auto allocation = scheduler_named(job_.scheduler).allocation(sys::current_environment(), "");
  if (path_.empty()) path_ = fmt::format("/tmp/launch.{}.{}", allocation ? allocation->id : "", sys::random_name());
  const auto commands = starter.broadcast(job_.broadcast, path_, allocation ? allocation->nodes : 1);
  if (!commands) return false;

  removal_ = commands->remove;
  const bool is_copied = sys::capture(commands->copy, 10 * command_patience_seconds).status == 0;
  is_whole_ = is_copied && sys::capture({{path_, "--version"}}, command_patience_seconds).status == 0;
  return is_whole_;
}

void BinaryBroadcast::remove_everywhere() const {
  if (!path_.empty() && !removal_.argv.empty()) sys::capture(removal_, command_patience_seconds);
}

void BinaryBroadcast::remove_here() {
  if (!path_.empty()) sys::remove_tree(path_);
  path_.clear();
}

}  // namespace launch
