#include "record/record.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/units.hpp"
#include "record/json.hpp"

namespace launch {
namespace {

using namespace std::string_literals;
// `list` reads every record, so they are read into a sorted object. An ordered one is searched key by key, and copies
// its members whenever it grows.
using Stored = nlohmann::json;

Json bad_nodes_json(const std::vector<BadNode>& nodes) {
  Json json = Json::array();
  for (const BadNode& node : nodes) {
    json.push_back({{"host", node.host},
                    {"reason", node.reason},
                    {"time", node.time},
                    {"blamed", node.is_blamed},
                    {"wasted_tries", node.wasted_tries},
                    {"cost", node.cost}});
  }
  return json;
}

std::vector<BadNode> bad_nodes_from(const Stored& outcome) {
  std::vector<BadNode> nodes;
  const auto stored = outcome.find("bad_nodes"s);
  if (stored == outcome.end()) return nodes;
  for (const Stored& node : *stored) {
    nodes.push_back({node.at("host"s), node.at("time"s), node.at("blamed"s), node.at("wasted_tries"s),
                     node.at("reason"s), node.at("cost"s)});
  }
  return nodes;
}

Json outcome_json(const Outcome& outcome) {
  Json json = {{"state", name_of(outcome.state)},
               {"status", outcome.status},
               {"detail", outcome.detail},
               {"elapsed_seconds", outcome.usage.elapsed_seconds},
               {"cpu_seconds", outcome.usage.cpu_seconds},
               {"peak_memory_kib", outcome.usage.peak_memory_kib},
               {"remote_cpu_seconds", outcome.remote_cpu_seconds},
               {"accounted", outcome.is_accounted}};
  if (!outcome.bad_nodes.empty()) json["bad_nodes"] = bad_nodes_json(outcome.bad_nodes);
  return json;
}

Outcome outcome_from(const Stored& json) {
  return {state_named(json.at("state"s).get<std::string>()),
          json.at("status"s),
          json.value("detail"s, ""),
          {json.value("elapsed_seconds"s, 0.0), json.value("cpu_seconds"s, 0.0),
           json.value("peak_memory_kib"s, std::int64_t{0})},
          json.value("remote_cpu_seconds"s, 0.0),
          json.value("accounted"s, false),
          bad_nodes_from(json)};
}

TaskArray array_from(const std::string& text) { return text.empty() ? TaskArray{} : TaskArray::parse(text); }

/// Releases up to 0.2.0 did not store the kind, and had just these.
const char* work_of_unnamed(const Record& record) {
  if (record.task_count > 0) return "farm";
  if (!record.array.empty()) return "array";
  if (record.spec.starts_with("tune")) return "tune";
  const bool has_one_plain_step = record.step_values.empty() || record.step_values == Words{""};
  return has_one_plain_step ? "once" : "series";
}

/// JSON cannot hold a path that is not UTF-8, and the run must still be found.
void add_path_bytes(Json& json, const char* key, const std::string& path) {
  if (!path.empty() && Json::parse(json_text(path)) != path)
    json[key] = std::vector<unsigned char>(path.begin(), path.end());
}

void read_path_bytes(const Stored& json, const char* key, std::string& path) {
  if (!json.contains(key)) return;
  const std::vector<unsigned char> bytes = json.at(key);
  path.assign(bytes.begin(), bytes.end());
}

Record record_from(const Stored& json) {
  const Stored& owner = json.at("owner"s);
  Record record{
      .key = json.at("key"s),
      .directory = json.at("directory"s),
      .working_directory = json.value("working_directory"s, ""),
      .snapshot = json.value("snapshot"s, ""),
      .keep_files = static_cast<KeepFiles>(parse_choice(json.value("keep_files"s, "always"), names_of(KeepFiles{}))),
      .files = json.value("files"s, Words{}),
      .created = json.at("created"s),
      .name = json.at("name"s),
      .platform = json.at("platform"s),
      .spec = json.at("spec"s),
      .program = json.at("program"s),
      .scheduler = json.at("scheduler"s),
      .batch = json.at("batch"s),
      .job = {json.at("id"s), json.at("cluster"s), json.at("token"s)},
      .submitted_on = json.value("submitted_on"s, ""),
      .allocation = json.at("allocation"s),
      .outer_directory = json.value("outer_directory"s, ""),
      .owner = {owner.at("host"s), owner.at("boot"s), owner.at("pid"s), owner.at("start_ticks"s)},
      .step_values = json.at("steps"s),
      .array = array_from(json.at("array"s)),
      .task_count = json.value("task_count"s, 0),
      .attempts = json.at("attempts"s),
      .minutes = json.value("minutes"s, 0),
      .cores = json.at("cores"s),
      .min_poll_seconds = json.at("min_poll_seconds"s)};
  record.work = json.value("work"s, "");
  if (record.work.empty()) record.work = work_of_unnamed(record);
  if (record.batch) scheduler_named(record.scheduler);
  read_path_bytes(json, "directory_bytes", record.directory);
  read_path_bytes(json, "snapshot_bytes", record.snapshot);
  if (!json.at("outcome"s).is_null()) record.outcome = outcome_from(json.at("outcome"s));
  for (const auto& group : json.at("tasks"s)) {
    record.task_groups.push_back(
        {outcome_from(group), TaskArray::parse(group.at("tasks"s).get<std::string>()).indices()});
  }
  return record;
}

Json run_json(const RunView& view) {
  const Record& record = view.record;
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  const Usage usage = view.outcome ? view.outcome->usage : Usage{};
  const auto share = cpu_share(usage, record.cores);
  Json json = {{"id", or_null(record.job.id)},
               {"name", record.name},
               {"platform", record.platform},
               {"scheduler", or_null(record.scheduler)},
               {"spec", record.spec},
               {"program", record.program},
               {"directory", record.directory},
               {"created", record.created},
               {"state", name_of(view.state)},
               {"status", view.outcome ? Json(view.outcome->status) : Json()},
               {"detail", or_null(view.outcome ? view.outcome->detail : view.reason)},
               {"expected_start", or_null(view.expected_start)},
               {"elapsed_seconds", usage.elapsed_seconds > 0 ? Json(usage.elapsed_seconds) : Json()},
               {"cpu_share", share ? Json(*share) : Json()},
               {"peak_memory_mib", usage.peak_memory_kib > 0 ? Json((usage.peak_memory_kib + 1023) / 1024) : Json()}};
  if (!view.host.empty()) json["host"] = view.host;
  for (const auto& [outcome, tasks] : view.task_groups) {
    const bool ended = is_final(outcome.state);
    json["tasks"].push_back({{"tasks", TaskArray::of(tasks).to_string()},
                             {"state", name_of(outcome.state)},
                             {"status", ended ? Json(outcome.status) : Json()}});
  }
  return json;
}

}  // namespace

std::string run_word(const Record& record) {
  return shell_word(record.job.id.empty() ? record.directory : record.job.id);
}

std::string run_name(const Record& record) {
  return (record.batch && !record.job.id.empty() ? "job " : "run ") + run_word(record);
}

std::string record_json(const Record& record) {
  const ProcessId& owner = record.owner;
  Json json = {
      {"schema", 1},
      {"key", record.key},
      {"directory", record.directory},
      {"working_directory", record.working_directory},
      {"keep_files", name_of(record.keep_files)},
      {"files", record.files},
      {"created", record.created},
      {"work", record.work},
      {"name", record.name},
      {"platform", record.platform},
      {"spec", record.spec},
      {"program", record.program},
      {"scheduler", record.scheduler},
      {"batch", record.batch},
      {"id", record.job.id},
      {"cluster", record.job.cluster},
      {"token", record.job.token},
      {"submitted_on", record.submitted_on},
      {"allocation", record.allocation},
      {"outer_directory", record.outer_directory},
      {"owner", {{"host", owner.host}, {"boot", owner.boot}, {"pid", owner.pid}, {"start_ticks", owner.start_ticks}}},
      {"steps", record.step_values},
      {"array", record.array.to_string()},
      {"task_count", record.task_count},
      {"attempts", record.attempts},
      {"minutes", record.minutes},
      {"cores", record.cores},
      {"min_poll_seconds", record.min_poll_seconds},
      {"outcome", record.outcome ? outcome_json(*record.outcome) : Json()},
      {"tasks", Json::array()}};
  for (const auto& [outcome, tasks] : record.task_groups) {
    json["tasks"].push_back(outcome_json(outcome));
    json["tasks"].back()["tasks"] = TaskArray::of(tasks).to_string();
  }
  if (!record.snapshot.empty()) json["snapshot"] = record.snapshot;
  add_path_bytes(json, "directory_bytes", record.directory);
  add_path_bytes(json, "snapshot_bytes", record.snapshot);
  return json_text(json);
}

Record parse_record(std::string_view text, const std::string& origin) {
  try {
    const Stored json = Stored::parse(text);
    if (json.at("schema") != 1) throw Error("it was written by a later launch", "upgrade launch", exit_status::failed);
    return record_from(json);
  } catch (const Json::exception&) {
    throw Error(fmt::format("the record {} is damaged", origin), "remove it; no other run is affected",
                exit_status::failed);
  } catch (const Error& error) {
    throw Error(fmt::format("the record {} cannot be read: {}", origin, error.what()), error.way_out(),
                exit_status::failed);
  }
}

Json status_document(const RunView& view, const RunFacts& facts) {
  Json json = {{"schema", 1}};
  json.update(run_json(view));
  json["attempt"] = view.status_file.attempts + view.status_file.restarts;
  json["bad_nodes"] = bad_nodes_json(view.bad_nodes());
  const auto known = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  const auto& recipe = facts.recipe;
  json["command"] = known(facts.command);
  json["working_directory"] = known(view.record.working_directory);
  json["snapshot"] = known(view.record.snapshot);
  json["nodes"] = known(facts.nodes);
  json["last_output"] = facts.last_output > 0 ? Json(facts.last_output) : Json();
  json["git"] = facts.revision ? Json{{"commit", facts.revision->commit}, {"dirty", facts.revision->is_dirty}} : Json();
  json["submit"] = recipe ? Json(recipe->submit) : Json();
  json["modules"] = recipe ? Json(recipe->modules) : Json();
  json["settings"] = recipe ? Json::array() : Json();
  for (const auto& setting : recipe ? recipe->settings : std::vector<SettingText>{})
    json["settings"].push_back({{"name", setting.name}, {"values", setting.values}, {"origin", setting.origin}});
  json["steps"] = Json::array();
  for (const auto& step : view.status_file.steps) {
    const Words& values = view.record.step_values;
    const bool has_value = step.number < size_of(values) && !values[step.number].empty();
    json["steps"].push_back({{"value", has_value ? Json(values[step.number]) : Json()},
                             {"status", step.status},
                             {"seconds", step.seconds}});
  }
  return json;
}

std::string status_json(const RunView& view, const RunFacts& facts) { return json_text(status_document(view, facts)); }

std::string task_json(const TaskRow& row) {
  Json values = Json::object();
  for (const auto& [name, value] : row.values) values[name] = value;
  Json json = {{"task", row.task},
               {"values", std::move(values)},
               {"state", row.state},
               {"status", row.status ? Json(*row.status) : Json()},
               {"seconds", row.status && row.seconds >= 0 ? Json(row.seconds) : Json()},
               {"host", row.host.empty() ? Json() : Json(row.host)},
               {"peak_memory_mib", row.peak_memory_kib > 0 ? Json((row.peak_memory_kib + 1023) / 1024) : Json()},
               {"tries", row.tries}};
  if (row.is_scored) json["metric"] = row.metric ? Json(*row.metric) : Json();
  return json_line(json);
}

std::string task_counts_json(const TaskCounts& counts) {
  return json_line({{"total", counts.total},
                    {"succeeded", counts.succeeded},
                    {"failed", counts.failed},
                    {"running", counts.running},
                    {"waiting", counts.unfinished() - counts.running}});
}

std::string list_json(const std::vector<RunView>& views) {
  // Run by run, so that a long history is never held twice.
  std::string text = R"({"schema": 1, "runs": [)";
  for (const auto& view : views) text.append(&view == views.data() ? "\n" : ",\n").append(json_line(run_json(view)));
  return text + "\n]}\n";
}

std::optional<double> cpu_share(const Usage& usage, std::int64_t cores) {
  if (usage.cpu_seconds <= 0 || usage.elapsed_seconds <= 0 || cores <= 0) return std::nullopt;
  return usage.cpu_seconds / usage.elapsed_seconds / static_cast<double>(cores);
}

}  // namespace launch
