#include "drive/nodes/node_pool.hpp"
#include <fmt/core.h>
#include <algorithm>
#include <climits>
#include <set>
#include "adapters/starter/starter.hpp"
#include "base/error.hpp"
#include "model/job_file.hpp"
#include "record/status_file.hpp"
#include "site/node_memory.hpp"
#include "site/node_queries.hpp"
#include "site/site.hpp"
#include "sys/files.hpp"
#include "sys/host.hpp"

namespace launch {

namespace {

bool takes_choice_of_nodes(const Job& job) {
  const StartCommand& start = job.layouts.front().starts.front();
  const Starter* starter = find_starter(start.starter);
  return starter != nullptr && starter->traits.takes_nodes && !start.wrapper.empty() && !job.layouts.front().here;
}

}  // namespace

bool NodePool::Member::is_stuck() const {
  const bool hangs = evidence.report && evidence.report->state == NodeReport::waiting;
  return bad && (evidence.is_lost || !evidence.silence.empty() || hangs);
}

NodePool::NodePool(const Job& job, std::function<void(const std::string&)> record)
    : job_(job),
      record_(std::move(record)),
      can_move_(job.nodes.is_watched() && takes_choice_of_nodes(job)),
      facts_{.nodes = job.nodes.nodes, .files_are_shared = job.mode == JobMode::batch} {
  if (can_move_) choose_hosts();
}

void NodePool::choose_hosts() {
  const NodePolicy& policy = job_.nodes;
  const Environment environment = sys::current_environment();
  Allocation allocation;
  if (!job_.scheduler.empty()) allocation = current_allocation(job_.scheduler, environment).value_or(Allocation{});
  std::vector<Host>& hosts = allocation.hosts;
  for (int at = 0; at < size_of(hosts); ++at) allocated_[hosts[at].name] = {at, hosts[at].slots};
  if (!policy.named.empty()) {
    for (Host& host : parse_hostfile(join(policy.named, "\n") + "\n", job_file_name))
      members_.push_back({std::move(host)});
    return;
  }
  std::erase_if(hosts, [&](const Host& host) { return contains(policy.excluded, host.name); });
  if (policy.picks_nodes() && size_of(hosts) >= policy.nodes) {
    const auto has_fewer_cpus = [](const Host& a, const Host& b) { return a.slots < b.slots; };
    const auto planned_end = hosts.begin() + std::min(size_of(hosts), policy.nodes + policy.spares);
    const int least_cpus = std::min_element(hosts.begin(), planned_end, has_fewer_cpus)->slots;
    std::erase_if(hosts, [&](const Host& host) { return host.slots < least_cpus; });
    const Words remembered = NodeMemory(environment).hosts_of(memory_name(job_.scheduler, allocation.cluster));
    std::stable_partition(hosts.begin(), hosts.end(),
                          [&](const Host& host) { return !contains(remembered, host.name); });
    spares_.assign(hosts.begin() + policy.nodes,
                   hosts.begin() + std::min(size_of(hosts), policy.nodes + policy.spares));
    hosts.resize(policy.nodes);
  }
  // Otherwise the starter picks some of them.
  if (size_of(hosts) != policy.nodes) return;
  for (Host& host : hosts) members_.push_back({std::move(host)});
  deal_ranks();
}

bool NodePool::is_earlier(const Host& a, const Host& b) const {
  const bool are_allocated = job_.nodes.named.empty() && allocated_.contains(a.name) && allocated_.contains(b.name);
  return are_allocated && allocated_.at(a.name).position < allocated_.at(b.name).position;
}

void NodePool::deal_ranks() {
  const auto is_before = [this](const Member& a, const Member& b) { return is_earlier(a.host, b.host); };
  for (Member& member : members_) member.host.slots = job_.nodes.ranks_per_node;
  const int missing = size_of(members_) * job_.nodes.ranks_per_node - job_.layouts.front().ranks;
  // The parts of launch together have counts of their own.
  if (missing > 0 && missing < job_.nodes.ranks_per_node)
    std::max_element(members_.begin(), members_.end(), is_before)->host.slots -= missing;
}

std::vector<Host> NodePool::working_hosts() const {
  std::vector<Host> hosts;
  for (const Member& member : members_) {
    if (!member.bad) hosts.push_back(member.host);
  }
  std::stable_sort(hosts.begin(), hosts.end(), [this](const Host& a, const Host& b) { return is_earlier(a, b); });
  return hosts;
}

int NodePool::count_bad() const {
  return static_cast<int>(
      std::count_if(members_.begin(), members_.end(), [](const Member& one) { return one.bad.has_value(); }));
}

bool NodePool::has_moved() const {
  return can_move_ && knows_all_hosts() && (job_.nodes.picks_nodes() || nodes_set_aside_ > 0);
}

int NodePool::ranks() const {
  return has_moved() && count_bad() > 0 ? count_slots(working_hosts()) : job_.layouts.front().ranks;
}

bool NodePool::can_do_without_bad_nodes() const {
  const auto is_stuck = [](const Member& member) { return member.is_stuck(); };
  return count_bad() < job_.nodes.nodes && (has_moved() || std::none_of(members_.begin(), members_.end(), is_stuck));
}

void NodePool::begin_start() {
  started_.clear();
  by_name_.clear();
  for (Member& member : members_) {
    member.evidence.host = member.host.name;
    by_name_[short_host_name(member.host.name)] = &member;
    if (!member.hostname.empty()) by_name_.emplace(short_host_name(member.hostname), &member);
    if (!member.bad) member.evidence.report.reset();
    if (!member.bad || !has_moved()) started_.push_back(&member);
  }
  std::stable_sort(started_.begin(), started_.end(),
                   [this](const Member* a, const Member* b) { return is_earlier(a->host, b->host); });
}

bool NodePool::is_left_out(const Member& member) const {
  return member.bad && std::find(started_.begin(), started_.end(), &member) == started_.end();
}

int NodePool::position_of_rank(int rank) const {
  if (job_.nodes.cyclic) return rank % size_of(started_);
  int position = 0;
  for (; position + 1 < size_of(started_) && rank >= started_[position]->host.slots; ++position)
    rank -= started_[position]->host.slots;
  return position;
}

NodePool::Member& NodePool::member_of(const std::string& hostname, int rank) {
  Member*& member = by_name_[short_host_name(hostname)];
  if (member == nullptr && knows_all_hosts() && !started_.empty()) {
    // The starter knows it by another name.
    member = started_[position_of_rank(rank)];
  } else if (member == nullptr) {
    member =
        &members_.emplace_back(Member{.host = {hostname, job_.nodes.ranks_per_node}, .evidence = {.host = hostname}});
    started_.push_back(member);
  }
  member->hostname = hostname;
  return *member;
}

void NodePool::count_tries(int succeeded, int failed, bool is_round_over) {
  facts_.succeeded_tries = succeeded;
  facts_.failed_tries = failed;
  facts_.is_round_over = is_round_over;
}

void NodePool::sort_into_kinds() {
  std::vector<Member*> heard;
  for (Member& member : members_) {
    if (!member.bad && member.evidence.report && member.evidence.report->hardware.online_cpus > 0)
      heard.push_back(&member);
  }
  const auto differs = [](const Member* a, const Member* b) {
    constexpr std::int64_t parts = 50;
    Hardware one = a->evidence.report->hardware;
    const Hardware& other = b->evidence.report->hardware;
    if (std::abs(one.memory_mib - other.memory_mib) < other.memory_mib / parts) one.memory_mib = other.memory_mib;
    return one != other;
  };
  const bool is_complete = size_of(heard) + count_bad() >= job_.nodes.nodes;
  if (!is_complete || std::adjacent_find(heard.begin(), heard.end(), differs) == heard.end()) return;

  Words unknown;
  for (const Member* member : heard) {
    // A profile's nodes may differ in their memory.
    const NodeState by_profile{.shape = job_.nodes.are_alike ? "profile" : "", .cpus = INT_MAX};
    if (states_.emplace(member->host.name, by_profile).second) unknown.push_back(member->host.name);
  }
  const Scheduler* scheduler = scheduler_or_none(job_.scheduler);
  for (const NodeState& node :
       scheduler != nullptr ? ask_for_node_states(*scheduler, "", unknown) : std::vector<NodeState>{})
    states_[node.host] = node;
  for (Member* member : heard) {
    const NodeState& state = states_[member->host.name];
    if (state.shape.empty()) continue;
    const Hardware own = member->evidence.report.value_or(NodeReport{}).hardware;
    const int cpus = allocated_[member->host.name].cpus;
    member->evidence.kind = fmt::format("{} {} {} {} {}", state.shape, cpus, own.named_gpus, own.local_ranks, own.part);
    member->evidence.promised = {.online_cpus = state.cpus, .granted_cpus = cpus, .memory_mib = state.memory_mib};
  }
}

void NodePool::judge() {
  sort_into_kinds();
  facts_.has_spare = !spares_.empty();
  facts_.evidence.clear();
  for (const Member& member : members_) facts_.evidence.push_back(member.evidence);
  const std::vector<Ruling> rulings = judge_nodes(facts_);

  for (int at = 0; at < size_of(members_); ++at) {
    Member& member = members_[at];
    const Ruling& ruling = member.ruling = rulings[at];
    if (ruling.action != Ruling::blame && ruling.action != Ruling::set_aside) continue;
    member.evidence.is_set_aside = true;
    member.bad = {.host = member.host.name,
                  .time = sys::now_seconds(),
                  .is_blamed = ruling.action == Ruling::blame,
                  .reason = ruling.reason};
    ++nodes_set_aside_;
    record(member);
    sys::write_all(2, fmt::format("launch: {} {}, so it is set aside\n", member.host.name, ruling.reason));
  }
}

void NodePool::record(const Member& member) const {
  if (member.bad) record_(event::bad_node(*member.bad));
}

void NodePool::find_lost_nodes() {
  const Scheduler* scheduler = scheduler_or_none(job_.scheduler);
  if (scheduler == nullptr || scheduler->node_failures() == nullptr) return;
  const std::string id = value_of(sys::current_environment(), scheduler->traits.task_id_variable);
  const std::optional<Words> left = nodes_left_to(*scheduler, {id});
  if (!left) return;
  const std::set<std::string> held(left->begin(), left->end());
  const auto is_lost = [&](const Host& host) { return allocated_.contains(host.name) && !held.contains(host.name); };
  std::erase_if(spares_, is_lost);
  for (Member& member : members_) member.evidence.is_lost = is_lost(member.host);
}

Words NodePool::replace_bad_nodes(const std::string& cost) {
  Words names;
  for (Member& member : members_) {
    if (!member.bad || spares_.empty()) continue;
    member.bad->cost = cost;
    record(member);
    names.push_back(spares_.front().name);
    member = {spares_.front()};
    spares_.erase(spares_.begin());
  }
  deal_ranks();
  return names;
}

}  // namespace launch
