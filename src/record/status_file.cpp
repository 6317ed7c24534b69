#include "record/status_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/units.hpp"

namespace launch {
namespace {

constexpr int status_format = 2;

struct MilestoneEvent {
  std::string_view name;
  bool StatusFile::*field;
};

/// In the order of Milestone.
const std::vector<MilestoneEvent>& milestone_events() {
  static const std::vector<MilestoneEvent> events = {
      {"ready", &StatusFile::is_set_up}, {"warned", &StatusFile::warned},
      {"last", &StatusFile::was_last},   {"requeue", &StatusFile::requeued},
      {"stopped", &StatusFile::stopped}, {"exhausted", &StatusFile::out_of_attempts}};
  return events;
}

std::string state_word(State state) { return replace_all(name_of(state), " ", "-"); }

std::string single_line(const std::string& text) { return join(split_on_space(text), " "); }

/// The words of one line. Those that it lacks are empty.
class EventLine {
 public:
  explicit EventLine(std::string_view line) : words_(split_on_space(line)) {}

  std::string word(int i) const { return i < size_of(words_) ? words_[i] : ""; }
  std::string rest(int i) const { return join({words_.begin() + std::min(i, size_of(words_)), words_.end()}, " "); }
  State state(int i) const { return state_named(replace_all(word(i), "-", " ")); }
  std::optional<int> status(int i) const {
    const std::int64_t value = decimal(word(i)).value_or(256);
    return value < 256 ? std::optional(static_cast<int>(value)) : std::nullopt;
  }
  int count(int i) const {
    return static_cast<int>(std::min<std::int64_t>(decimal(word(i)).value_or(0), limits::total_ranks));
  }
  /// In format 1 bash wrote the time with the locale's decimal mark, or BusyBox's date left a %N in it.
  double time(int i) const { return fraction(replace_all(split_once(word(i), '%').first, ",", ".")).value_or(0); }

 private:
  Words words_;
};

/// Only the figures of an attempt are kept once the next one starts.
StatusFile next_attempt(const StatusFile& last, const EventLine& start) {
  StatusFile next{.attempts = last.attempts + 1,
                  .started = start.time(1),
                  .job_id = start.word(3),
                  .used_earlier = last.used_earlier,
                  .lacks_cpu_time = last.lacks_cpu_time,
                  .remote_cpu_seconds = last.remote_cpu_seconds,
                  .killed_steps = last.killed_steps};
  add_usage(next.used_earlier, last.used);
  if (last.running) next.killed_steps.push_back(*last.running);
  return next;
}

void note_event_time(StatusFile& file, double time) {
  const bool is_known = file.started > 0 && time > file.started;
  file.used.elapsed_seconds = is_known ? time - file.started : 0;
}

void note_used(StatusFile& file, const EventLine& line) {
  if (!fraction(line.word(1))) file.lacks_cpu_time = true;
  file.used.cpu_seconds = file.lacks_cpu_time ? 0 : file.used.cpu_seconds + line.time(1);
  file.used.peak_memory_kib = std::max(file.used.peak_memory_kib, decimal(line.word(2)).value_or(0));
  note_event_time(file, line.time(3));
  file.remote_cpu_seconds += line.time(4);
  file.running.reset();
}

}  // namespace

void add_usage(Usage& total, const Usage& more) {
  total.elapsed_seconds += more.elapsed_seconds;
  total.cpu_seconds += more.cpu_seconds;
  total.peak_memory_kib = std::max(total.peak_memory_kib, more.peak_memory_kib);
}

StatusFile parse_status_file(std::string_view text) {
  StatusFile file;
  StepResult step;
  bool is_later_format = false;
  for (const auto& text_line : split(text.substr(0, text.rfind('\n') + 1), '\n')) {
    const EventLine line(text_line);
    const std::string kind = line.word(0);
    if (kind == "format") {
      is_later_format = decimal(line.word(1)) > status_format;
    } else if (kind == "start") {
      file = next_attempt(file, line);
      step = {};
    } else if (kind == "failed" && line.status(2)) {
      step.failure = {*line.status(2), line.word(3), line.word(4), line.word(5)};
    } else if (kind == "cause") {
      step.state = line.state(2);
      step.detail = line.rest(3);
    } else if (kind == "step" && line.status(2)) {
      step.number = size_of(file.steps);
      step.status = *line.status(2);
      step.seconds = line.time(4) - line.time(3);
      file.steps.push_back(std::exchange(step, {}));
      file.running.reset();
      note_event_time(file, line.time(4));
    } else if (kind == "running" && !contains(line.word(2), "/")) {
      file.running = {line.count(1), line.word(2), line.count(3)};
    } else if (kind == "used") {
      note_used(file, line);
    } else if (kind == "silent") {
      file.silent_seconds = line.count(1);
    } else if (kind == "outcome" && line.status(2) > 0) {
      file.outcome = {line.state(1), *line.status(2), line.rest(3)};
    } else if (kind == "end" && line.status(1)) {
      file.status = line.status(1);
      file.ended = line.time(2);
      note_event_time(file, file.ended);
      file.output_bytes = decimal(line.word(3)).value_or(0);
    } else if (kind == "hosts") {
      file.hosts = line.word(1);
    } else if (kind == "setup") {
      file.setup_status = line.status(1);
    }
    for (const auto& [name, field] : milestone_events()) file.*field = file.*field || kind == name;
  }
  if (is_later_format)
    file.outcome = {State::unknown, exit_status::failed, "a later launch wrote its status file; upgrade launch"};
  return file;
}

namespace event {

std::string start(double time, const std::string& host, const std::string& job_id) {
  // The first line end closes a line that an earlier attempt may have left unfinished.
  return fmt::format("\nformat {}\nstart {:.6f} {} {}\n", status_format, time, host.empty() ? "-" : host, job_id);
}

std::string milestone(Milestone milestone) {
  return fmt::format("{}\n", milestone_events().at(static_cast<std::size_t>(milestone)).name);
}

std::string hosts(const std::string& folded) { return fmt::format("hosts {}\n", folded); }

std::string setup_failed(int status) { return fmt::format("setup {}\n", status); }

std::string step(const StepResult& result, double began, double ended) {
  std::string lines;
  if (const auto& failure = result.failure)
    lines += fmt::format("failed {} {} {} {} {}\n", result.number, failure->status, failure->rank, failure->host,
                         failure->signal);
  if (result.state != State::failed || !result.detail.empty())
    lines += fmt::format("cause {} {} {}\n", result.number, state_word(result.state), single_line(result.detail));
  return lines + fmt::format("step {} {} {:.6f} {:.6f}\n", result.number, result.status, began, ended);
}

std::string running(const RunningStep& step) {
  return fmt::format("running {} {} {}\n", step.number, step.name, step.ranks);
}

std::string used(double cpu_seconds, double peak_memory_kib, double time, double remote_cpu_seconds) {
  const std::string cpu = cpu_seconds >= 0 ? fmt::format("{:.3f}", cpu_seconds) : "-";
  return fmt::format("used {} {:.0f} {:.6f} {:.3f}\n", cpu, peak_memory_kib, time, remote_cpu_seconds);
}

std::string silent(double seconds) { return fmt::format("silent {:.0f}\n", seconds); }

std::string outcome(const Outcome& outcome) {
  return fmt::format("outcome {} {} {}\n", state_word(outcome.state), outcome.status, single_line(outcome.detail));
}

std::string end(int status, double time, std::int64_t output_bytes) {
  return fmt::format("end {} {:.6f} {}\n", status, time, output_bytes);
}

}  // namespace event

std::string time_limit_advice(int silent_seconds) {
  if (silent_seconds == 0) return "ask for more with --time";
  return fmt::format("it had printed nothing for {}, so it may have hung; --idle-limit would show where",
                     format_duration(silent_seconds));
}

bool is_schedulers_doing(State state) { return is_final(state) && state != State::succeeded && state != State::failed; }

int status_for(State state) {
  switch (state) {
    case State::cancelled:
      return exit_status::cancelled;
    case State::time_limit:
    case State::stalled:
      return exit_status::time_limit;
    case State::out_of_memory:
      return exit_status::signal_base + SIGKILL;
    default:
      return exit_status::failed;
  }
}

}  // namespace launch
