#include "compose/compose.hpp"

#include <fmt/core.h>

#include "adapters/runtime/container.hpp"
#include "adapters/runtime/open_mpi.hpp"
#include "compose/domain_count.hpp"
#include "compose/input.hpp"
#include "compose/job_variables.hpp"
#include "compose/named_logs.hpp"
#include "compose/node_policy.hpp"
#include "compose/preflight.hpp"
#include "compose/program_words.hpp"
#include "compose/run_shape.hpp"
#include "compose/script.hpp"
#include "compose/setup_check.hpp"
#include "compose/submission.hpp"
#include "model/job_file.hpp"
#include "model/snapshot_paths.hpp"
#include "model/wrapper_flags.hpp"
#include "plan/gpu_mask.hpp"

namespace launch {
namespace {

/// All that a program without ranks needs of `setup`.
RankSetup container_part_of(const RankSetup& setup) {
  RankSetup part{.engine = setup.engine, .container_variables = setup.container_variables};
  if (setup.engine != Engine::none) {
    part.placement.gpus_per_rank = setup.placement.gpus_per_rank;
  }
  return part;
}

class Composer {
 public:
  Composer(const Target& target, const Layout& layout, const Booking& booking)
      : target_(target),
        request_(target.request),
        traits_(target.request.traits),
        layout_(layout),
        booking_(booking),
        checked_(preflight(target, layout, booking.run_directory)),
        input_(route_input(target, booking.run_directory)),
        context_{request_,
                 target.machine,
                 target.type,
                 layout,
                 target.site.environment,
                 target.site.runtime_build,
                 checked_.starter->traits.name,
                 !checked_.starter->traits.hosts_variable.empty(),
                 target.is_here(),
                 booking.run_directory},
        runtime_(target.runtime->prepare(context_)),
        starter_(runtime_starts() ? *find_starter(runtime_.starter) : *checked_.starter),
        task_value_(request_.asks.array.empty() ? "" : blank::task) {}

  Composition run() {
    describe_job();
    const Start start = describe_start();
    set_variables(start);
    job_.layouts.push_back(step_layout(start));
    const std::vector<Run>& runs = request_.runs;
    for (const auto& run : runs) {
      job_.steps.push_back(step_for(
          run, start, runs.size() > 1 ? fmt::format("{}/{}", task_directory(), job_.steps.size()) : task_directory()));
    }
    if (checked_.submission) submit();
    const Setup setup{request_.around.setup, request_.retry.checkpoint.signal,
                      sets_up_one_of_several(target_, layout_.resources)};
    result_.script = script_text(job_, setup, checked_.driver_binary);
    result_.files[job_file_name] = job_file_text(job_);
    describe_run();
    return std::move(result_);
  }

 private:
  bool runtime_starts() const { return !runtime_.starter.empty(); }
  bool has_ranks() const { return target_.runtime->traits.has_ranks; }
  bool we_run_mpirun() const { return starter_.traits.comes_with_mpi && !runtime_starts(); }
  std::string task_directory() const { return booking_.run_directory + (task_value_.empty() ? "" : "/" + task_value_); }

  /// Whether the driver picks this step's nodes from the job's.
  bool picks_nodes() const {
    return starter_.traits.takes_nodes && !target_.is_here() && (layout_.seating.node_groups > 1 || traits_.is_inner);
  }

  /// Under --until, and for work that resumes, the ranks must end in time for the job to requeue itself. So they get a
  /// signal in any case.
  CheckpointSignal checkpoint() const {
    const Retry& retry = request_.retry;
    const bool goes_on = !retry.until.empty() || (retry.runs_again() && traits_.resumes);
    if (!retry.checkpoint.signal.empty() || !goes_on || checked_.seconds == 0) return retry.checkpoint;
    return {"TERM", std::min(60, checked_.seconds / 6)};
  }

  Retry drivers_retry() const {
    Retry retry{.attempts = request_.retry.attempts, .checkpoint = {.lead_seconds = alarms().lead_seconds}};
    if (const std::string& until = target_.site.until.path; !until.empty())
      retry.until = with_value({until}, task_value_)[0];
    return retry;
  }

  void describe_job() {
    const JobRequest::Asks& asks = request_.asks;
    job_ = {.run_directory = booking_.run_directory,
            .working_directory = target_.site.working_directory,
            .work = request_.work,
            .mode = target_.place.mode(),
            .scheduler = target_.machine.scheduler,
            .mpi = request_.around.mpi.family,
            .array = !asks.array.empty(),
            .rereads_code = !traits_.runner.empty() || request_.runs.size() > 1 || !asks.array.empty(),
            .seating = layout_.seating,
            .shell = request_.around.setup.empty() ? "" : checked_.shell,
            .seconds = !target_.submits() || !checkpoint().signal.empty() ? checked_.seconds : 0,
            .idle_seconds = asks.idle_seconds,
            .retry = drivers_retry(),
            .keep_going = request_.keep_going,
            .label = request_.output.label && has_ranks(),
            .terminal = !input_.terminal.empty(),
            .file_wait_seconds = request_.output.file_wait_seconds,
            .node_binary = checked_.rank_binary == target_.site.node_binary.path ? checked_.rank_binary : ""};
    const bool has_snapshot = !snapshot_holding(job_.working_directory).empty();
    job_.awaited = {has_snapshot && request_.waits_for_others(), booking_.snapshots};
    job_.nodes = node_policy_for(target_, layout_, starter_, runtime_starts());
    job_.logs = named_logs_of(request_, job_.array, job_.working_directory);
    if (!job_.logs.output.empty() || !job_.logs.errors.empty()) job_.name = job_name_of(request_);
    if (target_.submits()) describe_queueing();
    const int threshold = target_.machine.rules.broadcast_nodes;
    const bool is_large = job_.mode == JobMode::batch && traits_.runner.empty() && !traits_.is_inner && threshold > 0 &&
                          layout_.resources.nodes > threshold;
    if (is_large && starter_.broadcast("", "", 0) && !runtime_starts() &&
        request_.around.container.engine != Engine::pyxis)
      job_.broadcast = checked_.rank_binary;
  }

  void describe_queueing() {
    const Scheduler& scheduler = *target_.place.scheduler();
    if (scheduler.traits.is_late_with_verdicts) job_.seconds = checked_.seconds;
    if (!scheduler.takes_indices(request_.asks.array)) job_.task_list = request_.asks.array.ranges_text();
    job_.needs = booking_.checked;
    job_.restores_environment = target_.machine.rules.environment_by_file;
    if (job_.restores_environment) result_.environment = target_.site.environment;
  }

  /// Whether the driver has to list the hosts for an mpirun, once the job has them.
  bool scheduler_picks_hosts() const {
    if (!target_.submits()) return false;
    return !target_.place.scheduler()->traits.starts_mpirun_daemons || !layout_.blocks.empty();
  }

  bool shares_nodes_with_steps() const {
    const auto& allocation = target_.site.allocation;
    const Seating& seating = layout_.seating;
    return (allocation && allocation->inside_step) || (seating.slots > 0 && seating.groups > seating.node_groups);
  }

  bool step_names_gpus() const {
    if (const auto& allocation = target_.site.allocation)
      return !layout_.resources.whole_nodes || allocation->has_loose_gpus;
    return target_.wishes.gpus && target_.wishes.gpus->per == Wishes::Gpus::task;
  }

  void add_exports(Start& start) const {
    const Environment& own = request_.around.env;
    for (const auto& [name, value] : own) {
      if (!request_.has_run_values() || !contains(value, value_token))
        start.exports[name] = with_value({value}, task_value_)[0];
    }
    if (!target_.is_here() && !value_of(target_.site.environment, "LD_LIBRARY_PATH").empty() &&
        !own.contains("LD_LIBRARY_PATH"))
      start.inherited_exports = {"LD_LIBRARY_PATH"};
  }

  Start describe_start() const {
    const OpenMpiSettings open_mpi = open_mpi_settings(request_.around.mpi, layout_.plan.node);
    const auto& allocation = target_.site.allocation;
    Start start{.resources = layout_.resources,
                .here = target_.is_here(),
                .hosts = picks_nodes() ? std::vector<Host>{} : layout_.hosts,
                .hosts_come_later = picks_nodes() || scheduler_picks_hosts(),
                .blocks = layout_.blocks,
                .first_node = std::string(picks_nodes() ? blank::node : ""),
                .rank_0_first = target_.runtime->traits.meets_at_rank_0,
                .cyclic = request_.around.mpi.cyclic,
                .label = request_.output.label && !target_.is_here(),
                .overlap = shares_nodes_with_steps(),
                .partial = (allocation || traits_.is_inner) && !layout_.resources.whole_nodes,
                .names_gpus = step_names_gpus(),
                .gres_only = target_.machine.rules.gres_only == true,
                .as_root = target_.site.as_root,
                .input_to_first = input_.through_starter,
                .terminal = job_.terminal,
                .unbuffered = job_.terminal || job_.idle_seconds > 0,
                .forms_no_world = request_.around.mpi.family == MpiFamily::none,
                .outlives_nodes = job_.nodes.outlives_nodes,
                .mpi = checked_.mpi,
                .mca = open_mpi.parameters,
                .exports = open_mpi.variables,
                .sets = layout_.sets,
                .extra_args = checked_.starter == target_.site_starter ? target_.machine.rules.starter_args : Words{}};
    if (target_.is_here()) start.resources.overcommit = layout_.plan.shares_cores;
    if (target_.submits() && starter_.reads_hostfile(start)) start.hosts_come_later = true;
    add_exports(start);
    if (request_.around.container.engine == Engine::pyxis)
      append(start.extra_args, pyxis_options(container(), container_context()));
    append(start.extra_args, with_value(request_.where.starter_args, task_value_));
    return start;
  }

  void set_variables(const Start& start) {
    JobVariables& variables = job_.variables = job_variables(target_, context_);
    for (const auto& [name, value] : start.exports) variables.exports[name] = value;
    for (const auto& [name, value] : we_run_mpirun() ? decltype(start.mca){} : start.mca)
      variables.exports["OMPI_MCA_" + name] = value;
    for (int i = 0; i < size_of(request_.parts); ++i) {
      for (const auto& [name, value] : request_.parts[i].around.env)
        variables.exports[part_prefix(i + 1) + name] = with_value({value}, task_value_)[0];
    }
    variables.defaults.merge(starter_.variables(start.mpi.family));
  }

  WatchSetup alarms() const {
    const CheckpointSignal checkpoint = this->checkpoint();
    if (checkpoint.signal.empty()) return {};
    return {.signal = checkpoint.signal,
            .lead_seconds = checkpoint.lead_seconds,
            .deadline = std::string(blank::deadline),
            .stop_at_deadline = request_.retry.runs_again()};
  }

  WatchSetup watch_setup() const {
    WatchSetup watch = alarms();
    watch.reports = fmt::format("{}/reports.{}", task_directory(), blank::step);
    watch.input = input_.rank_file;
    if (input_.offset > 0) watch.input_offset = std::to_string(input_.offset);
    if (input_.size > 0) watch.input_size = std::to_string(input_.size);
    watch.input_is_piped = input_.leaves_pipe_unread && !input_.rank_file.empty();
    watch.starts_steps = watch.input_is_piped && !has_ranks() && may_read_idle_pipe(target_);
    watch.terminal = input_.terminal;
    watch.check = check_setup_for(target_, job_.nodes);
    // A task is measured as part of its slot.
    watch.is_unmeasured = !request_.output.measures || traits_.is_inner;
    watch.one_world = has_ranks() && layout_.resources.total_ranks > 1 && request_.around.mpi.family != MpiFamily::none;
    return watch;
  }

  StartCommand start_command(const Starter& starter, Start start, const std::string& hostfile_name) {
    const bool is_alone = !starter.traits.reaches_other_nodes && (start.resources.total_ranks == 1 || !has_ranks());
    const bool needs_telling =
        starter.traits.comes_with_mpi && !uses_hydra(start.mpi.family) && !target_.is_here() &&
        (target_.place.scheduler() == nullptr || !target_.place.scheduler()->traits.starts_mpirun_daemons);
    const std::string name(starter.traits.name);
    StartCommand command{
        .starter = name,
        .mpi = starter.traits.comes_with_mpi ? start.mpi.family : MpiFamily::none,
        .wrapper = {checked_.rank_binary, has_ranks() ? "bind" : "watch", "--launcher", is_alone ? "local" : name},
        .forwards_environment = needs_telling};
    if (start.hosts_come_later && starter.reads_hostfile(start)) {
      start.hostfile = command.hostfile = task_directory() + "/" + traits_.hostfile;
      command.ranks_per_node = start.resources.ranks_per_node;
    } else if (std::string hosts = starter.hostfile_text(start); !hosts.empty()) {
      start.hostfile = booking_.run_directory + "/" + hostfile_name;
      result_.files[hostfile_name] = std::move(hosts);
    }
    command.words = starter.words(start);
    command.blocks = blocks_text(start.blocks);
    if (!start.blocks.empty()) command.repeated = starter.repeated(command.words);
    return command;
  }

  /// The one for the MPI that we can see now, and then one for each that the job may yet find.
  std::vector<StartCommand> start_commands(Start start) {
    if (starter_.traits.comes_with_mpi && start.mpi.family == MpiFamily::none) start.mpi.family = MpiFamily::open_mpi;
    if (const auto why = starter_.objection(start))
      throw Error(request_.origin_of("hostfile") + ": " + why->what(), why->way_out());
    std::vector<StartCommand> starts = {start_command(starter_, start, "hosts")};
    if (!checked_.starter_is_late) return starts;
    for (const MpiFamily family : {MpiFamily::open_mpi, MpiFamily::mpich, MpiFamily::intel}) {
      start.mpi = {family};
      if (family != starts.front().mpi && !mpirun_starter().objection(start))
        starts.push_back(start_command(mpirun_starter(), start, "hosts." + name_of(family)));
    }
    if (target_.starter == nullptr && starter_.traits.comes_with_mpi && !request_.around.setup.empty())
      starts.push_back(start_command(fork_starter(), start, ""));
    return starts;
  }

  StepLayout workers_layout() const {
    const std::string launcher = layout_.local_workers == 1 ? "local" : std::string(starter_.traits.name);
    StepLayout step{.ranks = layout_.local_workers, .here = true, .flags = wrapper_words({.watch = watch_setup()})};
    step.flags.pop_back();
    step.starts = {{.starter = std::string(starter_.traits.name),
                    .wrapper = {checked_.rank_binary, "watch", "--launcher", launcher}}};
    return step;
  }

  StepLayout step_layout(const Start& start) {
    const JobRequest::Around& around = request_.around;
    StepLayout step{.ranks = has_ranks() ? layout_.resources.total_ranks : 1,
                    .here = target_.is_here() || !starter_.traits.reaches_other_nodes,
                    .has_ranks = has_ranks()};
    if (layout_.local_workers > 0) return workers_layout();
    const auto has_extra_args = [](const Run& run) { return !run.extra_args.empty(); };
    const bool has_words_for_runtime =
        !around.legate_args.empty() || std::any_of(request_.runs.begin(), request_.runs.end(), has_extra_args);
    step.size_may_differ = !request_.where.starter_args.empty() || (runtime_starts() && has_words_for_runtime);
    if (runtime_starts()) {
      step.starts = {{.starter = runtime_.starter}};
      return step;
    }
    RankSetup setup = has_ranks() ? layout_.setup : container_part_of(layout_.setup);
    setup.strict_memory = setup.strict_memory || runtime_.strict_memory;
    setup.sizing = runtime_.sizing;
    setup.watch = watch_setup();
    step.flags = wrapper_words(setup);
    step.flags.pop_back();
    if (setup.slots > 0) append(step.flags, {"--first-slot", std::string(blank::slot)});
    step.starts = start_commands(start);
    return step;
  }

  Container container() const {
    const Container& asked = request_.around.container;
    return {asked.engine, with_value({asked.image}, task_value_)[0], with_value(asked.mounts, task_value_)};
  }

  ContainerContext container_context() const {
    const std::string& working_directory = target_.site.working_directory;
    ContainerContext context{working_directory, {working_directory, booking_.run_directory}};
    if (!layout_.plan.node.gpus.empty()) context.gpus = layout_.plan.node.gpus.front().vendor;
    // Under pyxis the watcher is inside the container too.
    if (request_.around.container.engine == Engine::pyxis) {
      context.own_paths.push_back(checked_.rank_binary);
      if (!input_.copy && !input_.rank_file.empty()) context.own_paths.push_back(input_.rank_file);
    }
    for (const auto& [name, value] : request_.around.env) context.variables.push_back(name);
    return context;
  }

  /// The probe's wrapper inside a runtime that binds the ranks itself. The probe ignores the words that follow it.
  Words observer_words() const {
    RankSetup setup = layout_.setup;
    setup.table = runtime_.table;
    setup.observes = setup.strict_memory = true;
    Words words = {checked_.rank_binary, "bind", "--launcher", runtime_.starter};
    append(words, wrapper_words(setup));
    append(words, checked_.program);
    return words;
  }

  Step step_for(const Run& run, const Start& start, const std::string& directory) const {
    const JobRequest::Around& around = request_.around;
    Step step{.value = run.value};
    if (!run.value.empty()) step.env["LAUNCH_VALUE"] = run.value;
    for (const auto& [name, text] : run.value.empty() ? Environment{} : around.env) {
      if (contains(text, value_token)) step.env[name] = replace_all(text, value_token, run.value);
    }
    for (int i = 0; !run.value.empty() && i < size_of(request_.parts); ++i) {
      for (const auto& [name, text] : request_.parts[i].around.env) {
        if (contains(text, value_token))
          step.env[part_prefix(i + 1) + name] = replace_all(text, value_token, run.value);
      }
    }
    // Only the user's own words have the token replaced: a directory's name may hold it too.
    const std::string& value = run.value.empty() ? task_value_ : run.value;
    StepWords words{with_value(around.wrapper, value),
                    with_value(checked_.program, value),
                    with_value(run.extra_args, value),
                    with_value(around.legate_args, value),
                    {},
                    directory};
    if (around.valgrind)
      append(words.wrapper,
             valgrind_words(target_.site.valgrind.suppressions, with_value(around.valgrind_args, value)));
    if (runtime_starts()) {
      if (traits_.reports_binding) append(words.wrapper, observer_words());
      Words watcher = {checked_.rank_binary, "watch", "--launcher", runtime_.starter};
      append(watcher, wrapper_words({.watch = watch_setup()}));
      append(watcher, shield_words(words.wrapper));
      words.wrapper = std::move(watcher);
      words.program = shield_words(words.program);
      words.starter_options =
          starter_.options_for_runtime(start).value_or(with_value(request_.where.starter_args, task_value_));
    }
    for (int i = 0; i < size_of(layout_.parts); ++i) {
      Words own = container_words(container(), container_context());
      words.program = with_value(checked_.part_programs[i], value);
      append(own, target_.runtime->wrap(words, context_));
      Program& program = step.programs.emplace_back(
          Program{layout_.parts[i].resources.total_ranks, wrapper_words(layout_.parts[i].setup)});
      append(program.argv, shield_words(own));
    }
    if (!layout_.parts.empty()) return step;
    Words argv = traits_.runner;
    if (!argv.empty()) argv.insert(argv.begin(), checked_.rank_binary);
    append(argv, container_words(container(), container_context()));
    append(argv, target_.runtime->wrap(words, context_));
    step.programs.push_back({.argv = std::move(argv)});
    return step;
  }

  void submit() {
    Submission submission = *checked_.submission;
    submission.run_directory = booking_.run_directory;
    submission.outlives_nodes = job_.nodes.can_lose_nodes();
    if (!submission.interactive) {
      submission.after = booking_.after;
      submission.after_any = booking_.after_any;
    }
    result_.minutes = submission.minutes;
    result_.cluster = target_.site.cluster_name;
    result_.request_text = describe(submission, target_);
    result_.extras = submission.extras;
    result_.may_use_gres =
        submission.resources.gpus_per_node > 0 && submission.rules.gres_only != true && !submission.wishes.gpus;
    if (target_.type.knowledge == Knowledge::counted) result_.counted_partitions = target_.type.queue;
    if (target_.place.scheduler()->traits.reaches_other_clusters) result_.other_cluster = submission.cluster;
    result_.submit =
        target_.place.scheduler()->addressed(target_.place.scheduler()->submit(submission), target_.site.environment);
    if (const AdmissionQueries* admission = target_.place.scheduler()->admission_queries()) {
      result_.trial = admission->trial(submission);
    }
    const Words unset = variables_kept_from_job(target_);
    append(result_.submit.env.unset, unset);
    append(result_.trial.env.unset, unset);
  }

  void describe_run() {
    result_.shell = checked_.shell;
    result_.alarms = alarms();
    result_.shape = shape_of(target_, layout_, job_);
    result_.own_binary = target_.site.own_binary;
    result_.binary_copy = checked_.binary_copy;
    result_.input_copy = input_.copy;
    result_.leaves_pipe_unread = input_.leaves_pipe_unread;
    result_.mirrors_pipe = input_.mirrors_pipe;
    result_.input_file = input_.driver_file;
    result_.array = request_.asks.array;
    result_.name = job_name_of(request_);
    const Resources& resources = layout_.resources;
    const int cpus = resources.whole_nodes ? resources.node_cpus : resources.cpus_per_rank * resources.ranks_per_node;
    result_.cores = target_.is_here() ? size_of(layout_.plan.node.cores) - (has_ranks() ? layout_.plan.idle_cores : 0)
                                      : std::int64_t{resources.nodes} * cpus / target_.type.threads_per_core;
    result_.waits_its_turn =
        target_.site.allocation && !target_.site.allocation->inside_step && starter_.traits.queues_steps;
    for (const Words* notes : {&target_.notes, &layout_.notes, &checked_.notes, &runtime_.notes, &input_.notes})
      append(result_.notes, *notes);
    if (request_.output.no_wait && job_.mode != JobMode::batch && request_.was_typed("no-wait"))
      result_.notes.emplace_back("--no-wait has no effect, since nothing is queued");
    for (const Words* warnings : {&target_.warnings, &checked_.warnings, &input_.warnings})
      append(result_.warnings, *warnings);
  }

  const Target& target_;
  const JobRequest& request_;
  const JobTraits& traits_;
  const Layout& layout_;
  const Booking& booking_;
  const Preflight checked_;
  const InputRoute input_;
  const RuntimeContext context_;
  const RuntimeSetup runtime_;
  const Starter& starter_;
  const std::string task_value_;  ///< What %%VALUE%% becomes in an array; else empty.
  Composition result_;
  Job& job_ = result_.job;
};

}  // namespace

Composition compose_job(const Target& target, const Layout& layout, const Booking& booking) {
  const auto compose = [&](const Target& whose, const Layout& how) { return Composer(whose, how, booking).run(); };
  if (lacks_domain_count(target)) return compose_for_any_domains(target, layout, compose);
  return compose(target, layout);
}

}  // namespace launch
