#include "site/queries.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "base/hosts.hpp"
#include "sys/host.hpp"
#include "sys/process.hpp"

namespace launch {
namespace {

/// Whether the output speaks of a job, and yet gave no report at all: a site's own command ignored our format.
bool is_unreadable(const Reply& reply, const JobReports& reports, const std::vector<JobId>& jobs) {
  if (!reports.empty() || reply.status != 0) return false;
  const Words words = split_on_space(replace_all(reply.output, "|", " "));
  return std::any_of(jobs.begin(), jobs.end(), [&](const JobId& job) { return contains(words, job.id); });
}

Answer first_answer(const Scheduler& scheduler, const std::vector<Command>& forms, const std::vector<JobId>& jobs,
                    const std::function<std::optional<JobReports>(const Reply&)>& parse) {
  Answer answer;
  for (const auto& command : forms) {
    const Reply reply = tell_scheduler(scheduler, command);
    answer.reports = parse(reply);
    if (answer.reports && !is_unreadable(reply, *answer.reports, jobs)) break;
    answer.reports.reset();
    answer.is_outage = scheduler.is_outage(reply);
    if (answer.is_outage || (answer.complaint.empty() && !scheduler.is_routine_refusal(reply)))
      answer.complaint = complaint_of(command, reply);
    if (answer.is_outage) break;
  }
  return answer;
}

}  // namespace

Answer ask_scheduler(const Scheduler& scheduler, const std::vector<JobId>& jobs) {
  if (!jobs.empty() && !jobs[0].cluster.empty() && !scheduler.traits.reaches_other_clusters) return {};
  std::vector<Command> forms = scheduler.plainer_queries(jobs);
  forms.insert(forms.begin(), scheduler.query(jobs));
  return first_answer(scheduler, forms, jobs, [&](const Reply& reply) { return scheduler.parse_query(reply); });
}

Answer ask_accounting(const Scheduler& scheduler, const JobId& job) {
  const Accounting* accounting = scheduler.accounting();
  if (accounting == nullptr) return {};
  return first_answer(scheduler, accounting->history(job), {job},
                      [&](const Reply& reply) { return accounting->parse_history(reply); });
}

std::vector<JobPlace> ask_for_places(const Scheduler& scheduler, const JobId& job, bool may_have_ended) {
  std::vector<JobPlace> places;
  const NodeAccess* access = scheduler.node_access();
  for (const Command& query : access != nullptr ? access->places_queries(job) : std::vector<Command>{}) {
    for (const std::string& line : split(tell_scheduler(scheduler, query).output, '\n')) {
      const Words fields = split(line, '|');
      if (fields.size() != 3) continue;
      const std::string task = split(fields[0], '_').back();
      JobPlace& place = places.emplace_back(JobPlace{decimal(task) ? task : "", fields[1]});
      // sacct writes "None assigned".
      if (fields[2].empty() || contains(fields[2], " ")) continue;
      for (const Host& host : parse_host_list(fields[2])) place.hosts.push_back(host.name);
    }
    if (!may_have_ended) break;
  }
  return places;
}

Reply tell_scheduler(const Scheduler& scheduler, const Command& command) {
  constexpr double patience_seconds = 30;
  return sys::capture(as_client(scheduler.addressed(command, sys::current_environment())), patience_seconds);
}

std::string complaint_of(const Command& command, const Reply& reply) {
  constexpr std::size_t longest = 300;
  const std::string& name = command.argv.at(0);
  if (reply.status == 0 && trim(reply.errors).empty()) return name + " printed something that launch cannot read";
  const std::string said =
      join(split_on_space(trim(reply.errors).empty() ? reply.output : reply.errors), " ").substr(0, longest);
  if (said.empty()) return fmt::format("{} exited with status {}", name, reply.status);
  return said.starts_with(name) ? said : fmt::format("{}: {}", name, said);
}

bool has_other_job_in(const Scheduler& scheduler, const JobId& own, const std::string& directory) {
  if (const std::optional<Command> query = scheduler.directories_query(own)) {
    const Words lines = split(tell_scheduler(scheduler, *query).output, '\n');
    const auto is_there = [&](const std::string& line) {
      return !line.starts_with(own.id + " ") && contains(line, directory);
    };
    return std::any_of(lines.begin(), lines.end(), is_there);
  }
  const JobReports reports = ask_scheduler(scheduler, {}).reports.value_or(JobReports{});
  return std::any_of(reports.begin(), reports.end(), [&](const JobReport& report) {
    return report.id != own.id && !is_final(report.state) && contains(report.paths, directory);
  });
}

Command as_client(Command command) {
  command.ignores_sigpipe = true;
  return command;
}

}  // namespace launch
