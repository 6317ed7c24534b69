#include "start_choice.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "launch/drive/lookups.hpp"
#include "launch/site/site.hpp"
#include "launch/sys/files.hpp"
#include "launch/sys/host.hpp"
#include "launch/sys/process.hpp"

namespace launch {

const MpiEvidence& StartChoice::evidence(const Words& program) {
  if (!evidence_) evidence_ = mpi_of(program, sys::current_environment(), job_.mpi);
  return *evidence_;
}

StartCommand StartChoice::choose(const StepLayout& layout, const Words& program, EnvironmentChanges& changes) {
  StartCommand start = layout.starts.front();
  // Without a set-up, the first was chosen in this very environment.
  if (layout.starts.size() > 1 && (has_learnt_ || !job_.shell.empty())) {
    if (!mpirun_) mpirun_ = late_mpi(evidence(program), sys::current_environment());
    const auto found = std::find_if(layout.starts.begin(), layout.starts.end(),
                                    [&](const StartCommand& one) { return one.mpi == mpirun_->family; });
    if (found == layout.starts.end()) {
      throw Error(mpirun_->family == MpiFamily::none
                      ? "mpirun is not on PATH, even after the set-up"
                      : fmt::format("the mpirun of {} cannot reach these hosts", name_of(mpirun_->family)),
                  "load the program's MPI in --setup, and name it with --mpi", exit_status::not_found);
    }
    start = *found;
    if (!start.words.empty()) start.words.front() = mpirun_->mpirun;
  }
  const Starter* starter = find_starter(start.starter);
  if (starter == nullptr)
    throw Error("unknown starter " + in_quotes(start.starter), "upgrade launch", exit_status::failed);
  last_ = start.words.empty() ? "" : start.words.front();

  const std::string variable(starter->traits.mpi_plugin_variable);
  if (variable.empty() && starter->variables(start.mpi).empty()) return start;
  const Environment environment = sys::current_environment();
  for (const auto& [name, value] : starter->variables(start.mpi)) {
    if (!environment.contains(name)) changes.set[name] = value;
  }
  if (variable.empty()) return start;
  last_ = value_of(environment, variable);
  if (!plugin_ && (last_.empty() || job_.mpi || has_learnt_))
    plugin_ = mpi_plugin(*starter, evidence(program), environment);
  if (plugin_ && !plugin_->empty()) last_ = changes.set[variable] = *plugin_;
  if (plugin_ && plugin_->empty() && !std::exchange(last_, "").empty()) changes.unset.push_back(variable);
  return start;
}

bool StartChoice::learn(const StepLayout& layout, const MpiLibrary& library) {
  if (job_.mpi || std::exchange(has_learnt_, true)) return false;
  evidence_ = {with_vendor(library), true};
  mpirun_.reset();
  plugin_.reset();
  const std::string before = last_;
  EnvironmentChanges unused;
  choose(layout, {}, unused);
  return last_ != before;
}

void StartChoice::join_programs_if_needed(StartCommand& start, int ranks) {
  const Starter& starter = *find_starter(start.starter);
  auto check = start.repeated.empty() ? std::nullopt : starter.several_programs_check(start.mpi, start.words.front());
  if (!check) return;
  const auto [known, is_new] = crashes_.try_emplace(start.words.front());
  if (is_new) {
    constexpr double patience_seconds = 30;
    // A crash leaves its session directory behind.
    const std::string scratch = check->env.set["TMPDIR"] = "/tmp/launch." + sys::random_name();
    sys::make_new_directory(scratch, 0700);
    known->second = sys::capture(*check, patience_seconds).status == exit_status::signal_base + SIGSEGV;
    sys::remove_tree(scratch);
    if (known->second)
      sys::write_all(
          2, fmt::format("launch: warning: this {} crashes on several programs, so they start as one: MPI_APPNUM is 0 "
                         "in all, and each part has its number only in LAUNCH_PART\n",
                         starter.traits.name));
  }
  if (!known->second) return;
  start.words = starter.for_one_program(std::move(start.words));
  start.blocks = blocks_text({{.ranks_per_node = ranks}});
}

void write_hostfile(const StartCommand& start, const std::string& path, int ranks, const Job& job, int first_node) {
  Start listed{.resources = {.ranks_per_node = start.ranks_per_node},
               .hosts_come_later = true,
               .first_node = std::to_string(first_node),
               .mpi = {start.mpi}};
  int left = ranks;
  const std::string named = fmt::format("{}/{}", job.run_directory, named_hosts_file);
  const auto text = job.seating.groups > 0 ? sys::try_read(named) : std::nullopt;
  std::vector<Host> hosts =
      text ? parse_hostfile(*text, named)
           : current_allocation(job.scheduler, sys::current_environment()).value_or(Allocation{}).hosts;
  hosts.erase(hosts.begin(), hosts.begin() + std::min(first_node, size_of(hosts)));
  for (Host host : hosts) {
    left -= host.slots = std::min(left, start.ranks_per_node);
    if (host.slots > 0) listed.hosts.push_back(std::move(host));
  }
  listed.blocks = parse_blocks(start.blocks);
  if (!listed.blocks.empty()) {
    listed.hosts = hosts_of_blocks(hosts, listed.blocks);
    left = listed.hosts.empty() ? ranks : 0;
  }
  if (left > 0) {
    throw Error(fmt::format("the job has {}, too few for {} with {} on each", count_of(size_of(hosts), "host"),
                            count_of(ranks, "rank"), start.ranks_per_node),
                "check that no --scheduler-arg changes the number of nodes", exit_status::failed);
  }
  sys::write_atomically(path, find_starter(start.starter)->hostfile_text(listed));
}

}  // namespace launch
