#include <fmt/core.h>

#include <csignal>

#include "base/hosts.hpp"
#include "base/table.hpp"
#include "cli/launching.hpp"
#include "cli/log.hpp"
#include "cli/reporting.hpp"
#include "cli/verbs.hpp"
#include "runs/plan_view.hpp"
#include "runs/run_directory.hpp"
#include "settings/parts.hpp"
#include "sys/host.hpp"
#include "work/probe/capture.hpp"
#include "work/probe/probe_jobs.hpp"
#include "work/tune/best.hpp"

namespace launch {
namespace {

Configuration probe_configuration(Invocation invocation, const char* name, const Words& arguments) {
  invocation.defaults = {{"job-name", {name}, "launch"}, {"time", {"5"}, "launch"}};
  if (invocation.spec != together_word) invocation.program.clear();
  Configuration config = configure(invocation);
  config.request = probe_request(config.request, arguments);
  return config;
}

std::string check_text(const CheckResult& result) {
  std::string text;
  const auto shown = [](const std::string& field) {
    return field == "-" ? "" : contains(field, "=") ? split_once(field, '=').second : field;
  };
  const auto row_of = [&](std::string rank, const char* source, const Holdings& holdings, std::string verdict) {
    return Words{std::move(rank),   source, holdings.cpus, holdings.memory, shown(holdings.gpus), shown(holdings.nics),
                 std::move(verdict)};
  };
  constexpr std::size_t most_groups = 20;
  for (std::size_t i = 0; i < std::min(result.groups.size(), most_groups); ++i) {
    const CheckedNodes& nodes = result.groups[i];
    text += fmt::format("{} ({}){}\n", fold_host_names(nodes.hosts), count_of(size_of(nodes.hosts), "node"),
                        nodes.differs_from_submission ? ", planned anew: not the node that the profile describes" : "");
    std::vector<Words> rows = {{"RANK", "", "CPUS", "MEMORY", "GPUS", "NICS", ""}};
    for (const auto& rank : nodes.ranks) {
      rows.push_back(row_of(std::to_string(rank.local_rank), "plan", rank.planned, ""));
      rows.push_back(row_of("", "fact", rank.found, rank.planned == rank.found ? "ok" : "DIFFERS"));
    }
    text += table_text(rows, sys::output_width()) + "\n";
  }
  if (result.groups.size() > most_groups)
    text += fmt::format("{} more kinds of node; --json has them all\n", result.groups.size() - most_groups);
  for (const auto& problem : result.problems) text += problem + "\n";
  return text + (result.problems.empty()
                     ? fmt::format("ok: {} bound as planned\n", count_of(result.expected_ranks, "rank"))
                     : fmt::format("FAILED: {} of {} reported\n", result.reported_ranks,
                                   count_of(result.expected_ranks, "rank")));
}

}  // namespace

int check_binding(Invocation invocation) {
  if (asks_for_best(invocation.spec)) configure_with_best(invocation);
  const Configuration config = probe_configuration(std::move(invocation), "launch-check", {});
  const Site site = site_for(config);
  const Target target = choose_target(config.request, site);
  const Layout layout = lay_out(target);
  ReportFolder folder(expectation_of(target, layout));
  std::optional<double> deadline;
  bool ran_out = false;
  RunObserver observer = terminal_observer();
  observer.take_output = [&](std::string_view bytes) {
    const std::string other = folder.add(bytes);
    if (!other.empty()) log::clear_live_line();
    sys::write_all(2, other);
  };
  observer.has_seen_enough = [&] {
    if (!deadline) deadline = sys::steady_seconds() + target.request.output.check_seconds;
    return ran_out = sys::steady_seconds() >= *deadline;
  };
  const auto followed = launch_job(target, layout, observer);
  if (!followed) return 0;
  const auto& outcome = followed->view.outcome;
  if (!outcome || (outcome->state == State::cancelled && !ran_out)) return conclude(*followed);

  log::clear_live_line();
  CheckResult result = folder.finish();
  if (result.problems.empty() || target.request.output.keep_files == KeepFiles::never) tidy_up(followed->view.record);
  if (ran_out) {
    result.problems.push_back(
        fmt::format("the probe job was ended at its --deadline of {} s", target.request.output.check_seconds));
  } else if (outcome->status != 0) {
    result.problems.push_back("the probe job " + outcome_text(*outcome));
  }
  log::result(target.request.output.json ? check_json(result) : check_text(result));
  return result.problems.empty() ? 0 : exit_status::check_failed;
}

int capture_platform(Invocation invocation) {
  invocation.spec = "1";
  invocation.flags.push_back({"no-bind", {"true"}, "launch platform capture"});
  const Configuration config = probe_configuration(std::move(invocation), "launch-capture", {"--node"});
  const Site site = site_for(config);
  const Target target = choose_target(config.request, site);
  std::string output;
  RunObserver observer = terminal_observer();
  observer.take_output = [&](std::string_view bytes) { output += bytes; };
  const auto followed = launch_job(target, lay_out(target), observer);
  if (!followed) return 0;
  if (const int status = conclude(*followed); status != 0) return status;

  const JobRequest& request = target.request;
  NodeType type = target.type;
  if (type.queue.empty()) type.queue = request.asks.queue;
  if (!request.asks.constraint.empty()) type.constraint = request.asks.constraint;
  Machine machine = target.machine;
  machine.description = "Captured from " + sys::host_name();
  machine.rules.needs_account = machine.rules.needs_account || !request.asks.account.empty();
  log::result(captured_profile(machine, type, output));
  return 0;
}

}  // namespace launch
