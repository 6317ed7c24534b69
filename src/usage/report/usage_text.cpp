#include "usage/report/usage_text.hpp"

#include <fmt/core.h>

#include "base/hosts.hpp"
#include "base/table.hpp"
#include "base/units.hpp"

namespace launch {
namespace {

constexpr int report_width = 80;

std::string whole_cell(double figure) { return is_known(figure) ? fmt::format("{:.0f}", figure) : "?"; }
std::string cores_cell(double cores) { return is_known(cores) ? fmt::format("{:.1f}", cores) : "?"; }
std::string share_cell(double share) { return is_known(share) ? fmt::format("{:.0f}%", 100 * share) : "?"; }
std::string memory_cell(double mib) { return !is_known(mib) ? "?" : mib < 0.5 ? "0" : memory_text(std::llround(mib)); }

/// The largest groups show what is usual, and the smallest are the outliers.
template <typename Group, typename Row>
std::string groups_table(Words headings, const std::vector<Group>& groups, Row row_of) {
  constexpr int largest = 4;
  constexpr int smallest = 6;
  if (groups.empty()) return "";
  std::vector<Words> rows = {std::move(headings)};
  for (int i = 0; i < size_of(groups); ++i) {
    if (i < largest || i >= size_of(groups) - smallest) rows.push_back(row_of(groups[i]));
  }
  const int left_out = size_of(groups) + 1 - size_of(rows);
  return "\n" + table_text(rows, report_width) +
         (left_out > 0 ? fmt::format("(--json has {})\n", count_of(left_out, "more row")) : "");
}

std::string paragraph(const std::string& text, const std::string& indent) {
  return join(wrap_text(text, report_width - 2), "\n" + indent) + "\n";
}

std::string findings_text(const RunUsage& usage, double seconds) {
  if (!usage.shape.takes_advice) return "\nFindings are only for runs of one program with one step.\n";
  if (seconds < usage.shape.findings_seconds)
    return fmt::format("\nNo findings: it was measured for less than {}.\n",
                       format_duration(usage.shape.findings_seconds));
  if (usage.findings.empty() && !usage.is_typical)
    return "\nNo findings: a run that failed or may have hung is not judged.\n";
  std::string text = usage.findings.empty() ? "\nNo findings.\n" : "";
  for (const auto& finding : usage.findings) {
    text += "\n" + paragraph(fmt::format("{}: {}", name_of(finding.kind), finding.evidence), "  ") + "  " +
            paragraph(fmt::format("{} ({})", finding.advice, node_hours_text(finding)), "  ");
    if (!finding.command.empty()) text += "  try: " + finding.command + "\n";
  }
  return text;
}

}  // namespace

std::string usage_report_text(const UsageSummary& summary, const RunUsage& usage) {
  std::string text = groups_table({"RANKS", "HOSTS", "BUSY CORES", "WAITING", "THREADS", "MEMORY", "REMOTE"},
                                  summary.ranks, [](const RankGroup& group) {
                                    return Words{IdSet(group.ranks).brief_text(),
                                                 brief_host_names(group.hosts),
                                                 cores_cell(group.busy_cores) + " of " + whole_cell(group.cores),
                                                 share_cell(group.wait_share),
                                                 whole_cell(group.threads),
                                                 memory_cell(group.memory_mib),
                                                 share_cell(group.remote_share)};
                                  });
  text += groups_table({"NODES", "RANKS", "BUSY CORES", "MEMORY"}, summary.nodes, [](const NodeGroup& group) {
    return Words{brief_host_names(group.hosts), whole_cell(group.ranks), cores_cell(group.busy_cores),
                 memory_cell(group.memory_mib) + " of " + memory_cell(group.limit_mib)};
  });
  text += groups_table({"GPUS", "HOSTS", "COUNT", "BUSY", "MEMORY", "POWER"}, summary.gpus, [](const GpuGroup& group) {
    constexpr int most_names = 8;
    return Words{size_of(group.names) > most_names ? "many" : join(group.names, ","),
                 brief_host_names(group.hosts),
                 std::to_string(group.count),
                 share_cell(group.busy_share),
                 memory_cell(group.memory_mib) + " of " + memory_cell(group.total_mib),
                 whole_cell(group.watts) + (is_known(group.watts) ? " W" : "")};
  });
  for (const auto& chart : summary.charts) text += "\n" + chart_text(chart);
  for (const SlowNode& node : summary.slow_nodes) {
    text += "\n" +
            paragraph(fmt::format("{} was slow: a task took {} there, and {} on its peers. It is not set aside; "
                                  "--exclude {} would leave it out.",
                                  node.host, seconds_text(node.seconds), seconds_text(node.peers_seconds), node.host),
                      "");
  }
  return text + findings_text(usage, summary.seconds);
}

}  // namespace launch
