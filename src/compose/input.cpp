#include "input.hpp"

#include <fmt/core.h>

#include "launch/base/limits.hpp"
#include "launch/runtime/runs.hpp"

namespace launch {
namespace {

InputCopy copy_of(const Target& target) {
  const std::string& named = target.request.work.input;
  return {named == "-" ? "" : named, target.site.input.stream};
}

/// A job that its scheduler starts inherits no descriptor of ours.
InputRoute route_to_queued_job(const Target& target, const std::string& copy_path) {
  const InputStream& stream = target.site.input.stream;
  const bool is_named = !target.request.work.input.empty();
  // A pipe may feed a loop around us, as in: ... | while read x; do launch ...; done
  if (!is_named && stream.kind != InputStream::file)
    return {.leaves_pipe_unread = stream.kind != InputStream::other && !target.request.work.is_probe};

  if (stream.path.empty() || stream.bytes_left <= limits::copied_input_bytes) return {copy_of(target), copy_path};

  InputRoute route{.rank_file = stream.path, .offset = stream.offset, .size = stream.offset + stream.bytes_left};
  const std::string fact = fmt::format("the input {} is over {} MiB, so the job reads it in place", stream.path,
                                       limits::copied_input_bytes >> 20);
  if (target.site.input.is_node_local) {
    route.warnings.push_back(fact + "; it seems local to this node, so move it to a shared file system");
  } else {
    route.notes.push_back(fact + "; keep it unchanged until the job ends");
  }
  return route;
}

}  // namespace

InputRoute route_input(const Target& target, const std::string& run_directory) {
  if (target.role != Role::job) return {};
  const Request& request = target.request;
  const Input& input = target.site.input;
  const std::string copy_path = fmt::format("{}/{}", run_directory, input_copy_file);
  const bool is_named = !request.work.input.empty();
  if (target.mode() == JobMode::batch || (target.submits() && is_named)) return route_to_queued_job(target, copy_path);
  if (!is_named) {
    const std::string terminal = request.where.interactive ? input.terminal : "";
    return {.terminal = terminal, .through_starter = !terminal.empty() || input.stream.kind != InputStream::other};
  }
  const bool is_read_again = runs_of(request).size() > 1 || !request.asks.array.empty() || request.asks.requeue ||
                             !request.work.trials.empty();
  if (is_read_again && input.stream.kind != InputStream::file)
    return {.copy = copy_of(target), .driver_file = copy_path, .through_starter = true};
  return {.driver_file = copy_of(target).named, .through_starter = true};
}

}  // namespace launch
