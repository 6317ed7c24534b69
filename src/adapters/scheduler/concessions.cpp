#include "adapters/scheduler/concessions.hpp"

#include <fmt/core.h>

namespace launch {
namespace {

class ConcessionSearch {
 public:
  ConcessionSearch(const Concessions& limits, const std::function<Acceptance(const Concessions&)>& try_request)
      : limits_(limits), try_request_(try_request) {}

  std::optional<Extras> run(const Extras& extras, bool may_use_gres) {
    if (limits_.changes_request() && accepts({})) return Extras{};
    // A site's default time may be minutes, so ours goes only where nothing else helps.
    Extras resources = extras;
    const bool has_time = resources.erase(Extra::time) > 0;
    if (!resources.empty() && accepts(resources)) return put_back(resources);
    gpus_as_gres = may_use_gres;
    if (may_use_gres && accepts({})) return Extras{};
    gpus_as_gres = false;
    if (has_time && accepts(extras))
      return resources.empty() || accepts({Extra::time}) ? Extras{Extra::time} : put_back(extras);
    // A site may insist on one of them, and refuse another.
    for (const Extra extra : {Extra::exclusive, Extra::memory, Extra::cpus}) {
      if (resources.size() > 1 && resources.contains(extra) && accepts({extra})) return Extras{extra};
    }
    return std::nullopt;
  }

  bool gpus_as_gres = false;

 private:
  bool accepts(const Extras& left_out) {
    if (trials_left_ == 0) return false;
    const Acceptance trial = try_request_({left_out, gpus_as_gres, limits_.withheld_cpus, limits_.memory_per_cpu_mib});
    trials_left_ = trial == Acceptance::unanswered ? 0 : trials_left_ - 1;
    return trial == Acceptance::accepted;
  }

  /// Those that matter most come first.
  std::optional<Extras> put_back(Extras left_out) {
    for (const Extra extra : {Extra::cpus, Extra::exclusive, Extra::memory}) {
      Extras fewer = left_out;
      if (fewer.erase(extra) == 0 || (fewer.empty() && limits_.changes_request()) || !accepts(fewer)) continue;
      // The very request that was refused passes, so a trial cannot see the cause.
      if (fewer.empty()) return std::nullopt;
      left_out = fewer;
    }
    return left_out;
  }

  const Concessions& limits_;
  const std::function<Acceptance(const Concessions&)>& try_request_;
  int trials_left_ = most_trials;
};

}  // namespace

std::optional<Concessions> find_concessions(const Extras& extras, bool may_use_gres, const Concessions& limits,
                                            const std::function<Acceptance(const Concessions&)>& try_request) {
  ConcessionSearch search(limits, try_request);
  const auto left_out = search.run(extras, may_use_gres);
  if (!left_out) return std::nullopt;
  return Concessions{*left_out, search.gpus_as_gres, limits.withheld_cpus, limits.memory_per_cpu_mib};
}

std::string describe(const Concessions& concessions) {
  const Extras& left_out = concessions.left_out;
  Words changes;
  if (concessions.withheld_cpus > 0)
    changes.push_back(fmt::format("for {} fewer on each node, which the site keeps for itself",
                                  count_of(concessions.withheld_cpus, "CPU")));
  if (concessions.memory_per_cpu_mib > 0 && !left_out.contains(Extra::memory))
    changes.push_back(fmt::format("for {} MiB for each CPU, which is the most that the partition allows",
                                  concessions.memory_per_cpu_mib));
  if (concessions.gpus_as_gres) changes.emplace_back("with --gres for its GPUs, which costs nothing");
  if (left_out.contains(Extra::memory))
    changes.emplace_back("without --mem, so the job gets the site's default memory");
  if (left_out.contains(Extra::exclusive))
    changes.emplace_back("without --exclusive, so other jobs may share its nodes");
  if (left_out.contains(Extra::cpus)) {
    changes.emplace_back(left_out.contains(Extra::exclusive)
                             ? "without -c, so each rank may get only one CPU"
                             : "without -c, so the ranks divide whatever CPUs the nodes give");
  }
  if (left_out.contains(Extra::time)) changes.emplace_back("without -t, so the site's default time limit holds");
  return join(changes, ", and ");
}

}  // namespace launch
