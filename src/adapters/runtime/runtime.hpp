#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "model/layout.hpp"
#include "model/machine.hpp"
#include "model/variables.hpp"

namespace launch {

struct RuntimeTraits {
  std::string_view name;
  std::string_view tool;         ///< The command that it needs. With it on PATH, it is the default for a .py program.
  Words old_variables;           ///< Settings whose old variables, which have common names, count only under it.
  bool has_ranks = true;         ///< False where the program runs once, unbound.
  bool sizes_itself = false;     ///< It is told each rank's memory, and reserves cores by its own rules.
  bool shows_all_gpus = false;   ///< By default a rank sees the others' GPUs too.
  bool shares_gpus = false;      ///< By design, so that it is not worth a note.
  bool changes_binding = false;  ///< So `launch check` keeps it.
  bool runs_tasks = false;       ///< Several of its jobs can run side by side, in the slots of one plan.
  bool meets_at_rank_0 = false;  ///< The other ranks connect to rank 0, which they expect on the step's first host.
  bool picks_gpu_by_local_rank = false;  ///< Its programs take the GPU whose number is LOCAL_RANK.
};

/// What a runtime is told of the job that it is in.
struct RuntimeContext {
  const JobRequest& request;
  const Machine& machine;
  const NodeType& type;
  const Layout& layout;
  const Environment& inherited;
  std::string_view build;  ///< What its `build_query` printed.
  std::string_view starter;
  bool starter_names_hosts = false;  ///< Each rank can find the first host of its step by itself.
  bool is_here = false;
  std::string run_directory;
};

/// What a runtime adds to a job.
struct RuntimeSetup {
  std::string starter;  ///< Where not empty, the runtime starts and binds the ranks itself, with this starter.
  BindingTable table;   ///< By which it binds them.
  Words sizing;         ///< For `resize`.
  bool strict_memory = false;
  Words notes;
};

/// The words of one step, for a runtime to put together.
struct StepWords {
  Words wrapper;  ///< Goes directly before the program in each rank.
  Words program;
  Words extra_args;
  Words runtime_args;
  Words starter_options;  ///< For a runtime that starts the ranks itself.
  std::string log_directory;
};

/// What a runtime is told of one rank, on its node.
struct RankContext {
  const RankSetup& setup;
  const RankIdentity& identity;
  int row = 0;  ///< Of the table.
  const Environment& inherited;
};

/// What a program runs in. Nothing here runs anything.
class Runtime {
 public:
  explicit Runtime(RuntimeTraits facts) : traits(std::move(facts)) {}
  virtual ~Runtime() = default;

  const RuntimeTraits traits;

  /// Refuses options that only this runtime takes, in a request that has the runtime `chosen`.
  virtual void refuse_own_options(const JobRequest& /*request*/, std::string_view /*chosen*/) const {}
  /// A note for the user whose Python `source` seems written for this runtime, but who did not name it.
  virtual std::string hint(const std::string& /*program*/, std::string_view /*source*/) const { return {}; }

  /// Asks its installation what it was built with, where the request leaves that open.
  virtual std::optional<Command> build_query(const JobRequest& /*request*/) const { return std::nullopt; }
  /// The request's shape, with what the runtime's build and options imply.
  virtual JobRequest::Shape shape(const JobRequest& request, std::string_view /*build*/) const { return request.shape; }
  /// Under a starter that has them.
  virtual std::optional<ResourceSets> sets(const JobRequest& /*request*/, const Node& /*node*/) const {
    return std::nullopt;
  }
  /// Tells each rank's wrapper what the runtime needs of it.
  virtual void describe_rank(RankSetup& /*setup*/, const JobRequest& /*request*/) const {}

  virtual RuntimeSetup prepare(const RuntimeContext& /*context*/) const { return {}; }
  virtual void set_variables(JobVariables& /*variables*/, const RuntimeContext& /*context*/) const {}
  /// For one that `describe_rank` has named in RankSetup::runtime.
  virtual void set_rank_variables(Binding& /*binding*/, const RankContext& /*rank*/) const {}

  /// On a node that has planned anew: the words from `wrap`, sized for `plan`.
  virtual Words resize(Words program, const Plan& /*plan*/, const Words& /*sizing*/) const { return program; }

  /// What each rank runs; or what runs once, where the runtime starts the ranks.
  virtual Words wrap(const StepWords& step, const RuntimeContext& context) const;
};

const Runtime& plain_runtime();
const Runtime& legate_runtime();
const Runtime& upcxx_runtime();
const Runtime& torch_runtime();
const Runtime& jax_runtime();
const Runtime& ray_runtime();
const Runtime& no_runtime();

const std::vector<const Runtime*>& all_runtimes();
Words runtime_names();
/// Null for a name that is no runtime's.
const Runtime* find_runtime(std::string_view name);

inline bool is_python(const Words& program) { return !program.empty() && program[0].ends_with(".py"); }

inline bool is_module(const Words& program) { return program.size() > 1 && program[0] == "-m"; }

/// The runtime of that name; for any other name, the one that suits the program.
const Runtime& choose_runtime(std::string_view name, const Words& program,
                              const std::function<bool(const std::string&)>& is_installed);

}  // namespace launch
