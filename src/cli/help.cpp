#include "cli/help.hpp"

#include <fmt/core.h>

#include <array>

#include "base/error.hpp"
#include "base/table.hpp"
#include "cli/verb_table.hpp"
#include "cli/verbs.hpp"
#include "settings/settings.hpp"
#include "sys/log.hpp"

namespace launch {
namespace {

/// A group of settings.
struct Topic {
  std::string_view name;
  std::string_view title;
  std::string_view see_also;  ///< Ends the topic's own page.
};

constexpr std::array<Topic, 10> setting_topics = {{
    {"job", "Where and how a job is submitted"},
    {"code", "Which version of the code runs, and on which machine"},
    {"placement", "Cores, GPUs and memory"},
    {"workflow", "Tasks, arrays, chains, checkpoints and sweeps"},
    {"runtime", "What each rank runs in",
     "Legate and UPC++ have more options: launch help legate, launch help upcxx.\n"},
    {"output", "Output"},
    {"mpi", "MPI", "For Open MPI's own options, such as --transport, see launch help openmpi.\n"},
    {"openmpi", "Open MPI"},
    {"legate", "Legate"},
    {"upcxx", "UPC++"},
}};

struct Example {
  std::string_view command;
  std::string_view meaning;
};

constexpr std::array<Example, 10> job_examples = {{
    {"launch 2:4 prog.py", "2 nodes, 4 ranks on each"},
    {"launch job.sbatch in.dat", "a batch script, as it is"},
    {"launch run train", "a job that .launch.toml names"},
    {"launch 8:gpu -t 2h ./app in.dat", "8 nodes, a rank for each GPU"},
    {"launch 1:core --tasks commands.txt", "many commands in one job"},
    {"launch 1:4 --table s.csv ./app %%id%%", "a task for each row"},
    {"launch 1 --array 1-9 ./app %%VALUE%%", "a job for each index"},
    {"launch 1 --after 4711 ./plot", "start when run 4711 has succeeded"},
    {"launch plan 2:4 --platform perlmutter", "see the placement"},
    {"launch --dry-run 2:4 prog.py", "see the commands"},
}};
constexpr std::size_t examples_on_first_page = 2;

constexpr std::array<std::pair<VerbGroup, std::string_view>, 3> verb_groups = {
    {{VerbGroup::starting, "To start"}, {VerbGroup::runs, "For runs"}, {VerbGroup::other, "Others"}}};

constexpr int page_columns = 80;

constexpr std::string_view job_usage = "[OPTIONS] SPEC [OPTIONS] [--] PROGRAM [ARG...]";

constexpr std::string_view script_usage = "[OPTIONS] BATCH-SCRIPT [ARG...]";
constexpr std::string_view purpose_text =
    "Runs PROGRAM on this machine or through its scheduler, gives each rank its own\n"
    "cores, memory, GPU and NIC, shows the output and exits with the job's status.\n";

constexpr std::string_view spec_text =
    "SPEC is NODES[:RANKS]. NODES is a number, or 1/K for part of a node. RANKS, per\n"
    "node, is a number, or gpu, numa, socket, core, slot or best. In its place, -n N\n"
    "starts N ranks in all, and -N and --ntasks-per-node work as for sbatch. PROGRAM\n"
    "may be -m MODULE, as for python3.\n";

constexpr std::string_view run_argument_text =
    "RUN is a run's id, directory or name. Without it, the latest run is meant.\n";

constexpr std::string_view sources_text =
    "Each option is also a variable (--job-name is LAUNCH_JOB_NAME) and a key in\n"
    ".launch.toml or ~/.config/launch/config.toml.\n";

constexpr std::string_view statuses_text =
    "The program's own; 128+N for signal N; 2 for a refused request; 124 for the\n"
    "time limit; 125 where the scheduler or a node failed, or the outcome is unknown.\n";

std::vector<const Setting*> settings_under(const Topic& topic) {
  std::vector<const Setting*> settings;
  for (const Setting& setting : all_settings()) {
    if (setting.topic == topic.name) settings.push_back(&setting);
  }
  return settings;
}

/// Its own flags, and then the settings that matter to it.
std::vector<Option> options_of_verb(const Verb& verb) {
  std::vector<Option> options = verb.flags;
  for (const VerbSetting& shown : verb.settings) {
    options.push_back(find_setting(shown.name)->option);
    if (!shown.help.empty()) options.back().help = shown.help;
  }
  return options;
}

// Pages for a terminal.

std::string example_lines(std::size_t count) {
  std::string text;
  for (std::size_t i = 0; i < count; ++i) {
    text += fmt::format("  {:<41}{}\n", job_examples[i].command, job_examples[i].meaning);
  }
  return text;
}

std::string verbs_by_group() {
  std::string text;
  for (const auto& [group, label] : verb_groups) {
    Words names;
    for (const Verb& verb : all_verbs()) {
      if (verb.group == group) names.emplace_back(verb.name);
    }
    text += fmt::format("  {:<10}{}\n", label, join(names, ", "));
  }
  return text;
}

std::string first_page() {
  std::vector<Option> common;
  for (const Setting& setting : all_settings()) {
    if (setting.is_common) common.push_back(setting.option);
  }
  const std::string topics = "More is in launch help TOPIC: " + join(help_topics(), ", ") + ".";
  std::string text = fmt::format("Usage: launch NODES[:RANKS] [OPTIONS] PROGRAM [ARG...]\n{}\n", purpose_text);
  text += example_lines(examples_on_first_page) + "\n";
  text += describe_options(common) + "\n";
  text += "Verbs, each explained by launch VERB --help:\n" + verbs_by_group() + "\n";
  return text + join(wrap_text(topics, page_columns), "\n") + "\n";
}

std::string basics_page() {
  std::string text =
      fmt::format("Usage: launch {}\n       launch {}\n\n{}{}\n", job_usage, script_usage, purpose_text, spec_text);
  text += "Examples:\n" + example_lines(job_examples.size()) + "\nVerbs:\n";
  for (const Verb& verb : all_verbs()) text += fmt::format("  {:<13}{}\n", verb.name, verb.summary);
  return text + fmt::format("\nExit status:\n{}\n", statuses_text);
}

std::string verb_page(const Verb& verb) {
  std::string text = fmt::format("Usage: launch {} {}\n\n", verb.name, verb.usage);
  text += fmt::format("{}.\n{}", verb.summary, verb.description);
  if (contains(verb.usage, "RUN")) text += run_argument_text;
  if (contains(verb.usage, "SPEC")) text += "SPEC is NODES[:RANKS]; see launch help basics.\n";
  if (const std::vector<Option> options = options_of_verb(verb); !options.empty()) {
    text += "\nOptions:\n" + describe_options(options);
  }
  return text + fmt::format("\nExample:\n  {}\n", verb.example);
}

std::string topic_section(const Topic& topic) {
  std::vector<Option> options;
  for (const Setting* setting : settings_under(topic)) options.push_back(setting->option);
  return fmt::format("{}:\n{}\n", topic.title, describe_options(options));
}

std::string page_of_everything() {
  std::string text = basics_page();
  for (const Verb& verb : all_verbs()) {
    if (!verb.flags.empty()) text += fmt::format("Only for launch {}:\n{}\n", verb.name, describe_options(verb.flags));
  }
  text += "The options below are settings.\n" + std::string(sources_text) + "\n";
  for (const Topic& topic : setting_topics) text += topic_section(topic);
  text.pop_back();
  return text;
}

// The manual page.

std::string roff(std::string_view text) {
  const std::string escaped = replace_all(replace_all(text, "\\", "\\e"), "-", "\\-");
  return replace_all(escaped, "\n.", "\n\\&.");
}

/// "-t, --time" or "--queue".
std::string flags_of_option(const Option& option) {
  if (option.letter == 0) return fmt::format("--{}", option.name);
  return fmt::format("-{}, --{}", option.letter, option.name);
}

std::string man_option(const Option& option) {
  return fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}.\n", roff(flags_of_option(option)), roff(option.value),
                     roff(option.help));
}

std::string man_verbs() {
  std::string text = ".SH VERBS\n" + roff(run_argument_text);
  for (const Verb& verb : all_verbs()) {
    text += fmt::format(".TP\n\\fBlaunch {}\\fR {}\n{}.\n{}", verb.name, roff(verb.usage), roff(verb.summary),
                        roff(verb.description));
    if (verb.flags.empty()) continue;
    text += ".RS\n";
    for (const Option& flag : verb.flags) text += man_option(flag);
    text += ".RE\n";
  }
  return text;
}

std::string man_settings() {
  std::string text = ".SH OPTIONS\n";
  for (const Topic& topic : setting_topics) {
    text += fmt::format(".SS {}\n", topic.title);
    for (const Setting* setting : settings_under(topic)) {
      text += man_option(setting->option);
      if (!setting->fallback.empty()) text += fmt::format("Default: {}.\n", roff(setting->fallback));
      if (!setting->old_variable.empty()) text += fmt::format("Also read from {}.\n", setting->old_variable);
    }
  }
  return text;
}

std::string man_page() {
  std::string text = fmt::format(".TH LAUNCH 1 \"\" \"launch {}\"\n", LAUNCH_VERSION);
  text += ".SH NAME\nlaunch \\- place, submit and follow parallel jobs\n";
  text += fmt::format(".SH SYNOPSIS\n.B launch\n{}\n.br\n.B launch\n{}\n", roff(job_usage), roff(script_usage));
  text += fmt::format(".SH DESCRIPTION\n{}{}.PP\n\\&{}", roff(purpose_text), roff(spec_text), roff(sources_text));
  text += man_verbs() + man_settings();
  text +=
      ".SH ENVIRONMENT\n"
      "Each rank gets LAUNCH_RANK, LAUNCH_LOCAL_RANK, LAUNCH_SIZE, LAUNCH_LOCAL_SIZE, LAUNCH_RUN_DIR and\n"
      "OMP_NUM_THREADS; where they apply, also LAUNCH_TASK, LAUNCH_VALUE and LAUNCH_ATTEMPT.\n"
      ".SH FILES\nYour own profiles are in ~/.config/launch/platforms and on LAUNCH_PLATFORM_PATH.\n"
      "Runs are indexed in ~/.local/state/launch.\n";
  text += fmt::format(".SH EXIT STATUS\n{}.SH EXAMPLES\n", roff(statuses_text));
  for (const Example& example : job_examples) {
    text += fmt::format(".TP\n.B {}\n{}\n", roff(example.command), example.meaning);
  }
  return text;
}

// The tables of docs/settings.md.

std::string markdown_row(const Setting& setting) {
  const auto cell = [](std::string_view content) { return replace_all(content, "|", "\\|"); };
  std::string form = flags_of_option(setting.option);
  if (!setting.option.value.empty()) form += " " + cell(setting.option.value);
  const char* adds = setting.kind == Setting::list ? " (adds)" : "";
  return fmt::format("| `{}`{} | {} | {} | {} |\n", form, adds, cell(setting.option.help), setting.fallback,
                     setting.old_variable);
}

std::string markdown_tables() {
  std::string text;
  for (const Topic& topic : setting_topics) {
    text += fmt::format("\n### {}\n\n| Option | Meaning | Default | Old variable |\n|---|---|---|---|\n", topic.title);
    for (const Setting* setting : settings_under(topic)) text += markdown_row(*setting);
  }
  return text;
}

Error unknown_topic(const std::string& topic) {
  Words known = help_topics();
  const std::string listed = fmt::format("the topics are {}, and each verb", join(known, ", "));
  append(known, verb_names());
  return {fmt::format("launch help: {} is neither a topic nor a verb", in_quotes(topic)),
          suggest(trim(topic), known, listed)};
}

}  // namespace

Words help_topics() {
  Words names = {"basics"};
  for (const Topic& topic : setting_topics) names.emplace_back(topic.name);
  names.emplace_back("all");
  return names;
}

std::string help_text(const std::string& topic) {
  const std::string name = lower_case(trim(topic));
  if (name.empty()) return first_page();
  if (name == "basics") return basics_page() + std::string(sources_text);
  if (name == "all") return page_of_everything();
  if (name == "man") return man_page();
  if (name == "markdown") return markdown_tables();
  if (const Verb* verb = find_verb(name)) return verb_page(*verb);
  for (const Topic& known : setting_topics) {
    if (known.name == name) return fmt::format("{}{}{}", topic_section(known), known.see_also, sources_text);
  }
  throw unknown_topic(topic);
}

int show_help(const std::string& topic) {
  // The rank wrapper has options of its own, and prints its own page.
  if (topic == "bind") return run_helper(topic, {"--help"}).value();
  log::result(help_text(topic));
  return 0;
}

}  // namespace launch
