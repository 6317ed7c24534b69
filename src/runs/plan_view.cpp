#include "runs/plan_view.hpp"

#include "bind/bind.hpp"
#include "compose/layout.hpp"
#include "plan/gpu_mask.hpp"
#include "site/site.hpp"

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

Planned::Planned(const Request& request, const JobRequest& job)
    : site(gather_site(job, request.machine, request.environment, Purpose::plan)),
      target(choose_target(job, site)),
      layout(lay_out(target)) {}

PlanView Planned::view() const {
  PlanView shown = view_of(target, layout);
  if (shown.estimate)
    shown.notes.emplace_back("this is an estimate; each node makes its own plan, which launch check shows");
  return shown;
}

}  // namespace launch
