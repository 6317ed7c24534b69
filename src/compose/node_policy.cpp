#include "compose/node_policy.hpp"
#include <fmt/core.h>
#include <algorithm>
#include "base/error.hpp"
#include "base/limits.hpp"

namespace launch {

namespace {

[[noreturn]] void refuse_setting(const Target& target, const char* setting, const std::string& why,
                                 const char* way_out) {
  throw Error(fmt::format("{}: {}", target.request.origin_of(setting), why), way_out);
}

/// Whether the driver could put the step on nodes of its choice.
void check_moving(const Target& target, const Layout& layout, const Starter& starter, bool runtime_starts) {
  const JobRequest& request = target.request;
  const bool has_spares = request.where.spares > 0;
  if (!has_spares && (target.submits() || request.where.excluded.empty())) return;
  const char* setting = has_spares ? "spares" : "exclude";
  if (!target.runtime->traits.has_ranks)
    refuse_setting(target, setting, "under --runtime none, the program starts its ranks itself", "leave it out");
  if (layout.local_workers > 0 || layout.seating.groups > 0)
    refuse_setting(target, setting, "tasks that are steps side by side have fixed nodes", "leave it out");
  if (runtime_starts || !starter.traits.takes_nodes) {
    const std::string_view tool = runtime_starts ? target.runtime->traits.name : starter.traits.name;
    refuse_setting(target, setting, fmt::format("{} takes no choice of nodes from launch", tool), "leave it out");
  }
}

/// The plan is for the allocation's first nodes, and a spare may take the place of any.
void check_size_of_spares(const Target& target) {
  const JobRequest& request = target.request;
  if (!target.site.allocation || !request.may_move()) return;
  const int planned = allocated_cpus(*target.site.allocation, request.spec);
  int needed = request.spec.nodes + request.where.spares;
  for (const Host& host : target.site.allocation->hosts) {
    if (contains(request.where.excluded, host.name) || needed-- <= 0 || host.slots >= planned) continue;
    refuse_setting(target, request.where.spares > 0 ? "spares" : "exclude",
                   fmt::format("the allocation has only {} on {}, and {} on its first nodes",
                               count_of(host.slots, "CPU"), host.name, planned),
                   "ask for as much on every node, as with --ntasks-per-node or --exclusive");
  }
}

/// The file that each node must have, where the job is sure to look for it there.
std::string program_file(const Target& target) {
  const JobRequest& request = target.request;
  const JobRequest::Around& around = request.around;
  const bool may_see_other_files =
      !around.setup.empty() || around.container.engine != Engine::none || !around.wrapper.empty();
  if (may_see_other_files || !request.parts.empty() || !request.traits.own_words.empty()) return "";
  const ProgramFile& file = target.site.program;
  const bool is_named = contains(request.program, file.text_path) && !file.text.empty();
  const std::string& path = is_named ? file.text_path : file.path;
  // The watcher itself tries to start the first word of a plain program.
  const bool is_first_word =
      request.traits.runner.empty() && path == request.program.at(0) && !is_python(request.program);
  const bool is_anchored = path.starts_with('/') || request.where.starter_args.empty();
  return contains(request.program, path) && !is_first_word && is_anchored && !contains(path, "%%") ? path : "";
}

}  // namespace

NodePolicy node_policy_for(const Target& target, const Layout& layout, const Starter& starter, bool runtime_starts) {
  constexpr int image_import_seconds = 3600;
  const JobRequest& request = target.request;
  if (request.traits.is_inner) return {};
  check_moving(target, layout, starter, runtime_starts);
  check_size_of_spares(target);

  const bool has_checks = !request.where.node_checks.empty();
  const bool watches_each_node = target.runtime->traits.has_ranks && layout.local_workers == 0;
  if (has_checks && !watches_each_node && request.was_typed("node-check")) {
    refuse_setting(target, "node-check", "launch does not start this job's ranks on all its nodes at once",
                   "leave it out, or give it to the launch lines of a script");
  }
  const bool picks_nodes = request.where.spares > 0 || (!target.submits() && !request.where.excluded.empty());
  const bool has_several = layout.resources.nodes > 1 && starter.traits.reaches_other_nodes;
  // launch check has to start everywhere, to show what is wrong.
  const bool is_probe = request.traits.reports_binding;
  if (!watches_each_node || !(picks_nodes || has_checks || (has_several && !is_probe))) return {};

  NodePolicy policy{.nodes = layout.resources.nodes,
                    .ranks_per_node = layout.resources.ranks_per_node,
                    .cyclic = request.around.mpi.cyclic,
                    .spares = request.where.spares,
                    .outlives_nodes = request.traits.outlives_nodes && has_several,
                    .are_alike = target.place.scheduler() != nullptr && target.type.knowledge == Knowledge::described,
                    .has_own_check = has_checks,
                    .check_seconds = size_of(request.where.node_checks) * request.output.check_seconds,
                    .excluded = target.submits() ? Words{} : request.where.excluded};
  if (request.around.container.engine == Engine::pyxis) policy.check_seconds += image_import_seconds;
  if (!request.where.checks_nodes) policy.check_seconds = 60 * limits::minutes;
  if (starter.traits.comes_with_mpi && !picks_nodes && !target.is_here() && layout.blocks.empty()) {
    const bool is_hydras =
        std::any_of(layout.hosts.begin(), layout.hosts.end(), [](const Host& host) { return !host.interface.empty(); });
    const Start listed{
        .hosts = layout.hosts, .hosts_come_later = true, .mpi = {is_hydras ? MpiFamily::mpich : MpiFamily::open_mpi}};
    policy.named = split(starter.hostfile_text(listed), '\n');
    policy.named.pop_back();
  }
  return policy;
}

CheckSetup check_setup_for(const Target& target, const NodePolicy& policy) {
  constexpr int least_patience_seconds = 10;
  if (!policy.is_watched()) return {};
  const JobRequest& request = target.request;
  const bool may_go_elsewhere = !request.around.setup.empty() || !request.where.starter_args.empty();
  return {.tells_driver = true,
          .is_off = !request.where.checks_nodes,
          .directory = may_go_elsewhere ? "" : target.site.working_directory,
          .program = program_file(target),
          .needs_directory = target.submits() && !may_go_elsewhere,
          .is_independent = policy.outlives_nodes,
          .commands = request.where.node_checks,
          .seconds = policy.has_own_check ? request.output.check_seconds : 0,
          // A file server takes longer when many nodes start at once.
          .patience_seconds = std::max(least_patience_seconds, request.output.file_wait_seconds) + policy.nodes / 10};
}

}  // namespace launch
