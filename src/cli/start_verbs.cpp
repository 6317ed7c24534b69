// The verbs that start work.

#include <fmt/core.h>

#include "cli/elsewhere.hpp"
#include "cli/subject.hpp"
#include "cli/verbs.hpp"
#include "runs/frozen_run.hpp"
#include "runs/rerun.hpp"
#include "settings/slurm_counts.hpp"
#include "sys/files.hpp"
#include "sys/host.hpp"
#include "work/work.hpp"

namespace launch {

namespace {

/// What does not go together is refused here, which spares a login.
int send_work(const Request& request) {
  announce(request);
  make_work(request);
  const bool is_farm = !origin_of_first(request, {"tasks", "table", "grid"}).empty();
  return run_on_other_machine(request, !is_farm && !request.invocation.spec.empty());
}

/// A scheduler here would take the id for one of its own jobs.
void refuse_waiting_for_sent(const Request& request) {
  Words runs = request.job.asks.after;
  append(runs, request.job.asks.after_any);
  for (const std::string& word : runs) {
    if (const std::optional<SentRun> run = find_sent_run(word)) {
      throw Error(fmt::format("the job is to wait for {}, which is on {}", in_quotes(word), run->host),
                  fmt::format("give --on {}, or start it after launch wait {}", run->host, shell_word(word)));
    }
  }
}

}  // namespace

int run_work(const Invocation& invocation) {
  if (const std::optional<Request> request = request_for_other_machine(invocation)) return send_work(*request);
  const Request request = request_for_work(invocation);
  if (request.given.contains("on")) return send_work(request);  // From the section of this platform.
  announce(request);
  refuse_waiting_for_sent(request);
  const RunObserver observer = terminal_observer();
  const std::unique_ptr<const Work> work = make_work(request);
  if (!work->runs_users_code()) return show(work->run(observer));
  const auto run = [&](const Request& frozen) { return make_work(frozen)->run(observer); };
  return show(run_on_its_code(request, observer, run));
}

bool is_spec_alone(const std::string& word) {
  return (contains(word, ":") || word.starts_with("-n ")) && !sys::is_directory(word);
}

int rerun(const Invocation& invocation, const Words& words, bool only_failed) {
  if (words.size() > 2) {
    throw Error("launch rerun does not take " + in_quotes(words[2]), "write: launch rerun [RUN] [SPEC] [OPTIONS]");
  }
  if (!words.empty() && trim(words[0]).empty()) {
    throw Error("launch rerun was given an empty word", "check the variable that should hold it");
  }
  if (words.size() == 2 && trim(words[1]).empty()) {
    throw Error("launch rerun was given an empty SPEC", "check the variable that should hold it");
  }
  const bool has_only_spec = words.size() == 1 && is_spec_alone(words[0]);
  const bool has_spec = has_only_spec || words.size() == 2;

  Words warnings;
  const RunIndex index(sys::current_environment());
  const Record record = index.find(words.empty() || has_only_spec ? "" : words[0], warnings);
  log::warnings(warnings);
  const Changes changes{has_spec ? words.back() : "", invocation.flags, only_failed,
                        count_flags(invocation.verb_flags)};
  if (const auto again = prepare_rerun(index, record, changes, terminal_observer())) return run_work(*again);
  log::note(fmt::format("nothing to run: all of {} has succeeded", run_name(record)));
  return 0;
}

}  // namespace launch
