#pragma once

#include <functional>
#include <optional>

#include "drive/input_replay.hpp"
#include "drive/nodes/node_watch.hpp"
#include "drive/step_command.hpp"
#include "drive/step_reports.hpp"
#include "drive/step_source.hpp"
#include "drive/steps.hpp"

namespace launch {

/// Starts the ranks of a step, collects their reports and has them judged.
class StepRunner {
 public:
  /// `record` takes lines for the status file.
  StepRunner(const StepContext& context, const AttemptLink& link, std::function<void(const std::string&)> record);

  /// What goes in the blanks that are the same for all steps.
  const Blanks& blanks() const { return start_.blanks; }
  BinaryBroadcast& broadcast() { return broadcast_; }

  bool has_piped_input() const;

  /// Nothing where the ranks have shown their MPI, and are to start again in a better way.
  std::optional<StepEnd> run(int number, StepSource& source);

 private:
  /// All that one start has told.
  struct Evidence {
    StepEnding ending;
    Tally tally;
    std::optional<JobReport> verdict;
  };

  const StepLayout& layout() const { return job_.layouts[job_.steps[start_.number].layout]; }
  std::string reports_path() const;
  void choose_hosts();
  Evidence start_and_collect(StepSource& source, NodeWatch& nodes);
  void watch_nodes(StepProcesses& processes, StepSource& source, std::optional<ReportDirectory>& files,
                   NodeWatch& nodes) const;
  void watch_over(StepProcesses& processes, StepSource& source, std::optional<ReportDirectory>& files,
                  StepUsage& usage);
  StepEnding run_attached(const StepProcesses& processes);
  bool may_have_missed_a_signal() const;
  std::optional<JobReport> ask_for_verdict() const;
  bool may_need_replay() const;
  bool starts_again(const Evidence& evidence);
  void tell_worker_of_signal(const Tally& tally) const;

  const StepContext& context_;
  const Job& job_;
  const AttemptLink& link_;
  std::function<void(const std::string&)> record_;
  StepStart start_;
  bool was_input_empty_;
  std::optional<InputReplay> replay_;
  StartChoice choice_;
  BinaryBroadcast broadcast_;
  std::optional<RollCall> roll_call_;
};

}  // namespace launch
