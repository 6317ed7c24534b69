// A shell without job control starts a background job with SIGINT and SIGQUIT ignored, which /proc shows even for a
// zombie. That tells such jobs from the processes that libraries start, which count only if they are busy.

#include "sys/leftovers.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <ctime>

#include <utility>
#include "sys/descendants.hpp"
#include "sys/host.hpp"
#include "sys/process_facts.hpp"
#include "sys/stat_fields.hpp"

namespace launch::sys {
namespace {

constexpr double background_seconds = 10;
constexpr double just_started_seconds = 1;
constexpr double watch_seconds = 0.2;  // How long it takes to tell that a job is idle.

double seconds_since_boot() {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) / 1e9;
}

/// As a script ends a helper, with kill.
bool was_ended_on_purpose(const Ending& ending) {
  const std::initializer_list<int> signals = {SIGHUP, SIGINT, SIGKILL, SIGPIPE, SIGTERM};
  return std::find(signals.begin(), signals.end(), ending.status() - exit_status::signal_base) != signals.end();
}

/// bash puts the path of each program that it starts in the variable _, which the program's own children only inherit.
bool was_started_by_bash(int pid) {
  const std::string path = value_of(environment_of(pid), "_");
  if (path.empty()) return false;
  const Words words = arguments_of(pid);
  return contains(words, path) || (!words.empty() && words.front() == base_name(path));
}

bool is_background_job(int pid, const Words& fields) {
  constexpr std::int64_t keys = (1 << (SIGINT - 1)) | (1 << (SIGQUIT - 1));
  // timeout catches those signals. bash restores them for the last command of a subshell, as in: (cd x && ./app) &
  return (stat_number(fields, stat_field::ignored_signals) & keys) != 0 || process_name(pid) == "timeout" ||
         was_started_by_bash(pid);
}

bool reads_pipe(int pid) {
  struct stat input {};
  return stat(fmt::format("/proc/{}/fd/0", pid).c_str(), &input) == 0 && S_ISFIFO(input.st_mode);
}

/// Each child of ours, with itself and the processes below it.
std::map<int, std::vector<int>> trees_of_children() {
  std::map<int, int> roots;
  std::map<int, std::vector<int>> trees;
  for (const int pid : descendants()) {
    const auto parent = roots.find(parent_of_process(pid));
    const int root = parent == roots.end() ? pid : parent->second;
    roots[pid] = root;
    trees[root].push_back(pid);
  }
  return trees;
}

}  // namespace

Leftovers::Leftovers(Scope scope, std::vector<int> own)
    : scope_(scope), ignored_(std::move(own)), ended_at_(seconds_since_boot()) {}

bool Leftovers::is_candidate(int pid, const Words& fields) const {
  return stat_number(fields, stat_field::session) == getsid(0) &&
         std::find(ignored_.begin(), ignored_.end(), pid) == ignored_.end();
}

bool Leftovers::counts_unwatched(const Words& fields) const {
  const double started_at = static_cast<double>(stat_number(fields, stat_field::start_ticks)) / ticks_per_second();
  return scope_ == Scope::all || started_at > ended_at_ - just_started_seconds;
}

bool Leftovers::is_known_work(int pid, const Words& fields) const {
  return counts_unwatched(fields) && (scope_ == Scope::all || is_background_job(pid, fields));
}

/// A zombie no longer shows that bash started it. On a crowded node, a job can end while we read all of /proc.
void Leftovers::note_known_work() {
  for (const int pid : listed_children()) {
    const Words fields = stat_fields(std::to_string(pid));
    // A filter's status is not the program's: grep gives 1 for no match.
    const bool is_exempt = process_name(pid) == "sleep" || reads_pipe(pid);
    if (is_candidate(pid, fields) && !is_exempt && is_known_work(pid, fields)) working_.insert(pid);
  }
}

std::optional<Ending> Leftovers::reap(bool* none_left) {
  bool has_no_child = false;
  const std::optional<int> child = ended_child(&has_no_child);
  if (none_left != nullptr) *none_left = has_no_child;
  if (!child && !has_no_child && !std::exchange(has_noted_work_, true)) note_known_work();
  if (!child) return std::nullopt;
  const int pid = *child;
  const Words fields = stat_fields(std::to_string(pid));
  const std::string name = process_name(pid);
  const bool is_work = is_candidate(pid, fields) &&
                       (working_.contains(pid) || (is_background_job(pid, fields) && counts_unwatched(fields)));
  const Ending ending = wait_for(pid);
  if (is_work && !failure_ && ending.status() != 0 && !was_ended_on_purpose(ending)) {
    failure_ = {ending.status(),
                fmt::format("left {} in the background, which ended with status {}", in_quotes(name), ending.status())};
  }
  return ending;
}

std::optional<LeftoverFault> Leftovers::finish(const Pause& pause, bool has_succeeded) {
  if (!await_filters(pause, [this](bool* none_left) { return reap(none_left); })) {
    return LeftoverFault{exit_status::failed,
                         "left a process behind that had not read all that was piped to it; wait for that process, or "
                         "end it, before the program ends"};
  }
  return has_succeeded ? await_work(pause) : std::nullopt;
}

/// Busy is half of a core or more since we first looked; or, on a crowded node, being ready to run at most looks.
bool Leftovers::may_be_busy(int pid, const std::vector<int>& tree) {
  std::int64_t ticks = 0;
  bool has_ready = false;
  for (const int process : tree) {
    const Words fields = stat_fields(std::to_string(process));
    has_ready = has_ready || is_ready(fields);
    for (std::size_t field = stat_field::user_ticks; field <= stat_field::childrens_system_ticks; ++field)
      ticks += stat_number(fields, field);
  }
  const double now = steady_seconds();
  Activity& seen = watched_.try_emplace(pid, Activity{now, ticks}).first->second;
  ++seen.looks;
  if (has_ready) ++seen.ready_looks;
  if (now < seen.since + watch_seconds) return true;
  const double cores = static_cast<double>(ticks - seen.first_ticks) / ticks_per_second() / (now - seen.since);
  if (cores < 0.5 && 2 * seen.ready_looks <= seen.looks) {
    ignored_.push_back(pid);
    return false;
  }
  working_.insert(pid);
  return true;
}

std::optional<int> Leftovers::find_work() {
  std::optional<int> found;
  for (const auto& [pid, tree] : trees_of_children()) {
    const Words fields = stat_fields(std::to_string(pid));
    // Killing a loop that watches something leaves its sleep behind.
    if (!is_candidate(pid, fields) || process_name(pid) == "sleep") continue;
    const bool is_known = is_known_work(pid, fields);
    if (is_known) working_.insert(pid);
    // A job that has only just been forked does not show yet what it is.
    if (is_known || is_newborn(fields) || may_be_busy(pid, tree)) found = pid;
  }
  return found;
}

std::optional<LeftoverFault> Leftovers::await_work(const Pause& pause) {
  constexpr double longest_step_seconds = 1;  // A longer one means that the job was suspended.
  double waited = 0;
  for (double interval = 0.005;; interval = std::min(0.05, 2 * interval)) {
    const double began = steady_seconds();
    bool none_left = false;
    while (reap(&none_left)) continue;
    const std::optional<int> work = none_left ? std::nullopt : find_work();
    // A job may have ended since, and handed us its own children.
    if (!work && !none_left && reap()) continue;
    if (!work || !pause(interval)) return failure_;
    waited += std::min(longest_step_seconds, steady_seconds() - began);
    if (waited <= background_seconds) continue;
    return failure_.value_or(LeftoverFault{
        exit_status::failed, fmt::format("left {} running in the background, so that was killed; have whatever starts "
                                         "it wait for it, or end it",
                                         in_quotes(process_name(*work)))});
  }
}

}  // namespace launch::sys
