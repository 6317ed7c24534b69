#include "runs/give_way.hpp"

#include <fmt/core.h>

#include "adapters/scheduler/concessions.hpp"
#include "base/hosts.hpp"
#include "runs/run_directory.hpp"
#include "site/node_memory.hpp"
#include "site/node_queries.hpp"
#include "site/queries.hpp"

namespace launch {

namespace {

/// What the scheduler's counts of a node do not show. sbatch --test-only does not see a cap on memory either.
Concessions ask_for_limits(const RunStart& start, const Scheduler& scheduler) {
  const Composition& refused = start.composition;
  const std::string& partitions = refused.counted_partitions;
  Concessions limits;
  const AdmissionQueries* admission = scheduler.admission_queries();
  if (partitions.empty() || admission == nullptr) return limits;
  const Reply nodes = tell_scheduler(scheduler, admission->withheld_cpus_query(refused.other_cluster));
  limits.withheld_cpus = admission->parse_withheld_cpus(nodes.output, partitions);
  if (!refused.extras.contains(Extra::memory)) return limits;
  const Reply caps = tell_scheduler(scheduler, admission->memory_cap_query(refused.other_cluster));
  const std::int64_t cap = admission->parse_memory_cap(caps.output, partitions);
  // A cap that leaves a job all of its nodes' memory changes nothing.
  if (cap > 0 &&
      start.compose_for(refused.job.run_directory, {.memory_per_cpu_mib = cap}).submit.argv != refused.submit.argv)
    limits.memory_per_cpu_mib = cap;
  return limits;
}

}  // namespace

bool give_way(RunStart& start, const std::string& refusal, const RunObserver& observer) {
  const Composition& refused = start.composition;
  if (refused.trial.argv.empty() || sys::has_stop_signal()) return false;
  const Scheduler& scheduler = scheduler_named(refused.job.scheduler);
  const std::string directory = refused.job.run_directory;
  if (!refused.avoided.empty()) {
    observer.warn(fmt::format("{} refused the request; asking again without leaving out {}", refused.submit.argv[0],
                              brief_host_names(refused.avoided)));
    start.composition = start.compose_for(directory, {});
    write_job(start.composition);
    return true;
  }

  const auto concessions = find_concessions(
      refused.extras, refused.may_use_gres, ask_for_limits(start, scheduler), [&](const Concessions& tried) {
        Command trial;
        try {
          trial = start.compose_for(directory, tried).trial;
        } catch (const Error&) {
          return Acceptance::unanswered;  // The ranks do not fit on the CPUs that are left.
        }
        const Reply reply = tell_scheduler(scheduler, trial);
        if (sys::has_stop_signal()) return Acceptance::unanswered;
        return reply.status == 0            ? Acceptance::accepted
               : scheduler.is_outage(reply) ? Acceptance::unanswered
                                            : Acceptance::refused;
      });
  if (!concessions) return false;

  // A banner may come first. Of the errors, the first is the site's own, where it has one.
  const auto error_at = refusal.find("error: ");
  const std::string reason =
      split_once(trim(error_at == std::string::npos ? refusal : refusal.substr(error_at + 7)), '\n').first;
  observer.warn(fmt::format("{} refused the request ({}); asking again {}", refused.submit.argv[0], reason,
                            describe(*concessions)));
  start.composition = start.compose_for(directory, *concessions);
  avoid_bad_nodes(start.composition, *concessions, start.compose_for, start.site.environment, observer);
  write_job(start.composition);
  return true;
}

void refuse_unknown_nodes(const RunStart& start) {
  const Composition& refused = start.composition;
  const Scheduler& scheduler = scheduler_named(refused.job.scheduler);
  Words unknown = start.request.where.excluded;
  if (unknown.empty() || scheduler.node_failures() == nullptr) return;
  const Reply reply =
      tell_scheduler(scheduler, scheduler.node_failures()->states_query(refused.other_cluster, unknown));
  for (const NodeState& node : scheduler.node_failures()->parse_states(reply.output)) std::erase(unknown, node.host);
  if (reply.status != 0 || unknown.empty()) return;
  throw Error(fmt::format("{}: {} has no node {}", start.request.origin_of("exclude"), scheduler.traits.title,
                          brief_host_names(unknown)),
              "check the name, or leave it out");
}

void avoid_bad_nodes(Composition& composition, Concessions concessions, const ComposeFor& compose,
                     const Environment& environment, const RunObserver& observer) {
  const NodeMemory memory(environment);
  if (composition.trial.argv.empty() || !memory.may_have_any()) return;
  const Job& job = composition.job;
  const Scheduler& scheduler = scheduler_named(job.scheduler);
  const std::string& other = composition.other_cluster;
  const Words remembered = memory.hosts_of(memory_name(job.scheduler, other.empty() ? composition.cluster : other));
  if (remembered.empty() || scheduler.node_failures() == nullptr) return;

  concessions.avoided = hosts_to_leave_out(scheduler, other, composition.trial, remembered);
  if (concessions.avoided.empty()) return;
  composition = compose(std::string(job.run_directory), concessions);
  observer.note(fmt::format("leaving out {}, which failed you in the last day; launch nodes says why",
                            brief_host_names(concessions.avoided)));
}

}  // namespace launch
