#include "drive/nodes/roll_call.hpp"
#include <fmt/core.h>
#include <algorithm>
#include <climits>
#include "adapters/starter/starter.hpp"
#include "base/hosts.hpp"
#include "base/lines.hpp"
#include "drive/nodes/moved_start.hpp"
#include "drive/step_files.hpp"
#include "sys/host.hpp"
#include "sys/process.hpp"

namespace launch {

namespace {

constexpr std::string_view answer_mark = "launch-roll-call ";
/// Prints the host, and the number of the first argument that it lacks, or 0.
constexpr const char* roll_call_script =
    R"sh(n=0; i=0; for f; do i=$((i+1)); [ -e "$f" ] || { n=$i; break; }; done; echo "launch-roll-call $(uname -n) $n")sh";
/// Prints how many processes have the first argument as their own first one.
constexpr const char* count_script =
    R"sh(type pgrep >/dev/null || exit; n=0; for p in $(pgrep -u "$(id -u)" -f " $1 "); do )sh"
    R"sh([ "$(tr '\0' '\n' </proc/$p/cmdline | sed -n 2p)" != "$1" ] || n=$((n+1)); done; echo "launch-roll-call $n")sh";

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

/// Without the user's words for the starter, which may name a log to overwrite or an image to import.
Reply RollCall::run_on(std::vector<Host> hosts, const char* script, const Words& arguments) const {
  for (Host& host : hosts) host.slots = 1;
  const std::string hostfile = fmt::format("{}/{}", reports_, moved_hosts_file);
  const Start bare{.resources = {.nodes = size_of(hosts), .total_ranks = size_of(hosts)},
                   .hostfile = hostfile,
                   .hosts_come_later = true,
                   .as_root = sys::is_root(),
                   .mpi = {start_.mpi, start_.words.front()}};
  StartCommand start{.starter = start_.starter, .mpi = start_.mpi, .words = find_starter(start_.starter)->words(bare)};
  Command command;
  move_start(start, hosts, hostfile, true, command.env);
  command.append(start.words);
  command.append({"/bin/sh", "-c", script, "sh"});
  command.append(arguments);
  return sys::capture(command, 10 + size_of(hosts) / 10.0);
}

std::optional<int> RollCall::count_processes(const Host& host, const std::string& verb) const {
  const std::string output = run_on({host}, count_script, {verb}).output;
  const auto at = output.find(answer_mark);
  if (at == std::string::npos) return std::nullopt;
  return LineReader(std::string_view(output).substr(at + answer_mark.size())).number_up_to(INT_MAX);
}

void RollCall::ask_once(const std::vector<Host>& hosts) {
  // Hosts without a scheduler need share no files.
  std::vector<std::pair<const char*, std::string>> needs;
  if (job_.mode == JobMode::batch) {
    needs = {{"the output directory", job_.run_directory}, {"the working directory", job_.working_directory}};
  }
  needs.emplace_back("the program", start_.wrapper.front());

  Words paths;
  for (const auto& need : needs) paths.push_back(need.second);
  const Reply reply = run_on(hosts, roll_call_script, paths);

  std::map<std::string, std::string> faults;  // By the host's own short name.
  for (const std::string& line : split(reply.output, '\n')) {
    const auto at = line.find(answer_mark);
    const Words words = at == std::string::npos ? Words{} : split_on_space(line.substr(at + answer_mark.size()));
    const std::int64_t lacking = words.size() == 2 ? decimal(words[1]).value_or(-1) : -1;
    if (lacking < 0 || lacking > size_of(needs)) continue;
    std::string& fault = faults[short_host_name(words[0])];
    if (lacking > 0) fault = fmt::format("lacks {} {}", needs[lacking - 1].first, needs[lacking - 1].second);
  }
  const auto is_fine = [](const auto& entry) { return entry.second.empty(); };
  const bool are_all_fine = reply.status == 0 && !faults.empty() && std::all_of(faults.begin(), faults.end(), is_fine);
  for (const Host& host : hosts) {
    // A host that the starter knows by another name is told apart only when it is asked alone.
    const auto answer = hosts.size() == 1 ? faults.begin() : faults.find(short_host_name(host.name));
    if (answer != faults.end() || are_all_fine) answers_[host.name] = are_all_fine ? "" : answer->second;
  }
}

}  // namespace launch
