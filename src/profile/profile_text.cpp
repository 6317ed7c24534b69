#include <fmt/core.h>

#include <map>
#include <tuple>

#include "profile/document.hpp"
#include "profile/profile.hpp"

namespace launch {
namespace {

using document::quoted;

std::string list_text(const Words& words) {
  Words items;
  for (const auto& word : words) items.push_back(quoted(word));
  return "[" + join(items, ", ") + "]";
}

std::string cores_text(const Node& node) {
  std::map<std::tuple<int, int, int, int, Words>, std::vector<int>> groups;
  for (const auto& core : node.cores) {
    Words offsets;
    for (const int cpu : core.cpus) {
      if (cpu != core.cpus.front()) offsets.push_back(std::to_string(cpu - core.cpus.front()));
    }
    groups[{core.package, core.domain, core.cache, core.kind, offsets}].push_back(core.cpus.front());
  }
  std::string text =
      "# Each core is named by its first hardware thread; sibling_offsets leads to its others.\ncores = [\n";
  for (const auto& [traits, first_cpus] : groups) {
    const auto& [package, numa, cache, kind, offsets] = traits;
    text += fmt::format("  {{cpus = \"{}\", package = {}", IdSet(first_cpus).to_string(), package);
    for (const auto& domain : node.domains) {
      if (domain.id == numa) text += fmt::format(", numa = {}, numa_memory_mib = {}", numa, domain.memory_mib);
    }
    if (cache >= 0) text += fmt::format(", l3 = {}", cache);
    if (kind > 0) text += fmt::format(", kind = {}", kind);
    if (!offsets.empty()) text += fmt::format(", sibling_offsets = [{}]", join(offsets, ", "));
    text += "},\n";
  }
  return text + "]\n";
}

}  // namespace

std::string node_text(const Node& node) {
  const IdSet cpus = cpus_of(node);
  std::string text = "measured_memory = true # The figures are the hardware's, so Legate is given half.\n";
  if (node.memory_limit_mib > 0)
    text += fmt::format("memory_limit_mib = {} # The job's cgroup.\n", node.memory_limit_mib);
  text += cores_text(node);
  if (!node.gpus.empty()) {
    const Gpu& first = node.gpus.front();
    text += fmt::format("gpu_vendor = \"{}\"\ngpu_memory_mib = {} # 0 is unknown.\n",
                        gpu_vendor_names().at(static_cast<std::size_t>(first.vendor)), first.memory_mib);
    if (first.tiles > 1) text += fmt::format("gpu_tiles = {}\n", first.tiles);
    text += "# id goes into the GPU mask; near is the CPUs next to the GPU, if they are known.\ngpus = [\n";
    for (const auto& gpu : node.gpus) {
      text += fmt::format("  {{id = {}, pci = {}, near = \"{}\", pcie_path = {}}},\n", quoted(gpu.id), quoted(gpu.pci),
                          (gpu.near & cpus).to_string(), quoted(gpu.pcie_path));
    }
    text += "]\n";
  }
  if (!node.nics.empty()) {
    text += fmt::format("fabric = \"{}\"\nnics = [\n",
                        fabric_names().at(static_cast<std::size_t>(node.nics.front().fabric)));
    for (const auto& nic : node.nics)
      text += fmt::format("  {{name = {}, near = \"{}\", pcie_path = {}}},\n", quoted(nic.name),
                          (nic.near & cpus).to_string(), quoted(nic.pcie_path));
    text += "]\n";
  }
  return text;
}

std::string site_text(const Machine& machine, const NodeType& type) {
  std::string text =
      "# Written by launch platform capture. Save it as ~/.config/launch/platforms/NAME.toml; the file's name is the\n"
      "# platform's. docs/machines.md explains every key.\nschema = 1\n";
  text += fmt::format("description = {}\nscheduler = {}\n", quoted(machine.description),
                      quoted(machine.scheduler.empty() ? "none" : machine.scheduler));
  const DetectionRule& rule = machine.detection.at(0);
  text += "# Check that this fits every login node, and no other machine of yours.\n";
  text += fmt::format("detect = [{{host = {}{}}}]\n", quoted(rule.host),
                      rule.domain.empty() ? "" : ", domain = " + quoted(rule.domain));

  const SiteRules& rules = machine.rules;
  text += fmt::format("\n[site]\nneeds_account = {}\nwhole_nodes_only = {}\nschedules_memory = {}\n",
                      rules.needs_account, rules.whole_nodes_only, rules.schedules_memory == true);
  if (rules.gres_only == true) text += "gres_only = true\n";
  if (rules.queue_is_qos) text += "queue_is_qos = true\n";
  if (rules.max_array_index > 0) text += fmt::format("max_array_index = {}\n", rules.max_array_index);
  for (const auto& [key, words] :
       {std::pair{"account_flags", &rules.account_flags}, std::pair{"submit_args", &rules.submit_args},
        std::pair{"starter_args", &rules.starter_args}}) {
    if (!words->empty()) text += fmt::format("{} = {}\n", key, list_text(*words));
  }
  if (!machine.queues.empty()) text += "\n[queues] # A limit of 0 is none.\n";
  for (const auto& queue : machine.queues) {
    text += fmt::format("{} = {{partition = {}, qos = {}, min_nodes = {}, max_nodes = {}, max_minutes = {}}}\n",
                        quoted(queue.name), quoted(queue.partition), quoted(queue.qos), queue.min_nodes,
                        queue.max_nodes, queue.max_minutes);
  }
  text += "\n[node_types.compute]\n";
  for (const auto& [key, value] : {std::pair{"queue", &type.queue}, std::pair{"constraint", &type.constraint},
                                   std::pair{"gpu_type", &type.gpu_type}}) {
    if (!value->empty()) text += fmt::format("{} = {}\n", key, quoted(*value));
  }
  if (type.knowledge == Knowledge::counted)
    text += fmt::format("scheduler_cpus_per_core = {} # What -c counts.\n", type.threads_per_core);
  return text;
}

}  // namespace launch
