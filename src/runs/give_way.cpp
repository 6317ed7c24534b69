#include "give_way.hpp"

#include <fmt/core.h>

#include "launch/runs/run_directory.hpp"
#include "launch/scheduler/concessions.hpp"
#include "launch/site/queries.hpp"

namespace launch {

bool give_way(RunStart& start, const std::string& refusal, const RunObserver& observer) {
  const Composition& refused = start.composition;
  if (refused.trial.argv.empty() || sys::has_stop_signal()) return false;
  const Scheduler& scheduler = scheduler_named(refused.job.scheduler);
  const std::string directory = refused.job.run_directory;

  const auto query =
      refused.counted_partitions.empty() ? std::nullopt : scheduler.withheld_cpus_query(refused.other_cluster);
  const int withheld =
      query ? scheduler.parse_withheld_cpus(tell_scheduler(scheduler, *query).output, refused.counted_partitions) : 0;
  const auto concessions =
      find_concessions(refused.extras, refused.may_use_gres, withheld, [&](const Concessions& tried) {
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
  write_job(start.composition);
  return true;
}

}  // namespace launch
