#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "model/layout.hpp"
#include "model/machine.hpp"
#include "model/mpi.hpp"

namespace launch {

struct StartCommand;

/// How ranks are to be started.
struct Start {
  Resources resources;
  bool here = false;              ///< All ranks run on this machine.
  std::vector<Host> hosts;        ///< With each one's ranks as its slots. Empty where the scheduler tells the starter.
  std::string hostfile;           ///< Where a long list of hosts is to be found.
  bool hosts_come_later = false;  ///< The driver writes that file, once the scheduler has picked them.
  std::vector<RankBlock> blocks;  ///< Of several programs. `hosts` is then as hosts_of_blocks gives it.
  std::string first_node;         ///< Where not empty, the step has the job's nodes from this one on, counted from 0.
  bool rank_0_first = false;      ///< Rank 0 must be on the step's first host, since the other ranks look for it there.
  bool cyclic = false;
  bool label = false;
  bool overlap = false;     ///< We are inside a step ourselves.
  bool partial = false;     ///< A step that leaves some of its allocation to others.
  bool names_gpus = false;  ///< The step must not inherit its job's request for them.
  bool gres_only = false;
  bool as_root = false;
  bool input_to_first = false;  ///< Only rank 0 is to get our input.
  bool terminal = false;        ///< Rank 0 talks to a person, so nothing may wait for the end of a line.
  bool unbuffered = false;      ///< Output must not wait for the end of its line.
  bool forms_no_world = false;  ///< Each rank's MPI is to work alone.
  bool outlives_nodes = false;  ///< The other ranks are to go on when a node is lost, if that can be.
  Mpi mpi;
  std::vector<std::pair<std::string, std::string>> mca;
  Environment exports;  ///< Are in the starter's environment too.
  Words inherited_exports;
  std::optional<ResourceSets> sets;  ///< Nothing for one resource set that has the whole node.
  Words extra_args;
};

/// The variables by which a starter tells a process which rank it is. A name is empty where there is none.
struct RankVariables {
  std::string_view rank, local_rank, size, local_size;
  bool rank_is_shared = false;  ///< Other starters set `rank` too, so it proves nothing without `local_rank`.
};

struct StarterTraits {
  std::string_view name;
  std::string_view scheduler;  ///< The one that it belongs to, if any.
  std::vector<RankVariables> rank_variables;
  Words misleading_variables;  ///< Left by a rank or job around us, they would confuse it. A last * matches any end.
  Words step_variables;        ///< Besides those, the ones by which an MPI finds the step that it is a rank of.
  Environment inside_step;     ///< With those gone, these let it still be used from inside such a step.
  bool reaches_other_nodes = true;
  bool comes_with_mpi = false;    ///< Its flags depend on the program's MPI, and it takes a list of hosts from us.
  bool numbers_programs = false;  ///< It sets MPI_APPNUM.
  bool takes_nodes = false;  ///< We can choose a step's nodes, and steps can share them. Otherwise it finds free ones.
  bool takes_many_steps = false;  ///< Thousands at once do its scheduler no harm.
  bool has_resource_sets = false;
  bool runs_pyxis = false;
  bool queues_steps = false;             ///< A step waits until its cores are free.
  bool gives_all_cpus = false;           ///< On each node, a rank starts with all the CPUs that its step has there.
  bool divides_any_node = false;         ///< A step may take part of a node, even where jobs take only whole ones.
  std::string_view mpi_plugin_variable;  ///< Chooses how it joins the ranks into one MPI world.
  std::string_view hosts_variable;       ///< Tells each rank the nodes of its step.
};

/// Commands that copy a file to the same path on every node of a job, and remove it again.
struct Broadcast {
  Command copy;
  Command remove;
};

/// Beyond these a starter crashes, or garbles the input. 0 is no limit.
struct StarterLimits {
  int program_words = 0;
  std::int64_t input_bytes = 0;  ///< That are on their way to rank 0. At least 4096.
};

/// What a rank writes to a descriptor of its starter's, to have it end all ranks.
struct AbortRequest {
  int fd = -1;
  std::string text;
};

/// A program that starts ranks. Nothing here runs anything.
class Starter {
 public:
  explicit Starter(StarterTraits facts) : traits(std::move(facts)) {}
  virtual ~Starter() = default;

  const StarterTraits traits;

  /// Its command, up to the one that each rank runs.
  virtual Words words(const Start& start) const = 0;
  /// For one that `takes_nodes`: its `words`, changed to start the ranks on `start.hosts`. It goes by `start.overlap`,
  /// `start.blocks`, `start.mpi` and `start.hostfile` too. Says whether that file is needed, as `hostfile_text` has it.
  virtual bool move_to_hosts(Words& /*words*/, const Start& /*start*/) const { return false; }
  /// What a runtime that writes this starter's command itself has to add to it. Nothing where the user's words do.
  virtual std::optional<Words> options_for_runtime(const Start& /*start*/) const { return std::nullopt; }
  /// For StartCommand::repeated, given its `words`.
  virtual Words repeated(const Words& /*words*/) const { return {}; }
  /// What its `words` for several programs need in its environment.
  virtual Environment several_programs_variables(const Words& /*words*/) const { return {}; }
  /// A command that crashes if this build cannot start several programs; nothing where all builds can...
  virtual std::optional<Command> several_programs_check(MpiFamily /*mpi*/, const std::string& /*path*/) const {
    return std::nullopt;
  }
  /// ...and the changes to the start and to its variables that keep such a build from crashing.
  virtual void avoid_crash(StartCommand& /*start*/, int /*ranks*/, const Environment& /*environment*/,
                           EnvironmentChanges& /*changes*/) const {}
  /// After those changes it sets none of its `rank_variables`. This gives the rank of such a step...
  virtual std::optional<RankIdentity> rank_without_variables(const Environment& /*environment*/) const {
    return std::nullopt;
  }
  /// ...and this the variables that the rank's program would have got. None in any other step.
  virtual Environment missing_variables(const RankIdentity& /*identity*/, const Environment& /*environment*/) const {
    return {};
  }

  virtual bool reads_hostfile(const Start& /*start*/) const { return false; }

  /// What `start.hostfile` must hold; empty where the hosts fit on the command line.
  virtual std::string hostfile_text(const Start& /*start*/) const { return {}; }
  /// Why it could not reach the hosts of `start`, if so.
  virtual std::optional<Error> objection(const Start& /*start*/) const { return std::nullopt; }

  /// Defaults for its environment.
  virtual Environment variables(MpiFamily /*mpi*/) const { return {}; }

  /// Lists the values that `mpi_plugin_variable` may take here...
  virtual std::optional<Command> plugins_query() const { return std::nullopt; }
  /// ...of which this is the one for `library`. Empty to leave it to the site, and nothing where none would do.
  virtual std::optional<std::string> plugin_for(const MpiLibrary& /*library*/, std::string_view /*offered*/) const {
    return "";
  }

  virtual StarterLimits limits(MpiFamily /*mpi*/) const { return {}; }
  /// Options for `words` that pass the variables of `environment` on. With `same_gpus`, GPU masks are among them.
  virtual Words forwarding(const Words& /*words*/, const Environment& /*environment*/, bool /*same_gpus*/) const {
    return {};
  }
  /// Options for `words` that keep the GPU masks in `environment` from replacing those of the other hosts.
  virtual Words keeping_gpu_masks(MpiFamily /*mpi*/, const Words& /*words*/, const Environment& /*environment*/) const {
    return {};
  }
  /// The ranks on this node, where no variable holds just that number; else 0.
  virtual int local_size(const Environment& /*environment*/) const { return 0; }
  /// Only where it lets the other ranks run on after one exits with an error, and ends them if a signal killed it.
  virtual std::optional<AbortRequest> abort_request(const Environment& /*environment*/) const { return std::nullopt; }
  /// The same, as a command for one rank to run.
  virtual std::optional<Command> abort_command(const Environment& /*environment*/) const { return std::nullopt; }

  /// Keeps it from rewriting the words of `command` that follow its own.
  virtual void protect(Command& /*command*/, std::size_t /*own_words*/) const {}

  virtual std::optional<Broadcast> broadcast(const std::string& /*from*/, const std::string& /*to*/,
                                             int /*nodes*/) const {
    return std::nullopt;
  }
};

const Starter& mpirun_starter();
const Starter& jsrun_starter();
const Starter& pals_starter();
const Starter& flux_starter();
const Starter& srun_starter();
const Starter& fork_starter();

/// Gives the first `option` among `words` that value. False where there is none.
bool set_option(Words& words, std::string_view option, const std::string& value);
int count_slots(const std::vector<Host>& hosts);

/// In the order in which their rank variables are looked for.
const std::vector<const Starter*>& all_starters();
Words starter_names();
/// Null for a name that is no starter's.
const Starter* find_starter(std::string_view name);

/// The starter that a profile names, or else `usual`, its scheduler's. Null on a machine without either.
const Starter* site_starter(const Machine& machine, std::string_view usual);
/// The starter of a request. Null where that is mpirun if there is one, and fork if not.
const Starter* choose_starter(const JobRequest& request, const Starter* sites_own);

/// Whether a variable of the job or rank around us would mislead a starter or the new ranks.
bool misleads_starter(const std::string& variable);

/// For a rank whose children are no ranks: an MPI in them is to start alone, or under a starter of their own.
EnvironmentChanges leaving_step(const Environment& environment);

/// What `launch bind --launcher` takes: auto, local, or a starter's name.
Words launcher_names();
/// The rank as that launcher's variables give it.
RankIdentity find_rank(const std::string& launcher, const Environment& environment);

}  // namespace launch
