#include <fmt/core.h>

#include "base/table.hpp"
#include "base/units.hpp"
#include "cli/reporting.hpp"
#include "cli/verbs.hpp"
#include "compose/target.hpp"
#include "profile/profile.hpp"
#include "settings/settings.hpp"
#include "site/site.hpp"
#include "sys/host.hpp"
#include "sys/log.hpp"

namespace launch {
namespace {

std::string node_type_text(const NodeType& type) {
  const Node& node = type.node;
  Words parts = {fmt::format("{} x {}", count_of(size_of(node.cores), "core"),
                             count_of(node.cores.front().cpus.size(), "thread"))};
  if (type.knowledge != Knowledge::counted) parts.push_back(count_of(size_of(node.domains), "NUMA domain"));
  if (memory_mib_of(node) > 0)
    parts.push_back(memory_text(memory_mib_of(node)) + (type.measured_memory ? "" : " budget"));
  if (!node.gpus.empty()) parts.push_back(count_of(size_of(node.gpus), "GPU"));
  if (!node.nics.empty()) parts.push_back(count_of(size_of(node.nics), "NIC"));
  if (!type.reserved_cpus.empty()) parts.push_back("reserved CPUs " + compact_text(type.reserved_cpus));
  if (!type.constraint.empty()) parts.push_back("constraint " + type.constraint);
  return fmt::format("{}: {}", type.name, join(parts, ", "));
}

std::string queue_text(const Queue& queue) {
  Words parts;
  if (!queue.partition.empty() && queue.partition != queue.name) parts.push_back("partition " + queue.partition);
  if (!queue.qos.empty()) parts.push_back("QOS " + queue.qos);
  if (queue.min_nodes > 1) parts.push_back("from " + count_of(queue.min_nodes, "node"));
  if (queue.max_nodes > 0) parts.push_back("up to " + count_of(queue.max_nodes, "node"));
  if (queue.max_minutes > 0) parts.push_back("up to " + format_duration(std::int64_t{queue.max_minutes} * 60));
  return parts.empty() ? queue.name : fmt::format("{}: {}", queue.name, join(parts, ", "));
}

int show_platform(const Invocation& invocation) {
  const Request request = read_request(invocation);
  Machine machine = request.machine;
  if (machine.node_types.empty() &&
      (machine.scheduler.empty() || scheduler_named(machine.scheduler).cluster_queries() != nullptr)) {
    const Site site = gather_site(request.job, request.machine, request.environment, Purpose::plan);
    const Target target = choose_target(request.job, site);
    machine.queues = target.machine.queues;
    if (target.type.knowledge != Knowledge::guessed) machine.node_types = {target.type};
  }
  std::vector<Words> rows = {{"", ""}};
  const auto add = [&](const char* label, const auto& items, const auto& text_of) {
    for (const auto& item : items) rows.push_back({&item == items.data() ? label : "", text_of(item)});
  };
  const auto as_is = [](const std::string& text) { return text; };
  rows.push_back({"profile", machine.origin});
  rows.push_back({"scheduler", (machine.scheduler.empty() ? "none" : machine.scheduler) +
                                   (machine.rules.needs_account ? ", needs an account" : "")});
  add("detected by", machine.detection, [](const DetectionRule& rule) { return describe(rule); });
  add("node types", machine.node_types, node_type_text);
  add("queues", machine.queues, queue_text);
  add("settings", machine.settings,
      [](const SettingText& text) { return text.name + " = " + shell_words(text.values); });
  if (!machine.rules.submit_args.empty()) rows.push_back({"submitted with", shell_words(machine.rules.submit_args)});
  add("unverified", machine.unverified, as_is);
  add("sources", machine.sources, as_is);
  log::result(fmt::format("{}: {}{}\n{}", machine.name, machine.description, machine.retired ? " (retired)" : "",
                          table_text(rows, sys::output_width())));
  return 0;
}

int list_platforms() {
  std::vector<Words> rows = {{"NAME", "SCHEDULER", "DESCRIPTION"}};
  for (const auto& source : known_platforms(sys::current_environment())) {
    try {
      const Machine machine = load_platform(source);
      rows.push_back({machine.name, machine.scheduler.empty() ? "none" : machine.scheduler,
                      machine.description + (machine.retired ? " (retired)" : "") +
                          (source.is_built_in ? "" : " [" + source.origin + "]")});
    } catch (const Error& error) {
      log::warning(error.what());
    }
  }
  log::result(table_text(rows, sys::output_width()));
  return 0;
}

}  // namespace

int platform_verb(Invocation invocation, const Words& words) {
  static const Words actions = {"list", "show", "detect", "capture"};
  const std::string& action =
      actions[from_origin("launch platform", [&] { return parse_choice(words.empty() ? "list" : words[0], actions); })];
  if (size_of(words) > (action == "show" ? 2 : 1)) {
    throw Error(fmt::format("launch platform {} does not take {}", action, in_quotes(words.back())),
                action == "capture" ? "it prints the profile: add > NAME.toml" : "see launch platform --help");
  }
  if (action == "list") return list_platforms();
  if (action == "capture") {
    invocation.verb = action;
    return run_work(invocation);
  }
  if (words.size() == 2) invocation.flags.push_back({"platform", {words[1]}, "launch platform show"});
  if (action == "show") {
    // The whole machine is meant, also from inside a job.
    invocation.flags.push_back({"new-job", {"true"}, "launch platform show"});
    return show_platform(invocation);
  }
  const Request request = read_request(invocation);
  log::result(request.machine.name + "\n");
  log::note(request.platform_reason);
  return 0;
}

int show_config(const Invocation& invocation) {
  const Request request = read_request(invocation);
  std::vector<Words> rows = {{"SETTING", "VALUE", "FROM"}};
  for (const auto& setting : all_settings()) {
    const std::string name(setting.option.name);
    const auto given = request.given.find(name);
    if (given != request.given.end()) {
      for (const auto& text : given->second) rows.push_back({name, shell_words(text.values), text.origin});
    } else if (name == "platform") {
      rows.push_back({name, request.machine.name, "detected: " + request.platform_reason});
    } else {
      rows.push_back({name, setting.fallback.empty() ? "-" : std::string(setting.fallback), "default"});
    }
  }
  log::result(table_text(rows, sys::output_width()));
  return 0;
}

}  // namespace launch
