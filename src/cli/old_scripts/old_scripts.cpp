#include "cli/old_scripts/old_scripts.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/limits.hpp"
#include "base/units.hpp"
#include "settings/options.hpp"
#include "site/site.hpp"
#include "sys/files.hpp"
#include "sys/host.hpp"
#include "sys/log.hpp"

namespace launch {
namespace {

/// Where the program starts among words for Legate's driver.
std::size_t legate_program_at(const Words& words) {
  static const Words switches = {"--auto-config",
                                 "--benchmark-to-file",
                                 "--bind-detail",
                                 "--color",
                                 "--consensus",
                                 "--cprofile",
                                 "--cuda-gdb",
                                 "--disable-mpi",
                                 "--dry-run",
                                 "--freeze-on-error",
                                 "--gasnet-trace",
                                 "--gdb",
                                 "--inline-task-launch",
                                 "--io-use-vfd-gds",
                                 "--log-to-file",
                                 "--memcheck",
                                 "--nsys",
                                 "--nvprof",
                                 "--profile",
                                 "--provenance",
                                 "--show-config",
                                 "--show-memory-usage",
                                 "--show-progress",
                                 "--spy",
                                 "--timing",
                                 "--valgrind",
                                 "--verbose",
                                 "--warmup-nccl"};
  std::size_t at = 0;
  while (at < words.size() && words[at].starts_with('-') && words[at] != "-m" && words[at] != "--module") {
    // A flag that we do not know takes a value, unless a script or another flag follows.
    const bool has_next = at + 1 < words.size() && !words[at + 1].ends_with(".py") && !words[at + 1].starts_with("--");
    at += has_next && !contains(words[at], "=") && !contains(switches, words[at]) ? 2 : 1;
  }
  return at;
}

void usage(std::string_view line, const std::vector<Option>& options, std::string_view more = {}) {
  log::result(
      fmt::format("Usage: {}\n\n{}{}\nThis is launch under an old name. LAUNCH_DRY_RUN=1 shows what it would do.\n",
                  line, describe_options(options), more));
}

void set_defaults(Invocation& invocation, const std::vector<std::pair<const char*, const char*>>& defaults) {
  for (const auto& [name, value] : defaults) invocation.defaults.push_back({name, {value}, invocation.script});
}

}  // namespace

const Words& old_script_names() {
  static const Words names = {"run.sh", "bind.sh", "upcxx-run-summit", "run_mpi.sh", "mpi-launch.sh"};
  return names;
}

std::optional<Invocation> translate_run_sh(const Words& argv) {
  constexpr std::string_view line = "run.sh NODES[:RANKS] [LEGATE FLAGS] PROGRAM [ARG...]";
  if (argv.size() < 2) throw Error("run.sh needs a SPEC and a program", fmt::format("write: {}", line));
  if (argv[1] == "-h" || argv[1] == "--help") {
    usage(line, {},
          "Variables: ACCOUNT DRY_RUN EXTRA_ARGS IMAGE INTERACTIVE ITERATIONS MOUNTS NODRIVER\nNOWAIT PLATFORM QUEUE "
          "RESERVED_CORES SCRATCH TIMELIMIT USE_CUDA USE_OPENMP\n");
    return std::nullopt;
  }
  parse_spec(argv[1]);
  const Words words(argv.begin() + 2, argv.end());
  const auto program = words.begin() + static_cast<std::ptrdiff_t>(legate_program_at(words));
  Invocation invocation{
      .spec = argv[1], .program = {program, words.end()}, .script = "run.sh", .variables_runtime = "legate"};
  if (program != words.begin()) invocation.flags.push_back({"legate-arg", {words.begin(), program}, "run.sh"});
  set_defaults(invocation, {{"runtime", "legate"}, {"job-name", "legate"}});
  return invocation;
}

std::optional<Invocation> translate_upcxx_run(const Words& argv) {
  static const std::vector<Option> options = {{"by-gpu", "", "A resource set for each GPU (the default)"},
                                              {"by-socket", "", "A resource set for each socket"},
                                              {"1-hca", "", "One port for each rank (the default)"},
                                              {"2-hca", "", "Two"},
                                              {"4-hca", "", "All four"},
                                              {"low-latency", "", "Choose ports for latency (the default)"},
                                              {"high-bandwidth", "", "Choose them for bandwidth"},
                                              {"use-odp", "", "On-demand paging in place of XRC"},
                                              {"shared-heap", "SIZE", "Such as 128MB or 10%"},
                                              {"verbose", "", "Show the command, and each rank's binding", 'v'},
                                              {"help", "", "Show this", 'h'}};
  static const std::map<std::string, std::pair<const char*, const char*>> meanings = {
      {"by-gpu", {"resource-sets", "gpu"}},
      {"by-socket", {"resource-sets", "socket"}},
      {"1-hca", {"hcas", "1"}},
      {"2-hca", {"hcas", "2"}},
      {"4-hca", {"hcas", "4"}},
      {"low-latency", {"hca-policy", "latency"}},
      {"high-bandwidth", {"hca-policy", "bandwidth"}}};
  Words words(argv.begin() + 1, argv.end());
  // Its options take one dash or two.
  for (std::size_t i = 0; i < words.size() && words[i].starts_with('-') && words[i] != "--"; ++i) {
    if (words[i].size() > 2 && words[i][1] != '-') words[i].insert(0, "-");
    if (words[i] == "--shared-heap") ++i;
  }
  const ParsedWords parsed = parse_words(options, words);
  if (parsed.has("help")) {
    usage("upcxx-run-summit [OPTIONS] PROGRAM [ARG...]", options,
          "\nRS_PER_HOST, CPU_PER_RS and GPU_PER_RS override the resource sets.\n");
    return std::nullopt;
  }
  Invocation invocation{.program = parsed.rest, .script = "upcxx-run-summit"};
  for (const auto& option : parsed.options) {
    const auto meaning = meanings.find(option.name);
    if (meaning != meanings.end()) {
      invocation.flags.push_back({meaning->second.first, {meaning->second.second}, option.origin});
    } else {
      invocation.flags.push_back({option.name == "use-odp" ? "odp" : option.name, option.values, option.origin});
    }
    if (option.name == "verbose") invocation.flags.push_back({"debug", option.values, option.origin});
  }
  set_defaults(invocation, {{"runtime", "upcxx"}, {"platform", "summit"}});
  if (parsed.rest.empty()) throw Error("upcxx-run-summit needs a program", "name it after the options");
  auto job = current_allocation("lsf", sys::current_environment());
  if (!job || job->nodes == 0) {
    throw Error("upcxx-run-summit runs inside an LSF job, and LSB_JOBID or LSB_MCPU_HOSTS is not set",
                "to submit one, use: launch --runtime upcxx NODES:core PROGRAM");
  }
  drop_launch_node(*job);
  invocation.spec = fmt::format("{}:core", job->nodes);
  return invocation;
}

std::optional<Invocation> translate_run_mpi(const Words& argv) {
  static const std::vector<Option> options = {{"config", "NAME=VALUE", "Export a UCX setting", 'c'},
                                              {"nnodes", "N", "Nodes; by default the job's", 'N'},
                                              {"ppn", "N", "Ranks per node; by default its CPUs in the job"},
                                              {"mpi-log-level", "N", "How much the UCX components log"},
                                              {"preload", "LIBRARY", "Preload this, such as a build's libucp.so"},
                                              {"valgrind", "", "Run each rank under valgrind"},
                                              {"valgrind-args", "WORDS", "More options for valgrind"},
                                              {"verbose", "", "Show the command", 'v'},
                                              {"help", "", "Show this", 'h'}};
  const ParsedWords parsed = parse_words(options, {argv.begin() + 1, argv.end()});
  if (parsed.has("help")) {
    usage("run_mpi.sh [OPTIONS] PROGRAM [ARG...] [-- MPIRUN ARG...]", options);
    return std::nullopt;
  }
  const auto dashes = std::find(parsed.rest.begin(), parsed.rest.end(), "--");
  Invocation invocation{.program = {parsed.rest.begin(), dashes}, .script = "run_mpi.sh"};
  if (invocation.program.empty()) throw Error("run_mpi.sh needs a program", "name it after the options");
  if (dashes != parsed.rest.end())
    invocation.flags.push_back({"starter-arg", {dashes + 1, parsed.rest.end()}, "run_mpi.sh"});
  const auto job = current_allocation("", sys::current_environment());
  std::string nodes = std::to_string(job ? std::max(1, job->nodes) : 1);
  std::string ranks = job && !job->hosts.empty() ? "slot" : "1";
  for (const auto& option : parsed.options) {
    const auto count = [&](int most) {
      return std::to_string(from_origin(option.origin, [&] { return parse_count(option.values[0], 1, most); }));
    };
    if (option.name == "nnodes") {
      nodes = count(limits::hosts);
    } else if (option.name == "ppn") {
      ranks = count(limits::ranks_per_node);
    } else {
      invocation.flags.push_back({option.name == "config" ? "env" : option.name, option.values, option.origin});
    }
  }
  invocation.spec = nodes + ":" + ranks;
  set_defaults(invocation, {{"runtime", "plain"},
                            {"starter", "mpirun"},
                            {"transport", "ucx"},
                            {"mpi-log-level", "0"},
                            {"distribution", "cyclic"},
                            {"unbuffered", "on"},
                            {"freeze", "on"},
                            {"oversubscribe", "on"}});
  return invocation;
}

int make_links(const std::string& directory) {
  const std::string self = sys::own_path();
  for (const auto& name : old_script_names()) {
    const std::string path = directory + "/" + name;
    if (sys::exists(path) && sys::real_path(path) != self)
      throw Error(path + " exists, and no link was made", "move it away first, or choose another directory");
  }
  sys::make_directories(directory);
  for (const auto& name : old_script_names()) {
    if (!sys::exists(directory + "/" + name)) sys::make_link(self, directory + "/" + name);
    log::result(fmt::format("{}/{} -> {}\n", directory, name, self));
  }
  return 0;
}

}  // namespace launch
