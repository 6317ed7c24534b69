#include "runs/plan_view.hpp"

#include "bind/bind.hpp"
#include "plan/gpu_mask.hpp"

namespace launch {

PlanView view_of(const Target& target, const Layout& layout) {
  PlanView view{.platform = target.machine.name,
                .node_type = target.type.name,
                .nodes = layout.resources.nodes,
                .total_ranks = layout.resources.total_ranks,
                .plan = &layout.plan,
                .notes = layout.notes,
                .estimate = layout.is_estimate};
  append(view.notes, target.warnings);
  for (const auto& host : layout.hosts) view.hosts.push_back(host.name);
  if (!target.request.shape.bind) view.notes.emplace_back("with --no-bind, none of this is applied");
  Environment inherited = job_environment(target.request, target.site.environment);
  for (const auto& name : target.type.knowledge == Knowledge::this_machine ? Words{} : gpu_mask_variables())
    inherited.erase(name);

  const int ranks = size_of(layout.plan.ranks);
  for (int part = 0; part < size_of(layout.parts); ++part) {
    const auto& variables = view.parts.emplace_back(view_of_part(target, layout, part)).variables;
    if (size_of(view.variables) < ranks)
      view.variables.insert(view.variables.end(), variables.begin(), variables.end());
  }
  for (int i = 0; layout.parts.empty() && i < ranks; ++i) {
    const int rank = layout.setup.first_rank + (target.request.around.mpi.cyclic ? i * view.nodes : i);
    Binding binding = binding_for(layout.setup, {rank, i, layout.setup.size, ranks}, i, inherited);
    view.variables.push_back(std::move(binding.env.set));
    if (i == 0 && !layout.is_estimate) append(view.notes, binding.warnings);
  }
  return view;
}

PlanView view_of_part(Target target, const Layout& layout, int part) {
  const JobRequest own = target.request.parts.at(part);
  target.request.shape = own.shape;
  for (const auto& [name, value] : own.around.env) target.request.around.env[name] = value;
  target.warnings.clear();
  PlanView view = view_of(target, layout.parts.at(part));
  view.hosts.clear();
  return view;
}

JobRequest probe_request(JobRequest request, const Words& arguments) {
  request.program = {"report"};
  append(request.program, arguments);
  JobRequest::Around& around = request.around;
  around.is_probe = true;
  const Runtime* runtime = find_runtime(around.runtime);
  if (runtime == nullptr || !runtime->traits.changes_binding) around.runtime = plain_runtime().traits.name;
  request.output.no_wait = around.valgrind = false;
  around.iterations = 0;
  around.input.clear();
  around.extra_args.clear();
  around.sweep.clear();
  around.legate_args.clear();
  around.container = {};
  request.asks.array = {};
  request.tasks = {};
  for (const char* setting : {"ranks-per-task", "task-time", "retries", "stop-after"}) request.origins.erase(setting);
  request.retry = {};
  return request;
}

Expectation expectation_of(const Target& target, const Layout& layout) {
  const Plan& plan = layout.plan;
  const bool loose = target.request.shape.oversubscribe || !target.request.shape.bind;
  Expectation expectation{
      .ranks = layout.resources.total_ranks,
      .ranks_per_node = layout.resources.ranks_per_node,
      .exact = target.type.knowledge == Knowledge::this_machine,
      .may_share_cpus = loose || (plan.shares_cores && target.type.knowledge != Knowledge::guessed),
      .may_share_gpus = loose || layout.setup.placement.interleave || size_of(plan.ranks) > size_of(plan.node.gpus)};
  for (const auto& part : layout.parts) {
    const bool is_loose = part.setup.placement.oversubscribe || part.setup.unbound;
    expectation.may_share_cpus = expectation.may_share_cpus || is_loose || part.plan.shares_cores;
    expectation.may_share_gpus = (&part != layout.parts.data() && expectation.may_share_gpus) || is_loose ||
                                 part.setup.placement.interleave ||
                                 (!part.plan.node.gpus.empty() && part.plan.ranks.size() > part.plan.node.gpus.size());
  }
  // Each part's ranks are held to their own intent.
  if (!target.request.shape.bind || !layout.parts.empty()) return expectation;
  if (!layout.is_estimate) expectation.cpus = layout.setup.table.cpus;
  expectation.same_numbers = layout.resources.whole_nodes;
  expectation.needs_gpus = gpus_asked_for(target.request) > 0;
  expectation.gpus = layout.is_estimate ? gpus_asked_for(target.request) : size_of(plan.ranks.front().gpus);
  return expectation;
}

}  // namespace launch
