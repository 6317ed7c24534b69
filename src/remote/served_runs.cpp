#include "remote/served_runs.hpp"
#include <fmt/core.h>
#include <climits>
#include "base/paths.hpp"
#include "drive/run_files.hpp"
#include "runs/history.hpp"
#include "snapshot/snapshot.hpp"

namespace launch {

std::optional<Record> run_with_snapshot(const std::vector<Record>& records, const std::string& name) {
  for (const Record& record : records) {
    if (base_name(record.snapshot) == name) return record;
  }
  return std::nullopt;
}

std::optional<Record> find_served_run(const RunIndex& index, const std::string& directory) {
  Words unused;
  const auto look = [&]() -> std::optional<Record> {
    const std::string owner = snapshot_owner(directory);
    if (auto record = owner.empty() ? std::nullopt : index.try_find(owner, unused)) return record;
    return run_with_snapshot(index.latest(INT_MAX, unused), base_name(directory));
  };
  if (std::optional<Record> record = look()) return record;
  if (!sys::is_directory(directory)) return std::nullopt;

  const sys::Claim starting(path_in(directory, starting_file));
  if (std::optional<Record> record = look()) return record;
  if (const std::string owner = snapshot_owner(directory); !owner.empty()) {
    throw Error(fmt::format("the run in {} has no record, so it is not known whether its job was submitted", owner),
                "look at the queue before you submit it again", exit_status::failed);
  }
  // The server that got it may only be stalled, and must not start it now.
  remove_snapshot(directory);
  return std::nullopt;
}

RemoteState state_of_served(const Record& record) {
  RemoteState state{.snapshot = base_name(record.snapshot),
                    .id = record.job.id,
                    .name = record.name,
                    .platform = record.platform,
                    .scheduler = record.scheduler,
                    .spec = record.spec,
                    .directory = record.directory};
  if (!record.outcome) {
    const bool has_output = history_of(record).output(record, std::nullopt)->exists();
    const bool has_started = !record.batch || has_output || read_status_file(record.directory).attempts > 0;
    state.state = name_of(has_started ? State::running : State::pending);
    if (was_cancelled(record.directory)) state.state = name_of(State::cancelled);
    return state;
  }
  state.state = name_of(record.outcome->state);
  state.status = std::to_string(record.outcome->status);
  state.elapsed_seconds = fmt::format("{:.3f}", record.outcome->usage.elapsed_seconds);
  return state;
}

}  // namespace launch
