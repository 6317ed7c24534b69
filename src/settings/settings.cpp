#include "settings/settings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "adapters/runtime/container.hpp"
#include "adapters/runtime/runtime.hpp"
#include "adapters/runtime/upcxx.hpp"
#include "adapters/starter/starter.hpp"
#include "base/hosts.hpp"
#include "base/limits.hpp"
#include "base/units.hpp"
#include "model/snapshot_paths.hpp"
#include "sys/signals.hpp"
#include "usage/metric.hpp"

namespace launch {
namespace {

using Text = const std::string&;

/// A field of whichever group of the request it belongs to.
template <typename Group, typename Value>
Value& field(JobRequest& request, Value Group::*member) {
  return std::get<Group&>(
             std::tie(request.where, request.asks, request.shape, request.around, request.retry, request.output)).*
         member;
}

template <auto Field>
void set_text(JobRequest& request, Text value) {
  field(request, Field) = value;
}

template <auto Field>
void set_switch(JobRequest& request, Text value) {
  field(request, Field) = parse_switch(value);
}

template <auto Field, int Least, int Most>
void set_count(JobRequest& request, Text value) {
  field(request, Field) = parse_count(value, Least, Most);
}

template <auto Field>
void add_word(JobRequest& request, Text value) {
  field(request, Field).push_back(value);
}

template <auto Field>
void add_runs(JobRequest& request, Text value) {
  const bool is_directory = sys::exists(value + "/job.json");
  const Words items = is_directory ? Words{value} : split_on_space(replace_all(value, ",", " "));
  // An empty $a in --after "$a" means that the first launch failed. Running at once would be the worst reading.
  if (items.empty()) throw Error("it is empty", "give the id that launch --no-wait printed");
  append(field(request, Field), items);
}

template <typename Enum>
Enum choice(Text value) {
  return static_cast<Enum>(parse_choice(value, names_of(Enum{})));
}

/// One of `names`; empty for "auto".
std::string name_or_auto(Text value, Words names) {
  names.insert(names.begin(), "auto");
  const int chosen = parse_choice(value, names);
  return chosen == 0 ? "" : names[chosen];
}

/// A name for a scheduler, some of which paste it into a script.
template <auto Field>
void set_name(JobRequest& request, Text value) {
  const auto is_control = [](unsigned char c) { return c < ' '; };
  if (std::any_of(value.begin(), value.end(), is_control) || value.size() > 1000) {
    throw Error(fmt::format("{} is not a name", in_quotes(value)), "keep it to one short line");
  }
  field(request, Field) = value;
}

std::pair<std::string, std::string> assignment(Text value) {
  auto parts = split_once(value, '=');
  if (!contains(value, "=") || !is_variable_name(parts.first)) {
    throw Error(fmt::format("{} is not NAME=VALUE", in_quotes(value)), "a name has letters, digits and underscores");
  }
  return parts;
}

void set_checkpoint(JobRequest& request, Text value) {
  const auto [signal, lead] = split_once(value, '@');
  request.retry.checkpoint = {sys::signal_name(sys::parse_warning_signal(signal)).substr(3), 60};
  if (decimal(trim(lead))) {
    throw Error(fmt::format("{} is ambiguous: seconds to Slurm, minutes to --time", in_quotes(lead)),
                fmt::format("write {0}s or {0}m", trim(lead)));
  }
  if (contains(value, "@")) request.retry.checkpoint.lead_seconds = parse_seconds(lead);
}

void set_mail(JobRequest& request, Text value) {
  if (split_on_space(value).size() > 1 || value.starts_with('-'))
    throw Error(in_quotes(value) + " is not an address", "write one such as name@example.org, or a user's name");
  request.asks.mail = value;
}

void set_mpi(JobRequest& request, Text value) {
  // People write "Open MPI" and "open-mpi" too.
  const std::string name = name_or_auto(replace_all(replace_all(value, " ", ""), "-", ""), names_of(MpiFamily{}));
  request.around.mpi.family = name.empty() ? std::nullopt : std::optional(choice<MpiFamily>(name));
}

void add_left_out(JobRequest& request, Text value) {
  for (const auto& word : split_on_space(replace_all(value, ",", " ")))
    request.asks.left_out.insert(choice<Extra>(word));
}

void add_excluded(JobRequest& request, Text value) {
  // As in: --exclude "$bad", where there are none.
  if (trim(value).empty()) return;
  for (const Host& host : parse_host_list(value)) request.where.excluded.push_back(host.name);
}

void add_node_check(JobRequest& request, Text value) {
  if (trim(value).empty()) throw Error("it is empty", "give a command that fails on a bad node, such as nvidia-smi");
  request.where.checks_nodes = request.where.checks_nodes && value != "off";
  if (value == "off") return request.where.node_checks.clear();
  request.where.node_checks.push_back(value);
}

void add_mounts(JobRequest& request, Text value) {
  // MOUNTS holds several, with spaces or commas between them.
  const bool has_several = contains(value, " /") || contains(value, ",/");
  for (const auto& mount : has_several ? split_on_space(replace_all(value, ",/", " /")) : Words{value}) {
    request.around.container.mounts.push_back(parse_mount(mount));
  }
}

void add_preload(JobRequest& request, Text value) {
  if (value.empty() || value.find_first_of(": ") != std::string::npos ||
      (contains(value, "/") && !sys::exists(value))) {
    throw Error(fmt::format("{} cannot be preloaded", in_quotes(value)),
                "name a library that exists, by a path without spaces or colons");
  }
  request.around.preload.push_back(contains(value, "/") ? sys::absolute_path(value) : value);
}

constexpr auto single = Setting::word;
constexpr auto pathname = Setting::path;
constexpr auto adds = Setting::list;
constexpr bool in_brief = true;
constexpr bool not_in_brief = false;
constexpr bool what_to_run = true;
constexpr int most_ranks = limits::ranks_per_node;
using R = JobRequest;

// clang-format off
std::vector<Setting> common_settings() {
  return {
    {"job", {"platform", "NAME|FILE", "The machine; see launch platform list"}, "PLATFORM", "detected",
     set_text<&R::Where::platform>, pathname},
    {"job", {"node-type", "NAME", "One of the platform's kinds of node"}, "", "the profile's first",
     set_text<&R::Where::node_type>},
    {"job", {"account", "NAME", "The project to charge", 'A'}, "ACCOUNT", "", set_name<&R::Asks::account>, single, in_brief},
    {"job", {"queue", "NAME", "The queue; also --partition", 'p', "partition"}, "QUEUE", "the site's", set_name<&R::Asks::queue>, single, in_brief},
    {"job", {"qos", "NAME", "Slurm's QOS; elsewhere -q is the queue", 'q'}, "", "the queue's", set_name<&R::Asks::qos>},
    {"job", {"constraint", "TEXT", "Features that the nodes must have", 'C'}, "", "the node type's",
     set_name<&R::Asks::constraint>},
    {"job", {"cluster", "NAME", "Submit to another cluster of this site"}, "", "this one", set_name<&R::Asks::cluster>},
    {"job", {"reservation", "NAME", "Run in this reservation"}, "", "", set_name<&R::Asks::reservation>},
    {"job", {"mail", "ADDRESS", "Have the scheduler send mail at the end"}, "", "", set_mail},
    {"job", {"time", "TIME", "The limit: 90 (minutes), 1h30m, 1:30:00", 't'}, "TIMELIMIT",
     "60m in a queue, else none", [](R& r, Text v) { r.asks.minutes = parse_minutes(v); }, single, in_brief},
    {"job", {"idle-limit", "TIME", "End a job that prints nothing for this long"}, "", "",
     [](R& r, Text v) { r.asks.idle_seconds = parse_seconds(v); }},
    {"job", {"job-name", "NAME", "The name in the queue", 'J'}, "", "the program's", set_name<&R::Asks::job_name>},
    {"job", {"setup", "TEXT", "Shell code to run first, such as module loads"}, "", "",
     add_word<&R::Around::setup>, adds, in_brief},
    {"job", {"env", "NAME=VALUE", "Set a variable for the job"}, "", "",
     [](R& r, Text v) { const auto parts = assignment(v); r.around.env[parts.first] = parts.second; }, adds},
    {"job", {"input", "FILE", "A file for rank 0 to read; - reads a pipe"}, "", "standard input",
     set_text<&R::Around::input>, pathname, not_in_brief, what_to_run},
    {"job", {"interactive", "", "Run attached, with a terminal for rank 0"}, "INTERACTIVE", "off",
     set_switch<&R::Where::interactive>},
    {"job", {"no-wait", "", "Submit, print the job's id and return"}, "NOWAIT", "off",
     set_switch<&R::Output::no_wait>},
    {"job", {"new-job", "", "Submit even from inside an allocation"}, "", "off", set_switch<&R::Where::new_job>},
    {"job", {"starter", "NAME", "srun, jsrun, mpirun, pals, flux or fork"}, "", "the site's",
     [](R& r, Text v) { r.where.starter = name_or_auto(v, starter_names()); }},
    {"job", {"hosts", "LIST", "Run on these hosts: a,b or node[01-16]"}, "", "", set_text<&R::Where::hosts>},
    {"job", {"hostfile", "FILE", "Run on the hosts in this file"}, "", "", set_text<&R::Where::hostfile>, pathname},
    {"job", {"exclude", "LIST", "Do not run on these nodes: a,b or node[01-16]"}, "", "", add_excluded, adds},
    {"job", {"scheduler-arg", "WORD", "One more word for sbatch, bsub, qsub or flux"}, "", "",
     add_word<&R::Asks::scheduler_args>, adds},
    {"job", {"leave-out", "LIST", "Do not ask for: memory, exclusive, cpus, time"}, "", "", add_left_out, adds},
    {"job", {"starter-arg", "WORD", "One more word for srun, mpirun or the like"}, "", "",
     add_word<&R::Where::starter_args>, adds},
    {"job", {"node-binary", "FILE", "A launch built for the nodes, or for --on"}, "", "this one",
     set_text<&R::Where::node_binary>, pathname},

    {"code", {"snapshot", "", "Run the code as it is now, whatever is edited later"}, "", "off",
     set_switch<&R::Where::snapshot>, single, not_in_brief, what_to_run},
    {"code", {"on", "HOST", "Send the code there by ssh, and run it there"}, "", "local",
     [](R&, Text v) { check_ssh_host(v); }, single, not_in_brief, what_to_run},
    {"code", {"remote-dir", "DIR", "The project's directory on that machine"}, "", "under its SCRATCH or home",
     [](R&, Text) {}},

    {"placement", {"cores-per-rank", "N", "Cores for each rank"}, "", "an even share",
     set_count<&R::Shape::cores_per_rank, 1, limits::os_id>},
    {"placement", {"gpus-per-rank", "N", "GPUs for each rank"}, "", "an even share",
     set_count<&R::Shape::gpus_per_rank, 0, most_ranks>},
    {"placement", {"gpu", "", "Use GPUs; --no-gpu hides them"}, "USE_CUDA", "if there are any",
     set_switch<&R::Shape::gpu>},
    {"placement", {"gpu-type", "NAME", "The scheduler's name for a kind of GPU"}, "", "any", set_name<&R::Asks::gpu_type>},
    {"placement", {"gpu-visibility", "own|all", "Whether a rank sees the others' GPUs too"}, "", "own; all under torch",
     [](R& r, Text v) { r.shape.all_gpus_visible = parse_choice(v, {"own", "all"}) == 1; }},
    {"placement", {"mem", "SIZE", "Memory for each node, such as 32G"}, "", "the node's or the site's",
     [](R& r, Text v) { r.asks.memory_mib = parse_mib(v); }},
    {"placement", {"mem-per-cpu", "SIZE", "Memory for each CPU, in place of --mem"}, "", "",
       [](R& r, Text v) { r.asks.memory_per_cpu_mib = parse_mib(v); }},
    {"placement", {"total-ranks", "N", "Leave the last node partly empty"}, "", "NODES x RANKS",
     set_count<&R::Shape::total_ranks, 1, limits::total_ranks>},
    {"placement", {"openmp", "", "A thread per core; --no-openmp gives one"}, "USE_OPENMP", "on; Legate: without GPUs",
     set_switch<&R::Shape::openmp>},
    {"placement", {"reserved-cores", "N", "Cores of each rank that get no worker thread"}, "RESERVED_CORES",
     "0; Legate: 4", set_count<&R::Shape::reserved_cores, 0, limits::os_id>},
    {"placement", {"pin-threads", "", "Also set OMP_PLACES and OMP_PROC_BIND"}, "", "off", set_switch<&R::Shape::pin_threads>},
    {"placement", {"threads-per-core", "N", "Run a thread on N hardware threads of each core"}, "",
     "one thread, free to use any", set_count<&R::Shape::threads_per_core, 1, limits::threads_per_core>},
    {"placement", {"strict-memory", "", "Forbid memory outside a rank's NUMA domains"}, "", "off",
     set_switch<&R::Shape::strict_memory>},
    {"placement", {"oversubscribe", "", "Let ranks share cores and GPUs"}, "", "off",
     set_switch<&R::Shape::oversubscribe>},
    {"placement", {"no-bind", "", "Leave CPUs, memory, GPUs and NICs as given"}, "", "off",
     [](R& r, Text v) { r.shape.bind = !parse_switch(v); }},
    {"placement", {"distribution", "KIND", "block, or cyclic to deal ranks round the nodes"}, "", "block",
     [](R& r, Text v) { r.around.mpi.cyclic = parse_choice(v, {"block", "cyclic"}) == 1; }},
    {"placement", {"same-nodes", "", "The parts of launch together share their nodes"}, "", "off", set_switch<&R::Where::same_nodes>},
    {"placement", {"topology", "FILE", "hwloc XML to plan for, in plan and dry runs"}, "", "",
     set_text<&R::Where::topology>, pathname},
    {"placement", {"deadline", "TIME", "How long launch check or --node-check may take"}, "", "1m",
     [](R& r, Text v) { r.output.check_seconds = parse_seconds(v); }},

    {"workflow", {"metric", "PATTERN", "Each task's result is the number in its last match"}, "", "",
     [](R& r, Text v) { Metric{v}; r.output.metric = v; }, Setting::text},
    {"workflow", {"maximize", "", "A larger --metric is better"}, "", "off", set_switch<&R::Output::maximize>},
    {"workflow", {"after", "RUN", "Start once that run has succeeded"}, "", "", add_runs<&R::Asks::after>, adds, in_brief},
    {"workflow", {"after-any", "RUN", "Start once that run has ended"}, "", "", add_runs<&R::Asks::after_any>, adds},
    {"workflow", {"signal", "SIG@TIME", "Signal every rank before the time limit: USR1@5m"}, "", "", set_checkpoint},
    {"workflow", {"requeue", "", "Requeue after --signal, preemption or node failure"}, "", "off",
     [](R&, Text v) { parse_switch(v); }},
    {"workflow", {"until", "FILE", "Run again and again, until this file exists"}, "", "",
     set_text<&Retry::until>, pathname, not_in_brief, what_to_run},
    {"workflow", {"attempts", "N", "The most runs under --requeue or --until"}, "", "5",
     [](R&, Text v) { parse_count(v, 1, limits::attempts); }},

    {"workflow", {"spares", "N", "Keep N more nodes, to replace any that fail"}, "", "0",
     set_count<&R::Where::spares, 0, limits::hosts>, single, not_in_brief, what_to_run},
    {"workflow", {"node-check", "COMMAND", "Test each node with this first; off tests nothing"}, "", "", add_node_check, adds},

    {"runtime", {"runtime", "NAME", "plain, torch, jax, ray, legate, upcxx or none"}, "NODRIVER", "auto",
     [](R& r, Text v) { r.around.runtime = name_or_auto(v, runtime_names()); }},
    {"legate", {"legate-arg", "WORD", "One more word for Legate's driver"}, "", "", add_word<&R::Around::legate_args>, adds},
    {"runtime", {"wrapper", "COMMAND", "Run each rank under this, such as a profiler"}, "", "",
     [](R& r, Text v) { r.around.wrapper = split_shell_words(v); }},
    {"runtime", {"valgrind", "", "Run each rank under valgrind"}, "", "off", set_switch<&R::Around::valgrind>},
    {"runtime", {"valgrind-args", "WORDS", "More options for valgrind"}, "", "",
     [](R& r, Text v) { r.around.valgrind_args = split_shell_words(v); }},
    {"runtime", {"preload", "LIBRARY", "Preload this into each rank"}, "", "", add_preload, adds},
    {"runtime", {"container", "ENGINE", "apptainer, singularity, shifter, podman-hpc or pyxis"}, "", "the first on PATH",
     [](R& r, Text v) { r.around.container.engine = choice<Engine>(v); }},
    {"runtime", {"image", "IMAGE", "Run each rank in this container image"}, "IMAGE", "",
     [](R& r, Text v) { r.around.container.image = v; }, pathname},
    {"runtime", {"mount", "SRC[:DST]", "Show a directory in the container"}, "MOUNTS", "", add_mounts, adds},

    {"mpi", {"mpi", "NAME", "auto, openmpi, mpich, intel, cray or none"}, "", "auto", set_mpi},
    {"openmpi", {"transport", "NAME", "Open MPI's: auto, ucx, roce or yalla"}, "", "auto",
     [](R& r, Text v) { r.around.mpi.transport = choice<Transport>(v); }},
    {"openmpi", {"mca", "NAME=VALUE", "An Open MPI parameter"}, "", "",
     [](R& r, Text v) { assignment(v); r.around.mpi.parameters.push_back(v); }, adds},
    {"openmpi", {"mpi-log-level", "N", "How much the transport logs"}, "", "",
     [](R& r, Text v) { r.around.mpi.log_level = parse_count(v, 0, 100); }},
    {"openmpi", {"freeze", "", "Hold a crashed rank for a debugger"}, "", "off",
     [](R& r, Text v) { r.around.mpi.freeze = parse_switch(v); }},
    {"openmpi", {"unbuffered", "", "Have Open MPI unbuffer the ranks' output"}, "", "off",
     [](R& r, Text v) { r.around.mpi.unbuffered = parse_switch(v); }},

    {"upcxx", {"resource-sets", "KIND", "Under jsrun, a set for each gpu or socket"}, "", "gpu",
     [](R& r, Text v) { r.around.upcxx.by_socket = parse_choice(v, {"gpu", "socket"}) == 1; }},
    {"upcxx", {"sets-per-node", "N", "Override the number of sets"}, "RS_PER_HOST", "",
     [](R& r, Text v) { r.around.upcxx.sets_per_node = parse_count(v, 1, most_ranks); }},
    {"upcxx", {"cores-per-set", "N", "Override each set's cores"}, "CPU_PER_RS", "",
     [](R& r, Text v) { r.around.upcxx.cores_per_set = parse_count(v, 1, most_ranks); }},
    {"upcxx", {"gpus-per-set", "N", "Override each set's GPUs"}, "GPU_PER_RS", "",
     [](R& r, Text v) { r.around.upcxx.gpus_per_set = parse_count(v, 0, most_ranks); }},
    {"upcxx", {"hcas", "1|2|4", "InfiniBand ports for each rank"}, "", "1",
     [](R& r, Text v) { r.around.upcxx.hcas = 1 << parse_choice(v, {"1", "2", "4"}); }},
    {"upcxx", {"hca-policy", "GOAL", "Choose them for latency or bandwidth"}, "", "latency",
     [](R& r, Text v) { r.around.upcxx.policy = choice<HcaPolicy>(v); }},
    {"upcxx", {"odp", "", "On-demand paging in place of XRC"}, "", "off",
     [](R& r, Text v) { r.around.upcxx.odp = parse_switch(v); }},
    {"upcxx", {"shared-heap", "SIZE", "128MB for each rank, or 10% of each node"}, "", "UPC++'s",
     [](R& r, Text v) { shared_heap_variables(v); r.around.upcxx.shared_heap = v; }},

    {"output", {"dry-run", "", "Print the commands, and run nothing"}, "DRY_RUN", "off",
     set_switch<&R::Output::dry_run>, single, in_brief},
    {"output", {"json", "", "JSON from a dry run, and from verbs that report"}, "", "off",
     set_switch<&R::Output::json>},
    {"output", {"output", "FILE", "Write the output here too: logs/%x-%j.out", 'o'}, "", "",
     [](R& r, Text v) { check_log_pattern(v); r.output.logs.output = v; }, pathname, not_in_brief, what_to_run},
    {"output", {"error", "FILE", "Write standard error here, and not with --output", 'e'}, "", "",
     [](R& r, Text v) { check_log_pattern(v); r.output.logs.errors = v; }, pathname, not_in_brief, what_to_run},
    {"output", {"output-dir", "DIR", "Where run directories are made"}, "SCRATCH", ".",
     set_text<&R::Output::directory>, pathname},
    {"output", {"output-shared", "", "The nodes see it, though it seems local"}, "", "off", set_switch<&R::Output::is_shared>},
    {"output", {"keep-files", "WHEN", "Keep the run's files: always, failed or never"}, "", "always",
       [](R& r, Text v) { r.output.keep_files = choice<KeepFiles>(v); }},
    {"output", {"label", "", "Start each line with its rank"}, "", "off", set_switch<&R::Output::label>},
    {"output", {"picture", "", "Have plan draw the node even in a pipe"}, "", "on a terminal", set_switch<&R::Output::picture>},
    {"output", {"usage", "", "Measure the ranks; --no-usage does not"}, "", "on", set_switch<&R::Output::measures>},
    {"output", {"findings-after", "TIME", "A shorter run gets no findings"}, "", "30s",
     [](R& r, Text v) { r.output.findings_seconds = parse_seconds(v); }},
    {"output", {"file-wait", "TIME", "How long to await files that show up late"}, "", "35s",
     [](R& r, Text v) { r.output.file_wait_seconds = parse_seconds(v); }},
    {"output", {"quiet", "", "Say only warnings and errors"}, "", "off", set_switch<&R::Output::quiet>},
    {"output", {"verbose", "", "Show the commands as they are run", 'v'}, "", "off", set_switch<&R::Output::verbose>},
    {"output", {"debug", "", "Have each rank say how it was bound"}, "", "off", set_switch<&R::Output::debug>},
  };
}
// clang-format on

std::vector<Setting> with_those_of_kinds(std::vector<Setting> settings) {
  const auto is_workflow = [](const Setting& setting) { return setting.topic == "workflow"; };
  const std::vector<Setting> more = settings_of_kinds();
  settings.insert(std::find_if(settings.begin(), settings.end(), is_workflow), more.begin(), more.end());
  return settings;
}

}  // namespace

const std::vector<Setting>& all_settings() {
  static const std::vector<Setting> settings = with_those_of_kinds(common_settings());
  return settings;
}

const Setting* find_setting(std::string_view name) {
  const auto& settings = all_settings();
  const auto found =
      std::find_if(settings.begin(), settings.end(), [&](const Setting& s) { return s.option.name == name; });
  return found == settings.end() ? nullptr : &*found;
}

std::string Setting::variable() const { return variable_prefix + upper_case(replace_all(option.name, "-", "_")); }

Words flag_words(const SettingText& text) {
  const std::string flag = "--" + text.name;
  Words words;
  for (const auto& value : text.values) {
    const std::string switched = value == "true" ? flag
                                 : value == "false" && !text.name.starts_with("no-")
                                     ? "--no-" + text.name
                                     : fmt::format("{}={}", flag, value);
    append(words, find_setting(text.name)->option.value.empty() ? Words{switched} : Words{flag, value});
  }
  return words;
}

void anchor_paths(std::vector<SettingText>& flags) {
  for (auto& flag : flags) {
    std::string& value = flag.values.front();
    const bool may_be_name = flag.name == "platform" || flag.name == "image" || flag.name == "preload";
    const bool is_path = may_be_name ? sys::is_regular_file(value) : find_setting(flag.name)->kind == Setting::path;
    if (!is_path || value.empty() || value == "-" || value.starts_with("~/") || value.starts_with('/')) continue;
    const bool is_pattern = flag.name == "output" || flag.name == "error";
    value =
        is_pattern ? literal_log_pattern(live_path(sys::current_directory())) + "/" + value : sys::absolute_path(value);
  }
}

}  // namespace launch
