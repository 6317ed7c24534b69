#include "usage/report/usage_json.hpp"

#include "base/hosts.hpp"
#include "base/id_set.hpp"
#include "record/json.hpp"

namespace launch {
namespace {

Json figure_json(double figure) { return is_known(figure) ? Json(std::round(figure * 1000) / 1000) : Json(); }

}  // namespace

std::string usage_json(const RunView& view, int step, const UsageSummary& summary,
                       const std::vector<Finding>& findings) {
  Json json = {{"schema", 1},
               {"id", view.record.job.id},
               {"state", name_of(view.state)},
               {"step", step},
               {"seconds", figure_json(summary.seconds)},
               {"measured_ranks", summary.measured_ranks},
               {"cpu_seconds", figure_json(summary.cpu_seconds)},
               {"peak_memory_mib", figure_json(std::ceil(summary.largest_process_kib / 1024))}};
  for (const char* list : {"ranks", "nodes", "gpus", "charts", "findings", "slow_nodes"}) json[list] = Json::array();
  for (const auto& group : summary.ranks) {
    json["ranks"].push_back({{"ranks", IdSet(group.ranks).to_string()},
                             {"hosts", fold_host_names(group.hosts)},
                             {"cores", figure_json(group.cores)},
                             {"busy_cores", figure_json(group.busy_cores)},
                             {"wait_share", figure_json(group.wait_share)},
                             {"threads", figure_json(group.threads)},
                             {"memory_mib", figure_json(group.memory_mib)},
                             {"remote_share", figure_json(group.remote_share)}});
  }
  for (const auto& group : summary.nodes) {
    json["nodes"].push_back({{"hosts", fold_host_names(group.hosts)},
                             {"ranks", figure_json(group.ranks)},
                             {"busy_cores", figure_json(group.busy_cores)},
                             {"memory_mib", figure_json(group.memory_mib)},
                             {"limit_mib", figure_json(group.limit_mib)}});
  }
  for (const auto& group : summary.gpus) {
    json["gpus"].push_back({{"count", group.count},
                            {"hosts", fold_host_names(group.hosts)},
                            {"names", group.names},
                            {"busy_share", figure_json(group.busy_share)},
                            {"memory_mib", figure_json(group.memory_mib)},
                            {"total_mib", figure_json(group.total_mib)},
                            {"watts", figure_json(group.watts)}});
  }
  for (const auto& chart : summary.charts) {
    Json values = Json::array();
    for (const double value : chart.values) values.push_back(figure_json(value));
    json["charts"].push_back({{"title", chart.title}, {"unit", trim(chart.unit)}, {"values", std::move(values)}});
  }
  for (const auto& finding : findings) {
    json["findings"].push_back({{"kind", name_of(finding.kind)},
                                {"evidence", finding.evidence},
                                {"advice", finding.advice},
                                {"suggestion", finding.command.empty() ? Json() : Json(finding.command)},
                                {"node_hours", finding.node_hours}});
  }
  for (const SlowNode& node : summary.slow_nodes) {
    json["slow_nodes"].push_back({{"host", node.host},
                                  {"seconds", figure_json(node.seconds)},
                                  {"peers_seconds", figure_json(node.peers_seconds)}});
  }
  return json_text(json);
}

}  // namespace launch
