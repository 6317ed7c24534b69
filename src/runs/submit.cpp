#include <fmt/core.h>

#include "launch/runs/inquiry.hpp"
#include "launch/runs/run.hpp"
#include "launch/runs/run_directory.hpp"
#include "launch/sys/process.hpp"

namespace launch {

void submit(const Composition& composition, const RunIndex& index, Record& record, const RunObserver& observer) {
  constexpr double patience_seconds = 300;
  const Reply reply = sys::capture(composition.submit, patience_seconds);
  const std::string& command = composition.submit.argv[0];
  const std::string said(trim(reply.errors.empty() ? reply.output : reply.errors));

  const auto named = reply.status == 0 ? scheduler_named(record.scheduler).parse_submitted(reply.output) : std::nullopt;
  const bool never_ran = reply.status == exit_status::not_found || reply.status == exit_status::not_executable;
  if (named) {
    record.job.id = named->id;
    record.job.cluster = named->cluster;
    if (!trim(reply.errors).empty()) observer.warn(said);
  } else if (reply.status != 0 && (never_ran || !sounds_unreachable(reply))) {
    index.forget(record);
    remove_job(composition);
    throw Error(fmt::format("{} did not take the job: {}", command, said), "--dry-run shows what was asked of it");
  }
  // The job may be in the queue though the reply never came. Submitting again could run it twice.
  for (int tries = 0; record.job.id.empty() && tries < 3; ++tries) {
    sys::wait_to_read({}, tries);
    record.job.id = find_lost_job(record).value_or("");
    if (!record.job.id.empty()) observer.warn(fmt::format("{} gave no job id, but the job is in the queue", command));
  }
  if (record.job.id.empty()) {
    throw Error(fmt::format("{} gave no job id, and the job cannot be found in the queue: {}", command, said),
                fmt::format("it may yet appear, so before you submit again, run: launch status {}",
                            shell_word(record.directory)),
                exit_status::failed);
  }
  try {
    index.save(record);
  } catch (const Error& error) {
    observer.warn(fmt::format("job {} is submitted, but {}", record.job.id, error.what()));
  }
}

}  // namespace launch
