#include "adapters/scheduler/slurm_replies.hpp"

#include <algorithm>

#include <csignal>
#include "base/error.hpp"
#include "base/units.hpp"

namespace launch {
namespace {

struct SlurmState {
  std::string_view name, code;
  State state;
};

/// By its name or its short code. Null for any other word.
const SlurmState* find_state(std::string_view word) {
  static const std::vector<SlurmState> states = {
      {"COMPLETED", "CD", State::succeeded},  {"FAILED", "F", State::failed},
      {"CANCELLED", "CA", State::cancelled},  {"TIMEOUT", "TO", State::time_limit},
      {"DEADLINE", "DL", State::time_limit},  {"OUT_OF_MEMORY", "OOM", State::out_of_memory},
      {"NODE_FAIL", "NF", State::node_lost},  {"BOOT_FAIL", "BF", State::node_lost},
      {"PREEMPTED", "PR", State::preempted},  {"REVOKED", "RV", State::cancelled},
      {"PENDING", "PD", State::pending},      {"REQUEUED", "RQ", State::pending},
      {"REQUEUE_HOLD", "RH", State::pending}, {"REQUEUE_FED", "RF", State::pending},
      {"CONFIGURING", "CF", State::pending},  {"EXPEDITING", "EX", State::pending},
      {"SPECIAL_EXIT", "SE", State::pending}, {"RESV_DEL_HOLD", "RD", State::pending},
      {"RUNNING", "R", State::running}};
  const auto found = std::find_if(states.begin(), states.end(),
                                  [&](const SlurmState& one) { return one.name == word || one.code == word; });
  return found == states.end() ? nullptr : &*found;
}

State slurm_state(const std::string& name, const std::string& reason) {
  if (reason == "DependencyNeverSatisfied") return State::not_started;
  return find_state(name) != nullptr ? find_state(name)->state : State::running;
}

/// Rows of `count` fields that start with a job id. The last field is a path, which may hold bars and line breaks.
std::vector<Words> rows_of(const std::string& output, std::size_t count) {
  std::vector<Words> rows;
  for (const auto& line : split(output, '\n')) {
    Words fields = split(line, '|');
    if (fields.size() >= count && decimal(line.substr(0, 1))) {
      for (; fields.size() > count; fields.pop_back()) fields[fields.size() - 2] += "|" + fields.back();
      rows.push_back(std::move(fields));
    } else if (!rows.empty() && !line.empty()) {
      rows.back().back() += "\n" + line;
    }
  }
  return rows;
}

/// "[D-][HH:]MM:SS[.mmm]"
double seconds_of(const std::string& text) {
  const auto [days, clock] = contains(text, "-") ? split_once(text, '-') : std::pair{std::string(), text};
  double seconds = 0;
  for (const auto& field : split(clock, ':')) seconds = seconds * 60 + fraction(field).value_or(0);
  return seconds + fraction(days).value_or(0) * 86400;
}

std::string or_blank(const std::string& text) {
  return text == "N/A" || text == "None" || text == "(null)" ? "" : text;
}

/// "CODE:SIGNAL"; or from squeue before 23.02, a wait status.
int slurm_status(const std::string& text) {
  const auto [first, second] = split_once(text, ':');
  const int number = static_cast<int>(decimal(first).value_or(0) & 0xffff);
  const bool is_pair = contains(text, ":");
  const int signal = static_cast<int>((is_pair ? decimal(second).value_or(0) : number) & 0x7f);
  return signal != 0 ? exit_status::signal_base + signal : is_pair ? number & 0xff : number >> 8;
}

/// Only those in which the script had no say.
void add_part(State state, JobReport& job) {
  if (is_final(state) && state != State::succeeded && state != State::failed) job.ended_part = state;
}

/// "SCRIPT'S/HIGHEST STEP'S/TIME USED/FIRST PART'S ID/WHEN IT SHRANK", or the first alone. Returns that id.
std::string read_exit_codes(const std::string& text, JobReport& report) {
  constexpr int out_of_memory_signal = 125;
  Words fields = split(text, '/');
  fields.resize(5);
  report.status = slurm_status(fields[0]);
  // Slurm gives its own error's number as a signal, as where it could not open the output file.
  if (report.reason == "JobLaunchFailure" && report.status > exit_status::signal_base + SIGSYS) report.status.reset();
  report.run_seconds = seconds_of(fields[2]);
  // Under --no-kill a job shrinks when it loses a node, and the steps that were there are killed.
  report.has_shrunk = !or_blank(fields[4]).empty();
  const int step_status = slurm_status(fields[1]);
  if (step_status == 0) return fields[3];
  // A step may also exit with 253 by itself.
  const bool lacked_memory = step_status == exit_status::signal_base + out_of_memory_signal &&
                             (fields[1].ends_with(":125") || fields[1] == std::to_string(step_status));
  report.failed_steps = {{.state = lacked_memory ? State::out_of_memory : State::failed, .status = step_status}};
  if (report.has_shrunk && step_status == exit_status::signal_base + SIGKILL)
    report.failed_steps.front().state = State::node_lost;
  return fields[3];
}

/// From "7", "7_3" or "7_[4-9%2]".
JobReport report_on(const std::string& id, const std::string& state) {
  const auto [job, tasks] = split_once(id, '_');
  return {.id = job,
          .tasks = split_once(replace_all(replace_all(tasks, "[", ""), "]", ""), '%').first,
          .state = slurm_state(state, ""),
          .state_name = state};
}

/// A table with headings, in whatever columns the site likes. A name with spaces moves the later ones to the right.
JobReports parse_job_table(const std::string& output) {
  JobReports reports;
  int id_at = -1;
  int state_at = -1;
  for (const auto& line : split(output, '\n')) {
    const Words words = split_on_space(line);
    for (int i = 0; !decimal(words.empty() ? "" : words[0].substr(0, 1)) && i < size_of(words); ++i) {
      if (upper_case(words[i]) == "JOBID") id_at = i;
      if (upper_case(words[i]) == "ST" || upper_case(words[i]) == "STATE") state_at = i;
    }
    if (id_at < 0 || std::max(id_at, state_at) >= size_of(words) || !decimal(words[id_at].substr(0, 1))) continue;
    const auto state =
        std::find_if(words.begin() + (state_at < 0 ? size_of(words) : state_at), words.end(), find_state);
    reports.push_back(report_on(words[id_at], state == words.end() ? "RUNNING" : *state));
  }
  return reports;
}

/// `row` is one of sacct's. A step that ran out of memory spoils its job, even where the script went on.
void add_step(const Words& row, const std::string& state, JobReport& job) {
  if (contains(row[6], shell_step_name)) return;
  if (state == "OUT_OF_MEMORY" && (job.state == State::succeeded || job.state == State::failed)) {
    job.state = State::out_of_memory;
  }
  job.has_open_step = job.has_open_step || state == "RUNNING";
  const double peak = fraction(split_once(row[5], 'K').first).value_or(0);
  job.usage.peak_memory_kib = std::max(job.usage.peak_memory_kib, static_cast<std::int64_t>(std::min(peak, 1e15)));

  // "batch" and "extern" are not the script's steps.
  const FailedStep step{split_once(row[0], '.').second, row[6], slurm_state(state, ""), slurm_status(row[2])};
  const bool has_failed = is_final(step.state) && (step.state != State::succeeded || step.status != 0);
  if (has_failed && decimal(step.number.substr(0, 1))) job.failed_steps.push_back(step);
}

}  // namespace

JobReports parse_squeue(const std::string& output) {
  JobReports reports;
  std::vector<Words> rows = rows_of(output, 7);
  std::multimap<std::string, JobReport> later_parts;  // By the id of the first.
  const bool is_full = !rows.empty();
  if (!is_full) rows = rows_of(output, 4);
  for (const auto& row : rows) {
    JobReport& report = reports.emplace_back(report_on(row[0] + "_" + or_blank(row[1]), row[2]));
    // A job of salloc's has no command, and is none of those that we submitted.
    report.paths = or_blank(row.back()).empty() ? "-" : row.back();
    report.is_ending = row[2] == "COMPLETING";
    if (!is_full) continue;
    report.state = slurm_state(row[2], row[4]);
    report.reason = report.state == State::not_started ? "" : or_blank(row[4]);
    report.expected_start = or_blank(row[5]);
    const std::string first_part = read_exit_codes(row[3], report);
    if (decimal(first_part) && first_part != report.id) later_parts.emplace(first_part, report);
  }
  for (JobReport& job : reports) {
    for (auto part = later_parts.lower_bound(job.id); part != later_parts.upper_bound(job.id); ++part) {
      add_part(part->second.state, job);
      if (job.failed_steps.empty()) job.failed_steps = part->second.failed_steps;
    }
  }
  return rows.empty() ? parse_job_table(output) : reports;
}

JobReports parse_sacct(const std::string& output) {
  JobReports reports;
  std::vector<Words> rows = rows_of(output, 7);
  if (rows.empty()) rows = rows_of(output, 3);
  for (auto& row : rows) {
    row.resize(7);
    const std::string state = split_once(row[1], ' ').first;  // "CANCELLED by 0"
    // The first part of a heterogeneous job, 7+0, has the script and the job's id.
    const auto [id, part] = split_once(row[0], '+');
    if (contains(row[0], ".")) {
      if (!reports.empty()) add_step(row, state, reports.back());
    } else if (part.empty() || part == "0") {
      JobReport& job = reports.emplace_back(report_on(id, state));
      job.status = slurm_status(row[2]);
      job.paths = row[6];
      job.usage = {fraction(row[3]).value_or(0), seconds_of(row[4])};
    } else if (!reports.empty()) {
      add_part(slurm_state(state, ""), reports.back());
    }
  }
  return reports;
}

std::optional<JobReport> parse_slurm_verdict(const std::string& output, const std::string& id) {
  // For the last task of an array, whose id is the array's, squeue lists every task.
  for (const auto& row : rows_of(output, 4)) {
    if (row[0] != id) continue;
    JobReport report{.state = slurm_state(row[1], ""), .state_name = row[1], .is_ending = row[1] != "RUNNING"};
    if (!is_final(report.state) && decimal(row[3].substr(0, 4))) report.state = State::preempted;
    if (!is_final(report.state) && row[2] == "TimeLimit") report.state = State::time_limit;
    return report;
  }
  return std::nullopt;
}

}  // namespace launch
