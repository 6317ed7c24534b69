#include <algorithm>

#include "sys/files.hpp"
#include "sys/hardware/probe.hpp"

namespace launch {
namespace {

bool any_file_sets(const Words& paths, std::string_view name) {
  return std::any_of(paths.begin(), paths.end(), [&](const std::string& path) {
    const Words lines = split(sys::try_read(path).value_or(""), '\n');
    return std::any_of(lines.begin(), lines.end(),
                       [&](const std::string& line) { return trim(split_once(line, '=').first) == name; });
  });
}

}  // namespace

bool node_configures_ucx(const std::string& root) {
  return any_file_sets({root + "/etc/ucx/ucx.conf"}, "UCX_NET_DEVICES");
}

NicConfigs find_nic_configs(const Environment& environment) {
  const std::string home = value_of(environment, "HOME");
  Words ucx = {home + "/ucx.conf", value_of(environment, "UCX_CONFIG_DIR") + "/ucx.conf", "ucx.conf"};
  // UCX also reads the one beside its library.
  for (const auto& directory : split(value_of(environment, "LD_LIBRARY_PATH"), ':')) {
    if (!directory.empty()) ucx.push_back(directory + "/../etc/ucx/ucx.conf");
  }
  if (const std::string tool = sys::on_path("ucx_info", environment); !tool.empty())
    ucx.push_back(sys::parent_of(tool) + "/../etc/ucx/ucx.conf");
  return {
      node_configures_ucx() || any_file_sets(ucx, "UCX_NET_DEVICES"),
      any_file_sets({value_of(environment, "NCCL_CONF_FILE"), home + "/.nccl.conf", "/etc/nccl.conf"}, "NCCL_IB_HCA")};
}

}  // namespace launch
