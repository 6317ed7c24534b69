#include "work/farm/worker.hpp"

#include <fmt/core.h>

#include "adapters/runtime/rank_environment.hpp"
#include "adapters/starter/starter.hpp"
#include "drive/drive.hpp"
#include "model/job_file.hpp"
#include "model/tokens.hpp"
#include "record/retry_policy.hpp"
#include "sys/descendants.hpp"
#include "sys/host.hpp"
#include "sys/terminal.hpp"
#include "work/farm/task_line.hpp"
#include "work/farm/task_list.hpp"
#include "work/farm/task_try.hpp"

namespace launch {
namespace {

int number_in(const Environment& environment, const char* name) {
  return static_cast<int>(decimal(value_of(environment, name)).value_or(0));
}

/// Which slot a worker has.
struct WorkerSlot {
  int slot = 0;
  int group = 0;       ///< Among the tasks that run side by side: on its node, or as steps in the whole job.
  int node_slots = 0;  ///< Where its tasks' ranks start on its own node.

  SlotGuard::Place on_node(const Farm& farm, const Environment& environment) const {
    if (farm.queues == 1) return {slot};
    const int ranks_each = node_slots > 0 ? farm.ranks_per_task : 1;
    return {.slot = slot,
            .local_slot = number_in(environment, "LAUNCH_LOCAL_RANK") / ranks_each,
            .workers = std::max(1, number_in(environment, "LAUNCH_LOCAL_SIZE") / ranks_each)};
  }
};

/// Nothing for a slot that belongs to another worker's tasks, or is left over.
std::optional<WorkerSlot> find_slot(const Farm& farm, const Environment& environment) {
  const int slot = farm.ranks == 1 ? 0 : number_in(environment, "LAUNCH_RANK");
  if (farm.worlds != Worlds::on_node) return WorkerSlot{slot, slot};
  const int local = number_in(environment, "LAUNCH_LOCAL_RANK");
  const int slots = number_in(environment, "LAUNCH_LOCAL_SIZE");
  if (local % farm.ranks_per_task != 0 || local + farm.ranks_per_task > slots) return std::nullopt;
  return WorkerSlot{slot, local / farm.ranks_per_task, slots};
}

class Worker {
 public:
  Worker(const Words& program, const Farm& farm, const WorkerSlot& place, const Environment& environment)
      : program_(program),
        farm_(farm),
        place_(place),
        runs_lines_(farm.is_shell || runs_value_as_command(program)),
        run_directory_(value_of(environment, "LAUNCH_RUN_DIR")),
        round_(Round::parse(value_of(environment, round_variable))),
        deadline_(decimal(value_of(environment, deadline_variable)).value_or(0)),
        signals_(farm),
        todo_(run_directory_, round_.number),
        journal_(journal_path(round_directory(run_directory_, round_.number), sys::host_name(), farm.queues),
                 farm.queues > 1 ? place.slot : -1),
        queue_(round_directory(run_directory_, round_.number), place.slot, round_.ranks, round_.queues,
               sys::host_name()),
        guard_(round_, place.on_node(farm, environment), journal_, queue_) {
    const bool is_lookout = place.slot == round_.ranks / 2 || place.slot + farm.ranks_per_task >= round_.ranks;
    if (farm.queues > 1 && is_lookout) guard_.watch_driver(run_directory_);
    for (const auto& name : farm.variables) templates_[name] = value_of(environment, name);
    if (farm.worlds == Worlds::none) return;
    world_ = parse_job_file(sys::try_read(fmt::format("{}/{}", run_directory_, farm_file::world)).value_or(""),
                            run_directory_);
    world_endings_ = sys::open_channel();
    Words& flags = world_.layouts.front().flags;
    if (place.node_slots > 0) append(flags, {"--slots", std::to_string(place.node_slots)});
    // The ranks fill in their number after we have filled in the values, which must stay as they are.
    const std::string token = "rank-" + sys::random_name();
    Words& argv = world_.steps.front().programs.front().argv;
    argv = with_rank(argv, token);
    append(flags, {"--rank-token", token});
  }

  int run() {
    sys::adopt_orphans();
    try {
      run_tasks();
    } catch (const Error&) {
      sys::kill_descendants();
      guard_.leave();
      throw;
    }
    guard_.leave();
    return signals_.exit_status();
  }

 private:
  void run_tasks() {
    const SlotGuard::Pause pause = [this](double seconds) {
      sys::wait_to_read({signals_.fd()}, seconds);
      signals_.poll(0);
      return !signals_.is_ending();
    };
    for (signals_.poll(0); !signals_.is_ending() && !(farm_.stop_after > 0 && queue_.is_closed());) {
      const std::optional<Turn> turn = guard_.next(pause);
      signals_.poll(0);
      if (!turn || signals_.is_ending()) break;
      Todo todo = turn->task == 0 ? todo_.read(turn->position, line_) : todo_.find(turn->task, line_);
      if (turn->task != 0) todo.tries = turn->tries;
      if (turn->task != 0 || !todo.is_handed_over) run_task(todo);
    }
  }

  void run_task(const Todo& todo) {
    TaskValues values = farm_.values(todo.task, line_);
    if (farm_.is_shell) values.emplace_back(line_name, line_script(line_));
    variables_.set("LAUNCH_TASK", std::to_string(todo.task));
    if (farm_.lines > 0 && !farm_.is_shell && !farm_.has_table()) variables_.set("LAUNCH_VALUE", line_);
    for (const auto& [name, text] : templates_) variables_.set(name, with_values(text, values));
    const auto start = [&](const sys::Streams& streams) {
      return farm_.worlds == Worlds::none ? sys::spawn_tied(command_with_values(program_, values), streams)
                                          : start_world(values, streams);
    };
    // Killing a job such as `cd x && monitor &` ends only its subshell.
    const bool is_strict = runs_lines_ && !may_kill_own_job(line_);
    const auto scope = is_strict ? sys::Leftovers::Scope::all : sys::Leftovers::Scope::work;
    TaskTries tries{.failed_before = static_cast<int>(todo.tries), .has_other_nodes = round_.queues > 1};
    for (Again again = Again::here; again == Again::here;) {
      signals_.take_saving();
      TaskEvent event = TaskTry(todo.task, scope, journal_, queue_, guard_, signals_).run(start, farm_.task_seconds);
      if (farm_.worlds != Worlds::none) take_world_ending(event);
      again = record_try(event, tries);
      // Closed queues take no task, and leave it to the next round.
      if (again == Again::elsewhere) guard_.hand_over(todo.task, tries.failed_before);
    }
  }

  /// Adds the try to the journal and to `tries`, and says whether the task has another.
  Again record_try(TaskEvent event, TaskTries& tries) {
    tries.status = event.status;
    tries.was_asked_to_save = signals_.take_saving();
    tries.is_worker_ending = signals_.is_ending();
    const Again again = after_try(farm_.retries, tries);

    if (tries.was_asked_to_save || tries.is_worker_ending) {
      event.kind = TaskEvent::interrupted;
      ++tries.saved_before;
    } else if (again != Again::no) {
      event.kind = TaskEvent::retried;
      ++tries.failed_before;
    }
    guard_.keep_alive();
    journal_.add(event);
    guard_.note(event);
    const bool has_failed = event.kind == TaskEvent::ended && event.status != 0;
    if (has_failed && farm_.stop_after > 0) queue_.count_failure(farm_.stop_after);
    return again;
  }

  void take_world_ending(TaskEvent& event) {
    // The kernel has counted only the starter.
    if (farm_.worlds == Worlds::from_driver) event.peak_memory_kib = 0;
    std::string buffer;
    const std::string_view told = sys::read_some(world_endings_.reader.get(), buffer);
    // Its --task-time, or a signal of its own to its process group, has stopped just this task.
    signals_.notice({.was_stopped = contains(told, "s") && event.status == 0, .was_warned = contains(told, "w")});
  }

  /// The task is a step of its own, with a driver, a starter and a report from each rank.
  int start_world(const TaskValues& values, const sys::Streams& streams) {
    const int pid = sys::fork_process();
    if (pid != 0) return pid;
    sys::leave_process_group();
    sys::redirect(streams);
    Words& argv = world_.steps.front().programs.front().argv;
    argv = command_with_values(argv, values);
    for (auto& start : world_.layouts.front().starts) start.words = command_with_values(start.words, values);
    for (auto& [name, text] : world_.variables.exports) text = with_values(text, values);
    const WorldEnding ending =
        drive_world(world_, place_.group, deadline_ + static_cast<std::int64_t>(signals_.suspended_seconds()));
    sys::write_all(world_endings_.writer.get(),
                   std::string(ending.was_stopped ? "s" : "") + (ending.was_warned ? "w" : ""));
    sys::leave(ending.status);
  }

  const Words& program_;
  const Farm& farm_;
  WorkerSlot place_;
  bool runs_lines_;  ///< By bash, or by a shell that the user has named.
  std::string run_directory_;
  Round round_;
  std::int64_t deadline_;
  WorkerSignals signals_;
  TodoReader todo_;
  JournalWriter journal_;
  TaskQueue queue_;
  SlotGuard guard_;
  Environment templates_;
  sys::ChangingVariables variables_;
  Job world_;
  sys::Channel world_endings_;
  std::string line_;
};

}  // namespace

int run_worker(const Words& program) {
  const Environment environment = sys::current_environment();
  if (!environment.contains(round_variable))
    throw Error("launch work is for job scripts", "see --tasks in launch help workflow");
  const Farm farm = read_farm(value_of(environment, "LAUNCH_RUN_DIR"));
  const auto place = find_slot(farm, environment);
  if (!place) return 0;
  // An MPI program in a task must not take itself for a rank of the workers' step.
  sys::close_other_descriptors();
  if (farm.worlds != Worlds::from_driver) sys::change_environment(leaving_step(environment));
  sys::change_environment({.unset = {round_variable, deadline_variable}});
  // Outside the foreground process group, a task that touched the terminal would be stopped for good.
  sys::leave_terminal();
  return Worker(program, farm, *place, environment).run();
}

}  // namespace launch
