#include "job_variables.hpp"

namespace launch {
namespace {

/// Where torch.distributed's ranks meet.
void set_rendezvous(JobScript& script, const Target& target, const Layout& layout, const Surroundings& around) {
  script.computed_defaults["MASTER_PORT"] = {around.job_binary, "ask", "port"};
  if (target.is_here()) {
    script.defaults["MASTER_ADDR"] = "127.0.0.1";
  } else if (around.starter->traits.hosts_variable.empty() && !layout.hosts.empty()) {
    script.defaults["MASTER_ADDR"] = layout.hosts.front().name;
  } else if (around.starter->traits.hosts_variable.empty()) {
    script.computed_defaults["MASTER_ADDR"] = {around.job_binary, "ask", "first-host"};
  }
}

void clear_schedulers_variables(JobScript& script, const Target& target, const Surroundings& around) {
  const Request& request = target.request;
  const Environment& caller = target.environment;
  if (target.scheduler != nullptr && !target.scheduler->traits.threads_variable.empty()) {
    const std::string threads = value_of(caller, "OMP_NUM_THREADS");
    if (threads == value_of(caller, target.scheduler->traits.threads_variable)) {
      if (target.allocation) script.unset.emplace_back("OMP_NUM_THREADS");
    } else if (!threads.empty()) {
      script.defaults["OMP_NUM_THREADS"] = threads;
    }
  }
  if (request.work.runtime != Runtime::none) {
    for (const auto& [name, value] : around.submission ? Environment{} : caller) {
      if (misleads_starter(name)) script.unset.push_back(name);
    }
    if (around.submission) append(script.unset, target.scheduler->traits.variables_against_steps);
  }
}

}  // namespace

void set_job_variables(JobScript& script, const Target& target, const Layout& layout, const Surroundings& around) {
  const Request& request = target.request;
  const Environment& caller = target.environment;
  // Python would otherwise hold its output back until the end, since that is not a terminal.
  script.defaults["PYTHONUNBUFFERED"] = "1";
  if (request.work.runtime == Runtime::legate || target.script == "run.sh") {
    script.exports = {{"HOST_OUT_DIR", script.run_directory}, {"CMD_OUT_DIR", script.run_directory}};
    for (const auto& assignment : target.machine.legate_env) script.defaults.insert(split_once(assignment, '='));
  }
  if (request.work.runtime == Runtime::upcxx) {
    script.defaults.merge(gasnet_variables(request.work.upcxx, layout.resources.total_ranks));
    if (!request.work.upcxx.shared_heap.empty())
      script.exports.merge(shared_heap_variables(request.work.upcxx.shared_heap));
  }
  if (request.work.runtime == Runtime::torch) set_rendezvous(script, target, layout, around);
  if (request.work.valgrind && !around.valgrind.library_directories.empty()) {
    Words directories = around.valgrind.library_directories;
    if (const std::string rest = value_of(caller, "LD_LIBRARY_PATH"); !rest.empty()) directories.push_back(rest);
    script.exports["LD_LIBRARY_PATH"] = join(directories, ":");
  }
  clear_schedulers_variables(script, target, around);
  for (const auto& [name, value] : request.work.env) script.exports[name] = value;
}

}  // namespace launch
