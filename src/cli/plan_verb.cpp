#include <fmt/core.h>

#include "launch/base/hosts.hpp"
#include "launch/inspect/plan.hpp"
#include "launch/plan/nics.hpp"
#include "log.hpp"
#include "picture.hpp"
#include "table.hpp"
#include "verbs.hpp"

namespace launch {

int show_plan(const Invocation& invocation) {
  const Configuration config = configure(invocation);
  const Site site = gather_site(config.request, config.machine, config.environment, Purpose::plan);
  const Target target = choose_target(config.request, site);
  const Layout layout = lay_out(target);
  PlanView view = view_of(target, layout);
  if (view.estimate)
    view.notes.emplace_back("this is an estimate; each node makes its own plan, which launch check shows");
  if (target.request.output.json) {
    log::result(plan_json(view));
    return 0;
  }

  const bool draws = target.request.origins.contains("picture") ? target.request.output.picture : output_width() > 0;
  const int width = draws && output_width() == 0 ? 80 : output_width();
  std::string heading = fmt::format(
      "{}{}: {}, {}{}", view.platform, target.machine.node_types.size() > 1 ? " " + view.node_type : "",
      count_of(view.nodes, "node"), count_of(size_of(layout.plan.ranks), "rank"), view.nodes > 1 ? " each" : "");
  if (!view.hosts.empty()) heading += " on " + fold_host_names(view.hosts);
  std::string text = (width > 0 ? join(wrap_text(heading, width), "\n") : heading) + "\n\n";
  if (draws) {
    Node node = target.type.node;
    node.nics = fastest_nics(std::move(node.nics));
    text += draw_node(node, layout.plan, width) + "\n";
  }
  std::vector<Words> rows = {{"RANK", "CORES", "CPUS", "THREADS", "NUMA", "MEMORY", "GPUS", "NICS"}};
  for (int i = 0; i < size_of(layout.plan.ranks); ++i) {
    const RankPlan& rank = layout.plan.ranks[i];
    const BindingTable& table = layout.setup.table;
    rows.push_back({std::to_string(i), std::to_string(rank.cores), compact_text(rank.cpus),
                    value_of(view.variables[i], "OMP_NUM_THREADS"), rank.numa.to_string(), memory_text(rank.memory_mib),
                    table.gpus.empty() ? "" : join(table.gpus[i], ","), join(rank.nics, ",")});
  }
  log::result(text + table_text(rows, width));
  for (const auto& note : view.notes) log::note(note);
  return 0;
}

}  // namespace launch
