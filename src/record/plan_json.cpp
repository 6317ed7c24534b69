#include "record/plan_json.hpp"

#include "model/job_request.hpp"
#include "record/json.hpp"

namespace launch {
namespace {

Blanks shown_blanks() { return {std::string(value_token), "%%STEP%%", "%%DEADLINE%%"}; }

Json ids_json(const IdSet& ids) { return std::vector<int>(ids.begin(), ids.end()); }

Json view_json(const PlanView& view) {
  Json ranks = Json::array();
  for (int i = 0; i < size_of(view.plan->ranks); ++i) {
    const RankPlan& rank = view.plan->ranks[i];
    Json gpus = Json::array();
    for (const auto& gpu : rank.gpus)
      gpus.push_back({{"id", gpu.id}, {"pci", gpu.pci.empty() ? Json() : Json(gpu.pci)}});
    ranks.push_back({{"local_rank", i},
                     {"cpus", ids_json(rank.cpus)},
                     {"cores", rank.cores},
                     {"numa", ids_json(rank.numa)},
                     {"memory_mib", rank.memory_mib},
                     {"gpus", std::move(gpus)},
                     {"nics", rank.nics},
                     {"env", view.variables[i]}});
  }
  Json json = {{"schema", 1},
               {"platform", view.platform},
               {"node_type", view.node_type},
               {"nodes", view.nodes},
               {"ranks_per_node", view.plan->ranks.size()},
               {"total_ranks", view.total_ranks},
               {"estimate", view.estimate},
               {"ranks", std::move(ranks)},
               {"hosts", view.hosts},
               {"idle", {{"cores", view.plan->idle_cores}, {"gpus", view.plan->idle_gpus}}},
               {"notes", view.notes}};
  for (const auto& part : view.parts) json["parts"].push_back(view_json(part));
  return json;
}

Json holdings_json(const Holdings& holdings) {
  return {{"cpus", holdings.cpus}, {"memory", holdings.memory}, {"gpus", holdings.gpus}, {"nics", holdings.nics}};
}

}  // namespace

std::string plan_json(const PlanView& view) { return json_text(view_json(view)); }

Command shown_command(const Job& job, const Step& step) {
  const StepLayout& layout = job.layouts[step.layout];
  const Words words = layout.has_ranks ? step_words(layout, layout.starts.front(), step) : step.programs.front().argv;
  return {shown_blanks().fill(words), {step.env, {}}};
}

std::string dry_run_json(std::string_view runtime, const PlanView& view, const Composition& composition,
                         const Environment& inherited) {
  const Job& job = composition.job;
  Environment common = job.variables.defaults;
  for (auto& [name, value] : common) {
    if (inherited.contains(name)) value = value_of(inherited, name);
  }
  for (const auto& [name, value] : job.variables.exports) common[name] = shown_blanks().fill(value);
  Json steps = Json::array();
  for (const auto& step : job.steps) {
    const Command command = shown_command(job, step);
    Environment variables = common;
    command.env.apply_to(variables);
    steps.push_back({{"argv", command.argv}, {"env", variables}});
  }
  const Command& submit = composition.submit;
  return json_text({{"schema", 1},
                    {"runtime", runtime},
                    {"plan", view_json(view)},
                    {"submit", submit.argv},
                    {"submit_directory", submit.directory.empty() ? Json() : Json(submit.directory)},
                    {"submit_input", submit.input_file.empty() ? Json() : Json(submit.input_file)},
                    {"script", composition.script},
                    {"files", composition.files},
                    {"steps", std::move(steps)}});
}

std::string check_json(const CheckResult& result) {
  Json groups = Json::array();
  for (const auto& group : result.groups) {
    Json ranks = Json::array();
    for (const auto& rank : group.ranks) {
      ranks.push_back({{"local_rank", rank.local_rank},
                       {"ok", rank.planned == rank.found},
                       {"planned", holdings_json(rank.planned)},
                       {"found", holdings_json(rank.found)}});
    }
    groups.push_back(
        {{"hosts", group.hosts}, {"settled_on_node", group.differs_from_submission}, {"ranks", std::move(ranks)}});
  }
  return json_text({{"schema", 1},
                    {"ok", result.problems.empty()},
                    {"expected_ranks", result.expected_ranks},
                    {"reported_ranks", result.reported_ranks},
                    {"groups", std::move(groups)},
                    {"problems", result.problems}});
}

}  // namespace launch
