#include "drive/nodes/node_watch.hpp"
#include <fmt/core.h>
#include <algorithm>
#include <cmath>
#include <csignal>
#include "base/error.hpp"
#include "base/units.hpp"
#include "sys/files.hpp"
#include "sys/host.hpp"

namespace launch {

namespace {

/// Stands still while the job is suspended.
double running_seconds(const StepSignals& signals) { return sys::steady_seconds() - signals.suspended_seconds(); }

}  // namespace

NodeWatch::NodeWatch(const Job& job, NodePool& pool, StepSignals& signals)
    : job_(job),
      pool_(pool),
      signals_(signals),
      set_aside_before_(pool.nodes_set_aside()),
      began_(running_seconds(signals)) {}

void NodeWatch::prepare(const std::string& reports) const {
  for (const NodePool::Member& member : pool_.members()) {
    const bool has_passed = member.evidence.report && member.evidence.report->has_passed() && !member.hostname.empty();
    if (job_.nodes.has_own_check && has_passed)
      sys::create_exclusively(reports + "/" + node_check_file(member.hostname), "\n");
  }
  pool_.begin_start();
}

bool NodeWatch::take(std::string_view line) {
  std::optional<NodeReport> report = job_.nodes.is_watched() ? parse_node_report(line) : std::nullopt;
  if (!report) return false;
  read_files_.insert(report->host);
  NodePool::Member& member = pool_.member_of(report->host, report->rank);
  std::optional<NodeReport>& known = member.evidence.report;
  has_twins_ = has_twins_ || (known && known->rank != report->rank);
  if (member.bad || (known && known->state >= report->state)) return true;
  if (report->state == NodeReport::waiting) read_files_.erase(report->host);
  known = std::move(report);
  has_news_ = true;
  return true;
}

template <typename Predicate>
int NodeWatch::count_reports(Predicate counts) const {
  const auto has_such = [&](const NodePool::Member& member) {
    return !member.bad && member.evidence.report && counts(member.evidence.report->state);
  };
  return static_cast<int>(std::count_if(pool_.members().begin(), pool_.members().end(), has_such));
}

int NodeWatch::count_heard() const {
  return count_reports([](NodeReport::State state) { return state != NodeReport::waiting; });
}

bool NodeWatch::has_heard_all() const { return count_heard() + pool_.count_bad() >= job_.nodes.nodes; }

/// A node may hang before its watcher is there to say so. The wait is long, since a site's prolog runs in it.
void NodeWatch::note_nodes_that_never_start(double now) {
  // The user's own words for the starter may have left nodes out.
  if (2 * count_heard() < job_.nodes.nodes || job_.layouts.front().size_may_differ || has_twins_) return;
  if (!heard_most_at_) heard_most_at_ = now;
  const int patience_seconds = std::max(20, 10 * job_.file_wait_seconds) + job_.nodes.check_seconds;
  if (now < *heard_most_at_ + patience_seconds) return;
  for (NodePool::Member& member : pool_.members()) {
    if (member.evidence.report || member.bad) continue;
    member.evidence.silence =
        fmt::format("had not started its ranks {} after its peers", format_duration(patience_seconds));
    has_news_ = true;
  }
}

/// Their starter lets such ranks go on whatever becomes of one. But one that is killed ends the step, as any rank does.
void NodeWatch::look_for_killed_rank(const ReportDirectory& files, double now) {
  if (now < next_look_for_kills_) return;
  next_look_for_kills_ = now + 1;
  const std::optional<RankReport> failure = files.first_failure();
  if (!failure) return;
  next_look_for_kills_ = HUGE_VAL;
  // Slurm kills the ranks of a node that it has given up, if that answers again.
  ask_scheduler();
  has_killed_rank_ = !pool_.member_of(failure->host, failure->rank).is_stuck();
}

void NodeWatch::look(const ReportDirectory& files) {
  const double now = running_seconds(signals_);
  if (job_.nodes.outlives_nodes) look_for_killed_rank(files, now);
  if (is_settled_ || now < next_look_) return;
  next_look_ = now + std::max(job_.nodes.nodes / 500.0, std::min((now - began_) / 10, 5.0));
  files.peek([this](const std::string& name) { return !read_files_.contains(name); },
             [this](std::string_view line) { take(line); });
  note_nodes_that_never_start(now);
  if (!std::exchange(has_news_, false)) return;
  pool_.judge();
  is_settled_ = has_heard_all();
  can_never_start_ =
      is_settled_ && count_reports([](NodeReport::State state) { return state >= NodeReport::refused; }) > 0;
}

bool NodeWatch::wants_end() const {
  if (job_.nodes.outlives_nodes) return has_killed_rank_;
  return has_found_bad_node() || can_never_start_;
}

void NodeWatch::take_answers(const std::map<std::string, std::string>& faults) {
  for (NodePool::Member& member : pool_.members()) {
    const auto fault = faults.find(member.host.name);
    if (fault == faults.end()) continue;
    std::optional<NodeReport>& report = member.evidence.report;
    if (!fault->second.empty()) report = {.state = NodeReport::unfit, .fault = fault->second};
    if (!report) report = NodeReport{};
  }
}

/// Ranks often fail by themselves when a peer's node dies, minutes before the scheduler notices that.
void NodeWatch::call_roll(RollCall& roll_call, bool awaits_silent) {
  constexpr int least_calls = 3;
  const bool has_scheduler = !job_.scheduler.empty();
  // A node that is only short of memory may be slow to answer for a while.
  const double end = running_seconds(signals_) + (has_scheduler ? silence_seconds(job_) : 0);
  std::vector<Host> hosts = pool_.working_hosts();
  const int asked = size_of(hosts);
  for (int calls = 1; !signals_.told_to_stop(); ++calls) {
    // Under a scheduler, a call that nobody answers has failed for a reason of its own.
    const std::map<std::string, std::string> answers =
        roll_call.ask(hosts, awaits_silent && (calls > 1 || !has_scheduler));
    std::erase_if(hosts, [&](const Host& host) { return answers.contains(host.name); });
    const bool is_last = calls >= least_calls && running_seconds(signals_) >= end;
    take_answers(answers);
    for (NodePool::Member& member : pool_.members()) {
      if (is_last && roll_call.is_silent(member.host.name))
        member.evidence.silence = "did not answer after the ranks had failed";
    }
    if (!hosts.empty()) pool_.find_lost_nodes();
    pool_.judge();
    std::erase_if(hosts, [&](const Host& host) {
      const auto is_it = [&](const NodePool::Member& member) { return member.bad && member.host.name == host.name; };
      return std::any_of(pool_.members().begin(), pool_.members().end(), is_it);
    });
    const bool is_hopeless = calls > 1 && 2 * size_of(hosts) > asked && asked > 1;
    if (hosts.empty() || !awaits_silent || is_last || is_hopeless) return;
    signals_.poll(1);
  }
}

void NodeWatch::ask_scheduler() {
  pool_.find_lost_nodes();
  pool_.judge();
}

void NodeWatch::investigate(const Tally& tally, int starter_status) {
  if (!job_.nodes.is_watched()) return;
  RollCall* roll_call = pool_.roll_call();
  const bool can_go_on = job_.nodes.can_lose_nodes();
  const bool has_failed = starter_status != 0 || !tally.is_complete();
  // That is how a starter ends the peers of a rank that could not start, and their watchers may hear of it too late.
  const bool has_own_failure = tally.has_failure() && tally.failure()->status != 128 + SIGTERM;
  const bool may_be_node = has_failed && (can_go_on || !has_own_failure);
  if (may_be_node) pool_.find_lost_nodes();
  pool_.judge();
  if (!may_be_node || has_found_bad_node() || tally.is_complete() || roll_call == nullptr || wants_end()) return;
  if (can_go_on || !has_heard_all()) call_roll(*roll_call, can_go_on);
}

StepResult NodeWatch::explained(StepResult result) const {
  const bool is_watchers_status =
      result.failure && (result.status == exit_status::not_found || result.status == exit_status::not_executable);
  Words hosts;
  bool is_lost = false;
  for (const NodePool::Member& member : pool_.members()) {
    if (member.bad) hosts.push_back(member.host.name);
    is_lost = is_lost || member.evidence.is_lost || (member.bad && !member.evidence.silence.empty());
  }
  if (has_found_bad_node()) {
    const char* way_out = job_.nodes.spares > 0 ? ", and no spare could take its place" : "";
    return {.number = result.number,
            .status = is_watchers_status && !is_lost ? result.status : exit_status::failed,
            .state = is_lost ? State::node_lost : State::failed,
            .detail = fmt::format("its ranks cannot run on {}{}", brief_host_names(hosts), way_out)};
  }
  if (result.status == 0 || is_watchers_status || is_schedulers_doing(result.state)) return result;
  const int unfit = count_reports([](NodeReport::State state) { return state == NodeReport::unfit; });
  for (const NodePool::Member& member : pool_.members()) {
    const std::optional<NodeReport>& report = member.evidence.report;
    if (member.bad || !report || report->state != NodeReport::unfit) continue;
    const std::string others =
        unfit > 1 ? fmt::format("; {} of {} nodes failed the check before the start", unfit, job_.nodes.nodes) : "";
    return {.number = result.number,
            .status = exit_status::failed,
            .detail = fmt::format("{} {}{}", member.host.name, report->fault, others)};
  }
  return result;
}

int silence_seconds(const Job& job) { return job.file_wait_seconds + 5 * heartbeat_seconds(job); }

int heartbeat_seconds(const Job& job) {
  // The whole job then writes no more than 100 a second.
  return std::max(std::clamp(job.file_wait_seconds / 7, 1, 5), job.nodes.nodes / 100);
}

}  // namespace launch
