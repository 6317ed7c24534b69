#include <fmt/core.h>

#include "base/hosts.hpp"
#include "base/table.hpp"
#include "base/units.hpp"
#include "cli/picture.hpp"
#include "cli/reporting.hpp"
#include "cli/verbs.hpp"
#include "plan/nics.hpp"
#include "runs/plan_view.hpp"
#include "sys/files.hpp"
#include "sys/host.hpp"
#include "sys/log.hpp"
#include "work/work.hpp"

namespace launch {

namespace {

std::string heading_of(const PlanView& view, const std::string& subject, int width) {
  std::string heading = fmt::format("{}: {}, {}{}", subject, count_of(view.nodes, "node"),
                                    count_of(size_of(view.plan->ranks), "rank"), view.nodes > 1 ? " each" : "");
  if (!view.hosts.empty()) heading += " on " + fold_host_names(view.hosts);
  return (width > 0 ? join(wrap_text(heading, width), "\n") : heading) + "\n\n";
}

std::string picture_of(const Target& target, const Plan& plan, int width) {
  Node node = target.type.node;
  node.nics = fastest_nics(std::move(node.nics));
  return draw_node(node, plan, width) + "\n";
}

/// `first` is the local rank of the first row.
std::string ranks_table(const PlanView& view, int first, int width) {
  std::vector<Words> rows = {{"RANK", "CORES", "CPUS", "THREADS", "NUMA", "MEMORY", "GPUS", "NICS"}};
  const BindingTable table = table_of(*view.plan);
  for (int i = 0; i < size_of(view.plan->ranks); ++i) {
    const RankPlan& rank = view.plan->ranks[i];
    rows.push_back({std::to_string(first + i), std::to_string(rank.cores), compact_text(rank.cpus),
                    value_of(view.variables[i], "OMP_NUM_THREADS"), rank.numa.to_string(), memory_text(rank.memory_mib),
                    table.gpus.empty() ? "" : join(table.gpus[i], ","), join(rank.nics, ",")});
  }
  return table_text(rows, width);
}

std::string plan_text(const Target& target, const Layout& layout, const PlanView& view) {
  const JobRequest& job = target.request;
  const bool draws = job.origins.contains("picture") ? job.output.picture : sys::output_width() > 0;
  const int width = draws && sys::output_width() == 0 ? 80 : sys::output_width();
  const auto picture = [&](const Plan& plan) { return draws ? picture_of(target, plan, width) : ""; };
  const std::string machine = view.platform + (target.machine.node_types.size() > 1 ? " " + view.node_type : "");
  const bool has_one_kind_of_node = layout.blocks.empty() || layout.blocks.back().first_node == 0;

  std::string text;
  if (has_one_kind_of_node) text = heading_of(view, machine, width) + picture(layout.plan);
  if (view.parts.empty()) return text + ranks_table(view, 0, width);
  int first = 0;
  for (int i = 0; i < size_of(view.parts); ++i) {
    const PlanView& part = view.parts[i];
    if (i > 0) text += "\n";
    text += heading_of(part, fmt::format("part {}, {}", i + 1, base_name(job.parts[i].program[0])), width);
    if (!has_one_kind_of_node) text += picture(*part.plan);
    text += ranks_table(part, first, width);
    if (has_one_kind_of_node) first += size_of(part.plan->ranks);
  }
  return text;
}

}  // namespace

int show_plan(const Invocation& invocation) {
  const Request request = request_for_work(invocation);
  announce(request);
  const Planned planned(request, make_work(request, Scope::placement)->job());
  const PlanView view = planned.view();
  if (request.job.output.json) {
    log::result(plan_json(view));
    return 0;
  }
  log::result(plan_text(planned.target, planned.layout, view));
  for (const auto& note : view.notes) log::note(note);
  return 0;
}

}  // namespace launch
