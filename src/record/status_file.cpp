#include "record/status_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/lines.hpp"
#include "base/units.hpp"

namespace launch {
namespace {

constexpr int status_format = 2;
constexpr int time_decimals = 6;
constexpr int cpu_time_decimals = 3;

struct MilestoneEvent {
  std::string_view name;
  bool StatusFile::*field;
};

/// In the order of Milestone.
const std::vector<MilestoneEvent>& milestone_events() {
  static const std::vector<MilestoneEvent> events = {
      {"ready", &StatusFile::is_set_up},         {"warned", &StatusFile::warned},
      {"last", &StatusFile::was_last},           {"requeue", &StatusFile::requeued},
      {"stopped", &StatusFile::stopped},         {"exhausted", &StatusFile::out_of_attempts},
      {"orphaned", &StatusFile::has_lost_driver}};
  return events;
}

std::string state_word(State state) { return replace_all(name_of(state), " ", "-"); }

State read_state(LineReader& fields) { return state_named(replace_all(fields.word(), "-", " ")); }

std::optional<int> read_status(LineReader& fields) { return fields.number_up_to(255); }

int read_count(LineReader& fields) {
  return static_cast<int>(std::min<std::int64_t>(fields.number().value_or(0), limits::total_ranks));
}

/// In format 1 bash wrote the time with the locale's decimal mark, or BusyBox's date left a %N in it.
double seconds_in(std::string_view word) { return fraction(replace_all(take_until(word, '%'), ",", ".")).value_or(0); }

/// Builds a StatusFile from its lines. One whose status cannot be read is skipped; other fields may be missing.
class StatusReader {
 public:
  void add(std::string_view line) {
    LineReader fields(line);
    const std::string_view kind = fields.word();
    if (kind == "format") {
      is_later_format_ = fields.number() > status_format;
    } else if (kind == "start") {
      read_start(fields);
    } else if (kind == "failed") {
      read_failed(fields);
    } else if (kind == "cause") {
      read_cause(fields);
    } else if (kind == "step") {
      read_step(fields);
    } else if (kind == "running") {
      read_running(fields);
    } else if (kind == "used") {
      read_used(fields);
    } else if (kind == "silent") {
      file_.silent_seconds = read_count(fields);
    } else if (kind == "outcome") {
      read_outcome(fields);
    } else if (kind == "end") {
      read_end(fields);
    } else if (kind == "bad") {
      if (const auto node = read_bad_node(fields)) add_bad_node(file_.bad_nodes, *node);
    } else if (kind == "restart") {
      ++file_.restarts;
    } else if (kind == "hosts") {
      file_.hosts = fields.word();
    } else if (kind == "log") {
      file_.log = unescape_spaces(fields.word());
    } else if (kind == "setup") {
      file_.setup_status = read_status(fields);
    } else {
      note_milestone(kind);
    }
  }

  StatusFile finish() {
    if (is_later_format_) {
      file_.outcome = {State::unknown, exit_status::failed, "a later launch wrote its status file; upgrade launch"};
    }
    return std::move(file_);
  }

 private:
  /// Only the figures and the bad nodes of an attempt are kept once the next one starts.
  void read_start(LineReader& fields) {
    const StatusFile last = std::exchange(file_, {});
    file_.attempts = last.attempts + 1;
    file_.started = seconds_in(fields.word());
    file_.driver_host = fields.word();
    file_.job_id = fields.word();
    file_.used_earlier = last.used_earlier;
    add_usage(file_.used_earlier, last.used);
    file_.lacks_cpu_time = last.lacks_cpu_time;
    file_.remote_cpu_seconds = last.remote_cpu_seconds;
    file_.killed_steps = last.killed_steps;
    file_.bad_nodes = last.bad_nodes;
    file_.restarts = last.restarts;
    if (last.running) {
      file_.killed_steps.push_back(*last.running);
    }
    step_ = {};
  }

  void read_failed(LineReader& fields) {
    fields.skip();  // The step's number.
    if (const std::optional<int> status = read_status(fields)) {
      step_.failure =
          RankFailure{.status = *status, .rank = fields.text(), .host = fields.text(), .signal = fields.text()};
    }
  }

  void read_cause(LineReader& fields) {
    fields.skip();  // The step's number.
    step_.state = read_state(fields);
    step_.detail = fields.rest();
  }

  void read_step(LineReader& fields) {
    fields.skip();  // The step's number.
    const std::optional<int> status = read_status(fields);
    if (!status) {
      return;
    }
    const double began = seconds_in(fields.word());
    const double ended = seconds_in(fields.word());
    step_.number = size_of(file_.steps);
    step_.status = *status;
    step_.seconds = ended - began;
    file_.steps.push_back(std::exchange(step_, {}));
    file_.running.reset();
    note_event_time(ended);
  }

  void read_running(LineReader& fields) {
    const RunningStep step{.number = read_count(fields), .name = fields.text(), .ranks = read_count(fields)};
    // The name becomes part of a path.
    if (!contains(step.name, "/")) {
      file_.running = step;
    }
  }

  void read_used(LineReader& fields) {
    const std::string_view cpu_time = fields.word();
    if (!fraction(cpu_time)) {
      file_.lacks_cpu_time = true;
    }
    Usage& used = file_.used;
    used.cpu_seconds = file_.lacks_cpu_time ? 0 : used.cpu_seconds + seconds_in(cpu_time);
    used.peak_memory_kib = std::max(used.peak_memory_kib, fields.number().value_or(0));
    note_event_time(seconds_in(fields.word()));
    file_.remote_cpu_seconds += seconds_in(fields.word());
    file_.running.reset();
  }

  void read_outcome(LineReader& fields) {
    const State state = read_state(fields);
    const int status = read_status(fields).value_or(0);
    if (status != 0) {
      file_.outcome = {state, status, fields.rest()};
    }
  }

  void read_end(LineReader& fields) {
    const std::optional<int> status = read_status(fields);
    if (!status) {
      return;
    }
    file_.status = status;
    file_.ended = seconds_in(fields.word());
    file_.output_bytes = fields.number().value_or(0);
    note_event_time(file_.ended);
  }

  void note_milestone(std::string_view kind) {
    for (const auto& [name, field] : milestone_events()) {
      if (kind == name) {
        file_.*field = true;
      }
    }
  }

  void note_event_time(double time) {
    const bool is_known = file_.started > 0 && time > file_.started;
    file_.used.elapsed_seconds = is_known ? time - file_.started : 0;
  }

  StatusFile file_;
  StepResult step_;  ///< What is known so far of the step whose "step" line has yet to come.
  bool is_later_format_ = false;
};

LineWriter status_line(std::string_view kind) { return LineWriter().word(kind); }

}  // namespace

void add_usage(Usage& total, const Usage& more) {
  total.elapsed_seconds += more.elapsed_seconds;
  total.cpu_seconds += more.cpu_seconds;
  total.peak_memory_kib = std::max(total.peak_memory_kib, more.peak_memory_kib);
}

StatusFile parse_status_file(std::string_view text) {
  StatusReader reader;
  while (const auto line = take_whole_line(text)) {
    reader.add(*line);
  }
  return reader.finish();
}

namespace event {

std::string start(double time, const std::string& host, const std::string& job_id) {
  // The first line end closes a line that an earlier attempt may have left unfinished.
  std::string lines = "\n";
  lines += status_line("format").number(status_format).line();
  lines += status_line("start").fixed(time, time_decimals).word(host.empty() ? "-" : host).word(job_id).line();
  return lines;
}

std::string milestone(Milestone milestone) {
  return status_line(milestone_events().at(static_cast<std::size_t>(milestone)).name).line();
}

std::string hosts(const std::string& folded) { return status_line("hosts").word(folded).line(); }

std::string log(const std::string& path) { return status_line("log").word(escape_spaces(path)).line(); }

std::string setup_failed(int status) { return status_line("setup").number(status).line(); }

std::string step(const StepResult& result, double began, double ended) {
  const auto about_step = [&](std::string_view kind) -> LineWriter { return status_line(kind).number(result.number); };
  std::string lines;
  if (const auto& failure = result.failure) {
    lines += about_step("failed").number(failure->status).words({failure->rank, failure->host, failure->signal}).line();
  }
  if (result.state != State::failed || !result.detail.empty()) {
    lines += about_step("cause").word(state_word(result.state)).rest(result.detail).line();
  }
  lines += about_step("step").number(result.status).fixed(began, time_decimals).fixed(ended, time_decimals).line();
  return lines;
}

std::string running(const RunningStep& step) {
  return status_line("running").number(step.number).word(step.name).number(step.ranks).line();
}

std::string used(double cpu_seconds, double peak_memory_kib, double time, double remote_cpu_seconds) {
  LineWriter fields = status_line("used");
  if (cpu_seconds >= 0) {
    fields.fixed(cpu_seconds, cpu_time_decimals);
  } else {
    fields.word("-");
  }
  fields.fixed(peak_memory_kib, 0).fixed(time, time_decimals).fixed(remote_cpu_seconds, cpu_time_decimals);
  return fields.line();
}

std::string silent(double seconds) { return status_line("silent").fixed(seconds, 0).line(); }

std::string bad_node(const BadNode& node) {
  LineWriter fields = status_line("bad");
  return add_fields(fields, node).line();
}

std::string restart() { return status_line("restart").line(); }

std::string outcome(const Outcome& outcome) {
  return status_line("outcome").word(state_word(outcome.state)).number(outcome.status).rest(outcome.detail).line();
}

std::string end(int status, double time, std::int64_t output_bytes) {
  return status_line("end").number(status).fixed(time, time_decimals).number(output_bytes).line();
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
