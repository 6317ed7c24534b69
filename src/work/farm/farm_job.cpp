#include "work/farm/farm_job.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "compose/domain_count.hpp"
#include "compose/script_check.hpp"
#include "compose/seats.hpp"
#include "model/job_file.hpp"
#include "model/wrapper_flags.hpp"
#include "work/farm/farm.hpp"
#include "work/farm/worker.hpp"

namespace launch {
namespace {

/// A list such as 1-8, which only says how often to run the program. LAUNCH_TASK tells the tasks apart.
bool only_counts(const Axis& axis) {
  const auto first = decimal(axis.value(0));
  const bool is_one_range = !contains(axis.text(), ",") && !contains(axis.text(), ":");
  return axis.size() == 1 || (is_one_range && first <= 1);
}

/// `used` has all the words in which tokens are filled in.
void check_use_of_values(const Target& target, const Farm& farm, const TaskFile& file, const std::string& used,
                         Words& warnings) {
  const JobRequest& request = target.request;
  if (farm.lines > 0 && !farm.has_table() && !contains(used, value_token))
    warnings.emplace_back("no argument has %%VALUE%%, so a task gets its line only in the variable LAUNCH_VALUE");
  TaskValues trials = file.samples;
  for (const Axis& axis : farm.grid) {
    for (const auto& value : axis.sample_values()) trials.emplace_back(axis.name(), value);
    if (contains(used, token_for(axis.name()))) continue;
    const std::string fact = fmt::format("no argument has {}, so the values of --grid {} make no difference",
                                         token_for(axis.name()), axis.name());
    if (!only_counts(axis))
      throw Error(fact,
                  "put that in the program's arguments, or in an --env; to repeat a program, give a list such as 1-8");
    warnings.push_back(fact);
  }
  // A value that cannot be quoted where its token stands is refused now, and not by a worker.
  Words command = request.around.wrapper;
  append(command, request.program);
  for (const auto& trial : trials) command_with_values(command, {trial});
}

Farm describe_tasks(const Target& target, const TaskOptions& tasks, const TaskFile& file, Words& warnings) {
  const JobRequest& request = target.request;
  Farm farm{.lines = file.lines,
            .sheet = file.sheet,
            .is_shell = tasks.is_shell,
            .task_seconds = tasks.seconds,
            .retries = tasks.retries,
            .stop_after = tasks.stop_after,
            .ranks_per_task = tasks.ranks};
  Words names = farm.sheet.columns;
  std::erase(names, "");
  if (farm.lines > 0 && !farm.has_table()) names = {"VALUE"};
  for (const auto& text : tasks.grid) {
    const std::string& name = farm.grid.emplace_back(text).name();
    if (contains(names, name))
      throw Error(fmt::format("{}: the name {} is given twice", request.origin_of("grid"), name),
                  contains(farm.sheet.columns, name) ? "rename the table's column" : "put all its values in one list");
    names.push_back(name);
  }
  from_origin(request.origin_of(tasks.grid.empty() ? tasks.source() : "grid"), [&] { return farm.count(); });

  for (const auto& [variable, value] : request.around.env) {
    const std::string& text = value;
    if (std::any_of(names.begin(), names.end(), [&](const auto& name) { return contains(text, token_for(name)); }))
      farm.variables.push_back(variable);
  }
  if (!farm.is_shell) check_use_of_values(target, farm, file, text_with_tokens(request), warnings);
  return farm;
}

Worlds choose_worlds(const Target& target, const Layout& layout, int ranks) {
  const JobRequest& request = target.request;
  const bool is_plain = target.runtime == &plain_runtime();
  if (ranks == 1) return is_plain ? Worlds::none : Worlds::on_node;
  if (ranks > layout.resources.ranks_per_node) return Worlds::from_driver;
  if (target.is_here() || target.starter == nullptr || !target.starter->traits.reaches_other_nodes ||
      target.starter->traits.comes_with_mpi || !is_plain || request.around.mpi.family == MpiFamily::none)
    return Worlds::on_node;
  // Without an mpirun, only the site's starter can make a world.
  const Mpi& mpi = target.site.mpi;
  const bool lacks_mpirun =
      mpi.needed == MpiFamily::cray || (mpi.family == MpiFamily::none && request.around.setup.empty());
  return lacks_mpirun ? Worlds::from_driver : Worlds::on_node;
}

/// Where the tasks that run side by side sit, and a note on the slots that none of them uses.
Seating seat_tasks(const Target& target, const Layout& layout, const Farm& farm, Words& notes) {
  constexpr int most_steps = 100;  // More would overload Slurm's controller.
  const Resources& resources = layout.resources;
  const int ranks = farm.ranks_per_task;
  const int each = resources.ranks_per_node;
  const std::string origin = target.request.origin_of("ranks-per-task");
  if (ranks > resources.total_ranks)
    throw Error(fmt::format("{}: a task of {} does not fit in the {} of SPEC {}", origin, count_of(ranks, "rank"),
                            count_of(resources.total_ranks, "slot"), target.request.spec.text),
                "ask for more ranks in SPEC, or fewer for each task");
  if (ranks > 1 && !target.is_here() &&
      (target.request.around.mpi.cyclic || (farm.worlds == Worlds::from_driver && layout.setup.placement.ranks == 0)))
    throw Error(origin + ": a task needs slots that follow each other on like nodes",
                "give RANKS as a number, and leave out --distribution");
  Seating seating{.nodes = (ranks + each - 1) / each};
  const int last = resources.total_ranks - (resources.nodes - 1) * each;
  if (farm.worlds != Worlds::from_driver) {
    seating.groups = (resources.nodes - 1) * (each / ranks) + std::max(0, last) / ranks;
  } else {
    // A last node that is not full may have been granted less than the others.
    seating.node_groups = (resources.nodes - (last < each ? 1 : 0)) / seating.nodes;
    if (seating.node_groups == 0) seating.node_groups = 1;
    seating.groups = seating.node_groups * std::max(1, each / ranks);
  }
  const bool is_capped =
      farm.worlds == Worlds::from_driver && !target.starter->traits.takes_many_steps && seating.groups > most_steps;
  if (is_capped) seating.groups = most_steps;
  const int idle = resources.total_ranks - seating.groups * ranks;
  if (idle > 0 && layout.setup.placement.ranks > 0) {
    notes.push_back(fmt::format(
        "{} of {} stay idle, since {}", idle, count_of(resources.total_ranks, "slot"),
        is_capped ? fmt::format("each task is a step of {}, and at most {} run at once; ask for fewer nodes",
                                target.starter->traits.name, most_steps)
                  : fmt::format("tasks of {} ranks do not divide nodes of {}", ranks, each)));
  }
  return seating;
}

/// The job that a worker runs for each task.
Composition compose_world(Target target, const Layout& slots, const Farm& farm, const Seating& seating,
                          const Booking& booking) {
  JobRequest& request = target.request;
  const int ranks = farm.ranks_per_task;
  request.work = plain_work;
  request.traits = {.is_inner = true,
                    .input = InputUse::ignored,
                    .hostfile = fmt::format("{}/hosts.{}.{}", farm_file::directory, blank::node, blank::slot)};
  request.retry = {};
  request.output.logs = {};
  request.output.label = request.output.no_wait = false;
  request.asks.scheduler_args.clear();
  Layout layout = group_layout(slots, ranks, std::min(ranks, slots.resources.ranks_per_node), seating);
  if (farm.worlds == Worlds::on_node) {
    const bool needs_mpi =
        ranks > 1 && target.runtime == &plain_runtime() && request.around.mpi.family != MpiFamily::none;
    target.place = Place(Place::Here{});
    target.machine.scheduler.clear();
    target.starter = needs_mpi ? nullptr : &fork_starter();
    layout.hosts = {};
    layout.seating.node_groups = 1;
    if (!slots.hosts.empty() || target.site_starter != nullptr) request.where.starter_args.clear();
    if (request.around.container.engine == Engine::pyxis)
      request.around.container.engine = layout.setup.engine = Engine::none;
  } else if (const StarterTraits& starter = target.starter->traits;
             !starter.takes_nodes && ranks < slots.resources.ranks_per_node) {
    if (!starter.divides_any_node)
      throw Error(fmt::format("{}: tasks that share a node need an mpirun, and {} is all that there is",
                              request.origin_of("ranks-per-task"), starter.name),
                  "load the MPI with --setup, or give each task whole nodes");
    // The scheduler picks each step's cores, and its ranks plan for those.
    layout.resources.whole_nodes = false;
    layout.resources.cpus_per_rank = slots.resources.cpus_per_rank;
    layout.resources.gpus_per_node = (slots.resources.gpus_per_node * ranks) / slots.resources.ranks_per_node;
    layout.setup.placement.ranks = ranks;
    layout.setup.slots = layout.setup.placement.part_cores = layout.setup.planned_cores = layout.setup.planned_gpus = 0;
    layout.setup.fingerprint.clear();
  } else if (!starter.takes_nodes && !starter.divides_any_node && ranks % slots.resources.ranks_per_node != 0) {
    throw Error(
        fmt::format("{}: {} needs tasks that fill their nodes", request.origin_of("ranks-per-task"), starter.name),
        fmt::format("give a multiple of {}", slots.resources.ranks_per_node));
  }
  return compose_job(target, layout, booking);
}

Composition compose_workers(Target target, Layout layout, const Farm& farm, const Booking& booking) {
  JobRequest& request = target.request;
  JobRequest::Around& around = request.around;
  request.traits.runner = {worker_word};
  request.traits.resumes = true;
  request.traits.outlives_nodes = true;
  request.output.label = false;
  around.mpi.family = MpiFamily::none;
  // A launch inside a task then stays in its slot, and does not start a step on the job's first node.
  if (!target.is_here() && farm.worlds != Worlds::from_driver) around.env.emplace("LAUNCH_PLATFORM", "local");
  if (target.starter == nullptr || farm.worlds == Worlds::from_driver) target.starter = &fork_starter();
  if (farm.worlds == Worlds::none) return compose_job(target, layout, booking);

  // The tasks' own ranks are bound, and run in the container.
  target.runtime = &plain_runtime();
  around.wrapper = {};
  around.valgrind = false;
  if (around.container.engine != Engine::pyxis || farm.worlds == Worlds::from_driver) around.container = {};
  layout.setup = {.size = layout.setup.size, .placement = {.ranks = layout.setup.placement.ranks}, .unbound = true};
  if (farm.worlds == Worlds::from_driver) layout.local_workers = farm.ranks;
  return compose_job(target, layout, booking);
}

/// What depends on the site. settings/rules.cpp has the rest.
void check_farm(const Target& target, const FarmTasks& tasks) {
  const std::string origin = target.request.origin_of(tasks.options.source());
  if (target.site.input.has_data_for_us()) {
    throw Error(fmt::format("standard input has data, and the tasks of {} would not get it", origin),
                "have each task read a file, as in sh -c './app <in.dat'; give </dev/null if the data is not for them");
  }
  if (!target.runtime->traits.runs_tasks) {
    throw Error(fmt::format("{} cannot be used with the runtime {}", origin, target.runtime->traits.name),
                "give --runtime plain, torch or jax");
  }
  // The number of slots sizes the farm's files.
  if (lacks_domain_count(target)) throw unknown_domain_count(target.request.spec);
  if (tasks.options.is_shell) refuse_directives_in_commands(tasks.file.head, in_quotes(tasks.options.file));
}

/// Adds the job file that the workers run for each task.
void add_world(Composition world, const Farm& farm, Composition& workers) {
  // Its own watchers warn its ranks: srun would not pass the signal on, and Open MPI's mpirun would kill them.
  StepLayout& layout = world.job.layouts.front();
  append(layout.flags, wrapper_words({.watch = workers.alarms}));
  layout.flags.pop_back();
  // A queued job runs its own copy of launch.
  if (farm.worlds == Worlds::on_node) {
    for (auto& start : layout.starts) start.wrapper.at(0) = workers.job.layouts.front().starts.front().wrapper.at(0);
  }
  workers.files[farm_file::world] = job_file_text(world.job);
}

void add_files(const Farm& farm, const FarmTasks& tasks, Composition& workers) {
  workers.files[job_file_name] = job_file_text(workers.job);
  workers.files[farm_file::description] = farm_text(farm);
  if (!tasks.options.earlier.skipped.empty()) workers.files[farm_file::skipped] = tasks.options.earlier.skipped;
  if (tasks.file.lines > 0) workers.copies = {{farm_file::lines, tasks.file.path, tasks.file.is_kept}};
  workers.ignore_patterns = {farm_file::description, farm_file::lines,   farm_file::skipped, farm_file::world,
                             farm_file::progress,    "farm/.progress.*", "farm/hosts.*",     "farm/[0-9]*/"};
}

}  // namespace

std::string text_with_tokens(const JobRequest& request) {
  const JobRequest::Around& around = request.around;
  Words used = request.program;
  for (const Words* words : {&around.wrapper, &around.valgrind_args, &around.container.mounts}) append(used, *words);
  used.push_back(around.container.image);
  for (const auto& [variable, value] : around.env) used.push_back(value);
  return join(used, "\n");
}

Composition compose_farm(const Target& target, const Layout& layout, const Booking& booking, const FarmTasks& tasks) {
  check_farm(target, tasks);
  Words notes;
  Words warnings = tasks.file.warnings;
  Farm farm = describe_tasks(target, tasks.options, tasks.file, warnings);
  farm.worlds = choose_worlds(target, layout, farm.ranks_per_task);
  const Seating seating = seat_tasks(target, layout, farm, notes);
  const bool is_from_driver = farm.worlds == Worlds::from_driver;
  farm.ranks = is_from_driver ? seating.groups : layout.resources.total_ranks;
  farm.queues = is_from_driver ? 1 : layout.resources.nodes;
  if (farm.count() < seating.groups && target.submits() && !tasks.options.earlier.only_failed) {
    notes.push_back(fmt::format("there is room for {} tasks at once, but the run has only {}; ask for less",
                                seating.groups, farm.count()));
  }

  Composition result = compose_workers(target, layout, farm, booking);
  farm.signal = result.alarms.signal;
  if (farm.worlds != Worlds::none) {
    const Composition world = compose_world(target, layout, farm, seating, booking);
    add_world(world, farm, result);
    std::copy_if(world.notes.begin(), world.notes.end(), std::back_inserter(notes),
                 [&](const auto& note) { return !contains(result.notes, note); });
  }
  if (is_from_driver && target.request.names_hosts()) {
    result.files[named_hosts_file] = mpirun_starter().hostfile_text(
        {.hosts = layout.hosts, .hosts_come_later = true, .mpi = {target.site.mpi.family}});
  }
  result.job.labels_tasks = target.request.output.label;
  result.task_count = farm.count();
  add_files(farm, tasks, result);
  append(result.notes, notes);
  append(result.warnings, warnings);
  return result;
}

}  // namespace launch
