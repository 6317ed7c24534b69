#include "work/probe/capture.hpp"

#include <fmt/core.h>

#include "base/hosts.hpp"
#include "plan/nics.hpp"
#include "plan/settle.hpp"
#include "profile/profile.hpp"
#include "sys/files.hpp"
#include "sys/hardware/probe.hpp"
#include "sys/host.hpp"

namespace launch {
namespace {

constexpr std::string_view node_marker = "launch-node-1 ";
constexpr std::string_view last_line = "launch-node-end";

}  // namespace

std::string node_report() {
  Node node = granted_part(probe_node(), current_grant(), {});
  node.nics = fastest_nics(std::move(node.nics));
  std::string report;
  const std::string text = fmt::format("# Measured on {}.\narchitecture = \"{}\"\n{}", sys::host_name(),
                                       sys::architecture(), node_text(node));
  for (const auto& line : split(trim(text), '\n')) report += fmt::format("{}{}\n", node_marker, line);
  return fmt::format("{}{}\n", report, last_line);
}

std::string captured_profile(const Machine& machine, const NodeType& type, std::string_view output) {
  if (!contains(output, last_line))
    throw Error("the job did not describe its node", "its output says why", exit_status::failed);
  std::string node;
  for (const auto& line : split(output, '\n')) {
    if (const auto at = line.find(node_marker); at != std::string::npos)
      node += line.substr(at + node_marker.size()) + "\n";
  }
  const std::string host = short_host_name(sys::host_name());
  const std::string stem = host.substr(0, host.find_last_not_of("0123456789") + 1);
  Machine described = machine;
  const std::string domain = sys::domain_name();
  described.detection = {{.host = stem.empty() || stem == host ? host : stem + "[0-9]*", .domain = domain}};
  std::string text = site_text(described, type) + node;
  parse_profile(text, "captured", "the captured profile");
  return text;
}

}  // namespace launch
