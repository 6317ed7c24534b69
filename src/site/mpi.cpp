#include "site/mpi.hpp"

#include <fmt/core.h>

#include "adapters/scheduler/scheduler.hpp"
#include "base/error.hpp"
#include "site/libraries.hpp"
#include "site/lookups.hpp"
#include "site/queries.hpp"
#include "sys/files.hpp"
#include "sys/process.hpp"

namespace launch {
namespace {

MpiLibrary mpi_of_file(const std::string& program, const Environment& environment) {
  std::string path = sys::on_path(program, environment);
  if (path.empty()) path = sys::find_program("./" + program, "");
  if (path.empty()) return {};
  MpiLibrary library = mpi_among(library_paths(sys::absolute_path(path)));
  if (!library.path.starts_with('/')) library.path.clear();
  return with_vendor(library);
}

/// The directory of the programs that come with `library`; empty where there is none. Intel's may be in lib/release.
std::string programs_beside(const std::string& library) {
  std::string prefix = sys::parent_of(sys::real_path(library));
  if (base_name(prefix) == "release" || base_name(prefix) == "debug") prefix = sys::parent_of(prefix);
  return library.empty() ? "" : sys::real_path(sys::parent_of(prefix) + "/bin");
}

bool is_intels(const std::string& programs) {
  return !programs.empty() && sys::exists(programs + "/hydra_bstrap_proxy");
}

/// Whether `mpirun` comes with an MPI library of its own, other than the one at `library`.
bool is_another_mpis(const std::string& mpirun, const std::string& library) {
  const std::string prefix = sys::parent_of(sys::parent_of(sys::real_path(mpirun)));
  const bool has_own = sys::exists(prefix + "/lib/libmpi.so") || sys::exists(prefix + "/lib64/libmpi.so");
  return has_own && !library.empty() && !sys::real_path(library).starts_with(prefix + "/");
}

MpiFamily family_of(const std::string& mpirun) {
  // The file's real name usually tells, and saves starting it.
  const std::string real = sys::real_path(mpirun);
  if (base_name(real) == "orterun" || base_name(real) == "prterun") return MpiFamily::open_mpi;
  if (is_intels(sys::parent_of(real))) return MpiFamily::intel;
  if (base_name(real) == "mpiexec.hydra") return MpiFamily::mpich;
  const Reply reply = sys::capture({.argv = {mpirun, "--version"}}, tool_patience_seconds);
  const std::string said = reply.output + reply.errors;
  return contains(said, "Intel(R) MPI") ? MpiFamily::intel
         : contains(said, "HYDRA")      ? MpiFamily::mpich
                                        : MpiFamily::open_mpi;
}

Mpi mpirun_of(const MpiLibrary& library, const Environment& environment) {
  Words candidates = {"mpirun"};
  if (library.family != MpiFamily::none)
    candidates.push_back(uses_hydra(library.family) ? "mpirun.mpich" : "mpirun.openmpi");
  // An MPI in a prefix of its own has its mpirun there, and another version's may not do.
  const std::string own = programs_beside(library.path) + "/mpirun";
  if (own != "/mpirun" && !own.starts_with("/usr/bin") &&
      sys::real_path(own) != sys::real_path(sys::on_path("mpirun", environment)))
    candidates.insert(candidates.begin(), own);
  for (const auto& name : candidates) {
    const std::string path = sys::on_path(name, environment);
    if (path.empty() || is_another_mpis(path, library.path)) continue;
    const MpiFamily family = family_of(path);
    const bool fits = library.family == MpiFamily::none || library.family == family ||
                      (uses_hydra(library.family) && uses_hydra(family));
    if (fits) return {family, name};
  }
  return {};
}

/// Where nothing shows the program's MPI, the site's default holds, or failing that the MPI on PATH.
MpiLibrary likely_mpi(const Starter& starter, const Environment& environment) {
  const std::string mpirun = sys::on_path("mpirun", environment);
  if (mpirun.empty()) return {};
  if (const ClusterQueries* queries = scheduler_named(starter.traits.scheduler).cluster_queries()) {
    const Reply config = sys::capture(as_client(queries->config_query()), tool_patience_seconds);
    if (queries->has_default_mpi(config.output)) return {};
  }
  return {family_of(mpirun)};
}

}  // namespace

MpiEvidence mpi_of(const Words& program, const Environment& environment, std::optional<MpiFamily> named) {
  constexpr std::size_t most_tried = 32;
  MpiEvidence evidence;
  for (std::size_t i = 0; i < std::min(program.size(), most_tried) && evidence.library.family == MpiFamily::none &&
                          named != MpiFamily::none;
       ++i)
    evidence = {mpi_of_file(program[i], environment), i == 0};
  if (named && named != evidence.library.family) evidence.library = {*named};
  evidence.is_certain = named || (evidence.is_certain && evidence.library.family != MpiFamily::none);
  return evidence;
}

MpiLibrary with_vendor(MpiLibrary library) {
  if (library.family == MpiFamily::mpich && is_intels(programs_beside(library.path))) library.family = MpiFamily::intel;
  return library;
}

Mpi find_mpirun(const MpiEvidence& evidence, const Environment& environment) {
  const MpiLibrary& library = evidence.library;
  Mpi mpi;
  // Hydra does not speak PMIx.
  if (library.needs_pmix && uses_hydra(library.family)) mpi = mpirun_of({MpiFamily::open_mpi}, environment);
  if (mpi.family == MpiFamily::none) mpi = mpirun_of(library, environment);
  if (evidence.is_certain) mpi.needed = library.family;
  const bool was_hint = !evidence.is_certain && library.family != MpiFamily::none;
  return mpi.family == MpiFamily::none && was_hint ? mpirun_of({}, environment) : mpi;
}

std::string mpi_plugin(const Starter& starter, const MpiEvidence& evidence, const Environment& environment) {
  const auto query = starter.plugins_query();
  if (!query) return "";
  const bool is_open = !evidence.is_certain && evidence.library.family == MpiFamily::none;
  const MpiLibrary library = is_open ? likely_mpi(starter, environment) : evidence.library;
  if (is_open && library.family == MpiFamily::none) return "";
  if (const auto plugin = starter.plugin_for(library, "")) return *plugin;

  const Reply list = sys::capture(*query, tool_patience_seconds);
  if (const auto plugin = starter.plugin_for(library, list.output + list.errors)) return *plugin;
  if (!evidence.is_certain || list.status != 0) return "";
  throw Error(fmt::format("the program's MPI is {}{}, and this {} has no --mpi plugin to start it as one world",
                          name_of(library.family), library.needs_pmix ? " and needs PMIx" : "", starter.traits.name),
              "run it with --starter mpirun; or with --mpi none, if each rank is to work alone", exit_status::failed);
}

}  // namespace launch
