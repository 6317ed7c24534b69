#include "runs/start.hpp"

#include <fmt/core.h>

#include <csignal>

#include "base/limits.hpp"
#include "drive/drive.hpp"
#include "drive/driving.hpp"
#include "drive/frozen_code.hpp"
#include "drive/log_copies.hpp"
#include "drive/run_files.hpp"
#include "model/own_files.hpp"
#include "model/snapshot_paths.hpp"
#include "record/plan_json.hpp"
#include "runs/give_way.hpp"
#include "runs/inquiry.hpp"
#include "runs/pipe_mirror.hpp"
#include "runs/piped_input.hpp"
#include "runs/provenance.hpp"
#include "runs/run_directory.hpp"
#include "snapshot/snapshot.hpp"
#include "sys/caller.hpp"
#include "sys/host.hpp"
#include "sys/process.hpp"
#include "sys/streams.hpp"

namespace launch {
namespace {

Record record_of(const RunStart& start) {
  const Job& job = start.composition.job;
  Record record = RunIndex::new_record(job.run_directory);
  record.working_directory = live_path(job.working_directory);
  const std::string snapshot = snapshot_holding(job.working_directory);
  // A launch inside the job runs in the same workspace.
  if (!snapshot.empty() && set_snapshot_owner(snapshot, job.run_directory)) record.snapshot = snapshot;
  record.keep_files = start.request.output.keep_files;
  // Nothing but launch has written there yet.
  record.files = sys::list_directory(job.run_directory);
  for (const auto& layout : job.layouts) {
    if (!layout.starts.front().hostfile.empty()) record.files.emplace_back("hosts");
  }
  if (contains(record.files, open_input_file)) record.files.emplace_back(input_copy_file);
  record.work = job.work;
  record.job.token = start.composition.token.value_or(record.job.token);
  record.name = start.composition.name;
  record.platform = start.site.machine.name;
  record.spec = start.request.spec.text;
  record.program = start.request.program;
  record.scheduler = job.scheduler;
  record.batch = job.mode == JobMode::batch;
  if (record.batch) record.submitted_on = start.composition.cluster;
  if (record.batch && !contains(start.composition.other_cluster, ","))
    record.job.cluster = start.composition.other_cluster;
  record.minutes = job.is_submitted() ? start.composition.minutes : start.request.asks.minutes;
  record.allocation = start.site.allocation ? start.site.allocation->id : "";
  if (!record.batch) record.job.id = own_run_id(job.mode);
  for (const auto& step : job.steps) record.step_values.push_back(step.value);
  record.array = start.composition.array;
  record.task_count = start.composition.task_count;
  record.attempts = std::max(1, job.retry.attempts);
  record.min_poll_seconds = start.site.machine.rules.min_poll_seconds;
  record.cores = start.composition.cores;
  return record;
}

void note_other_steps(const RunStart& start, const RunIndex& index, const RunObserver& observer) {
  Words warnings;
  for (const auto& other : index.latest(50, warnings)) {
    if (other.allocation != start.site.allocation->id || other.outcome || inquire(index, other).outcome) continue;
    return observer.note(fmt::format("{} is using this allocation too; this step {} where they need the same cores",
                                     run_name(other),
                                     start.composition.waits_its_turn ? "waits for it" : "overlaps it"));
  }
}

void replace_input(const std::string& path) {
  const sys::Descriptor file = sys::open_input(path);
  if (!file) throw sys::system_error("read the input " + in_quotes(path), "check its name and permissions");
  // A named pipe would seem to be at its end until its writer has opened it.
  if (sys::describe_input(file.get()).kind == InputStream::pipe) sys::await_input(file.get());
  sys::redirect({.input = file.get()});
}

void refuse_log_over_input(const JobRequest& request, const char* setting, const std::string& log) {
  if (log.find(unknown_field) != std::string::npos || !sys::is_regular_file(log)) return;
  Words read = request.program;
  read.push_back(request.around.input);
  for (const std::string& word : read) {
    if (word.empty() || sys::real_path(word) != sys::real_path(log)) continue;
    throw Error(
        fmt::format("{} would overwrite {}, which the job is given", request.origin_of(setting), in_quotes(word)),
        "name another file for the log");
  }
}

void prepare_logs(const RunStart& start) {
  const Job& job = start.composition.job;
  const auto prepare = [&](const char* setting, const std::string& pattern) {
    if (pattern.empty()) return;
    const std::string name = log_name(pattern, fields_before_start(job.name));
    refuse_log_over_input(start.request, setting, name);
    from_origin(start.request.origin_of(setting), [&] { prepare_log(name); });
  };
  prepare("output", job.logs.output);
  prepare("error", job.logs.errors);
}

/// Whether the run's files are written while the scheduler's command runs, so that a script is queued sooner.
bool defers_files(const RunStart& start) { return start.composition.is_self_contained && !start.dependencies.blocked; }

/// The job is on its way, and will run without them.
void write_deferred_files(const RunStart& start, Record& record, const RunObserver& observer) {
  try {
    write_job(start.composition);
    keep_provenance(start.recipe, start.composition, start.site.input);
  } catch (const Error& error) {
    observer.warn(fmt::format("{}; launch may be unable to show this run's output, or to repeat it", error.what()));
  }
  record.files = sys::list_directory(record.directory);
}

/// Makes the run directory and all that is in it. A failure leaves nothing behind.
Record create_run(RunStart& start, const RunIndex& index, std::optional<PipedInput>& pipe,
                  const RunObserver& observer) {
  const std::string origin = "the output directory, from " + start.request.origin_of("output-dir");
  const std::string directory =
      from_origin(origin, [&] { return create_run_directory(start.composition.job.run_directory); });
  if (directory != start.composition.job.run_directory)
    start.composition = start.compose_for(directory, {.avoided = start.composition.avoided});
  if (defers_files(start)) return record_of(start);
  try {
    from_origin(origin, [&] { write_job(start.composition); });
    copy_input(start.composition);
    if (start.composition.leaves_pipe_unread) pipe.emplace(directory).update(limits::pipe_wait_seconds);
    from_origin(origin, [&] { keep_provenance(start.recipe, start.composition, start.site.input); });
    // A pipe may hold a secret, so our standard input is all that is left of a copy that only we need.
    if (pipe && start.composition.input_file.starts_with(directory)) {
      replace_input(start.composition.input_file);
      sys::remove_file(std::exchange(start.composition.input_file, ""));
    }
    Record record = record_of(start);
    // Without its id, such a job could not be found from its record, and replacing a file is slow on ext4.
    if (start.composition.token) return record;
    const std::string complaint = from_origin(origin, [&] { return index.save(record); });
    if (!complaint.empty()) observer.warn(complaint);
    return record;
  } catch (const Error&) {
    remove_job(start.composition);
    throw;
  }
}

/// Whether the run now has a plainer request than the one that was refused.
bool ask_for_less(RunStart& start, Record& record, const std::string& refusal, const RunObserver& observer) {
  if (!give_way(start, refusal, observer)) return false;
  record.minutes = start.composition.minutes;
  record.cores = start.composition.cores;
  record_submission(start.composition);
  if (start.request.output.verbose) observer.note(shell_text(start.composition.submit));
  return true;
}

Outcome run_interactive(RunStart& start, Record& record, sys::SignalQueue& signals, const RunObserver& observer) {
  constexpr std::size_t longest_refusal = 8192;
  Reply reply{.status = 1};
  RunObserver listening = observer;
  listening.before_output = [&](std::string_view bytes) {
    if (reply.errors.size() < longest_refusal) reply.errors += bytes;
    if (observer.before_output) observer.before_output(bytes);
  };
  const Composition& composition = start.composition;
  Outcome outcome = attend_job(composition.job, composition.submit, signals, listening);
  const bool was_refused = outcome.state == State::not_started && scheduler_named(record.scheduler).was_refused(reply);
  if (!was_refused || !ask_for_less(start, record, reply.errors, observer)) return outcome;
  return attend_job(composition.job, composition.submit, signals, observer);
}

/// A job that is refused leaves nothing behind.
void submit_or_give_way(RunStart& start, const RunIndex& index, Record& record, const RunObserver& observer) {
  const auto meanwhile = [&] {
    if (defers_files(start)) write_deferred_files(start, record, observer);
  };
  auto refusal = submit(start.composition, index, record, observer, meanwhile);
  // The nodes that we remember give way first, and then what we added to the request.
  for (int turns = start.composition.avoided.empty() ? 1 : 2; turns > 0 && refusal; --turns) {
    if (!ask_for_less(start, record, *refusal, observer)) break;
    refusal = submit(start.composition, index, record, observer);
  }
  if (!refusal) return;
  index.forget(record);
  remove_job(start.composition);
  refuse_unknown_nodes(start);
  throw JobRefused(start.composition.submit.argv[0], *refusal);
}

/// Runs a job that no scheduler holds for us: a local one, a step or an interactive one.
Outcome run_attached(RunStart& start, Record& record, sys::SignalQueue& signals, const RunObserver& observer) {
  const Job& job = start.composition.job;
  RunObserver counting = observer;
  if (observer.progress) {
    counting.tick = [&] {
      if (const auto counts = history_of(record).progress(record))
        observer.progress({.record = record, .state = State::running, .task_counts = counts});
    };
  }
  if (job.mode == JobMode::interactive) return run_interactive(start, record, signals, counting);
  AttachedEnd end = driving_of(job).run_attached(job, record, signals, counting);
  record.task_groups = std::move(end.task_groups);
  return end.outcome;
}

/// Once the job has started or is queued, its workspace may go at any moment.
void leave_workspace(const Record& record) {
  if (record.snapshot.empty() || !sys::is_directory(record.working_directory)) return;
  sys::change_directory(record.working_directory);
}

Followed submit_and_follow(RunStart& start, const RunIndex& index, Record& record, std::optional<PipedInput>& pipe,
                           sys::SignalQueue& signals, const RunObserver& observer) {
  RunObserver watching = observer;
  const sys::Caller caller = sys::find_caller();
  watching.cancels_job = [caller](const sys::Signal& signal) { return sys::ends_job_too(caller, signal); };
  // Make and Python's shell=True signal only the sh that stands between them and us.
  if (caller.is_waiting_shell) sys::stop_with_parent();
  submit_or_give_way(start, index, record, observer);
  leave_workspace(record);
  record_revision_later(start.composition.job);
  observer.note(fmt::format("submitted {}; its files are in {}", run_name(record), record.directory));
  if (start.request.output.no_wait) {
    while (const auto signal = signals.next()) {
      if (!watching.cancels_job(*signal)) continue;
      cancel_run(index, record);
      throw Error(fmt::format("{} came while {} was being submitted, so it is cancelled",
                              sys::signal_name(signal->number), run_name(record)),
                  "run the command again", exit_status::signal_base + signal->number);
    }
    return {{.record = record}};
  }
  // Whatever writes to the pipe may yet finish while the job is in the queue.
  watching.progress = [&](const RunView& view) {
    try {
      if (pipe) pipe->update();
    } catch (const Error& error) {
      observer.warn(error.what());
      pipe.reset();
    }
    if (observer.progress) observer.progress(view);
  };
  return follow(index, record, start.request.output.file_wait_seconds, signals, watching);
}

/// Runs the job with the input that it is to have, and leaves a file that a loop around us reads where it was.
Outcome run_with_input(RunStart& start, Record& record, sys::SignalQueue& signals, const RunObserver& observer) {
  const Composition& composition = start.composition;
  const Input& input = start.site.input;
  try {
    if (!composition.input_file.empty()) replace_input(composition.input_file);
    if (composition.mirrors_pipe) mirror_input();
    open_workspace(composition.job);
  } catch (const Error& error) {
    return {State::not_started, error.status(), error.what()};
  }
  record_revision_later(composition.job);
  Outcome outcome = run_attached(start, record, signals, observer);
  const StepLayout& layout = composition.job.layouts.front();
  const bool had_starter = !layout.here || layout.ranks > 1;
  if (input.is_shared && input.stream.kind == InputStream::file && had_starter) sys::seek(0, input.stream.offset);
  return outcome;
}

/// The run's status stands, whether or not it can be recorded.
void save_ending(const Record& record, const RunIndex& index, const RunObserver& observer) {
  try {
    index.save(record);
  } catch (const Error& error) {
    observer.warn(error.what());
  }
}

/// Data that had come by the start was refused then. Keys that somebody types into ssh neither end nor fill a pipe.
Followed with_late_input_judged(Followed followed, const RunStart& start, const RunIndex& index,
                                const RunObserver& observer) {
  const Input& input = start.site.input;
  std::optional<Outcome>& outcome = followed.view.outcome;
  const bool may_have_come =
      start.request.traits.input == InputUse::refused && input.stream.kind == InputStream::pipe && !input.is_shared;
  if (!may_have_come || !outcome || outcome->status != 0 || sys::unread_bytes(0) == 0) return followed;
  if (!sys::await_last_writer(0, 0) && !sys::is_pipe_full(0)) return followed;
  outcome = spoiled(*outcome, {State::failed, exit_status::failed,
                               "the tasks succeeded, but data came on standard input that none of them got; have each "
                               "task read a file, or give "
                               "</dev/null"});
  followed.view.state = outcome->state;
  followed.view.record.outcome = outcome;
  save_ending(followed.view.record, index, observer);
  return followed;
}

}  // namespace

Followed start_run(RunStart start, const RunIndex& index, const RunObserver& observer) {
  const JobRequest::Output& output = start.request.output;
  if (start.site.allocation) note_other_steps(start, index, observer);
  prepare_logs(start);
  sys::SignalQueue signals = hold_signals();
  std::optional<PipedInput> pipe;
  Record record = create_run(start, index, pipe, observer);
  if (pipe && pipe->lacks_rest())
    observer.warn(
        "standard input is a pipe that has not ended, so the job fails if it needs the rest; --input - waits for all "
        "of it");
  const Composition& composition = start.composition;
  if (output.verbose) {
    if (composition.job.is_submitted()) observer.note(shell_text(composition.submit));
    for (const auto& step : composition.job.steps) observer.note(shell_text(shown_command(composition.job, step)));
  }
  record.outcome = record.batch
                       ? start.dependencies.blocked
                       : await_dependencies(start.dependencies, index, output.file_wait_seconds, signals, observer);
  if (record.batch && !record.outcome)
    return with_late_input_judged(submit_and_follow(start, index, record, pipe, signals, observer), start, index,
                                  observer);

  if (std::exchange(record.batch, false)) record.job.id = fmt::format("unsubmitted-{}", sys::own_pid());
  if (!record.outcome) record.outcome = run_with_input(start, record, signals, observer);
  leave_workspace(record);
  save_ending(record, index, observer);
  return with_late_input_judged({inquire(index, record)}, start, index, observer);
}

}  // namespace launch
