#include "adapters/starter/starter.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "adapters/starter/open_mpi_session.hpp"
#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/units.hpp"

namespace launch {

const std::vector<const Starter*>& all_starters() {
  // An MPI's variables come first: under mpirun, Slurm's belong to its daemon.
  static const std::vector<const Starter*> starters = {&mpirun_starter(), &jsrun_starter(), &pals_starter(),
                                                       &flux_starter(),   &srun_starter(),  &fork_starter()};
  return starters;
}

Words starter_names() {
  Words names;
  for (const Starter* starter : all_starters()) names.emplace_back(starter->traits.name);
  return names;
}

const Starter* find_starter(std::string_view name) {
  for (const Starter* starter : all_starters()) {
    if (starter->traits.name == name) return starter;
  }
  return nullptr;
}

const Starter* site_starter(const Machine& machine, std::string_view usual) {
  for (const auto& text : machine.settings) {
    if (text.name == "starter") return find_starter(lower_case(trim(text.values.back())));
  }
  return find_starter(usual);
}

const Starter* choose_starter(const JobRequest& request, const Starter* sites_own) {
  if (request.was_asked("starter") && !request.where.starter.empty()) return find_starter(request.where.starter);
  const bool needs_mpirun = request.names_hosts() || request.around.mpi.transport != Transport::automatic;
  if (needs_mpirun) return &mpirun_starter();
  return sites_own == nullptr && request.around.mpi.family == MpiFamily::none ? &fork_starter() : sites_own;
}

bool misleads_starter(const std::string& variable) {
  return std::any_of(all_starters().begin(), all_starters().end(), [&](const Starter* starter) {
    return matches_any(starter->traits.misleading_variables, variable);
  });
}

EnvironmentChanges leaving_step(const Environment& environment) {
  EnvironmentChanges changes;
  for (const Starter* starter : all_starters()) {
    const StarterTraits& traits = starter->traits;
    for (const auto& [name, value] : environment) {
      if (matches_any(traits.misleading_variables, name) || matches_any(traits.step_variables, name))
        changes.unset.push_back(name);
    }
    if (environment.contains(traits.rank_variables.front().rank))
      changes.set.insert(traits.inside_step.begin(), traits.inside_step.end());
  }
  // The watcher has given this rank a session directory of its own.
  std::erase(changes.unset, open_mpi_session_variable);
  return changes;
}

Words launcher_names() {
  Words names = {"auto", "local"};
  append(names, starter_names());
  return names;
}

RankIdentity find_rank(const std::string& launcher, const Environment& environment) {
  if (launcher == "local") return {0, 0, 1, 1};
  const auto number = [&](std::string_view name, int most) {
    const std::string text = value_of(environment, name);
    return text.empty() ? 0 : from_origin(std::string(name), [&] { return parse_count(text, 0, most); });
  };
  Words looked_for;
  for (const Starter* starter : all_starters()) {
    if (launcher != "auto" && launcher != starter->traits.name) continue;
    for (const auto& names : starter->traits.rank_variables) {
      if (!contains(looked_for, names.local_rank)) looked_for.emplace_back(names.local_rank);
      const bool has_rank = !value_of(environment, names.rank).empty();
      const bool has_local_rank = !value_of(environment, names.local_rank).empty();
      if (!has_local_rank && (!has_rank || names.rank_is_shared)) continue;
      if (has_rank != has_local_rank) {
        throw Error(fmt::format("{} is set but {} is not, so the rank is unknown",
                                has_rank ? names.rank : names.local_rank, has_rank ? names.local_rank : names.rank),
                    "name the launcher that starts the ranks with --launcher");
      }
      return {number(names.rank, limits::total_ranks), number(names.local_rank, limits::total_ranks),
              number(names.size, limits::total_ranks),
              names.local_size.empty() ? starter->local_size(environment)
                                       : number(names.local_size, limits::ranks_per_node)};
    }
    if (const auto identity = starter->rank_without_variables(environment); identity && launcher != "auto") {
      return *identity;
    }
  }
  throw Error(
      fmt::format("the rank is unknown: with --launcher {}, none of {} is set", launcher, join(looked_for, ", ")),
      "start this through mpirun, srun or the like; for a single process, give --launcher local");
}

}  // namespace launch
