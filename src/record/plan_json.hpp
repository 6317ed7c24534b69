#pragma once

#include <string>
#include <vector>

#include "model/check.hpp"
#include "model/job.hpp"
#include "model/plan.hpp"

namespace launch {

/// A plan as `launch plan` shows it.
struct PlanView {
  std::string platform;
  std::string node_type;
  int nodes = 1;
  int total_ranks = 1;
  const Plan* plan = nullptr;
  std::vector<Environment> variables;  ///< What the wrapper would set for each local rank.
  Words hosts;
  Words notes;
  std::vector<PlanView> parts;
  bool estimate = false;  ///< Each node will settle its own numbers.
};

std::string plan_json(const PlanView& view);

/// A step's command as people are shown it, with a token such as %%VALUE%% for what only the running job knows.
Command shown_command(const Job& job, const Step& step);
/// `inherited` shows which of the job's defaults will hold.
std::string dry_run_json(std::string_view runtime, const PlanView& view, const Composition& composition,
                         const Environment& inherited);
std::string check_json(const CheckResult& result);

}  // namespace launch
