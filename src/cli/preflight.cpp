#include "preflight.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "launch/base/units.hpp"
#include "launch/runs/run_directory.hpp"
#include "launch/runtime/open_mpi.hpp"
#include "launch/sys/files.hpp"
#include "launch/sys/host.hpp"
#include "submission.hpp"

namespace launch {
namespace {

/// Whether the job may find programs that we cannot.
bool sees_more(const Request& request) {
  return !request.work.setup.empty() || request.work.env.contains("PATH") ||
         request.work.container.engine != Engine::none;
}

void refuse_batch_script(const std::string& path) {
  if (!sys::is_regular_file(path)) return;
  std::string buffer;
  const std::string_view head = sys::read_some(sys::open_to_read(path).get(), buffer);
  if (head.find('\0') != std::string_view::npos) return;
  for (const char* directive : {"#SBATCH", "#BSUB", "#PBS"}) {
    if (!contains("\n" + std::string(head), fmt::format("\n{} ", directive))) continue;
    throw Error(fmt::format("{} has {} lines, and would be started once for each rank", in_quotes(path), directive),
                "give --runtime none to run it once, and say what its directives say with options");
  }
}

Words find_program(const Target& target) {
  const Request& request = target.request;
  Words program = request.program;
  std::string& name = program.at(0);
  const bool is_python = name.ends_with(".py");
  if (is_python && !sys::exists(name) && !request.output.dry_run && !sys::on_path(name, target.environment).empty())
    name = sys::on_path(name, target.environment);
  std::string path = is_python ? name : sys::on_path(name, target.environment);
  if (path.empty() && sys::exists(name) && !sys::is_directory(name)) path = name;
  if (path.empty() && contains(name, "/") && sys::exists(name)) path = name;
  const bool is_shell =
      contains(Words{"sh", "bash", "zsh", "ksh", "csh", "tcsh"}, sys::base_name(name)) && program.size() > 1;
  if (request.work.runtime != Runtime::none) refuse_batch_script(is_shell ? program[1] : path);

  // Other hosts may have programs that this one lacks, but they share its working directory.
  const bool is_certain = !request.output.dry_run && !sees_more(request) && !contains(name, "%%") &&
                          !name.starts_with('-') &&
                          (target.is_here() || ((is_python || contains(name, "/")) && !name.starts_with('/')));
  if (is_certain && !sys::exists(path)) {
    throw Error(fmt::format("the program {} was not found", in_quotes(name)),
                "check its name and PATH; --setup can load a module first", exit_status::not_found);
  }
  if (is_certain && !is_python && !sys::is_executable(path)) {
    throw Error(fmt::format("the program {} is not executable", in_quotes(name)),
                "run chmod +x on it, or name its interpreter first", exit_status::not_executable);
  }
  if (is_python && name.starts_with('-')) name.insert(0, "./");
  if (is_python && request.work.runtime != Runtime::legate) program.insert(program.begin(), "python3");
  return program;
}

/// bash where there is one, since other shells drop exported functions such as `module`.
std::string find_shell(const Target& target) {
  if (sys::is_executable("/bin/bash")) return "/bin/bash";
  if (std::string bash = sys::on_path("bash", target.environment); !bash.empty()) return bash;
  if (target.request.output.dry_run || (target.request.work.setup.empty() && target.is_here())) return "/bin/sh";
  throw Error("bash was not found, and --setup and jobs on other hosts need it", "install it");
}

void check_tools(const Target& target) {
  const Request& request = target.request;
  if (request.output.dry_run || !target.is_here() || !request.work.setup.empty()) return;
  const bool is_inside = request.work.container.engine != Engine::none;
  Words needed;
  if (is_inside) needed.push_back(name_of(request.work.container.engine));
  if (!is_inside && request.work.runtime == Runtime::legate) needed.emplace_back("legate");
  if (!is_inside && request.work.valgrind) needed.emplace_back("valgrind");
  for (const auto& name : needed) {
    if (sys::on_path(name, target.environment).empty())
      throw Error(name + " is not on PATH", "install it, or load it with --setup", exit_status::not_found);
  }
}

void choose_mpi(const Target& target, const Layout& layout, Surroundings& around, Words& notes, Words& warnings) {
  const Request& request = target.request;
  const bool has_several = layout.resources.total_ranks > 1;
  const bool is_open = target.starter == nullptr;
  around.starter = is_open || request.work.runtime == Runtime::none ? &fork_starter() : target.starter;
  if (request.work.runtime == Runtime::none) return;
  const bool may_use_mpirun = is_open ? has_several : around.starter->traits.comes_with_mpi;
  if (!may_use_mpirun && (around.starter->traits.reaches_other_nodes || !has_several)) return;

  around.mpi = find_mpi(request.program, target.environment, may_use_mpirun);
  const bool is_linked = around.mpi.linked != MpiFamily::none;
  if (!may_use_mpirun) {
    if (is_linked)
      warnings.push_back(request.program[0] + " is an MPI program, and under fork each rank is a world of its own");
    return;
  }
  around.starter_is_late = !request.work.setup.empty();
  const bool is_missing = around.mpi.family == MpiFamily::none;
  if (is_missing && !around.starter_is_late && !request.output.dry_run && (is_linked || !is_open)) {
    throw Error(is_linked ? fmt::format("{} is linked with {}, whose mpirun is not on PATH", request.program[0],
                                        name_of(around.mpi.linked))
                          : std::string("mpirun is not on PATH, and is needed to start these ranks"),
                "load the MPI first, or with --setup");
  }
  if (is_missing) around.mpi.family = around.mpi.linked;
  const bool forks = is_missing && !is_linked && is_open;
  around.starter = forks ? &fork_starter() : &mpirun_starter();
  if (forks && !around.starter_is_late) {
    notes.emplace_back("there is no mpirun, so launch starts the ranks itself, and they form no MPI world");
  }
  if (request.work.mpi.transport == Transport::automatic || around.starter_is_late || is_missing) return;
  if (around.mpi.family == MpiFamily::open_mpi) {
    check_transport(request.work.mpi.transport, open_mpi_components(around.mpi, target.environment),
                    request.origin_of("transport"));
  } else if (request.work.mpi.transport == Transport::ucx) {
    notes.emplace_back("MPICH uses the transport that it was built with; Open MPI's parameters are left out");
  } else {
    throw Error(fmt::format("{}: the transport {} is Open MPI's, and this mpirun is MPICH's",
                            request.origin_of("transport"), name_of(request.work.mpi.transport)),
                "use --transport ucx (-u under mpi-launch.sh) or auto, or load Open MPI");
  }
}

void choose_binary(const Target& target, const std::string& output_directory, Surroundings& around, Words& notes) {
  const Request& request = target.request;
  around.job_binary = around.installed_binary = sys::own_path();
  const std::string& architecture = target.type.architecture;
  if (!request.where.node_binary.empty() && !target.is_here()) {
    around.job_binary = around.installed_binary = sys::absolute_path(request.where.node_binary);
    if (request.output.dry_run || sys::is_executable(around.job_binary)) return;
    throw Error(fmt::format("{}: {} is not an executable", request.origin_of("node-binary"),
                            in_quotes(request.where.node_binary)),
                "name a launch that was built for the nodes");
  }
  if (!request.output.dry_run && !architecture.empty() && architecture != sys::architecture()) {
    throw Error(fmt::format("node type {} is {}, and this launch is built for {}", target.type.name, architecture,
                            sys::architecture()),
                "name one that is built for those nodes with --node-binary");
  }
  if (!target.submits()) return;
  if (sys::file_system_of(output_directory).allows_programs) {
    around.job_binary = binary_copy_path(output_directory);
  } else {
    notes.push_back(fmt::format("programs cannot run from {}, so the job uses {}; keep that in place until it ends",
                                output_directory, around.job_binary));
  }
}

void check_output_directory(const Target& target, const std::string& directory, Words& warnings) {
  if (sys::exists(directory) && !sys::is_directory(directory)) {
    throw Error(fmt::format("{}: {} is not a directory", target.request.origin_of("output-dir"), in_quotes(directory)),
                "name one with --output-dir");
  }
  if (!target.submits()) return;
  const Words& read_only = target.machine.rules.read_only_paths;
  if (std::any_of(read_only.begin(), read_only.end(),
                  [&](const auto& path) { return (directory + "/").starts_with(path + "/"); })) {
    warnings.push_back(fmt::format("the compute nodes of {} cannot write to {}; choose another --output-dir",
                                   target.machine.name, directory));
  } else if (sys::file_system_of(directory).is_node_local) {
    warnings.push_back(fmt::format(
        "{} seems local to this node, and the job's nodes have to write there; choose a shared --output-dir",
        directory));
  }
}

void check_workflow(const Target& target, int seconds) {
  const Request& request = target.request;
  const auto refuse = [&](const char* setting, const std::string& why, std::string way_out) {
    throw Error(fmt::format("{}: {}", request.origin_of(setting), why), std::move(way_out));
  };
  const bool is_interactive = request.where.interactive && target.submits();
  if (!request.asks.array.empty() && !request.work.sweep.empty())
    refuse("array", "an array and a sweep would both fill in %%VALUE%%", "give one of them");
  if (!request.asks.array.empty() && is_interactive)
    refuse("array", "an array cannot be interactive", "leave out --interactive");
  if (request.was_typed("attempts") && !request.asks.requeue)
    refuse("attempts", "the job is not to be requeued", "add --requeue");
  if (request.work.mpi.cyclic && request.shape.total_ranks > 0)
    refuse("total-ranks", "ranks that are dealt round leave no last node", "leave out one of it and --distribution");
  if (request.asks.requeue && is_interactive)
    refuse("requeue", "an interactive job cannot be requeued", "leave out --interactive");
  if (request.asks.requeue && target.submits() && !target.scheduler->traits.can_requeue) {
    refuse_option(target.scheduler->traits.name, "--requeue", "chain jobs with --after-any");
  }
  if (request.asks.checkpoint.signal.empty()) return;
  if (seconds == 0) refuse("signal", "the signal comes before a time limit, and this run has none", "give --time");
  if (request.asks.checkpoint.lead_seconds >= seconds) {
    refuse("signal",
           fmt::format("{} before the end is before the start of a job of {}",
                       format_duration(request.asks.checkpoint.lead_seconds), format_duration(seconds)),
           "warn later, or ask for more --time");
  }
}

}  // namespace

Surroundings preflight(const Target& target, const Layout& layout, const std::string& output_directory, Words& notes,
                       Words& warnings) {
  const Request& request = target.request;
  Surroundings around{.working_directory = sys::current_directory(), .as_root = sys::is_root()};
  // Keep the name that the user came by, which on other nodes may lead elsewhere than the resolved one.
  if (const std::string typed = value_of(target.environment, "PWD");
      typed.starts_with('/') && sys::real_path(typed) == around.working_directory) {
    around.working_directory = typed;
  }
  if (target.submits()) around.submission = submission_for(target, layout, warnings);
  around.seconds = 60 * (around.submission ? around.submission->minutes : request.asks.minutes);
  check_workflow(target, around.seconds);
  check_output_directory(target, output_directory, warnings);
  around.program = find_program(target);
  around.shell = find_shell(target);
  check_tools(target);
  choose_mpi(target, layout, around, notes, warnings);
  choose_binary(target, output_directory, around, notes);
  if (around.program[0] == own_binary_token) around.program[0] = around.job_binary;
  if (request.work.valgrind) around.valgrind = find_valgrind_files(target.environment);
  return around;
}

}  // namespace launch
