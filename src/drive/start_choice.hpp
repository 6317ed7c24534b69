#pragma once

#include "model/job.hpp"
#include "site/mpi.hpp"

namespace launch {

/// How each step's ranks are started, by what is known of their MPI so far.
class StartChoice {
 public:
  explicit StartChoice(const Job& job) : job_(job) {}

  /// One of the layout's, for `program`. Sets the starter's variables in `changes`. Throws where none would do.
  StartCommand choose(const StepLayout& layout, const Words& program, EnvironmentChanges& changes);

  /// Takes in what a rank has loaded. Says whether `choose` now gives something other than it last did.
  bool learn(const StepLayout& layout, const MpiLibrary& library);

  /// For a step of several `programs`. Makes `start` fit for them, and throws where one could get a wrong MPI_APPNUM.
  void prepare_for_parts(const std::vector<Words>& programs, int ranks, StartCommand& start,
                         EnvironmentChanges& changes);

 private:
  const MpiEvidence& evidence(const Words& program);
  StartCommand start_for_mpirun(const StepLayout& layout, const Words& program);
  void choose_plugin(const Starter& starter, const Words& program, const Environment& environment,
                     EnvironmentChanges& changes);
  bool crashes_on_parts(const Starter& starter, const StartCommand& start);
  void check_program_numbers(const Starter& starter, const std::vector<Words>& programs);

  const Job& job_;
  std::optional<MpiEvidence> evidence_;
  bool has_learnt_ = false;
  std::optional<Mpi> mpirun_;
  std::optional<std::string> plugin_;
  std::map<std::string, bool> crashes_;  ///< By the starter's path.
  std::string last_;                     ///< The mpirun or the plugin.
};

/// The hosts of the job that we are inside, or those that the user named, from the one at `first_node` on.
std::vector<Host> hosts_from(const Job& job, int first_node);

/// Lists the hosts of the job that we are inside, for a start that needs that.
void write_hostfile(const StartCommand& start, const std::string& path, int ranks, const Job& job, int first_node);

}  // namespace launch
