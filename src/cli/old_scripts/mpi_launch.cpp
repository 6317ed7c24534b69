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
  const auto choice = [&](const std::string& name, const Words& names) {
    return names[parsed.find(name) == nullptr ? 0 : from_origin("--" + name, [&] {
      return parse_choice(*parsed.find(name), names);
    })];
  };
  const std::string mode = choice("mode", {"latency", "throughput"});
  const std::string program = choice("program", {"benchmark", "osu", "roter"});

  const Environment environment = sys::current_environment();
  const std::string search_path = value_of(environment, "PATH");
  const std::string directory =
      sys::parent_of(sys::absolute_path(contains(argv[0], "/") ? argv[0] : sys::find_program(argv[0], search_path)));
  const BenchmarkConfig config(directory, environment);
  const std::string hostfile = config.path("HOSTS_PATH");
  const int hosts = size_of(parse_hostfile(sys::read_input(hostfile, "hostfile"), hostfile));
  if (program == "osu" && hosts < 2)
    throw Error(fmt::format("osu_bw needs two hosts, and {} has one", hostfile), "add another");

  Invocation invocation{.spec = std::to_string(program == "osu" ? 2 : hosts), .script = "mpi-launch.sh"};
  const auto set = [&](const char* name, std::string value, const std::string& origin) {
    invocation.defaults.push_back({name, {std::move(value)}, origin});
  };
  for (const auto& [name, value] : {std::pair{"platform", "local"},
                                    {"runtime", "plain"},
                                    {"starter", "mpirun"},
                                    {"transport", "roce"},
                                    {"distribution", "cyclic"},
                                    {"mca", "coll_hcoll_enable=0"}}) {
    set(name, value, "mpi-launch.sh");
  }
  set("hostfile", hostfile, config.origin());
  for (const char* transport : {"ucx", "yalla"}) {
    if (parsed.has(transport)) invocation.flags.push_back({"transport", {transport}, std::string("--") + transport});
  }
  const std::string site_setup = directory + "/../setup-hpcx.sh";
  if (sys::find_program("mpirun", search_path).empty() && sys::exists(site_setup))
    set("setup", ". " + shell_word(site_setup), "mpi-launch.sh");

  if (program == "benchmark") {
    const std::string smallest = config.get("MIN_MSG_SIZE", "32");
    set("sweep", smallest + ".." + config.get("MAX_MSG_SIZE", smallest),
        config.origin() + ": MIN_MSG_SIZE and MAX_MSG_SIZE");
    invocation.program = {config.path("BENCH_EXEC_DIR") + "/mpi_exec",
                          "-b",
                          std::string(value_token),
                          "-c",
                          mode == "latency" ? "1" : "1000",
                          "-r",
                          mode == "latency" ? "1" : "10",
                          "-m",
                          mode,
                          "-w",
                          "0",
                          "--mr_count=1",
                          "--direction=1-N"};
    return invocation;
  }
  const std::string key = upper_case(program) + "_EXEC";
  const std::string name = program == "osu" ? "osu_bw" : "rotor_test";
  const std::string beside =
      config.get("BENCH_EXEC_DIR", "").empty() ? name : config.path("BENCH_EXEC_DIR") + "/" + name;
  const bool only_on_path = !sys::exists(beside) && !sys::find_program(name, search_path).empty();
  invocation.program = {!config.get(key, "").empty() ? config.path(key) : only_on_path ? name : beside};
  return invocation;
}

}  // namespace launch
