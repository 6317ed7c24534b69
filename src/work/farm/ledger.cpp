#include "work/farm/ledger.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/limits.hpp"
#include "base/text.hpp"

namespace launch {

std::string event_line(const TaskEvent& event) {
  const char kind = event.kind;
  if (!event.ends_try()) return fmt::format("\n{} {} {} .\n", kind, event.task, event.output_end);
  return fmt::format("\n{} {} {} {} {} {} .\n", kind, event.task, event.output_end, event.status, event.milliseconds,
                     event.peak_memory_kib);
}

std::optional<TaskEvent> parse_event(std::string_view line) {
  if (!line.ends_with(" .") || std::string_view("sprie").find(line[0]) == std::string_view::npos) return std::nullopt;
  TaskEvent event{static_cast<TaskEvent::Kind>(line[0])};
  std::array<std::int64_t, 5> numbers{};
  const char* at = line.data() + 1;
  const char* end = line.data() + line.size() - 2;
  for (int i = 0; i < (event.ends_try() ? 5 : 2); ++i) {
    if (at >= end || *at != ' ') return std::nullopt;
    const auto [next, error] = std::from_chars(at + 1, end, numbers[i]);
    if (error != std::errc() || numbers[i] < 0) return std::nullopt;
    at = next;
  }
  if (at != end || numbers[0] > limits::tasks || numbers[2] > UINT8_MAX) return std::nullopt;
  return TaskEvent{event.kind, static_cast<int>(numbers[0]), numbers[1], static_cast<int>(numbers[2]), numbers[3],
                   numbers[4]};
}

void Ledger::skip(std::string_view ranges) {
  for (auto end = ranges.find('\n'); end != std::string_view::npos; end = ranges.find('\n')) {
    const auto [first, last] = split_once(ranges.substr(0, end), '-');
    ranges.remove_prefix(end + 1);
    const std::int64_t stop = std::min<std::int64_t>(decimal(last).value_or(0), size());
    for (auto task = std::max<std::int64_t>(1, decimal(first).value_or(INT64_MAX)); task <= stop; ++task)
      counts_.total -= std::exchange(entries_[task - 1].state, skipped) == skipped ? 0 : 1;
  }
}

std::string Ledger::finished_ranges() const {
  const auto is_finished = [&](int task) {
    return task <= size() && (state(task) == succeeded || state(task) == skipped);
  };
  std::string text;
  for (int task = 1; task <= size(); ++task) {
    if (!is_finished(task)) continue;
    const int first = task;
    while (is_finished(task + 1)) ++task;
    text += fmt::format("{}-{}\n", first, task);
  }
  return text;
}

bool Ledger::add(const TaskEvent& event) {
  if (event.task < 1 || event.task > size() || state(event.task) > running) return false;
  Entry& entry = entries_[event.task - 1];
  counts_.running += (event.ends_try() ? 0 : 1) - (entry.state == running ? 1 : 0);
  entry.state = event.ends_try() ? waiting : running;
  if (event.kind == TaskEvent::retried || event.kind == TaskEvent::ended) ++entry.tries;
  if (event.kind != TaskEvent::ended) return true;
  entry.state = event.status == 0 ? succeeded : failed;
  entry.status = static_cast<std::uint8_t>(event.status);
  ++(event.status == 0 ? counts_.succeeded : counts_.failed);
  return true;
}

void Ledger::end_round() {
  if (std::exchange(counts_.running, 0) == 0) return;
  for (auto& entry : entries_) entry.state = entry.state == running ? waiting : entry.state;
}

int Ledger::lowest_failed() const {
  const auto found =
      std::find_if(entries_.begin(), entries_.end(), [](const Entry& entry) { return entry.state == failed; });
  return found == entries_.end() ? 0 : static_cast<int>(found - entries_.begin()) + 1;
}

}  // namespace launch
