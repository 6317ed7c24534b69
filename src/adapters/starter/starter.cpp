#include "adapters/starter/starter.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "adapters/starter/open_mpi_session.hpp"
#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/units.hpp"

namespace launch {
namespace {

/// Whether the starter has set `names`. Refuses a rank without a local rank, and the reverse.
bool has_rank_variables(const RankVariables& names, const Environment& environment) {
  const bool has_rank = !value_of(environment, names.rank).empty();
  const bool has_local_rank = !value_of(environment, names.local_rank).empty();
  if (has_rank && has_local_rank) return true;
  const auto only_one_is_set = [](std::string_view present, std::string_view absent) {
    return Error(fmt::format("{} is set but {} is not, so the rank is unknown", present, absent),
                 "name the launcher that starts the ranks with --launcher");
  };
  if (has_local_rank) throw only_one_is_set(names.local_rank, names.rank);
  if (has_rank && !names.rank_is_shared) throw only_one_is_set(names.rank, names.local_rank);
  return false;
}

/// 0 where the variable is unset or empty.
int count_in_variable(const Environment& environment, std::string_view name, int most) {
  const std::string text = value_of(environment, name);
  if (text.empty()) return 0;
  return from_origin(std::string(name), [&] { return parse_count(text, 0, most); });
}

RankIdentity read_rank_variables(const Starter& starter, const RankVariables& names, const Environment& environment) {
  RankIdentity identity;
  identity.rank = count_in_variable(environment, names.rank, limits::total_ranks);
  identity.local_rank = count_in_variable(environment, names.local_rank, limits::total_ranks);
  identity.size = count_in_variable(environment, names.size, limits::total_ranks);
  if (names.local_size.empty()) {
    identity.local_size = starter.local_size(environment);
  } else {
    identity.local_size = count_in_variable(environment, names.local_size, limits::ranks_per_node);
  }
  return identity;
}

}  // namespace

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
  Words looked_for;
  for (const Starter* starter : all_starters()) {
    const bool is_named = launcher == starter->traits.name;
    if (!is_named && launcher != "auto") continue;
    for (const auto& names : starter->traits.rank_variables) {
      if (has_rank_variables(names, environment)) return read_rank_variables(*starter, names, environment);
      if (!contains(looked_for, names.local_rank)) looked_for.emplace_back(names.local_rank);
    }
    const auto identity = starter->rank_without_variables(environment);
    if (identity && is_named) return *identity;
  }
  throw Error(
      fmt::format("the rank is unknown: with --launcher {}, none of {} is set", launcher, join(looked_for, ", ")),
      "start this through mpirun, srun or the like; for a single process, give --launcher local");
}

bool set_option(Words& words, std::string_view option, const std::string& value) {
  const auto found = std::find(words.begin(), words.end(), option);
  if (words.end() - found < 2) return false;
  *std::next(found) = value;
  return true;
}

int count_slots(const std::vector<Host>& hosts) {
  int slots = 0;
  for (const Host& host : hosts) slots += host.slots;
  return slots;
}

}  // namespace launch
