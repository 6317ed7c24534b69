#include "launch/compose/compose.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "job_variables.hpp"
#include "launch/model/wrapper_flags.hpp"
#include "launch/plan/gpu_mask.hpp"
#include "launch/runtime/container.hpp"
#include "launch/runtime/open_mpi.hpp"
#include "launch/runtime/runs.hpp"
#include "preflight.hpp"
#include "submission.hpp"

namespace launch {
namespace {

class Composer {
 public:
  Composer(const Target& target, const Layout& layout, const std::string& directory)
      : target_(target),
        request_(target.request),
        layout_(layout),
        around_(preflight(target, layout)),
        directory_(directory),
        setup_(layout.setup),
        context_{request_,
                 target.machine,
                 target.type,
                 layout,
                 target.site.runtime_build,
                 around_.starter->traits.name,
                 !around_.starter->traits.hosts_variable.empty(),
                 target.is_here(),
                 directory},
        runtime_(target.runtime->prepare(context_)) {}

  Job run(const Words& after, const Words& after_any) {
    begin_script();
    append(job_.notes = around_.notes, runtime_.notes);
    job_.warnings = around_.warnings;
    job_.name = job_name_of(request_);
    job_.seconds = around_.seconds;
    setup_.strict_memory = setup_.strict_memory || runtime_.strict_memory;
    const JobVariables variables = job_variables(target_, context_);
    job_.script.unset = variables.unset;
    job_.script.defaults = variables.defaults;
    job_.script.exports = variables.exports;
    for (const auto& [name, lookup] : variables.looked_up)
      job_.script.computed_defaults[name] = {around_.job_binary, "ask", name_of(lookup)};
    describe_start();
    const std::vector<Run> runs = runs_of(request_);
    for (int number = 0; number < size_of(runs); ++number)
      job_.script.steps.push_back(step_for(runs[number], number, runs.size() > 1));
    if (around_.submission) submit(after, after_any);
    return std::move(job_);
  }

 private:
  bool runtime_starts() const { return !runtime_.starter.empty(); }

  /// Where a task keeps its files.
  std::string task_directory() const {
    return request_.asks.array.empty() ? directory_ : fmt::format("{}/{}", directory_, value_token);
  }

  void begin_script() {
    job_.installed_binary = around_.installed_binary;
    job_.job_binary = around_.job_binary;
    job_.shell = around_.shell;
    job_.array = request_.asks.array;
    job_.runs_here = target_.is_here();
    job_.script = {.scheduler = around_.submission ? target_.scheduler : nullptr,
                   .batch = around_.submission && !request_.where.interactive,
                   .array = !request_.asks.array.empty(),
                   .run_directory = directory_,
                   .working_directory = target_.site.working_directory,
                   .setup = request_.work.setup,
                   .seconds = request_.asks.checkpoint.signal.empty() ? 0 : around_.seconds,
                   .attempts = request_.asks.requeue ? request_.asks.attempts : 0,
                   .keep_going = request_.work.keep_going};
    const int threshold = target_.machine.rules.broadcast_nodes;
    if (job_.script.batch && around_.starter->broadcast("", "", 0) && threshold > 0 &&
        layout_.resources.nodes > threshold && !runtime_starts() && target_.runtime->traits.has_ranks &&
        request_.work.container.engine != Engine::pyxis) {
      job_.script.broadcast = around_.job_binary;
    }
  }

  void describe_start() {
    JobScript& script = job_.script;
    const OpenMpiSettings open_mpi = open_mpi_settings(request_.work.mpi, layout_.plan.node);
    start_ = {.resources = layout_.resources,
              .here = target_.is_here(),
              .hosts = layout_.hosts,
              .hostfile = directory_ + "/hosts",
              .cyclic = request_.work.mpi.cyclic,
              .label = request_.output.label && !target_.is_here(),
              .overlap = target_.site.allocation && target_.site.allocation->inside_step,
              .partial = target_.site.allocation && !layout_.resources.whole_nodes,
              .as_root = target_.site.as_root,
              .mpi = around_.mpi,
              .mca = open_mpi.parameters,
              .exports = open_mpi.variables,
              .extra_args = around_.starter == target_.site_starter ? target_.machine.rules.starter_args : Words{}};
    if (target_.is_here()) start_.resources.overcommit = layout_.plan.shares_cores;
    start_.sets = layout_.sets;
    for (const auto& [name, value] : request_.work.env) {
      if (request_.work.sweep.empty() || !contains(value, value_token)) start_.exports[name] = value;
    }
    script.exports.insert(start_.exports.begin(), start_.exports.end());
    if (!target_.is_here() && !value_of(target_.site.environment, "LD_LIBRARY_PATH").empty() &&
        !request_.work.env.contains("LD_LIBRARY_PATH")) {
      start_.inherited_exports = {"LD_LIBRARY_PATH"};
    }
    if (request_.work.container.engine == Engine::pyxis)
      append(start_.extra_args, pyxis_options(request_.work.container, container_context()));
    append(start_.extra_args, request_.where.starter_args);
    const bool we_run_mpirun =
        around_.starter->traits.comes_with_mpi && !runtime_starts() && target_.runtime->traits.has_ranks;
    for (const auto& [name, value] : we_run_mpirun ? decltype(start_.mca){} : start_.mca)
      script.exports["OMPI_MCA_" + name] = value;
    if (!target_.runtime->traits.has_ranks) return;

    if (const auto name =
            (runtime_starts() ? find_starter(runtime_.starter) : around_.starter)->traits.mpi_plugin_variable;
        !name.empty()) {
      script.computed_defaults[std::string(name)] = question("srun-plugin");
    }
    if (runtime_starts()) return;
    // Under Slurm, Open MPI starts its daemons through srun, which passes everything on.
    script.forwards_environment =
        we_run_mpirun && !target_.is_here() &&
        (target_.scheduler == nullptr || !target_.scheduler->traits.carries_mpirun_environment) &&
        (around_.mpi.family != MpiFamily::mpich || around_.starter_is_late);
    script.mpirun = around_.mpi.mpirun;
    if (std::string hosts = around_.starter->hostfile_text(start_); !hosts.empty())
      job_.files["hosts"] = std::move(hosts);
    if (around_.starter_is_late) offer_starters();
  }

  /// Asks, on the node, which MPI the program needs. Only its first few words can name it.
  Words question(const char* topic) const {
    Words words = {around_.job_binary, "ask", topic, "--"};
    words.insert(words.end(), around_.program.begin(), around_.program.begin() + std::min(8, size_of(around_.program)));
    return words;
  }

  Words wrapper_start(const Starter& starter, const Start& start) const {
    Words words = starter.words(start);
    const bool is_alone = words.empty() && start.resources.total_ranks == 1;
    if (words.empty() && !is_alone)
      words = {around_.job_binary, "fork", "--ranks", std::to_string(start.resources.total_ranks), "--"};
    append(words, {around_.job_binary, "bind", "--launcher", is_alone ? "local" : std::string(starter.traits.name)});
    return words;
  }

  void offer_starters() {
    LateStarter& late = job_.script.late_starter;
    late.question = question("mpi");
    late.replaced_words = size_of(wrapper_start(*around_.starter, start_));
    for (const MpiFamily family : {MpiFamily::open_mpi, MpiFamily::mpich, MpiFamily::none}) {
      if (family == MpiFamily::none && target_.starter != nullptr) continue;
      Start start = start_;
      start.mpi.family = family;
      const Starter& starter = family == MpiFamily::none ? fork_starter() : mpirun_starter();
      start.hostfile += "." + name_of(family);
      if (std::string hosts = starter.hostfile_text(start); !hosts.empty())
        job_.files["hosts." + name_of(family)] = std::move(hosts);
      late.by_family[name_of(family)] = wrapper_start(starter, start);
    }
  }

  ContainerContext container_context() const {
    ContainerContext context{target_.site.working_directory, {target_.site.working_directory, directory_}};
    if (!layout_.plan.node.gpus.empty()) context.gpus = layout_.plan.node.gpus.front().vendor;
    if (request_.work.container.engine == Engine::pyxis) context.own_paths.push_back(around_.job_binary);
    for (const auto& [name, value] : request_.work.env) context.variables.push_back(name);
    return context;
  }

  /// What goes directly before the program in each rank.
  Words rank_prefix() const {
    Words words = request_.work.wrapper;
    if (request_.work.valgrind)
      append(words, valgrind_words(target_.site.valgrind.suppressions, request_.work.valgrind_args));
    return words;
  }

  Step step_for(const Run& run, int number, bool is_one_of_several) const {
    Step step{.value = run.value, .failure_file = fmt::format("{}/failed.{}", task_directory(), number)};
    if (is_one_of_several) step.directory = fmt::format("{}/{}", task_directory(), number);
    if (!run.value.empty()) step.command.env.set["LAUNCH_VALUE"] = run.value;
    for (const auto& [name, value] : run.value.empty() ? Environment{} : request_.work.env) {
      if (contains(value, value_token)) step.command.env.set[name] = replace_all(value, value_token, run.value);
    }
    RankSetup setup = setup_;
    setup.watch = {step.failure_file};
    if (const CheckpointSignal& checkpoint = request_.asks.checkpoint; !checkpoint.signal.empty())
      setup.watch = {step.failure_file, checkpoint.signal, checkpoint.lead_seconds, std::string(deadline_token),
                     request_.asks.requeue};

    StepWords words{with_value(rank_prefix(), run.value),
                    with_value(around_.program, run.value),
                    with_value(run.extra_args, run.value),
                    with_value(request_.work.legate_args, run.value),
                    {},
                    is_one_of_several ? step.directory : task_directory()};
    if (runtime_starts()) {
      Words watcher = {around_.job_binary, "watch", "--launcher", runtime_.starter};
      append(watcher, wrapper_words({.watch = setup.watch}));
      words.wrapper.insert(words.wrapper.begin(), watcher.begin(), watcher.end());
      words.program = shield_words(words.program);
      words.starter_options =
          find_starter(runtime_.starter)->options_for_runtime(start_).value_or(request_.where.starter_args);
    }
    const Words program = target_.runtime->wrap(words, context_);
    Words inside = container_words(request_.work.container, container_context());
    append(inside, program);

    const bool has_local_ranks =
        target_.is_here() && target_.runtime->traits.has_ranks && (setup.size > 1 || request_.output.label);
    if (has_local_ranks || is_one_of_several) {
      Command gather{.argv = {around_.job_binary, "gather"}};
      gather.add_if_set("--ranks", has_local_ranks ? setup.size : 0);
      if (has_local_ranks && request_.output.label) gather.add("--label");
      if (is_one_of_several) gather.add("--log", step.directory + "/out.txt");
      gather.add("--");
      step.collector = std::move(gather.argv);
    }
    if (!target_.runtime->traits.has_ranks) {
      append(step.collector, {around_.job_binary, "watch", "--launcher", "local"});
      append(step.collector, wrapper_words({.watch = setup.watch}));
      Binding unbound;
      hand_over(request_.work.container.engine, unbound, inside);
    }
    if (target_.runtime->traits.has_ranks && !runtime_starts()) {
      step.command.argv = wrapper_start(*around_.starter, start_);
      step.command.append(wrapper_words(setup));
      inside = shield_words(std::move(inside));
    }
    step.command.append(inside);
    return step;
  }

  void submit(const Words& after, const Words& after_any) {
    Submission submission = *around_.submission;
    submission.run_directory = directory_;
    if (!submission.interactive) {
      submission.after = after;
      submission.after_any = after_any;
    }
    job_.request_text = describe(submission, target_);
    job_.submit = target_.scheduler->submit(submission);
    bool is_nested = false;
    for (const auto& [name, value] : target_.site.environment) {
      if (!target_.scheduler->describes_job(name) && !misleads_starter(name)) continue;
      job_.submit.env.unset.push_back(name);
      is_nested = true;
    }
    // GPUs that another job granted mean nothing on the new job's nodes.
    for (const auto& name : is_nested ? gpu_mask_variables() : Words{}) {
      if (target_.site.environment.contains(name)) job_.submit.env.unset.push_back(name);
    }
  }

  const Target& target_;
  const Request& request_;
  const Layout& layout_;
  const Preflight around_;
  const std::string& directory_;
  RankSetup setup_;
  const RuntimeContext context_;
  const RuntimeSetup runtime_;
  Start start_;
  Job job_;
};

}  // namespace

Job compose_job(const Target& target, const Layout& layout, const std::string& run_directory, const Words& after,
                const Words& after_any) {
  return Composer(target, layout, run_directory).run(after, after_any);
}

}  // namespace launch
