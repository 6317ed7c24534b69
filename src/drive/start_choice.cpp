#include "drive/start_choice.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "adapters/starter/open_mpi_session.hpp"
#include "drive/lookups.hpp"
#include "site/appnum.hpp"
#include "site/site.hpp"
#include "sys/files.hpp"
#include "sys/host.hpp"
#include "sys/process.hpp"

namespace launch {

const MpiEvidence& StartChoice::evidence(const Words& program) {
  if (!evidence_) evidence_ = mpi_of(program, sys::current_environment(), job_.mpi);
  return *evidence_;
}

StartCommand StartChoice::start_for_mpirun(const StepLayout& layout, const Words& program) {
  if (!mpirun_) mpirun_ = late_mpi(evidence(program), sys::current_environment());
  const MpiFamily family = mpirun_->family;
  for (const StartCommand& known : layout.starts) {
    if (known.mpi != family) continue;
    StartCommand start = known;
    if (!start.words.empty()) start.words.front() = mpirun_->mpirun;
    return start;
  }
  throw Error(family == MpiFamily::none ? "mpirun is not on PATH, even after the set-up"
                                        : fmt::format("the mpirun of {} cannot reach these hosts", name_of(family)),
              "load the program's MPI in --setup, and name it with --mpi", exit_status::not_found);
}

void StartChoice::choose_plugin(const Starter& starter, const Words& program, const Environment& environment,
                                EnvironmentChanges& changes) {
  const std::string variable(starter.traits.mpi_plugin_variable);
  last_ = value_of(environment, variable);
  // Under a wrong plugin, no watcher would notice that an MPICH which speaks only PMIx starts alone.
  const auto cannot_try_it = [&] {
    const MpiEvidence& known = evidence(program);
    return known.is_certain && known.library.needs_pmix && !last_.starts_with("pmix");
  };
  if (!plugin_ && (last_.empty() || job_.mpi || has_learnt_ || cannot_try_it())) {
    plugin_ = mpi_plugin(starter, evidence(program), environment);
  }
  if (!plugin_) return;
  if (!plugin_->empty()) {
    changes.set[variable] = *plugin_;
  } else if (!last_.empty()) {
    changes.unset.push_back(variable);
  }
  last_ = *plugin_;
}

StartCommand StartChoice::choose(const StepLayout& layout, const Words& program, EnvironmentChanges& changes) {
  // Without a set-up, the first was chosen in this very environment.
  const bool may_need_another = layout.starts.size() > 1 && (has_learnt_ || !job_.shell.empty());
  StartCommand start = may_need_another ? start_for_mpirun(layout, program) : layout.starts.front();
  const Starter* starter = find_starter(start.starter);
  if (starter == nullptr)
    throw Error("unknown starter " + in_quotes(start.starter), "upgrade launch", exit_status::failed);
  last_ = start.words.empty() ? "" : start.words.front();

  const bool has_plugins = !starter->traits.mpi_plugin_variable.empty();
  const Environment defaults = starter->variables(start.mpi);
  if (!has_plugins && defaults.empty()) return start;
  const Environment environment = sys::current_environment();
  for (const auto& [name, value] : defaults) {
    if (!environment.contains(name)) changes.set[name] = value;
  }
  if (has_plugins) choose_plugin(*starter, program, environment, changes);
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

bool StartChoice::crashes_on_parts(const Starter& starter, const StartCommand& start) {
  auto check = starter.several_programs_check(start.mpi, start.words.front());
  if (!check) return false;
  const auto [known, is_new] = crashes_.try_emplace(start.words.front());
  if (is_new) {
    constexpr double patience_seconds = 30;
    // A crash leaves its session directory behind.
    const std::string scratch = check->env.set["TMPDIR"] = "/tmp/launch." + sys::random_name();
    check->env.unset.emplace_back(open_mpi_session_variable);
    sys::make_new_directory(scratch, 0700);
    known->second = sys::capture(*check, patience_seconds).status == exit_status::signal_base + SIGSEGV;
    sys::remove_tree(scratch);
  }
  return known->second;
}

void StartChoice::check_program_numbers(const Starter& starter, const std::vector<Words>& programs) {
  const Environment environment = sys::current_environment();
  const bool forms_world = starter.traits.reaches_other_nodes && job_.mpi != MpiFamily::none;
  if (!forms_world || value_of(environment, "MPI_APPNUM") == "unused") return;
  const MpiEvidence& known = evidence(programs.front());
  if (known.is_certain && takes_number_from_watcher(known.library)) return;
  for (const auto& program : programs) {
    const std::string reader = appnum_reader(program, environment);
    if (reader.empty()) continue;
    throw Error(fmt::format("{} may read MPI_APPNUM, which {} would make 0 in every part", in_quotes(reader),
                            starter.traits.name),
                "name its MPI with --mpi, and give --starter mpirun; or, if it does not need the number or reads "
                "LAUNCH_PART, give --env MPI_APPNUM=unused",
                exit_status::failed);
  }
}

void StartChoice::prepare_for_parts(const std::vector<Words>& programs, int ranks, StartCommand& start,
                                    EnvironmentChanges& changes) {
  const Starter& starter = *find_starter(start.starter);
  if (!starter.traits.numbers_programs) {
    check_program_numbers(starter, programs);
  } else if (crashes_on_parts(starter, start)) {
    starter.avoid_crash(start, ranks, sys::current_environment(), changes);
  }
}

std::vector<Host> hosts_from(const Job& job, int first_node) {
  const std::string named = fmt::format("{}/{}", job.run_directory, named_hosts_file);
  const auto text = job.seating.groups > 0 ? sys::try_read(named) : std::nullopt;
  std::vector<Host> hosts =
      text ? parse_hostfile(*text, named)
           : current_allocation(job.scheduler, sys::current_environment()).value_or(Allocation{}).hosts;
  hosts.erase(hosts.begin(), hosts.begin() + std::min(first_node, size_of(hosts)));
  return hosts;
}

void write_hostfile(const StartCommand& start, const std::string& path, int ranks, const Job& job, int first_node) {
  // The form of the file can depend on the words that name it.
  Start listed{.resources = {.ranks_per_node = start.ranks_per_node},
               .hosts_come_later = true,
               .first_node = std::to_string(first_node),
               .mpi = {start.mpi},
               .extra_args = start.words};
  int left = ranks;
  const std::vector<Host> hosts = hosts_from(job, first_node);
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
