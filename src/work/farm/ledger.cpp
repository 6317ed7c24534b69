#include "work/farm/ledger.hpp"

#include <algorithm>

#include "base/limits.hpp"
#include "base/lines.hpp"
#include "base/text.hpp"

namespace launch {
namespace {

std::optional<TaskEvent::Kind> event_kind(std::string_view word) {
  for (const auto kind : {TaskEvent::started, TaskEvent::printed, TaskEvent::retried, TaskEvent::interrupted,
                          TaskEvent::ended, TaskEvent::alive, TaskEvent::waits, TaskEvent::left, TaskEvent::cut_off}) {
    if (word.size() == 1 && word.front() == kind) {
      return kind;
    }
  }
  return std::nullopt;
}

}  // namespace

std::string event_line(const TaskEvent& event) {
  const char kind = event.kind;
  LineWriter fields;
  fields.word({&kind, 1}).number(event.task).number(event.output_end);
  if (event.ends_try()) {
    fields.number(event.status).number(event.milliseconds).number(event.peak_memory_kib);
  }
  if (event.slot >= 0) fields.number(event.slot);
  return "\n" + fields.closed_line();
}

std::optional<TaskEvent> parse_event(std::string_view line) {
  std::optional<LineReader> fields = LineReader::closed(line, ' ');
  const auto kind = fields ? event_kind(fields->word()) : std::nullopt;
  if (!kind) {
    return std::nullopt;
  }
  bool is_valid = true;
  const auto number = [&](std::int64_t most) {
    const std::int64_t value = fields->signed_number().value_or(-1);
    is_valid = is_valid && value >= 0 && value <= most;
    return value;
  };
  TaskEvent event{*kind};
  event.task = static_cast<int>(number(limits::tasks));
  event.output_end = number(INT64_MAX);
  if (event.ends_try()) {
    event.status = static_cast<int>(number(UINT8_MAX));
    event.milliseconds = number(INT64_MAX);
    event.peak_memory_kib = number(INT64_MAX);
  }
  if (!fields->at_end()) event.slot = static_cast<int>(number(limits::total_ranks));
  if (!is_valid || !fields->at_end()) {
    return std::nullopt;
  }
  return event;
}

void Ledger::skip(std::string_view ranges) {
  while (const auto line = take_whole_line(ranges)) {
    LineReader fields(*line, '-');
    const auto first = fields.number();
    const auto last = fields.number();
    if (!first || !last || !fields.at_end()) continue;
    const std::int64_t stop = std::min<std::int64_t>(*last, size());
    for (auto task = std::max<std::int64_t>(1, *first); task <= stop; ++task)
      counts_.total -= std::exchange(entries_[task - 1].state, skipped) == skipped ? 0 : 1;
  }
}

std::string Ledger::finished_ranges() const {
  std::string text;
  for (int task = 1; task <= size(); ++task) {
    if (!is_finished(task)) continue;
    const int first = task;
    while (task < size() && is_finished(task + 1)) ++task;
    text += LineWriter('-').number(first).number(task).line();
  }
  return text;
}

void Ledger::settle(Entry& entry, bool has_succeeded) {
  const auto count = [&](int change) {
    if (entry.state == running) counts_.running += change;
    if (entry.state == succeeded) counts_.succeeded += change;
    if (entry.state == failed) counts_.failed += change;
  };
  count(-1);
  if (!entry.is_upheld && (has_succeeded || entry.state == succeeded)) {
    entry.state = succeeded;
    entry.status = 0;
  } else if (entry.is_upheld || entry.tries > retries_) {
    entry.state = failed;
  } else {
    entry.state = entry.open_tries > 0 ? running : waiting;
  }
  count(1);
}

bool Ledger::add(const TaskEvent& event) {
  if (!event.is_about_task() || event.task < 1 || event.task > size() || state(event.task) == skipped) return false;
  Entry& entry = entries_[event.task - 1];
  if (event.kind == TaskEvent::started || entry.open_tries == 0) ++entry.open_tries;
  if (event.ends_try()) --entry.open_tries;
  if ((event.is_success() || event.is_failure()) && entry.tries < UINT8_MAX) ++entry.tries;
  const bool gives_status = event.kind != TaskEvent::retried || entry.status == 0;
  if (event.is_failure() && gives_status && !entry.is_upheld) entry.status = static_cast<std::uint8_t>(event.status);
  entry.is_upheld = entry.is_upheld || event.kind == TaskEvent::upheld;
  settle(entry, event.is_success());
  return true;
}

void Ledger::forgive(int task) {
  Entry& entry = entries_[task - 1];
  if (entry.tries > 0) --entry.tries;
  settle(entry, false);
}

void Ledger::end_round() {
  if (std::exchange(counts_.running, 0) == 0) return;
  for (auto& entry : entries_) {
    if (entry.state == running) entry.state = waiting;
    entry.open_tries = 0;
  }
}

int Ledger::lowest_failed() const {
  const auto found =
      std::find_if(entries_.begin(), entries_.end(), [](const Entry& entry) { return entry.state == failed; });
  return found == entries_.end() ? 0 : static_cast<int>(found - entries_.begin()) + 1;
}

}  // namespace launch
