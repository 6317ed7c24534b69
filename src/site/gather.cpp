#include <fmt/core.h>

#include <utility>

#include "adapters/runtime/runtime.hpp"
#include "base/command_words.hpp"
#include "base/limits.hpp"
#include "model/code_text.hpp"
#include "model/own_files.hpp"
#include "model/program_word.hpp"
#include "model/snapshot_paths.hpp"
#include "model/tokens.hpp"
#include "plan/gpu_mask.hpp"
#include "plan/settle.hpp"
#include "site/lookups.hpp"
#include "site/mpi.hpp"
#include "sys/caller.hpp"
#include "sys/hardware/probe.hpp"
#include "sys/host.hpp"
#include "sys/process.hpp"
#include "sys/streams.hpp"
#include "sys/terminal.hpp"

namespace launch {
namespace {

/// Output directories are often shared, and a job runs this file as its user.
std::string place_for_binary(const std::string& output_directory) {
  for (const std::string& name : {std::string(".launch"), fmt::format(".launch-{}", sys::user_id())}) {
    const std::string directory = fmt::format("{}/{}", output_directory, name);
    const std::string patterns = sys::try_read(directory + "/" + ignore_file).value_or(std::string(ignore_file_header));
    if (!sys::exists(directory) || (sys::only_we_can_change(directory) && patterns.starts_with(ignore_file_header)))
      return fmt::format("{}/launch-{}", directory, sys::build_id().substr(0, 16));
  }
  return "";
}

class SiteGatherer {
 public:
  SiteGatherer(const JobRequest& request, Site site)
      : request_(request),
        site_(std::move(site)),
        scheduler_(scheduler_or_none(site_.machine.scheduler)),
        runtime_(choose_runtime(request.around.runtime, request.program,
                                [this](const std::string& tool) { return look_for(tool); })) {}

  Site run() {
    if (scheduler_ != nullptr && !request_.where.new_job)
      site_.allocation = current_allocation(site_.machine.scheduler, site_.environment);
    find_tools();
    find_hosts();
    find_nodes(runtime_.shape(request_, site_.runtime_build));
    if (scheduler_ != nullptr || request_.names_hosts() || !site_.node || !site_.node->nics.empty())
      site_.nic_configs = find_nic_configs(job_environment(request_, site_.environment));
    if (site_.purpose == Purpose::plan) return std::move(site_);
    find_files();
    if (runs_users_program()) site_.program = find_program(request_.program);
    for (const auto& part : request_.parts) site_.part_programs.push_back(find_program(part.program));
    if (request_.traits.input != InputUse::ignored) find_input();
    look_for_mpi();
    return std::move(site_);
  }

  Site run_for_files() {
    find_files();
    find_input();
    return std::move(site_);
  }

 private:
  bool runs_users_program() const { return request_.traits.own_words.empty(); }

  bool look_for(const std::string& tool) {
    if (!contains(site_.installed, tool) && !sys::on_path(tool, site_.environment).empty())
      site_.installed.push_back(tool);
    return contains(site_.installed, tool);
  }

  void find_tools() {
    if (!runtime_.traits.tool.empty()) look_for(std::string(runtime_.traits.tool));
    if (const auto query = runtime_.build_query(request_); query && look_for(query->argv[0]))
      site_.runtime_build = sys::capture(*query, tool_patience_seconds).output;
    for (const auto& engine : request_.around.container.image.empty() ? Words{} : names_of(Engine{})) look_for(engine);
    if (!request_.around.valgrind) return;
    look_for("valgrind");
    site_.valgrind = find_valgrind_files(site_.environment);
  }

  void find_hosts() {
    const JobRequest::Where& where = request_.where;
    if (!where.hosts.empty()) {
      site_.named_hosts = from_origin(request_.origin_of("hosts"), [&] { return parse_host_list(where.hosts); });
    } else if (!where.hostfile.empty()) {
      site_.named_hosts = parse_hostfile(sys::read_input(where.hostfile, "hostfile"), where.hostfile);
    }
  }

  void find_nodes(const JobRequest::Shape& shape) {
    if (site_.allocation) {
      const bool is_part = request_.spec.node_divisor > 1 || shape.cores_per_rank > 0;
      measure_allocation(*site_.allocation, asks_for_gpus(request_.spec, shape),
                         is_part || request_.spec.per == RanksPer::core, site_.environment);
      if (site_.machine.rules.whole_nodes_only) drop_launch_node(*site_.allocation);
    }
    if (!request_.where.topology.empty()) return load_topology();
    if (!site_.machine.node_types.empty()) return;
    if (scheduler_ == nullptr) {
      Grant grant = current_grant();
      grant.environment = job_environment(request_, site_.environment);
      site_.node = granted_part(probe_node(), grant, {});
      if (runtime_.traits.sizes_itself && shape.gpu != false) measure_gpu_memory(*site_.node, site_.environment);
      return;
    }
    if (site_.allocation && request_.spec.per == RanksPer::numa)
      site_.numa_domains = site_.allocation->may_be_off_its_nodes ? ask_node_for_domains() : count_own_domains();
    const ClusterQueries* queries = scheduler_->cluster_queries();
    const bool counts_suffice =
        site_.allocation && (request_.spec.per == RanksPer::number || request_.spec.per == RanksPer::slot);
    if (queries == nullptr || counts_suffice) return;
    const bool can_do_without = site_.purpose != Purpose::run || site_.allocation;
    if (!can_do_without || look_for(queries->describe_cluster(asked_cluster()).front().argv[0]))
      site_.cluster = ask_for_cluster(*scheduler_, asked_cluster(), site_.warnings);
  }

  /// From a shell that is not on the job's nodes, a step has to count them. 0 where it fails.
  int ask_node_for_domains() const {
    constexpr double patience_seconds = 60;
    const Starter* starter = site_starter(site_.machine, scheduler_->traits.usual_starter);
    if (!starter->traits.queues_steps) return 0;
    Command command{starter->words({.overlap = true})};
    for (const auto& [name, value] : site_.environment) {
      if (misleads_starter(name)) command.env.unset.push_back(name);
    }
    const std::string& node_binary = request_.where.node_binary;
    command.append({node_binary.empty() ? sys::own_path() : sys::absolute_path(node_binary), "report", "--domains"});
    return static_cast<int>(decimal(trim(sys::capture(command, patience_seconds).output)).value_or(0));
  }

  std::string asked_cluster() const {
    if (site_.allocation) return "";
    return with_wishes(request_, scheduler_->wishes(request_, site_.machine.rules, site_.environment), false)
        .asks.cluster;
  }

  void load_topology() {
    if (site_.purpose == Purpose::run) {
      throw Error(fmt::format("{}: {} describes another machine, so nothing can run by it",
                              request_.origin_of("topology"), in_quotes(request_.where.topology)),
                  "use it with launch plan or --dry-run");
    }
    site_.node = load_topology_file(request_.where.topology);
    site_.node->gpus = visible_gpus(std::move(site_.node->gpus), job_environment(request_, site_.environment));
  }

  void find_files() {
    site_.working_directory = sys::current_directory();
    // Keep the name that the user came by, which on other nodes may lead elsewhere than the resolved one.
    const std::string typed = value_of(site_.environment, "PWD");
    if (typed.starts_with('/') && sys::real_path(typed) == site_.working_directory) site_.working_directory = typed;
    site_.host_name = sys::host_name();
    site_.own_binary = sys::own_path();
    site_.architecture = sys::architecture();
    site_.as_root = sys::is_root();
    site_.bash = sys::is_executable("/bin/bash") ? "/bin/bash" : sys::on_path("bash", site_.environment);
    if (!request_.retry.until.empty()) find_until_file();
    if (const std::string& binary = request_.where.node_binary; !binary.empty())
      site_.node_binary = {sys::absolute_path(binary), sys::is_executable(binary)};

    OutputDirectory& output = site_.output;
    output.path = live_path(sys::absolute_path(request_.output.directory));
    output.is_a_file = sys::exists(output.path) && !sys::is_directory(output.path);
    if (scheduler_ == nullptr || site_.allocation) return;
    const sys::FileSystem file_system = sys::file_system_of(output.path);
    output.allows_programs = file_system.allows_programs;
    output.is_node_local = file_system.is_node_local;
    output.binary_copy = place_for_binary(output.path);
    site_.cluster_name = site_.cluster && !site_.cluster->name.empty() && asked_cluster().empty()
                             ? site_.cluster->name
                             : cluster_name(*scheduler_, false);
  }

  void find_until_file() {
    const std::string& until = request_.retry.until;
    site_.until = {sys::absolute_path(until), sys::exists(until) ? until : ""};
    for (const int task : contains(until, value_token) ? request_.asks.array.indices() : std::vector<int>{}) {
      const std::string path = replace_all(until, value_token, std::to_string(task));
      if (site_.until.found.empty() && sys::exists(path)) site_.until.found = path;
    }
  }

  void find_input() {
    const std::string& named = request_.around.input;
    Input& input = site_.input;
    if (!named.empty() && named != "-" && request_.waits_for_others() && !sys::exists(named)) {
      input.stream = {InputStream::file, sys::absolute_path(named)};
      return;
    }
    input.stream = named.empty() || named == "-"
                       ? sys::describe_input(0)
                       : from_origin(request_.origin_of("input"), [&] { return sys::describe_input(named); });
    if (input.stream.bytes_left > limits::copied_input_bytes)
      input.is_node_local = sys::file_system_of(input.stream.path).is_node_local;
    if (named.empty() && input.stream.kind != InputStream::other) look_into_input();
    if (!sys::is_terminal(0)) return;
    const sys::TerminalSize size = sys::terminal_size(0);
    input.terminal = fmt::format("0{}{}:{}x{}", sys::is_terminal(1) ? "1" : "", sys::is_terminal(2) ? "2" : "",
                                 size.rows, size.columns);
  }

  void look_into_input() {
    Input& input = site_.input;
    input.is_shared = sys::parent_shares_input();
    if (input.stream.kind == InputStream::file) return;
    // It is worth a wait only where the answer decides something, and a writer is known to be at work.
    const bool is_worth_waiting =
        input.is_shared ? sys::unread_bytes(0) > 0 : request_.traits.input == InputUse::refused;
    input.has_ended = sys::await_last_writer(0, is_worth_waiting ? limits::pipe_wait_seconds : 0);
    input.piped_bytes = sys::unread_bytes(0);
  }

  ProgramFile find_program(const Words& words) const {
    if (is_module(words)) return {};
    const std::string& name = words.at(0);
    ProgramFile file;
    const bool is_here = sys::exists(name) && (contains(name, "/") || !sys::is_directory(name));
    // A command is looked for on PATH first, and a Python script in the working directory first.
    if (!is_python(words) || !is_here) file.path = sys::on_path(name, site_.environment);
    if (file.path.empty() && is_here) file.path = name;
    file.is_executable = sys::is_executable(file.path);

    const std::string script = program_word(words, [](const std::string& word) { return sys::is_regular_file(word); });
    file.text_path = script == name ? file.path : script;
    if (script != name && !sys::exists(script)) file.text_path = sys::on_path(script, site_.environment);
    file.text = sys::head_of_text(file.text_path);
    return file;
  }

  void look_for_mpi() {
    const Starter* starter = choose_starter(
        request_, site_starter(site_.machine, scheduler_ != nullptr ? scheduler_->traits.usual_starter : ""));
    const Spec& spec = request_.spec;
    const bool may_have_several = spec.nodes > 1 || spec.ranks > 1 || spec.count > 1 || spec.per != RanksPer::number;
    const bool may_use_mpirun = starter == nullptr
                                    ? may_have_several
                                    : starter->traits.comes_with_mpi || request_.traits.starts_worlds ||
                                          (!request_.parts.empty() && starter->traits.reaches_other_nodes);
    const bool may_fork = starter != nullptr && !starter->traits.reaches_other_nodes && may_have_several;
    if (!runtime_.traits.has_ranks || (!may_use_mpirun && !may_fork)) return;
    const auto named = request_.around.mpi.family;
    const MpiEvidence evidence = mpi_of(runs_users_program() ? request_.program : Words{}, site_.environment, named);
    site_.mpi = may_use_mpirun ? find_mpirun(evidence, site_.environment)
                               : Mpi{.needed = evidence.is_certain ? evidence.library.family : MpiFamily::none};
    if (request_.around.mpi.transport != Transport::automatic && request_.around.setup.empty() &&
        site_.mpi.family == MpiFamily::open_mpi)
      site_.open_mpi_components = open_mpi_components(site_.mpi, site_.environment);
  }

  const JobRequest& request_;
  Site site_;
  const Scheduler* scheduler_;
  const Runtime& runtime_;
};

}  // namespace

int count_own_domains() { return size_of(glance_at_node(current_grant().cpus, false).domains); }

Site gather_site(const JobRequest& request, Machine machine, Environment environment, Purpose purpose) {
  return SiteGatherer(request, {purpose, std::move(machine), std::move(environment)}).run();
}

Site gather_files(const JobRequest& request, Machine machine, Environment environment) {
  return SiteGatherer(request, {Purpose::run, std::move(machine), std::move(environment)}).run_for_files();
}

}  // namespace launch
