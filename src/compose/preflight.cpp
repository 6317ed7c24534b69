#include "compose/preflight.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "adapters/runtime/open_mpi.hpp"
#include "base/error.hpp"
#include "base/hosts.hpp"
#include "base/units.hpp"
#include "compose/scheduler_args.hpp"
#include "compose/script_check.hpp"
#include "compose/setup_check.hpp"
#include "compose/submission.hpp"
#include "compose/together.hpp"

namespace launch {
namespace {

/// Whether the job may find programs that we cannot, such as one that an earlier job is yet to build.
bool sees_more(const JobRequest& request) {
  return !request.around.setup.empty() || request.around.env.contains("PATH") ||
         request.around.container.engine != Engine::none || request.waits_for_others();
}

Words program_words(const Target& target, const Resources& resources, const ProgramFile& file) {
  const JobRequest& request = target.request;
  refuse_directives(target, file);
  refuse_starter_as_program(target, resources, file);

  Words program = request.program;
  if (is_module(program) && !target.runtime->traits.tool.empty())
    throw Error(fmt::format("-m {}: the runtime {} takes a script", program[1], target.runtime->traits.name),
                "name the module's file");
  if (is_module(program)) return program.insert(program.begin(), "python3"), program;
  std::string& name = program.at(0);
  const bool is_script = is_python(program);
  if (is_script && !file.path.empty()) name = file.path;

  // Other hosts may have programs that this one lacks, but they share its working directory.
  const bool is_certain = !request.output.dry_run && !sees_more(request) && !contains(name, "%%") &&
                          !name.starts_with('-') && !request.traits.is_inner &&
                          (target.is_here() || ((is_script || contains(name, "/")) && !name.starts_with('/')));
  if (is_certain && file.path.empty()) {
    throw Error(fmt::format("the program {} was not found", in_quotes(name)),
                "check its name and PATH; --setup can load a module first", exit_status::not_found);
  }
  if (is_certain && !is_script && !file.is_executable) {
    throw Error(fmt::format("the program {} is not executable", in_quotes(name)),
                "run chmod +x on it, or name its interpreter first", exit_status::not_executable);
  }
  if (is_script && name.starts_with('-')) name.insert(0, "./");
  if (is_script && target.runtime->traits.tool.empty()) program.insert(program.begin(), "python3");
  return program;
}

void choose_programs(const Target& target, const Resources& resources, Preflight& checked) {
  checked.program = program_words(target, resources, target.site.program);
  for (int i = 0; i < size_of(target.request.parts); ++i) {
    checked.part_programs.push_back(program_words(part_target(target, i), resources, target.site.part_programs.at(i)));
  }
}

/// bash where there is one, since other shells drop exported functions such as `module`.
std::string choose_shell(const Target& target) {
  if (!target.site.bash.empty()) return target.site.bash;
  if (target.request.output.dry_run || (target.request.around.setup.empty() && target.is_here())) return "/bin/sh";
  throw Error("bash was not found, and --setup and jobs on other hosts need it", "install it");
}

void check_tools(const Target& target) {
  const JobRequest& request = target.request;
  if (request.output.dry_run || !target.is_here() ||
      (request.traits.is_inner && !target.site.machine.scheduler.empty()) || !request.around.setup.empty() ||
      request.traits.reports_binding)
    return;
  const bool is_inside = request.around.container.engine != Engine::none;
  Words needed;
  if (is_inside) needed.push_back(name_of(request.around.container.engine));
  if (!is_inside && !target.runtime->traits.tool.empty()) needed.emplace_back(target.runtime->traits.tool);
  if (!is_inside && request.around.valgrind) needed.emplace_back("valgrind");
  for (const auto& name : needed) {
    if (!contains(target.site.installed, name))
      throw Error(name + " is not on PATH", "install it, or load it with --setup", exit_status::not_found);
  }
}

/// For messages: why the ranks need that MPI.
std::string reason_for_mpi(const JobRequest& request, MpiFamily needed) {
  if (request.around.mpi.family) return fmt::format("{} names {}", request.origin_of("mpi"), name_of(needed));
  return fmt::format("{} is linked with {}", request.program[0], name_of(needed));
}

Error forked_world(const Target& target, MpiFamily needed) {
  const bool is_runtimes_doing = target.request.traits.is_inner && target.runtime != &plain_runtime();
  return {reason_for_mpi(target.request, needed) + ", and under fork each rank would be a world of its own",
          fmt::format("{}; or give --mpi none, if each rank is to work alone",
                      is_runtimes_doing ? "give --runtime plain" : "leave out --starter")};
}

Error missing_mpirun(const JobRequest& request, MpiFamily needed) {
  if (needed == MpiFamily::none) {
    return {"mpirun is not on PATH, and is needed to start these ranks", "load the MPI first, or with --setup"};
  }
  return {reason_for_mpi(request, needed) + ", whose mpirun is not on PATH",
          "load the MPI first, or with --setup; or give --mpi none, if each rank is to work alone"};
}

void check_asked_transport(const Target& target, Preflight& checked) {
  const JobRequest& request = target.request;
  if (request.around.mpi.transport == Transport::automatic) return;
  if (checked.mpi.family == MpiFamily::open_mpi) {
    check_transport(request.around.mpi.transport, target.site.open_mpi_components, request.origin_of("transport"));
  } else if (request.around.mpi.transport == Transport::ucx) {
    checked.notes.emplace_back("MPICH uses the transport that it was built with; Open MPI's parameters are left out");
  } else {
    throw Error(fmt::format("{}: the transport {} is Open MPI's, and this mpirun is MPICH's",
                            request.origin_of("transport"), name_of(request.around.mpi.transport)),
                "use --transport ucx (-u under mpi-launch.sh) or auto, or load Open MPI");
  }
}

/// Uses the mpirun that there is, or the one that the set-up may bring; or else forks, where that does no harm.
void choose_mpirun(const Target& target, bool has_several, Preflight& checked) {
  const JobRequest& request = target.request;
  const MpiFamily needed = checked.mpi.needed;
  const bool is_linked = needed != MpiFamily::none;
  const bool has_setup = !request.around.setup.empty();
  const bool may_load_mpi_late =
      !is_linked && has_several && !request.around.mpi.family && request.traits.own_words.empty();
  checked.starter_is_late = has_setup || may_load_mpi_late;
  if (needed == MpiFamily::cray) {
    throw Error(reason_for_mpi(request, needed) + ", which has no mpirun",
                "start it with the site's srun or PALS, or choose another --mpi");
  }
  checked.starter = &mpirun_starter();
  if (checked.mpi.family != MpiFamily::none) {
    if (!has_setup) check_asked_transport(target, checked);
    return;
  }

  const bool may_fork = !is_linked && target.starter == nullptr;
  if (!may_fork && !has_setup && !request.output.dry_run) throw missing_mpirun(request, needed);
  checked.mpi.family = needed;
  if (!may_fork) return;
  checked.starter = &fork_starter();
  if (!has_setup)
    checked.notes.emplace_back("there is no mpirun, so launch starts the ranks itself, and they form no MPI world");
}

void choose_mpi(const Target& target, const Layout& layout, Preflight& checked) {
  const JobRequest& request = target.request;
  const bool has_several = layout.resources.total_ranks > 1;
  const bool is_open = target.starter == nullptr;
  checked.starter = is_open || !target.runtime->traits.has_ranks ? &fork_starter() : target.starter;
  if (!target.runtime->traits.has_ranks) return;
  const bool may_use_mpirun = is_open ? has_several : checked.starter->traits.comes_with_mpi;
  if (!may_use_mpirun && (checked.starter->traits.reaches_other_nodes || !has_several)) return;

  checked.mpi = target.site.mpi;
  // A runner is no MPI program, whatever it starts.
  if (!request.traits.runner.empty()) checked.mpi.needed = MpiFamily::none;
  if (may_use_mpirun) {
    choose_mpirun(target, has_several, checked);
  } else if (checked.mpi.needed != MpiFamily::none) {
    throw forked_world(target, checked.mpi.needed);
  }
}

/// Whether the job's script runs on the machine that we are on, or one like it, and not on the first of its nodes.
bool driver_stays_here(const Target& target) {
  return !target.submits() ||
         (target.request.where.interactive && target.place.scheduler()->traits.interactive_stays_on_login_node);
}

/// Whether the driver runs on a login or launch node, where no rank may.
bool driver_is_off_the_nodes(const Target& target) {
  if (target.place.scheduler() == nullptr) return false;
  const SchedulerTraits& traits = target.place.scheduler()->traits;
  if (target.submits())
    return driver_stays_here(target) || (traits.has_launch_nodes && target.machine.rules.whole_nodes_only);
  const Allocation& job = *target.site.allocation;
  const auto is_here = [&](const Host& host) {
    return short_host_name(host.name) == short_host_name(target.site.host_name);
  };
  return job.may_be_off_its_nodes && !job.hosts.empty() && std::none_of(job.hosts.begin(), job.hosts.end(), is_here);
}

void check_login_node(const Target& target, Preflight& checked) {
  if (checked.starter->traits.reaches_other_nodes || !driver_is_off_the_nodes(target)) return;
  if (target.runtime->traits.has_ranks) {
    throw Error(fmt::format("{}: {} would start the ranks on a login node, and not on the job's nodes",
                            target.request.origin_of("starter"), checked.starter->traits.name),
                "leave out --starter; --platform local runs them here on purpose");
  }
  checked.notes.push_back(
      fmt::format("under --runtime none, {} runs on the login node; a launch inside it starts ranks on the job's nodes",
                  target.request.program.at(0)));
}

void check_node_binary(const Target& target) {
  const JobRequest& request = target.request;
  const NodeBinary& binary = target.site.node_binary;
  const std::string named =
      fmt::format("{}: {}", request.origin_of("node-binary"), in_quotes(request.where.node_binary));
  if (!request.output.dry_run && !binary.is_executable)
    throw Error(named + " is not an executable", "name a launch that was built for the nodes");
}

void choose_binaries(const Target& target, const std::string& run_directory, Preflight& checked) {
  const Site& site = target.site;
  const bool has_node_binary = !site.node_binary.path.empty() && !target.is_here();
  const std::string& architecture = target.type.architecture;
  if (has_node_binary) {
    check_node_binary(target);
  } else if (!target.request.output.dry_run && !architecture.empty() && architecture != site.architecture) {
    throw Error(fmt::format("node type {} is {}, and this launch is built for {}", target.type.name, architecture,
                            site.architecture),
                "name one that is built for those nodes with --node-binary");
  }
  const bool needs_ours = !has_node_binary || driver_stays_here(target);
  std::string ours = site.own_binary;
  if (target.submits() && needs_ours && site.output.allows_programs) {
    ours = checked.binary_copy = site.output.binary_copy.empty() ? run_directory + "/launch" : site.output.binary_copy;
  } else if (target.submits() && needs_ours) {
    checked.notes.push_back(fmt::format(
        "programs cannot run from {}, so the job uses {}; keep that in place until it ends", site.output.path, ours));
  }
  checked.driver_binary = needs_ours ? ours : site.node_binary.path;
  // Without a starter that reaches the nodes, the program runs where the driver does.
  checked.rank_binary =
      has_node_binary && checked.starter->traits.reaches_other_nodes ? site.node_binary.path : checked.driver_binary;
}

void check_output_directory(const Target& target, Preflight& checked) {
  const std::string& directory = target.site.output.path;
  if (target.site.output.is_a_file) {
    throw Error(fmt::format("{}: {} is not a directory", target.request.origin_of("output-dir"), in_quotes(directory)),
                "name one with --output-dir");
  }
  if (!target.submits()) return;
  const Words& read_only = target.machine.rules.read_only_paths;
  if (std::any_of(read_only.begin(), read_only.end(),
                  [&](const auto& path) { return (directory + "/").starts_with(path + "/"); })) {
    const std::string fact = fmt::format("the compute nodes of {} cannot write to {}", target.machine.name, directory);
    constexpr const char* way_out = "choose another --output-dir, or give --output-shared if they can";
    if (target.request.output.is_shared) return;
    if (!target.request.output.dry_run) throw Error(fact, way_out);
    checked.warnings.push_back(fmt::format("{}; {}", fact, way_out));
  } else if (target.site.output.is_node_local && !target.request.output.is_shared) {
    checked.warnings.push_back(
        fmt::format("{} seems local to this node, and the job's nodes have to write there; choose a shared "
                    "--output-dir, or give --output-shared if it is",
                    directory));
  }
}

void check_workflow(const Target& target, int seconds) {
  const JobRequest& request = target.request;
  const auto refuse = [&](const char* setting, const std::string& why, std::string way_out) {
    throw Error(fmt::format("{}: {}", request.origin_of(setting), why), std::move(way_out));
  };
  const bool is_interactive = request.where.interactive && target.submits();
  if (request.retry.runs_again() && is_interactive)
    refuse(request.retry.until.empty() ? "requeue" : "until", "an interactive job cannot be requeued",
           "leave out --interactive");
  if (request.retry.runs_again() && target.submits() && target.place.scheduler()->requeueing() == nullptr) {
    refuse_option(target.place.scheduler()->traits.name, request.retry.until.empty() ? "--requeue" : "--until",
                  "chain jobs with --after-any");
  }
  if (!target.site.until.found.empty())
    refuse("until", in_quotes(target.site.until.found) + " exists already, so the run would seem finished",
           "remove it, or name another file");
  if (request.retry.checkpoint.signal.empty()) return;
  if (seconds == 0) refuse("signal", "the signal comes before a time limit, and this run has none", "give --time");
  if (request.retry.checkpoint.lead_seconds >= seconds) {
    refuse("signal",
           fmt::format("{} before the end is before the start of a job of {}",
                       format_duration(request.retry.checkpoint.lead_seconds), format_duration(seconds)),
           "send it later, or ask for more --time");
  }
}

}  // namespace

Preflight preflight(const Target& target, const Layout& layout, const std::string& run_directory) {
  const JobRequest& request = target.request;
  Preflight checked;
  check_scheduler_args(target);
  refuse_node_local_setup(target, layout.resources);
  if (target.submits()) checked.submission = submission_for(target, layout, checked.warnings);
  checked.seconds = 60 * (checked.submission ? checked.submission->minutes : request.asks.minutes);
  check_workflow(target, checked.seconds);
  check_output_directory(target, checked);
  const Words& own_words = request.traits.own_words;
  if (own_words.empty()) choose_programs(target, layout.resources, checked);
  checked.shell = choose_shell(target);
  check_tools(target);
  choose_mpi(target, layout, checked);
  if (layout.local_workers == 0 && !request.traits.starts_steps) check_login_node(target, checked);
  choose_binaries(target, run_directory, checked);
  if (!own_words.empty()) {
    checked.program = {checked.rank_binary};
    append(checked.program, own_words);
    checked.part_programs.assign(request.parts.size(), checked.program);
  }
  return checked;
}

}  // namespace launch
