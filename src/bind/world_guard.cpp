#include "bind/world_guard.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sys/descendants.hpp"
#include "sys/host.hpp"
#include "sys/process_facts.hpp"
#include "sys/signals.hpp"
#include "sys/streams.hpp"
#include "sys/terminal.hpp"

namespace launch {
namespace {

constexpr const char* show_variable = "OMPI_MCA_mpi_show_mca_params";
constexpr const char* show_file_variable = "OMPI_MCA_mpi_show_mca_params_file";

bool has_any(const Environment& environment, const Words& patterns) {
  return std::any_of(environment.begin(), environment.end(),
                     [&](const auto& entry) { return matches_any(patterns, entry.first); });
}

/// Whether an MPICH finds no starter that speaks its PMI, so that ours takes nothing from it.
///
/// Slurm's cray_shasta plugin, PALS and jsrun are such starters. Cray's and IBM's MPIs have ways of their own to them,
/// and ignore PMI_FD. Intel's would prefer it to the library that I_MPI_PMI_LIBRARY names.
bool lacks_pmi(const Environment& environment) {
  if (has_any(environment, {"PMI_FD", "PMI_PORT"})) return false;
  const bool has_other_way = has_any(environment, {"PMIX_RANK", "PMI_RANK", "PALS_RANKID"});
  return !(has_other_way && environment.contains("I_MPI_PMI_LIBRARY"));
}

/// A library that is linked statically does not show, and is taken for `speaker`.
MpiLibrary lone_library(MpiFamily speaker) {
  MpiLibrary found{speaker};
  for (const int pid : sys::descendants()) {
    const MpiLibrary library = mpi_among(sys::loaded_libraries(pid));
    if (library.family == MpiFamily::none) continue;
    // The rank has called an mpirun of its own.
    if (speaker == MpiFamily::open_mpi && value_of(sys::environment_of(pid), "OMPI_COMM_WORLD_SIZE") == "1") return {};
    if (found.path.empty() || library.family == speaker) found = library;
  }
  return found;
}

}  // namespace

WorldGuard::WorldGuard(int rank, const Environment& environment)
    : is_first_(rank == 0),
      has_pmi_(environment.contains("PMI_FD") && !environment.contains("MPI_LOCALRANKID")),
      is_told_size_(environment.contains("PMI_SIZE")) {
  EnvironmentChanges changes;
  if (lacks_pmi(environment)) {
    // MPICH shuts a socket down as it ends, and rank 0 may run a second tool. A terminal outlasts that.
    if (auto terminal = is_first_ ? sys::open_raw_terminal() : std::nullopt)
      greetings_ = {std::move(terminal->reader), std::move(terminal->writer)};
    if (!is_first_) greetings_ = sys::open_socket_pair();
    greetings_.second = sys::far_descriptor(greetings_.second.get(), true);
    if (!greetings_.second) greetings_.first = {};
    if (greetings_.second) changes.set["PMI_FD"] = std::to_string(greetings_.second.get());
  }
  // A true rank 0 writes too, and counts only the ranks of its own node. The other ranks are enough to tell.
  if (!environment.contains(show_variable) && (rank != 0 || !environment.contains("PMIX_RANK"))) {
    parameters_ = sys::open_channel();
    sys::shrink_pipe(parameters_.writer.get());
    // An mpirun inside the rank takes the path to other hosts, where it must name nothing.
    parameters_.writer = sys::far_descriptor(parameters_.writer.get(), false);
    if (!parameters_.writer) parameters_.reader = {};
    if (parameters_.writer) {
      changes.set[show_variable] = "all";
      changes.set[show_file_variable] = fmt::format("/proc/{}/fd/{}", sys::own_pid(), parameters_.writer.get());
    }
  }
  sys::change_environment(changes);
}

std::vector<int> WorldGuard::fds() const {
  return held_until_ ? std::vector<int>{} : std::vector{greetings_.first.get(), parameters_.reader.get()};
}

MpiLibrary WorldGuard::check_rank_0() {
  // MPICH believes PMI_SIZE, and would wait for the other ranks for ever. So it cannot be let through.
  const bool must_wait = is_told_size_ && greetings_.first && !sys::wait_to_read({greetings_.first.get()}, 0).empty();
  const double hold_seconds = must_wait ? 30 : 5;
  if (!is_let_through_ && !held_until_ && !sys::wait_to_read(fds(), 0).empty()) {
    // Open MPI 4 may have joined its world through that PMI. Open MPI 5 cannot have.
    const bool may_have_joined = has_pmi_ && !lone_library(MpiFamily::open_mpi).needs_pmix;
    held_until_ = sys::steady_seconds() + (may_have_joined ? 0 : hold_seconds);
  }
  if (held_until_ && sys::steady_seconds() >= *held_until_) is_let_through_ = true;
  if (!is_let_through_) return {};
  held_until_.reset();
  if (must_wait) {
    sys::write_all(2,
                   "launch: only rank 0 has started MPICH, which cannot work alone under this starter; give --mpi "
                   "mpich, or run a serial tool with env -u PMI_FD\n");
    greetings_ = {};
  }
  if (parameters_.reader) sys::read_some(parameters_.reader.get(), buffer_);
  if (greetings_.first) requests_ += sys::read_some(greetings_.first.get(), buffer_);
  for (auto end = requests_.find('\n'); end != std::string::npos; end = requests_.find('\n')) {
    const auto reply = lone_pmi_.answer(requests_.substr(0, end));
    if (!reply) return lone_library(MpiFamily::mpich);
    sys::write_all(greetings_.first.get(), *reply);
    requests_.erase(0, end + 1);
  }
  return {};
}

MpiLibrary WorldGuard::check() {
  if (is_first_) return check_rank_0();
  if (greetings_.first && !sys::read_some(greetings_.first.get(), buffer_).empty())
    return lone_library(MpiFamily::mpich);
  const bool is_alone =
      parameters_.reader && contains(sys::read_some(parameters_.reader.get(), buffer_), "(out of a total of 1)");
  return is_alone ? lone_library(MpiFamily::open_mpi) : MpiLibrary{};
}

}  // namespace launch
