#include "drive/nodes/roll_call.hpp"
#include <fmt/core.h>
#include <algorithm>
#include "drive/nodes/moved_start.hpp"
#include "drive/step_files.hpp"
#include "sys/process.hpp"

namespace launch {

namespace {

constexpr std::string_view answer_mark = "launch-roll-call ";
/// Prints the host, and the number of the first argument that it lacks, or 0.
constexpr const char* roll_call_script =
    R"sh(n=0; i=0; for f; do i=$((i+1)); [ -e "$f" ] || { n=$i; break; }; done; echo "launch-roll-call $(uname -n) $n")sh";

}  // namespace

RollCall::RollCall(const Job& job, StartCommand start, std::string reports, StepSignals& signals)
    : job_(job), start_(std::move(start)), reports_(std::move(reports)), signals_(signals) {}

std::map<std::string, std::string> RollCall::ask(const std::vector<Host>& hosts, bool insists) {
  // Enough to find one dead node among 4,000.
  constexpr int most_starts = 25;
  starts_left_ = most_starts;
  answers_.clear();
  silent_.clear();
  ask_group(hosts, insists);
  return answers_;
}

void RollCall::ask_group(const std::vector<Host>& hosts, bool insists) {
  signals_.poll();
  if (hosts.empty() || starts_left_-- <= 0 || signals_.told_to_stop()) return;
  ask_once(hosts);
  std::vector<Host> rest = hosts;
  std::erase_if(rest, [&](const Host& host) { return answers_.contains(host.name); });
  if (hosts.size() == 1 && !rest.empty()) silent_.push_back(hosts.front().name);
  if (!insists || hosts.size() == 1) return;
  const auto middle = rest.begin() + size_of(rest) / 2;
  ask_group({rest.begin(), middle}, true);
  ask_group({middle, rest.end()}, true);
}

void RollCall::ask_once(const std::vector<Host>& hosts) {
  // Hosts without a scheduler need share no files.
  std::vector<std::pair<const char*, std::string>> needs;
  if (job_.mode == JobMode::batch) {
    needs = {{"the output directory", job_.run_directory}, {"the working directory", job_.working_directory}};
  }
  needs.emplace_back("the program", start_.wrapper.front());

  StartCommand start = start_;
  Command command;
  move_start(start, hosts, fmt::format("{}/{}", reports_, moved_hosts_file), true, command.env);
  command.append(start.words);
  command.append({"/bin/sh", "-c", roll_call_script, "sh"});
  for (const auto& need : needs) command.add(need.second);
  const Reply reply = sys::capture(command, 10 + size_of(hosts) / 10.0);

  std::map<std::string, std::string> faults;  // By the first part of the host's own name.
  for (const std::string& line : split(reply.output, '\n')) {
    const auto at = line.find(answer_mark);
    const Words words = at == std::string::npos ? Words{} : split_on_space(line.substr(at + answer_mark.size()));
    const std::int64_t lacking = words.size() == 2 ? decimal(words[1]).value_or(-1) : -1;
    if (lacking < 0 || lacking > size_of(needs)) continue;
    std::string& fault = faults[split_once(words[0], '.').first];
    if (lacking > 0) fault = fmt::format("lacks {} {}", needs[lacking - 1].first, needs[lacking - 1].second);
  }
  const auto is_fine = [](const auto& entry) { return entry.second.empty(); };
  const bool are_all_fine = reply.status == 0 && !faults.empty() && std::all_of(faults.begin(), faults.end(), is_fine);
  for (const Host& host : hosts) {
    // A host that the starter knows by another name is told apart only when it is asked alone.
    const auto answer = hosts.size() == 1 ? faults.begin() : faults.find(split_once(host.name, '.').first);
    if (answer != faults.end() || are_all_fine) answers_[host.name] = are_all_fine ? "" : answer->second;
  }
}

}  // namespace launch
