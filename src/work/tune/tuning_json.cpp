#include "work/tune/tuning_json.hpp"

#include "record/json.hpp"

namespace launch {
namespace {

template <typename Value>
Json value_or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json candidate_json(const Tuning& tuning, int candidate, const Standing& standing) {
  Json values = Json::object();
  for (const auto& [name, value] : tuning.candidates[candidate].values) values[name] = value;
  return {{"spec", tuning.candidates[candidate].spec()},
          {"options", placement_options(tuning, candidate)},
          {"values", values},
          {"trials", standing.trials},
          {"median", value_or_null(standing.median)},
          {"uncertainty", value_or_null(standing.uncertainty)},
          {"gain", value_or_null(standing.gain)},
          {"tied", standing.tied},
          {"reason", text_or_null(standing.reason)},
          {"command", text_or_null(standing.command)}};
}

}  // namespace

std::string tuning_status_json(const RunView& view, const RunFacts& facts, const TuningReport& report) {
  Json json = status_document(view, facts);
  const Tuning& tuning = report.tuning;
  const auto json_of = [&](std::optional<int> candidate) {
    return candidate ? candidate_json(tuning, *candidate, report.ranking.standings[*candidate]) : Json();
  };
  json["metric"] = text_or_null(tuning.metric);
  json["maximize"] = tuning.maximize;
  json["ended_by"] = tuning.end == TuningEnd::none ? Json() : Json(name_of(tuning.end));
  json["candidates"] = json["scaling"] = Json::array();
  for (int i = 0; i < size_of(tuning.candidates); ++i) json["candidates"].push_back(json_of(i));
  for (const auto& row : report.ranking.scaling) {
    json["scaling"].push_back({{"nodes", tuning.candidates[row.candidate].nodes},
                               {"best", json_of(row.candidate)},
                               {"speed_up", row.speed_up},
                               {"efficiency", row.efficiency},
                               {"node_hours", row.node_hours}});
  }
  json["fastest"] = json_of(report.ranking.fastest);
  json["cheapest"] = json_of(report.ranking.cheapest);
  return json_text(json);
}

std::string tuning_plan_json(const Tuning& tuning, const TuningCost& cost, bool is_estimate, const Words& submit) {
  Json json = {{"schema", 1},
               {"estimate", is_estimate},
               {"budget_seconds", cost.budget_seconds},
               {"most_node_hours", cost.node_hours()},
               {"submit", submit.empty() ? Json() : Json(submit)},
               {"candidates", Json::array()},
               {"fastest", Json()},
               {"cheapest", Json()}};
  for (int i = 0; i < size_of(tuning.candidates); ++i) json["candidates"].push_back(candidate_json(tuning, i, {}));
  return json_text(json);
}

}  // namespace launch
