#include "drive/revision.hpp"

#include <fmt/core.h>

#include "sys/files.hpp"
#include "sys/process.hpp"

namespace launch {

bool is_in_checkout(std::string directory) {
  while (!sys::exists(directory + "/.git")) {
    if (directory == "/" || !directory.starts_with('/')) return false;
    directory = sys::parent_of(directory);
  }
  return true;
}

std::optional<Revision> current_revision(const std::string& directory, double seconds) {
  if (!is_in_checkout(directory)) return std::nullopt;
  const Reply reply = sys::capture(revision_query(directory), seconds);
  return reply.status == 0 ? parse_revision(reply.output) : std::nullopt;
}

void record_revision(const Job& job, const std::string& directory) {
  const std::string path = fmt::format("{}/{}", job.run_directory, revision_file);
  if (!sys::exists(path) || !snapshot_holding(job.working_directory).empty()) return;
  std::optional<Revision> revision = current_revision(directory, revision_patience_seconds);
  const std::string text = sys::try_read(path).value_or("");
  const std::optional<Revision> earlier = parse_revision(text);
  const bool is_programs_file = !text.empty() && !earlier;
  if (!revision || is_programs_file) return;
  if (earlier)
    revision = {earlier->commit, earlier->is_dirty || revision->is_dirty || earlier->commit != revision->commit};
  try {
    if (revision_text(*revision) != text) sys::write_atomically(path, revision_text(*revision));
  } catch (const Error&) {
    sys::open_anew(path);  // Unknown is better than wrong, and the job can do without.
  }
}

}  // namespace launch
