#include "adapters/scheduler/scheduler.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <csignal>

#include "base/error.hpp"

namespace launch {

namespace {

/// Whether `phrase` stands in `text` by itself, and not as a part of a longer word or of an option's name.
bool has_words(const std::string& text, const std::string& phrase) {
  const auto joins = [&](std::size_t at) {
    return at < text.size() &&
           (std::isalnum(static_cast<unsigned char>(text[at])) != 0 || text[at] == '_' || text[at] == '-');
  };
  for (auto at = text.find(phrase); at != std::string::npos; at = text.find(phrase, at + 1)) {
    if ((at == 0 || !joins(at - 1)) && !joins(at + phrase.size())) return true;
  }
  return false;
}

}  // namespace

std::string Scheduler::own_id(const Environment& environment) const {
  for (const auto& name : traits.job_id_variables) {
    if (std::string id = value_of(environment, name); !id.empty()) return id;
  }
  return "";
}

Wishes Scheduler::wishes(const JobRequest& request, const SiteRules& rules, const Environment& environment) const {
  Words arguments = rules.submit_args;
  append(arguments, request.asks.scheduler_args);
  return parse_wishes(arguments, environment, request.where.interactive);
}

Command Scheduler::own_verdict_query(const Environment& environment) const {
  if (const VerdictQuery* special = verdicts()) {
    return special->verdict_query(environment);
  }
  return query({{own_id(environment)}});
}

std::optional<JobReport> Scheduler::parse_own_verdict(const Reply& reply, const Environment& environment) const {
  if (const VerdictQuery* special = verdicts()) {
    return special->parse_verdict(reply, environment);
  }
  return own_report(parse_query(reply).value_or(JobReports{}), environment);
}

std::optional<JobReport> Scheduler::own_report(const JobReports& reports, const Environment& environment) const {
  for (const auto& report : reports) {
    const bool is_our_task = report.tasks.empty() || report.tasks == value_of(environment, traits.task_index_variable);
    if (spells_id(own_id(environment), report.id) && is_our_task) return report;
  }
  return std::nullopt;
}

const std::vector<const Scheduler*>& all_schedulers() {
  static const std::vector<const Scheduler*> schedulers = {
#define LAUNCH_SCHEDULER(function) &function(),
#include "adapters/scheduler/schedulers.def"
#undef LAUNCH_SCHEDULER
  };
  return schedulers;
}

Words scheduler_names() {
  Words names;
  for (const Scheduler* scheduler : all_schedulers()) names.emplace_back(scheduler->traits.name);
  return names;
}

const Scheduler* scheduler_or_none(std::string_view name) { return name.empty() ? nullptr : &scheduler_named(name); }

const Scheduler& scheduler_named(std::string_view name) {
  for (const Scheduler* scheduler : all_schedulers()) {
    if (scheduler->traits.name == name) return *scheduler;
  }
  throw Error(fmt::format("unknown scheduler {}", in_quotes(name)), "upgrade launch", exit_status::failed);
}

bool Scheduler::is_outage(const Reply& reply) const {
  static const Words phrases = {"timed out",
                                "timeout",
                                "unable to contact",
                                "to connect",
                                "cannot connect",
                                "not connect",
                                "connect failure",
                                "connection",
                                "connecting",
                                "not responding",
                                "zero bytes",
                                "communication failure",
                                "communication error",
                                "communication connection",
                                "is down",
                                "try again",
                                "temporarily",
                                "did not answer",
                                "unexpected message"};
  // Where the command gives its own reason, the lines before it are the site's, and may have any words.
  const auto reason = reply.errors.rfind("submission failed:");
  const std::string said = lower_case(reply.errors.substr(reason == std::string::npos ? 0 : reason));
  // Other high statuses say nothing: PBS exits with its error numbers.
  const bool was_killed = reply.was_killed || reply.status == exit_status::time_limit ||
                          reply.status == exit_status::signal_base + SIGHUP || reply.status == exit_status::cancelled ||
                          reply.status == exit_status::signal_base + SIGINT ||
                          reply.status == exit_status::signal_base + SIGKILL;
  return was_killed ||
         std::any_of(phrases.begin(), phrases.end(), [&](const auto& phrase) { return has_words(said, phrase); });
}

std::string run_file(const Submission& submission, const char* name, Command& command) {
  const std::string& directory = submission.run_directory;
  if (shell_word(directory) == directory && directory.find_first_of("%:,") == std::string::npos)
    return directory + "/" + name;
  command.directory = directory;
  return std::string("./") + name;
}

}  // namespace launch
