#include "compose/job_variables.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "plan/gpu_mask.hpp"

namespace launch {
namespace {

void clear_schedulers_variables(JobVariables& variables, const Target& target) {
  const Environment& caller = target.site.environment;
  if (target.place.scheduler() != nullptr && !target.place.scheduler()->traits.threads_variable.empty()) {
    const std::string threads = value_of(caller, "OMP_NUM_THREADS");
    if (threads == value_of(caller, target.place.scheduler()->traits.threads_variable)) {
      if (target.site.allocation) variables.unset.emplace_back("OMP_NUM_THREADS");
    } else if (!threads.empty()) {
      variables.defaults["OMP_NUM_THREADS"] = threads;
    }
    // It also sets it for a starter's daemons on the other nodes. An empty value overrides that, and the wrapper fills
    // it in.
    if (target.request.shape.bind && target.runtime->traits.has_ranks && !target.runtime->traits.sizes_itself)
      variables.defaults.emplace("OMP_NUM_THREADS", "");
  }
  if (!target.runtime->traits.has_ranks || target.submits()) return;
  for (const auto& [name, value] : caller) {
    if (misleads_starter(name)) variables.unset.push_back(name);
  }
}

/// Whether the job is sure to have no GPU. A scheduler that counts none at all may just not have been told of them.
bool is_without_gpus(const Target& target, const Layout& layout) {
  if (layout.setup.placement.gpus_per_rank == 0) {
    return true;
  }
  if (!target.type.node.gpus.empty() || target.type.knowledge == Knowledge::guessed) {
    return false;
  }
  if (target.type.knowledge != Knowledge::counted || !target.site.cluster) {
    return true;
  }
  const auto& shapes = target.site.cluster->shapes;
  return std::any_of(shapes.begin(), shapes.end(), [](const NodeShape& shape) { return !shape.gpus.empty(); });
}

/// A starter that picks a step's nodes itself does not tell the ranks which one rank 0 is on.
void check_meeting_host(const JobVariables& variables, const Target& target, const Layout& layout) {
  const bool ranks_meet = std::any_of(variables.looked_up.begin(), variables.looked_up.end(),
                                      [](const auto& entry) { return entry.second == Lookup::free_port; });
  const bool is_one_of_several = layout.seating.groups > 1 && layout.resources.nodes > 1;
  if (!ranks_meet || !is_one_of_several || target.is_here()) return;
  if (target.starter == nullptr || target.starter->traits.takes_nodes) return;
  throw Error(fmt::format("{}: the ranks of {} must know the host of rank 0, and {} picks the {} of each task itself",
                          target.request.origin_of("runtime"), target.runtime->traits.name, target.starter->traits.name,
                          count_of(layout.resources.nodes, "node")),
              "run one task at a time, or give --starter mpirun");
}

}  // namespace

JobVariables job_variables(const Target& target, const RuntimeContext& context) {
  const JobRequest::Around& around = target.request.around;
  // Python would otherwise hold its output back until the end, since that is not a terminal.
  JobVariables variables{.defaults = {{"PYTHONUNBUFFERED", "1"}}};
  if (const Runtime* other = find_runtime(around.variables_runtime)) other->set_variables(variables, context);
  target.runtime->set_variables(variables, context);
  check_meeting_host(variables, target, context.layout);
  if (Words directories = target.site.valgrind.library_directories; !directories.empty()) {
    if (const std::string rest = value_of(target.site.environment, "LD_LIBRARY_PATH"); !rest.empty())
      directories.push_back(rest);
    variables.exports["LD_LIBRARY_PATH"] = join(directories, ":");
  }
  // CUDA images set this to "all", and enroot's hook then fails on a node that has no driver.
  if (around.container.engine == Engine::pyxis && is_without_gpus(target, context.layout)) {
    variables.defaults["NVIDIA_VISIBLE_DEVICES"] = "void";
  }
  clear_schedulers_variables(variables, target);
  if (target.place.scheduler() != nullptr && target.starter == target.site_starter &&
      target.type.knowledge == Knowledge::described) {
    for (const auto& assignment : target.machine.rules.step_env) variables.exports.insert(split_once(assignment, '='));
    append(variables.unset, target.machine.rules.step_unset);
  }
  // The watcher of a rank around us has set these, and would take a world of ours for its rank's.
  if (value_of(target.site.environment, "OMPI_MCA_mpi_show_mca_params_file").starts_with("/proc/"))
    variables.unset.emplace_back("OMPI_MCA_mpi_show_mca_params*");
  append(variables.unset, around.withheld_variables);
  for (const auto& [name, value] : around.env) variables.exports[name] = value;
  return variables;
}

Words variables_kept_from_job(const Target& target) {
  const Environment& environment = target.site.environment;
  const bool is_inside_job = !target.place.scheduler()->own_id(environment).empty();
  Words names;
  for (const auto& [name, value] : environment) {
    if (target.place.scheduler()->describes_job(name, is_inside_job) || misleads_starter(name)) names.push_back(name);
  }
  // GPUs that another job granted mean nothing on the new job's nodes.
  for (const auto& name : names.empty() ? Words{} : gpu_mask_variables()) {
    if (environment.contains(name)) names.push_back(name);
  }
  append(names, target.overruled_variables);
  return names;
}

}  // namespace launch
