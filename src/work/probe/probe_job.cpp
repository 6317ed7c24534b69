#include "work/probe/probe_job.hpp"

#include <fmt/core.h>

#include "base/hosts.hpp"
#include "base/table.hpp"
#include "compose/layout.hpp"
#include "sys/files.hpp"
#include "sys/host.hpp"

namespace launch {

void run_report_instead(JobRequest& job, const Words& arguments) {
  job.program = {report_word};
  append(job.program, arguments);
  job.traits = {.own_words = job.program, .reports_binding = true, .input = InputUse::ignored};
  job.retry = {};
  job.where.spares = 0;
  job.output.no_wait = false;
  job.output.logs = {};

  JobRequest::Around& around = job.around;
  const Runtime* runtime = find_runtime(around.runtime);
  if (runtime == nullptr || !runtime->traits.changes_binding) around.runtime = plain_runtime().traits.name;
  around.valgrind = false;
  around.input.clear();
  around.legate_args.clear();
  around.container = {};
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

std::string check_text(const CheckResult& result) {
  std::string text;
  const auto shown = [](const std::string& field) {
    return field == "-" ? "" : contains(field, "=") ? split_once(field, '=').second : field;
  };
  const auto row_of = [&](std::string rank, const char* source, const Holdings& holdings, std::string verdict) {
    return Words{std::move(rank),   source, holdings.cpus, holdings.memory, shown(holdings.gpus), shown(holdings.nics),
                 std::move(verdict)};
  };
  constexpr std::size_t most_groups = 20;
  for (std::size_t i = 0; i < std::min(result.groups.size(), most_groups); ++i) {
    const CheckedNodes& nodes = result.groups[i];
    text += fmt::format("{} ({}){}\n", fold_host_names(nodes.hosts), count_of(size_of(nodes.hosts), "node"),
                        nodes.differs_from_submission ? ", planned anew: not the node that the profile describes" : "");
    std::vector<Words> rows = {{"RANK", "", "CPUS", "MEMORY", "GPUS", "NICS", ""}};
    for (const auto& rank : nodes.ranks) {
      rows.push_back(row_of(std::to_string(rank.local_rank), "plan", rank.planned, ""));
      rows.push_back(row_of("", "fact", rank.found, rank.planned == rank.found ? "ok" : "DIFFERS"));
    }
    text += table_text(rows, sys::output_width()) + "\n";
  }
  if (result.groups.size() > most_groups)
    text += fmt::format("{} more kinds of node; --json has them all\n", result.groups.size() - most_groups);
  for (const auto& problem : result.problems) text += problem + "\n";
  return text + (result.problems.empty()
                     ? fmt::format("ok: {} bound as planned\n", count_of(result.expected_ranks, "rank"))
                     : fmt::format("FAILED: {} of {} reported\n", result.reported_ranks,
                                   count_of(result.expected_ranks, "rank")));
}

}  // namespace launch
