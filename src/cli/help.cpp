#include "cli/help.hpp"

#include <fmt/core.h>

#include <array>

#include "base/error.hpp"
#include "base/units.hpp"
#include "settings/settings.hpp"
#include "work/tune/tune_words.hpp"

namespace launch {
namespace {

struct Entry {
  std::string_view name, arguments, text;
};

constexpr std::array<Entry, 19> verbs = {{
    {"plan", "SPEC", "Show where each rank would go"},
    {"check", "SPEC", "Run a probe job, and compare the kernel with the plan"},
    {"together", "PARTS", "Run SPEC PROGRAM... : SPEC PROGRAM... as one MPI world"},
    {"tune", "NODES", "Find the best ranks and threads; see launch help tune"},
    {"list", "", "List runs: --last N, --failed, --running, --here"},
    {"status", "[RUN]", "Say how a run (id, directory or name) is doing; --csv"},
    {"logs", "[-f] [RUN]", "Print or follow its output; --task N, --failed"},
    {"usage", "[RUN]", "Show how it used its cores, memory and GPUs; --svg FILE"},
    {"stacks", "[RUN]", "Show where each rank of a live run is"},
    {"wait", "[RUN]", "Wait for it, and exit with its status"},
    {"cancel", "[RUN]", "End it"},
    {"rerun", "[RUN]", "Run it again, with any new SPEC or options; --failed"},
    {"clean", "", "Remove ended runs' files: --older-than TIME"},
    {"platform", "ACTION", "list, show [NAME], detect or capture"},
    {"config", "", "Show each setting, and where it came from"},
    {"bind", "-- PROGRAM", "Bind one rank by hand; see launch bind --help"},
    {"links", "DIR", "Link the names of the scripts that launch replaces"},
    {"completion", "SHELL", "Print completions for bash, zsh or fish"},
    {"help", "TOPIC", "job, placement, workflow, runtime, mpi, upcxx, output, all"},
}};

constexpr std::array<Entry, 7> topics = {{{"job", "", "Where and how a job is submitted"},
                                          {"placement", "", "Cores, GPUs and memory"},
                                          {"workflow", "", "Tasks, arrays, chains, checkpoints and sweeps"},
                                          {"runtime", "", "What each rank runs in"},
                                          {"mpi", "", "MPI"},
                                          {"upcxx", "", "UPC++"},
                                          {"output", "", "Output"}}};

constexpr std::array<Entry, 4> examples = {{{"launch 2:4 prog.py", "", "2 nodes, 4 ranks on each"},
                                            {"launch 8:gpu -t 2h ./app in.dat", "", "a rank for each GPU"},
                                            {"launch plan 2:4 --platform perlmutter", "", "see the placement"},
                                            {"launch --dry-run 2:4 prog.py", "", "see the commands"}}};

constexpr std::string_view purpose =
    "Runs PROGRAM on this machine or through its scheduler, gives each rank its own\n"
    "cores, memory, GPU and NIC, shows the output and exits with the job's status.\n"
    "SPEC is NODES[:RANKS]. NODES is a number, or 1/K for part of a node. RANKS, per\n"
    "node, is a number, or gpu, numa, socket, core, slot or best. In its place, -n N\n"
    "starts N ranks in all. PROGRAM may be -m MODULE, as for python3.\n";

constexpr std::string_view tune_summary =
    "Tries PROGRAM with several numbers of ranks and threads, all in one job, and\n"
    "names the fastest and the cheapest. Give it a short input. Afterwards a SPEC\n"
    "such as 8:best uses the result. Most options of an ordinary run work too.\n";

constexpr std::string_view sources =
    "Each option is also a variable (--job-name is LAUNCH_JOB_NAME) and a key in\n"
    ".launch.toml or ~/.config/launch/config.toml.\n";

constexpr std::string_view statuses =
    "The program's own; 128+N for signal N; 2 for a refused request; 124 for the\n"
    "time limit; 125 where the scheduler or a node failed, or the outcome is unknown.\n";

template <typename Keep>
std::vector<Option> options_where(Keep keep) {
  std::vector<Option> options;
  for (const auto& setting : all_settings()) {
    if (keep(setting)) options.push_back(setting.option);
  }
  return options;
}

std::string short_help() {
  std::string text =
      fmt::format("Usage: launch [OPTIONS] SPEC [OPTIONS] [--] PROGRAM [ARG...]\n\n{}\nExamples:\n", purpose);
  for (const auto& example : examples) text += fmt::format("  {:<41}{}\n", example.name, example.text);
  text += "\nVerbs, as in launch plan 2:4:\n";
  for (const auto& verb : verbs)
    text += fmt::format("  {:<18}{}\n", fmt::format("{} {}", verb.name, verb.arguments), verb.text);
  text += "\nCommon options; launch help all has the rest:\n" +
          describe_options(options_where([](const Setting& s) { return s.is_common; }));
  return fmt::format("{}\n{}\nExit status:\n{}", text, sources, statuses);
}

std::string tune_help() {
  std::vector<Option> options = tune_options();
  options.insert(options.end(), {{"grid", "NAME=LIST", "Also try each of these values for %%NAME%%"},
                                 {"dry-run", "", "List the candidates, and the most that they can cost"},
                                 {"svg", "FILE", "Draw the result"},
                                 {"json", "", "Print it as JSON"}});
  return fmt::format("Usage: launch tune NODES[,NODES...] [OPTIONS] [--] PROGRAM [ARG...]\n\n{}\n{}", tune_summary,
                     describe_options(options));
}

std::string roff(std::string_view text) {
  return replace_all(replace_all(replace_all(text, "\\", "\\e"), "-", "\\-"), "\n.", "\n\\&.");
}

std::string man_page() {
  std::string text = fmt::format(
      ".TH LAUNCH 1 \"\" \"launch {}\"\n.SH NAME\nlaunch \\- place, submit and follow parallel jobs\n", LAUNCH_VERSION);
  text += fmt::format(
      ".SH SYNOPSIS\n.B launch\n[OPTIONS] SPEC [OPTIONS] [\\-\\-] PROGRAM [ARG...]\n.SH DESCRIPTION\n{}.PP\n\\&{}.SH "
      "VERBS\n",
      roff(purpose), roff(sources));
  for (const auto& verb : verbs)
    text += fmt::format(".TP\n\\fBlaunch {}\\fR {}\n{}\n", verb.name, roff(verb.arguments), roff(verb.text));
  text += ".SH OPTIONS\n";
  for (const auto& topic : topics) {
    text += fmt::format(".SS {}\n", topic.text);
    for (const auto& setting : all_settings()) {
      if (setting.topic != topic.name) continue;
      const Option& option = setting.option;
      text += fmt::format(".TP\n\\fB{}\\-\\-{}\\fR \\fI{}\\fR\n{}.\n",
                          option.letter != 0 ? fmt::format("\\-{}, ", option.letter) : "", roff(option.name),
                          roff(option.value), roff(option.help));
      if (!setting.fallback.empty()) text += fmt::format("Default: {}.\n", roff(setting.fallback));
      if (!setting.old_variable.empty()) text += fmt::format("Also read from {}.\n", setting.old_variable);
    }
  }
  text += ".SS launch tune\n" + roff(tune_summary);
  for (const auto& option : tune_options())
    text += fmt::format(".TP\n\\fB\\-\\-{}\\fR \\fI{}\\fR\n{}.\n", option.name, option.value, roff(option.help));
  text +=
      ".SH ENVIRONMENT\nEach rank gets LAUNCH_RANK, LAUNCH_LOCAL_RANK, LAUNCH_SIZE, LAUNCH_LOCAL_SIZE, LAUNCH_RUN_DIR "
      "and\n"
      "OMP_NUM_THREADS; where they apply, also LAUNCH_TASK, LAUNCH_VALUE and LAUNCH_ATTEMPT.\n"
      ".SH FILES\nYour own profiles are in ~/.config/launch/platforms and on LAUNCH_PLATFORM_PATH.\n"
      "Runs are indexed in ~/.local/state/launch.\n";
  text += fmt::format(".SH EXIT STATUS\n{}.SH EXAMPLES\n", roff(statuses));
  for (const auto& example : examples) text += fmt::format(".TP\n.B {}\n{}\n", roff(example.name), example.text);
  return text;
}

std::string markdown() {
  std::string text;
  const auto cell = [](std::string_view content) { return replace_all(content, "|", "\\|"); };
  for (const auto& topic : topics) {
    text += fmt::format("\n### {}\n\n| Option | Meaning | Default | Old variable |\n|---|---|---|---|\n", topic.text);
    for (const auto& setting : all_settings()) {
      if (setting.topic != topic.name) continue;
      const Option& option = setting.option;
      text += fmt::format(
          "| `{}--{}{}{}`{} | {} | {} | {} |\n", option.letter != 0 ? fmt::format("-{}, ", option.letter) : "",
          option.name, option.value.empty() ? "" : " ", cell(option.value),
          setting.kind == Setting::list ? " (adds)" : "", cell(option.help), setting.fallback, setting.old_variable);
    }
  }
  return text;
}

}  // namespace

Words verb_names() {
  Words names;
  for (const auto& verb : verbs) names.emplace_back(verb.name);
  return names;
}

std::string help_text(const std::string& topic) {
  if (topic == tune_word) return tune_help();
  if (topic.empty() || contains(verb_names(), topic)) return short_help();
  if (topic == "man") return man_page();
  if (topic == "markdown") return markdown();
  Words names = {"all"};
  for (const auto& known : topics) names.emplace_back(known.name);
  const int chosen = from_origin("launch help", [&] { return parse_choice(topic, names); });
  std::string text;
  for (const auto& known : topics) {
    if (chosen != 0 && known.name != names[chosen]) continue;
    text += fmt::format("{}:\n{}\n", known.text,
                        describe_options(options_where([&](const Setting& s) { return s.topic == known.name; })));
  }
  return text + std::string(sources);
}

}  // namespace launch
