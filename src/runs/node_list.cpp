#include "runs/node_list.hpp"
#include <fmt/core.h>
#include "record/json.hpp"
#include "sys/host.hpp"

namespace launch {

std::string node_list_text(const std::vector<RememberedNode>& nodes) {
  Words paragraphs;
  for (const auto& [cluster, node, run] : nodes) {
    paragraphs.push_back(fmt::format("{} (cluster {}), {}, in {}\n  {}\n", node.host, cluster,
                                     sys::format_time(node.time, "%Y-%m-%d %H:%M:%S %Z"), run, bad_node_text(node)));
  }
  return join(paragraphs, "\n");
}

std::string node_list_json(const std::vector<RememberedNode>& nodes) {
  Json list = Json::array();
  for (const auto& [cluster, node, run] : nodes) {
    list.push_back({{"host", node.host},
                    {"cluster", cluster},
                    {"time", node.time},
                    {"until", node.time + blame_seconds},
                    {"reason", node.reason},
                    {"run", run}});
  }
  return json_text(Json{{"schema", 1}, {"nodes", std::move(list)}});
}

}  // namespace launch
