#include "compose/input.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/limits.hpp"

namespace launch {
namespace {

InputCopy copy_of(const Target& target) {
  const std::string& named = target.request.around.input;
  return {named == "-" ? "" : named, target.site.input.stream};
}

/// Rank 0 gets a copy of the pipe, which may feed a loop around us, as in: ... | while read x; do launch ...; done
InputRoute route_pipe(const Target& target, const std::string& copy_path) {
  const Input& input = target.site.input;
  if (input.has_ended && input.piped_bytes == 0) return {};
  return {.rank_file = copy_path, .leaves_pipe_unread = true};
}

/// A job that we drive can read our pipe as it comes. It gets a copy where several steps need the same, or where a
/// starter would take lines that are meant for a loop around us.
std::optional<InputRoute> route_pipe_to_own_job(const Target& target, const std::string& copy_path,
                                                bool is_read_again) {
  const Input& input = target.site.input;
  const Spec& spec = target.request.spec;
  const bool has_starter = !target.is_here() || spec.nodes > 1 || spec.ranks > 1 || spec.per != RanksPer::number;
  const bool is_pipe = input.stream.kind == InputStream::pipe || input.stream.kind == InputStream::socket;
  if (!is_pipe || target.request.output.dry_run) return std::nullopt;
  if (input.has_ended) {
    const bool needs_copy = input.piped_bytes > 0 && (is_read_again || (input.is_shared && has_starter));
    if (!needs_copy) return std::nullopt;
    return InputRoute{.driver_file = copy_path, .through_starter = true, .leaves_pipe_unread = true};
  }
  if (!is_read_again && input.is_shared && has_starter && input.stream.kind == InputStream::pipe)
    return InputRoute{.through_starter = true, .mirrors_pipe = true};
  // A list of hosts need not share the run's directory.
  if (!is_read_again || target.request.names_hosts()) return std::nullopt;
  return InputRoute{.rank_file = copy_path, .driver_file = "/dev/null", .leaves_pipe_unread = true};
}

/// A job that its scheduler starts inherits no descriptor of ours.
InputRoute route_to_queued_job(const Target& target, const std::string& copy_path) {
  const InputStream& stream = target.site.input.stream;
  const bool is_named = !target.request.around.input.empty();
  if (!is_named && stream.kind == InputStream::other) return {};
  if (!is_named && stream.kind != InputStream::file) return route_pipe(target, copy_path);
  // The job that this one waits for may yet write it.
  if (is_named && !stream.path.empty() && target.request.waits_for_others()) return {.rank_file = stream.path};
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

bool may_read_idle_pipe(const Target& target) {
  const std::string text = join(target.request.program, " ") + "\n" + target.site.program.text;
  const Words starters = {"srun", "mpirun", "mpiexec", "aprun", "ibrun", "lrun", "flux run", "launch", "ssh"};
  return target.site.input.is_shared ||
         std::any_of(starters.begin(), starters.end(), [&](const std::string& name) { return contains(text, name); });
}

InputRoute route_input(const Target& target, const std::string& run_directory) {
  const JobRequest& request = target.request;
  const InputUse use = request.traits.input;
  if (use == InputUse::refused || use == InputUse::ignored) return {};
  const Input& input = target.site.input;
  const std::string copy_path = fmt::format("{}/{}", run_directory, input_copy_file);
  const bool is_named = !request.around.input.empty();
  if (target.place.mode() == JobMode::batch || (target.submits() && is_named))
    return route_to_queued_job(target, copy_path);
  const bool is_read_again = use == InputUse::repeated || request.runs.size() > 1 || request.retry.runs_again();
  if (!is_named) {
    if (auto route = route_pipe_to_own_job(target, copy_path, is_read_again)) return *route;
    const std::string terminal = request.where.interactive ? input.terminal : "";
    return {.terminal = terminal, .through_starter = !terminal.empty() || input.stream.kind != InputStream::other};
  }
  if (is_read_again && input.stream.kind != InputStream::file)
    return {.copy = copy_of(target), .driver_file = copy_path, .through_starter = true};
  return {.driver_file = copy_of(target).named, .through_starter = true};
}

}  // namespace launch
