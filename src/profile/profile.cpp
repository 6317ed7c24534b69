#include "profile/profile.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "adapters/scheduler/scheduler.hpp"
#include "base/units.hpp"
#include "profile/node_type.hpp"

namespace launch {
namespace {

using document::Reader;
using document::Value;

/// The profile's keys, over those of the built-in profile that it extends.
Value load(std::string_view text, const std::string& name, const std::string& origin) {
  Value root = document::parse(text, origin);
  document::check_schema(root);
  const Value* extends = root.find("extends");
  if (extends == nullptr) return root;
  document::expect_kind(*extends, Value::Kind::text);
  Words names;
  for (const auto& profile : built_in_profiles()) {
    names.emplace_back(profile.name);
    if (profile.name != lower_case(trim(extends->text))) continue;
    Value base = load(profile.text, names.back(), "built-in " + names.back());
    // Only a replacement inherits the rules. Two profiles would otherwise answer to one machine.
    if (name != profile.name) std::erase_if(base.items, [](const Value& item) { return item.key == "detect"; });
    document::merge(base, root);
    return base;
  }
  throw Error(fmt::format("{}: no built-in profile is called {}", extends->origin, in_quotes(extends->text)),
              suggest(extends->text, names));
}

std::vector<DetectionRule> read_detection(Reader& profile) {
  std::vector<DetectionRule> rules;
  for (const auto& table : profile.items("detect", Value::Kind::array)) {
    Reader rule(table);
    rules.push_back(
        {rule.text("host"), rule.text("not_host"), rule.text("domain"), rule.text("variable"), rule.text("file")});
    rule.finish();
    if (describe(rules.back()).empty()) {
      throw Error(table.origin + ": this detection rule would match every machine",
                  "give it a host, domain, variable or file");
    }
  }
  return rules;
}

SiteRules read_rules(const Value& table) {
  Reader reader(table);
  const auto said = [&](const char* key) {
    const bool value = reader.flag(key);
    return table.find(key) == nullptr ? std::nullopt : std::optional(value);
  };
  SiteRules rules{.needs_account = reader.flag("needs_account"),
                  .account_flags = reader.texts("account_flags"),
                  .queue_is_qos = reader.flag("queue_is_qos"),
                  .interactive_queue = reader.text("interactive_queue"),
                  .shared_queue = reader.text("shared_queue"),
                  .whole_nodes_only = reader.flag("whole_nodes_only"),
                  .script_on_stdin = reader.flag("script_on_stdin"),
                  .schedules_memory = said("schedules_memory"),
                  .gres_only = said("gres_only"),
                  .submit_args = reader.texts("submit_args"),
                  .environment_by_file = reader.flag("environment_by_file"),
                  .starter_args = reader.texts("starter_args"),
                  .step_env = reader.texts("step_env"),
                  .step_unset = reader.texts("step_unset"),
                  .read_only_paths = reader.texts("read_only_paths"),
                  .min_poll_seconds = reader.number("min_poll_seconds"),
                  .max_array_index = reader.number("max_array_index"),
                  .broadcast_nodes = reader.number("broadcast_nodes")};
  for (const auto& item : reader.items("conditional_args", Value::Kind::array)) {
    Reader condition(item);
    rules.conditional_args.push_back({condition.text("variable"), condition.text("unless"), condition.texts("args")});
    condition.finish();
    condition.require("variable");
  }
  reader.finish();
  return rules;
}

Queue read_queue(const Value& table, bool is_qos) {
  Reader reader(table);
  Queue queue{.name = table.key,
              .partition = reader.text("partition", is_qos ? "" : table.key),
              .qos = reader.text("qos", is_qos ? table.key : ""),
              .min_nodes = reader.number("min_nodes"),
              .max_nodes = reader.number("max_nodes"),
              .min_minutes = reader.number("min_minutes"),
              .max_minutes = reader.number("max_minutes"),
              .larger = reader.text("larger"),
              .node_type = lower_case(reader.text("node_type")),
              .is_undescribed = reader.flag("undescribed"),
              .is_shared = reader.flag("shared"),
              .cpus_per_gpu = reader.number("cpus_per_gpu"),
              .memory_mib_per_gpu = reader.number("memory_mib_per_gpu")};
  for (const auto& item : reader.items("time_limits", Value::Kind::array)) {
    Reader limit(item);
    queue.time_limits.push_back({limit.number("max_nodes"), limit.number("max_minutes")});
    limit.finish();
  }
  // These two give one such limit. A profile that extends another may set just one of them.
  TimeLimit small = queue.time_limits.empty() ? TimeLimit{} : queue.time_limits.front();
  small = {reader.number("small_nodes", small.max_nodes), reader.number("small_max_minutes", small.max_minutes)};
  if (table.find("small_nodes") != nullptr || table.find("small_max_minutes") != nullptr) queue.time_limits = {small};
  reader.finish();
  return queue;
}

std::vector<NodeType> read_node_types(std::vector<Value> tables) {
  std::vector<NodeType> types;
  Words earlier;
  for (auto& table : tables) {
    Reader reader(table);
    if (table.find("like") != nullptr) {
      Value merged =
          tables[reader.converted("like", [&](const std::string& name) { return parse_choice(name, earlier); })];
      document::merge(merged, table);
      table.items = std::move(merged.items);
    }
    types.push_back(read_node_type(table));
    earlier.push_back(types.back().name);
  }
  return types;
}

void check_references(const Machine& machine) {
  Words types, queues;
  for (const auto& type : machine.node_types) types.push_back(type.name);
  for (const auto& queue : machine.queues) queues.push_back(queue.name);
  const auto check = [&](const std::string& key, const std::string& name, const Words& names) {
    if (!name.empty())
      from_origin(fmt::format("{}: {}", machine.origin, key), [&] { return parse_choice(name, names); });
  };
  for (const auto& type : machine.node_types) check("node_types." + type.name + ".larger", type.larger, types);
  for (const auto& queue : machine.queues) {
    check("queues." + queue.name + ".larger", queue.larger, queues);
    check("queues." + queue.name + ".node_type", queue.node_type, types);
  }
}

}  // namespace

Machine parse_profile(std::string_view text, const std::string& name, const std::string& origin) {
  const Value root = load(text, name, origin);
  Reader reader(root);
  reader.number("schema");
  reader.text("extends");
  const auto scheduler = [](const std::string& word) {
    Words names = {"none"};
    append(names, scheduler_names());
    const int choice = parse_choice(word, names);
    return choice == 0 ? std::string() : names[choice];
  };
  Machine machine{.name = name,
                  .description = reader.text("description"),
                  .origin = origin,
                  .retired = reader.flag("retired"),
                  .sources = reader.texts("sources"),
                  .unverified = reader.texts("unverified"),
                  .detection = read_detection(reader),
                  .scheduler = reader.converted("scheduler", scheduler, "none")};
  if (const Value* site = reader.get("site", Value::Kind::table)) machine.rules = read_rules(*site);
  for (const auto& table : reader.items("queues", Value::Kind::table)) {
    machine.queues.push_back(read_queue(table, machine.rules.queue_is_qos));
  }
  for (const auto& setting : reader.items("settings", Value::Kind::table)) {
    machine.settings.push_back(document::setting_of(setting));
  }
  if (const Value* table = reader.get("legate", Value::Kind::table)) {
    Reader legate(*table);
    machine.legate_launcher = legate.text("launcher");
    machine.legate_env = legate.texts("env");
    legate.finish();
  }
  const auto& node_types = reader.items("node_types", Value::Kind::table);
  reader.finish();
  // Leaving it out by mistake would run jobs on a login node.
  reader.require("scheduler");
  machine.node_types = read_node_types(node_types);
  check_references(machine);
  return machine;
}

std::vector<DetectionRule> parse_detection_rules(std::string_view text, const std::string& name,
                                                 const std::string& origin) {
  // Every launch reads every built-in profile's rules, which take one line.
  if (const auto line = text.find("\ndetect = "); origin == "built in" && line != std::string_view::npos)
    text = text.substr(line, text.find('\n', line + 1) - line);
  const Value root = load(text, name, origin);
  Reader reader(root);
  return read_detection(reader);
}

}  // namespace launch
