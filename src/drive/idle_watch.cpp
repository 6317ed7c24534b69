#include "drive/idle_watch.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/units.hpp"

namespace launch {

std::optional<std::string> IdleWatch::poll(double silent_seconds) {
  if (limit_seconds_ == 0 || silent_seconds < limit_seconds_) return request_.reset(), std::nullopt;
  const std::string heading =
      fmt::format("launch: nothing was printed for {}, which is the --idle-limit", format_duration(limit_seconds_));
  if (request_)
    return request_->is_done() ? std::optional(heading + "; the ranks were here:\n\n" + request_->text())
                               : std::nullopt;
  const auto step = running_step_();
  if (!step) return heading + "; no rank was running\n";
  try {
    request_.emplace(directory_, *step);
  } catch (const Error& error) {
    return fmt::format("{}; there are no stacks: {}\n", heading, error.what());
  }
  return std::nullopt;
}

Outcome IdleWatch::outcome() const {
  return {State::stalled, exit_status::time_limit,
          fmt::format("it printed nothing for {}{}", format_duration(limit_seconds_),
                      request_ ? "; its stacks are in the output" : "")};
}

}  // namespace launch
