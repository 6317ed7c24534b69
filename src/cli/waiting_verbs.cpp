// launch wait and launch cancel, for one run or many.

#include <fmt/core.h>
#include <algorithm>
#include <climits>
#include "base/units.hpp"
#include "cli/reporting.hpp"
#include "cli/verbs.hpp"
#include "runs/choice.hpp"
#include "runs/history.hpp"
#include "runs/inquiry.hpp"
#include "runs/run_text.hpp"
#include "sys/host.hpp"
#include "sys/log.hpp"

namespace launch {

namespace {

/// All are looked up before anything is done to one, so a mistyped word changes nothing.
std::vector<Record> runs_named(const RunIndex& index, const Words& words, bool means_live_one) {
  std::vector<Record> records;
  Words warnings;
  for (const std::string& word : words.empty() ? Words{""} : words) {
    Record record = index.find(word, warnings);
    if (means_live_one) record = live_run_meant(index, record, word);
    const auto is_same = [&](const Record& other) { return other.key == record.key; };
    if (std::none_of(records.begin(), records.end(), is_same)) records.push_back(std::move(record));
  }
  log::warnings(warnings);
  return records;
}

void print_answer(const RunView& view) {
  log::clear_live_line();
  try {
    const std::string answer = history_of(view.record).answer(view);
    if (!answer.empty()) log::result(answer);
  } catch (const Error& error) {
    log::warning(error.what());  // The status to give is the run's.
  }
}

/// Waits for one run after another.
class Waiting {
 public:
  Waiting(const Request& request, const Words& words, std::optional<double> leaves_at)
      : request_(request),
        index_(request.environment),
        left_(runs_named(index_, words, false)),
        leaves_at_(leaves_at) {}

  int run() {
    int first_failure = 0;
    bool has_timed_out = false;
    while (!left_.empty()) {
      const Record record = left_.front();
      left_.erase(left_.begin());
      int status = 0;
      try {
        const Followed followed = follow_one(record);
        if (followed.signal != 0) return conclude(followed);
        has_timed_out = has_timed_out || !followed.view.outcome;
        status = report(followed);
      } catch (const Error& error) {
        log::error(error);
        status = error.status();
      }
      if (first_failure == 0) first_failure = status;
    }
    return has_timed_out ? exit_status::still_running : first_failure;
  }

 private:
  Followed follow_one(const Record& record) {
    RunObserver observer = terminal_observer();
    observer.wants_output = false;
    observer.leaves_at = leaves_at_;
    observer.progress = [this, show = observer.progress](const RunView& view) {
      show(view);
      look_at_the_rest(view.record.min_poll_seconds);
    };
    return follow(index_, record, request_.job.output.file_wait_seconds, signals_, observer);
  }

  /// That stores how they ended, which a scheduler may forget before their turn comes.
  void look_at_the_rest(int min_poll_seconds) {
    constexpr int interval_seconds = 30;
    if (left_.empty() || sys::steady_seconds() < looked_at_ + std::max(interval_seconds, min_poll_seconds)) return;
    looked_at_ = sys::steady_seconds();
    for (Record& record : left_) record = index_.reload(record);
    inquire_all(index_, left_);
  }

  static int report(const Followed& followed) {
    if (followed.view.outcome) {
      print_answer(followed.view);
      return conclude(followed);
    }
    log::clear_live_line();
    log::warning(fmt::format("the --timeout is up, and {} goes on", run_name(followed.view.record)));
    return 0;
  }

  const Request& request_;
  RunIndex index_;
  std::vector<Record> left_;
  std::optional<double> leaves_at_;
  sys::SignalQueue signals_ = hold_signals();
  double looked_at_ = sys::steady_seconds();
};

void cancel_one(const RunIndex& index, const Record& record) {
  const RunView before = cancel_run(index, record);
  if (!before.scheduler_answered || !before.complaint.empty()) {
    log::warning(before.complaint.empty() ? before.reason : before.complaint);
  }
  if (before.outcome) {
    log::note(fmt::format("nothing to cancel: {} {}", run_name(before.record), outcome_text(*before.outcome)));
  } else {
    log::note("cancelling " + run_name(before.record));
  }
}

std::vector<Record> live_runs(const RunIndex& index) {
  ChosenRuns chosen = choose_runs(index, {.last = INT_MAX, .running = true});
  log::warnings(chosen.warnings);
  std::vector<Record> records;
  for (RunView& view : chosen.views) records.push_back(std::move(view.record));
  if (records.empty()) log::note("nothing to cancel: all your runs have ended");
  return records;
}

}  // namespace

int wait_for_runs(const Invocation& invocation, const Words& runs, const std::string* timeout) {
  std::optional<double> leaves_at;
  if (timeout != nullptr) {
    const bool only_looks = *timeout == "0" || *timeout == "0s";
    leaves_at =
        sys::steady_seconds() + (only_looks ? 0 : from_origin("--timeout", [&] { return parse_seconds(*timeout); }));
  }
  const Request request = read_request(invocation, false);
  return Waiting(request, runs, leaves_at).run();
}

int cancel(const Invocation& invocation, const Words& runs, bool all) {
  if (all && !runs.empty()) throw Error("launch cancel takes --all or runs, and not both", "leave one out");
  const Request request = read_request(invocation, false);
  const RunIndex index(request.environment);
  std::vector<Record> records = all ? live_runs(index) : runs_named(index, runs, true);
  // The latest first, since one that waits with --after-any would start when the one before it ends.
  std::sort(records.begin(), records.end(), [](const Record& a, const Record& b) { return a.key > b.key; });
  int status = 0;
  for (const Record& record : records) {
    if (request.job.output.dry_run && request.job.was_typed("dry-run")) {
      log::result(run_word(record) + "\n");
      continue;
    }
    try {
      cancel_one(index, record);
    } catch (const Error& error) {
      log::error(error);
      status = error.status();
    }
  }
  return status;
}

}  // namespace launch
