#include "drive/nodes/orphan_guard.hpp"
#include <fmt/core.h>
#include <csignal>
#include "base/error.hpp"
#include "base/hosts.hpp"
#include "drive/run_files.hpp"
#include "nodes/blame.hpp"
#include "site/node_queries.hpp"
#include "site/queries.hpp"
#include "sys/host.hpp"
#include "sys/signals.hpp"

namespace launch {

namespace {

constexpr double guard_beat_seconds = 3;
/// A short farm is not worth a second step, and its workers look for the driver too.
constexpr double farm_delay_seconds = 60;
constexpr std::string_view dismissal = "x";

/// As the scheduler names it.
std::string drivers_node(const StatusFile& file) {
  const std::vector<Host> hosts = parse_host_list(file.hosts);
  for (const Host& host : hosts) {
    if (short_host_name(host.name) == short_host_name(file.driver_host)) return host.name;
  }
  return hosts.front().name;
}

}  // namespace

OrphanGuards::OrphanGuards(const Job& job)
    : job_(job), next_beat_(sys::steady_seconds() + (job.nodes.spares > 0 ? guard_beat_seconds : farm_delay_seconds)) {}

void OrphanGuards::tick() {
  const bool may_be_orphaned = job_.mode == JobMode::batch && job_.nodes.can_lose_nodes();
  if (!may_be_orphaned || sys::steady_seconds() < next_beat_) return;
  next_beat_ = sys::steady_seconds() + guard_beat_seconds;
  if (!beats_.writer) start();
  if (sys::has_room(beats_.writer.get())) sys::write_all(beats_.writer.get(), "\n");
}

void OrphanGuards::start() {
  constexpr int most_guards = 2;
  beats_ = sys::open_channel();
  const Scheduler& scheduler = scheduler_named(job_.scheduler);
  if (scheduler.node_failures() == nullptr) return;
  const std::vector<Host> hosts = scheduler.allocation(sys::current_environment(), "").value_or(Allocation{}).hosts;
  Words last;
  for (int at = std::max(1, size_of(hosts) - most_guards); at < size_of(hosts); ++at) last.push_back(hosts[at].name);
  if (last.empty()) return;

  Command command = scheduler.node_failures()->beside_steps(last);
  append(command.env.unset, scheduler.traits.variables_against_steps);
  command.append({job_.layouts.front().starts.front().wrapper.at(0), "drive", job_.run_directory, guard_word});
  const sys::Descriptor nothing = sys::open_to_write("/dev/null");
  pid_ = children_.spawn(command, {beats_.reader.get(), nothing.get(), nothing.get()});
}

OrphanGuards::~OrphanGuards() {
  constexpr double grace_seconds = 1;
  if (pid_ == 0) return;
  if (sys::has_room(beats_.writer.get())) sys::write_all(beats_.writer.get(), std::string(dismissal) + "\n");
  children_.end(0, grace_seconds);
  children_.await(pid_);
}

bool end_own_job_if_orphaned(const Job& job, const std::string& directory) {
  const Scheduler* scheduler = job.mode == JobMode::batch ? &scheduler_named(job.scheduler) : nullptr;
  if (scheduler == nullptr || scheduler->node_failures() == nullptr) return false;
  const JobId id{value_of(sys::current_environment(), scheduler->traits.task_id_variable)};
  return end_if_orphaned(*scheduler, id, directory, job.retry.attempts);
}

int run_guard(const Job& job, const std::string& directory) {
  sys::SignalQueue signals(sys::job_signals());
  std::string buffer;
  int input = 0;
  // The scheduler is asked only while the driver is silent.
  while (!sys::has_stop_signal()) {
    const std::vector<int> ready = sys::wait_to_read({input, signals.fd()}, 4 * guard_beat_seconds);
    while (signals.next()) continue;
    if (ready.empty() && end_own_job_if_orphaned(job, directory)) break;
    if (ready.empty() || ready.front() != 0) continue;
    const std::string_view bytes = sys::read_some(input, buffer);
    if (contains(bytes, dismissal)) break;
    if (bytes.empty()) input = -1;
  }
  return 0;
}

bool has_lost_driver(const StatusFile& file, const Words& nodes_left) {
  // Slurm says of a requeued job that it has shrunk, though it has all its nodes again. Until its new driver has
  // started, the file still describes the attempt before.
  const bool is_new_attempt = nodes_left.size() >= parse_host_list(file.hosts).size();
  return !is_new_attempt && !contains(nodes_left, drivers_node(file));
}

bool end_if_orphaned(const Scheduler& scheduler, const JobId& job, const std::string& directory, int attempts) {
  const StatusFile file = read_status_file(directory);
  if (file.hosts.empty() || file.status || file.requeued || file.stopped) return false;
  const std::optional<Words> left = nodes_left_to(scheduler, job);
  if (!left || !has_lost_driver(file, *left)) return false;

  const bool runs_again = file.attempts < attempts && scheduler.requeueing() != nullptr;
  if (sys::create_exclusively(fmt::format("{}/.said.orphan.{}", directory, file.attempts), "")) {
    const BadNode lost{.host = drivers_node(file),
                       .time = sys::now_seconds(),
                       .reason = std::string(lost_reason),
                       .cost = runs_again ? "an attempt" : "the job"};
    sys::append_to_file(directory + "/status",
                        "\n" + event::bad_node(lost) + (runs_again ? "" : event::milestone(Milestone::orphaned)));
  }
  tell_scheduler(scheduler, runs_again ? scheduler.node_failures()->requeue(job) : scheduler.cancel(job));
  return true;
}

}  // namespace launch
