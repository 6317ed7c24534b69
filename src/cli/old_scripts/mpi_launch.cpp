#include <fmt/core.h>

#include <algorithm>

#include "base/units.hpp"
#include "cli/old_scripts/old_scripts.hpp"
#include "settings/options.hpp"
#include "sys/files.hpp"
#include "sys/host.hpp"
#include "sys/log.hpp"

namespace launch {
namespace {

/// The file `config` beside the script: NAME=value lines, which the script sourced and we only read.
class BenchmarkConfig {
 public:
  BenchmarkConfig(std::string directory, Environment environment)
      : directory_(std::move(directory)), values_(std::move(environment)) {
    path_ = directory_ + "/config";
    if (!sys::exists(path_))
      throw Error(path_ + " does not exist", "create it, with the lines HOSTS_PATH=FILE and BENCH_EXEC_DIR=DIRECTORY");
    int number = 0;
    for (const auto& line : split(replace_all(sys::read_input(path_, "config file"), "\xEF\xBB\xBF", ""), '\n')) {
      from_origin(fmt::format("{}:{}", path_, ++number), [&] { read_line(trim(line)); });
    }
  }

  std::string get(const std::string& name, const std::string& fallback) const {
    return value_of(values_, name).empty() ? fallback : value_of(values_, name);
  }

  /// A relative path is looked for in the working directory, and then beside the file.
  std::string path(const std::string& name) const {
    const std::string value = get(name, "");
    if (value.empty())
      throw Error(fmt::format("{} does not set {}", path_, name), fmt::format("add a line {}=PATH", name));
    return value.starts_with('/') || sys::exists(value) || !sys::exists(directory_ + "/" + value)
               ? value
               : directory_ + "/" + value;
  }

  const std::string& origin() const { return path_; }

 private:
  void read_line(std::string_view line) {
    if (line.empty() || line.starts_with('#')) return;
    if (line.starts_with("export ")) line.remove_prefix(7);
    const auto [name, rest] = split_once(line, '=');
    std::string text(trim(rest));
    const bool is_quoted = text.starts_with('"') || text.starts_with('\'');
    const auto after = is_quoted ? text.find(text[0], 1) : 0;
    text = trim(text.substr(0, std::min(text.find(" #", after), text.find("\t#", after))));
    const Words words = split_shell_words(text);
    if (!contains(line, "=") || !is_variable_name(trim(name)) || words.size() > 1 || contains(text, "$(") ||
        contains(text, "`")) {
      throw Error(in_quotes(line) + " is not NAME=value",
                  "the file is read and not run: write plain values, in quotes where they have spaces");
    }
    const std::string value = words.empty() ? "" : words[0];
    values_[std::string(trim(name))] =
        text.starts_with('\'') ? value : expanded(value.starts_with("~/") ? "$HOME" + value.substr(1) : value);
  }

  std::string expanded(std::string_view text) const {
    std::string result;
    for (auto at = text.find('$'); at != std::string_view::npos; at = text.find('$')) {
      result += text.substr(0, at);
      const bool braced = text.substr(at + 1).starts_with('{');
      text.remove_prefix(at + (braced ? 2 : 1));
      std::size_t length = 0;
      while (length < text.size() && is_variable_name(text.substr(0, length + 1))) ++length;
      const std::string_view name = text.substr(0, length);
      if (!values_.contains(name) || (braced && !text.substr(length).starts_with('}'))) {
        throw Error(fmt::format("${} is not a variable that is set", name), "write the value out");
      }
      result += value_of(values_, name);
      text.remove_prefix(length + (braced ? 1 : 0));
    }
    return result.append(text);
  }

  std::string directory_;
  std::string path_;
  Environment values_;
};

/// The value of the option `name`, which is one of `choices`. The first is the default.
std::string chosen_value(const ParsedWords& parsed, const std::string& name, const Words& choices) {
  const std::string* given = parsed.find(name);
  if (given == nullptr) return choices.front();
  return choices[from_origin("--" + name, [&] { return parse_choice(*given, choices); })];
}

/// The directory of the script that was called as `name`.
std::string script_directory(const std::string& name, const std::string& search_path) {
  const std::string path = contains(name, "/") ? name : sys::find_program(name, search_path);
  return sys::parent_of(sys::absolute_path(path));
}

/// One rank for each host, but osu_bw takes exactly two.
int benchmark_ranks(const std::string& program, const std::string& hostfile) {
  const int hosts = size_of(parse_hostfile(sys::read_input(hostfile, "hostfile"), hostfile));
  if (program != "osu") return hosts;
  if (hosts < 2) throw Error(fmt::format("osu_bw needs two hosts, and {} has one", hostfile), "add another");
  return 2;
}

/// The settings that the script had built in.
void add_mpi_launch_defaults(Invocation& invocation) {
  for (const auto& [name, value] : {std::pair{"platform", "local"},
                                    {"runtime", "plain"},
                                    {"starter", "mpirun"},
                                    {"transport", "roce"},
                                    {"distribution", "cyclic"},
                                    {"mca", "coll_hcoll_enable=0"}}) {
    invocation.defaults.push_back({name, {value}, "mpi-launch.sh"});
  }
}

/// Where no mpirun is on the path, the setup-hpcx.sh above the script's directory provides one.
void add_hpcx_setup(Invocation& invocation, const std::string& directory, const std::string& search_path) {
  const std::string site_setup = directory + "/../setup-hpcx.sh";
  const bool has_mpirun = !sys::find_program("mpirun", search_path).empty();
  if (has_mpirun || !sys::exists(site_setup)) return;
  invocation.defaults.push_back({"setup", {". " + shell_word(site_setup)}, "mpi-launch.sh"});
}

void add_message_size_sweep(Invocation& invocation, const BenchmarkConfig& config) {
  const std::string smallest = config.get("MIN_MSG_SIZE", "32");
  const std::string largest = config.get("MAX_MSG_SIZE", smallest);
  const std::string origin = config.origin() + ": MIN_MSG_SIZE and MAX_MSG_SIZE";
  invocation.defaults.push_back({"sweep", {smallest + ".." + largest}, origin});
}

/// The command of --program benchmark. The sweep fills in the size of a message.
Words mpi_exec_words(const BenchmarkConfig& config, const std::string& mode) {
  const bool measures_latency = mode == "latency";
  Command command{.argv = {config.path("BENCH_EXEC_DIR") + "/mpi_exec"}};
  command.add("-b", std::string(value_token));
  command.add("-c", measures_latency ? 1 : 1000);
  command.add("-r", measures_latency ? 1 : 10);
  command.add("-m", mode);
  command.append({"-w", "0", "--mr_count=1", "--direction=1-N"});
  return command.argv;
}

/// The executable of --program osu or roter: the one that the config file names, or else the one in BENCH_EXEC_DIR, or
/// else the one on the path.
std::string benchmark_executable(const BenchmarkConfig& config, const std::string& program,
                                 const std::string& search_path) {
  const std::string key = upper_case(program) + "_EXEC";
  std::string name = program == "osu" ? "osu_bw" : "rotor_test";
  const bool has_directory = !config.get("BENCH_EXEC_DIR", "").empty();
  std::string beside = has_directory ? config.path("BENCH_EXEC_DIR") + "/" + name : name;
  const bool only_on_path = !sys::exists(beside) && !sys::find_program(name, search_path).empty();
  if (!config.get(key, "").empty()) return config.path(key);
  if (only_on_path) return name;
  return beside;
}

}  // namespace

std::optional<Invocation> translate_mpi_launch(const Words& argv) {
  static const std::vector<Option> options = {{"ucx", "", "Use UCX, and not ob1 over RoCE", 'u'},
                                              {"yalla", "", "Use yalla", 'y'},
                                              {"mode", "MODE", "latency (the default) or throughput", 'm'},
                                              {"program", "NAME", "benchmark (the default), osu or roter", 'p'},
                                              {"help", "", "Show this", 'h'}};
  const ParsedWords parsed = parse_words(options, {argv.begin() + 1, argv.end()});
  if (parsed.has("help")) {
    log::result("Usage: mpi-launch.sh [OPTIONS]\n\n" + describe_options(options) +
                "\nThe file config beside it sets HOSTS_PATH and BENCH_EXEC_DIR, and may set\nMIN_MSG_SIZE, "
                "MAX_MSG_SIZE, OSU_EXEC and ROTER_EXEC.\n");
    return std::nullopt;
  }
  if (!parsed.rest.empty())
    throw Error("mpi-launch.sh does not take " + in_quotes(parsed.rest[0]), "see mpi-launch.sh --help");
  if (parsed.has("ucx") && parsed.has("yalla"))
    throw Error("--ucx and --yalla name two transports", "give one of them");
  const std::string mode = chosen_value(parsed, "mode", {"latency", "throughput"});
  const std::string program = chosen_value(parsed, "program", {"benchmark", "osu", "roter"});

  const Environment environment = sys::current_environment();
  const std::string search_path = value_of(environment, "PATH");
  const std::string directory = script_directory(argv[0], search_path);
  const BenchmarkConfig config(directory, environment);
  const std::string hostfile = config.path("HOSTS_PATH");

  Invocation invocation{.spec = std::to_string(benchmark_ranks(program, hostfile)), .script = "mpi-launch.sh"};
  add_mpi_launch_defaults(invocation);
  invocation.defaults.push_back({"hostfile", {hostfile}, config.origin()});
  for (const char* transport : {"ucx", "yalla"}) {
    if (parsed.has(transport)) invocation.flags.push_back({"transport", {transport}, std::string("--") + transport});
  }
  add_hpcx_setup(invocation, directory, search_path);

  if (program == "benchmark") {
    add_message_size_sweep(invocation, config);
    invocation.program = mpi_exec_words(config, mode);
  } else {
    invocation.program = {benchmark_executable(config, program, search_path)};
  }
  return invocation;
}

}  // namespace launch
