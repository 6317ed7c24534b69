#include "cli/verb_table.hpp"

#include <algorithm>
#include <climits>

#include "base/units.hpp"
#include "cli/elsewhere.hpp"
#include "cli/help.hpp"
#include "cli/old_scripts/old_scripts.hpp"
#include "cli/verbs.hpp"
#include "settings/parts.hpp"
#include "sys/log.hpp"

namespace launch {
namespace {

/// The value of a flag that takes a whole number of at least `least`.
std::optional<int> count_flag(const VerbCall& call, const std::string& name, int least) {
  const std::string* text = call.parsed.find(name);
  if (text == nullptr) return std::nullopt;
  return from_origin("--" + name, [&] { return parse_count(*text, least, INT_MAX); });
}

std::optional<int> task_flag(const VerbCall& call) { return count_flag(call, "task", 0); }

Invocation invocation_with(const VerbCall& call, std::string spec, Words program) {
  Invocation invocation = call.invocation;
  invocation.spec = std::move(spec);
  invocation.program = std::move(program);
  return invocation;
}

/// People put plan or check in front of the line that they mean to run.
Invocation with_spec_and_program(const VerbCall& call) {
  return invocation_with(call, call.word(), {call.words.begin() + 1, call.words.end()});
}

int handle_together(const VerbCall& call) { return run_work(invocation_with(call, together_word, call.words)); }

void check_list_call(const VerbCall& call) {
  if (call.word().starts_with("-n ")) {
    throw Error("launch list does not take -n", "use --last " + call.word().substr(3));
  }
}

int handle_list(const VerbCall& call) {
  const ListFilter filter{.last = count_flag(call, "last", 1).value_or(INT_MAX),
                          .failed = call.parsed.has("failed"),
                          .running = call.parsed.has("running"),
                          .here = call.parsed.has("here")};
  return call.parsed.has("watch") ? watch_runs(call.invocation, filter) : list_runs(call.invocation, filter);
}

void check_logs_call(const VerbCall& call) {
  const std::vector<bool> given = {task_flag(call).has_value(), call.parsed.has("failed"), call.parsed.has("follow")};
  if (std::count(given.begin(), given.end(), true) > 1) {
    throw Error("launch logs takes only one of --task, --failed and --follow", "leave one out");
  }
}

int handle_logs(const VerbCall& call) {
  const LogChoice choice{task_flag(call), count_flag(call, "tail", 0)};
  if (choice.task || call.parsed.has("failed")) return show_task_logs(call.invocation, call.word(), choice);
  return show_logs(call.invocation, call.word(), call.parsed.has("follow"), choice.last_lines);
}

void check_diff_call(const VerbCall& call) {
  if (call.words.size() > 2)
    throw Error("launch diff does not take " + in_quotes(call.words[2]), "name one run, or two");
}

int handle_shell(const VerbCall& call) {
  const std::string* node = call.parsed.find("node");
  if (node != nullptr && trim(*node).empty()) throw Error("--node is empty", "name a host, or leave it out");
  const Words& own = call.parsed.positionals;
  return open_shell(call.invocation, own.size() > 1 ? own[1] : "",
                    {node == nullptr ? "" : *node, task_flag(call), call.parsed.rest});
}

/// `launch bind` is the rank wrapper, which reads its own words. It comes here only if it is not the first word.
void refuse_late_bind(const VerbCall& /*call*/) {
  throw Error("options cannot stand before bind", "see launch bind --help");
}

int handle_completion(const VerbCall& call) {
  log::result(completion_script(call.word()));
  return 0;
}

constexpr VerbSetting prints_json = {"json", "Print it as JSON"};

std::vector<Verb> common_verbs() {
  return {
      {.name = named_job_word,
       .group = VerbGroup::starting,
       .usage = "[NAME [SPEC] [OPTIONS] [-- ARG...]]",
       .summary = "Run a job that a config file names, or list them",
       .description = "[jobs.NAME] in .launch.toml has its spec, command, description and any\n"
                      "setting. It runs in that file's directory. A SPEC or option that you give wins\n"
                      "over the job's, and each ARG is added to its command.\n",
       .example = "launch run train 4:gpu -- --lr 0.01",
       .settings = {{"dry-run"}, {"no-wait"}, {"json", "List the jobs as JSON"}},
       .takes = Takes::word_then_spec,
       .travels = Travels::by_itself,
       .run = run_named_job},
      {.name = "plan",
       .group = VerbGroup::starting,
       .usage = "SPEC [OPTIONS] [PROGRAM [ARG...]]",
       .summary = "Show where each rank would go",
       .description = "Lists each rank's cores, threads, memory, GPUs and NICs, and starts nothing.\n"
                      "It takes the options of a run, so you can put plan before any command line.\n",
       .example = "launch plan 2:4 --platform perlmutter",
       .settings =
           {{"platform"}, {"node-type"}, {"cores-per-rank"}, {"gpus-per-rank"}, {"topology"}, {"picture"}, prints_json},
       .takes = Takes::spec_then_program,
       .travels = Travels::with_project,
       .needs = "a SPEC, such as 2:4",
       .run = [](const VerbCall& call) { return show_plan(with_spec_and_program(call)); }},

      {.name = together_word,
       .group = VerbGroup::starting,
       .usage = "SPEC PROGRAM... : SPEC PROGRAM...",
       .summary = "Run several programs as one MPI world",
       .description = "Options before the first SPEC are for the whole job. Those between a SPEC and\n"
                      "its program are for that part alone. Each part gets nodes of its own.\n",
       .example = "launch together -t 2h 8:4 ./model : 1:8 --no-gpu ./server",
       .settings = {{"same-nodes"}, {"cores-per-rank"}, {"gpus-per-rank"}, {"gpu"}, {"env"}},
       .takes = Takes::programs,
       .travels = Travels::by_itself,
       .needs = "programs",
       .run = handle_together},

      {.name = "list",
       .group = VerbGroup::runs,
       .usage = "[OPTIONS]",
       .summary = "List your runs",
       .description = "Shows the id, state, exit status and time of each run, oldest first.\n",
       .example = "launch list --failed --last 5",
       .flags = {{"last", "N", "Only the latest N"},
                 {"failed", "", "Only those that ended with a status other than 0"},
                 {"running", "", "Only those that have not ended"},
                 {"here", "", "Only those started in or below this directory"},
                 {"watch", "", "Keep the list up to date, until Ctrl-C"}},
       .settings = {prints_json},
       .travels = Travels::if_typed,
       .check = check_list_call,
       .run = handle_list},

      {.name = "status",
       .group = VerbGroup::runs,
       .usage = "[RUN] [OPTIONS]",
       .summary = "Say how a run is doing, or how it ended",
       .description = "Shows its state, command, nodes and directory. For a run with tasks it also\n"
                      "counts them, and names those that failed.\n",
       .example = "launch status 4711",
       .flags = {{"csv", "", "Print a row for each task"}, {"svg", "FILE", "Draw the result of launch tune"}},
       .settings = {{"metric"}, {"maximize"}, prints_json},
       .takes = Takes::one_word,
       .travels = Travels::to_its_runs,
       .run =
           [](const VerbCall& call) {
             return show_status(call.invocation, call.word(), call.parsed.has("csv"), call.parsed.find("svg"));
           }},

      {.name = "logs",
       .group = VerbGroup::runs,
       .usage = "[RUN] [--follow | --task N | --failed] [--tail N]",
       .summary = "Print or follow a run's output",
       .description = "Its standard output and standard error both go to standard output.\n",
       .example = "launch logs -f 4711",
       .flags = {{"follow", "", "Go on printing until the run ends", 'f'},
                 {"task", "N", "Print the output of this task alone"},
                 {"failed", "", "Print the output of each task that failed"},
                 {"tail", "N", "Print only the last N lines"}},
       .takes = Takes::one_word,
       .travels = Travels::to_its_runs,
       .check = check_logs_call,
       .run = handle_logs},

      {.name = "usage",
       .group = VerbGroup::runs,
       .usage = "[RUN] [OPTIONS]",
       .summary = "Show how a run used its cores, memory and GPUs",
       .description = "Where something was idle, crowded or short of memory, it says what to change.\n",
       .example = "launch usage 4711 --svg usage.svg",
       .flags = {{"task", "N", "Show this task of an array"}, {"svg", "FILE", "Draw the use over time"}},
       .settings = {{"findings-after"}, prints_json},
       .takes = Takes::one_word,
       .travels = Travels::to_its_runs,
       .run =
           [](const VerbCall& call) {
             return show_usage(call.invocation, call.word(), task_flag(call), call.parsed.find("svg"));
           }},

      {.name = "stacks",
       .group = VerbGroup::runs,
       .usage = "[RUN] [OPTIONS]",
       .summary = "Show where each rank of a live run is",
       .description = "Prints the ranks' call stacks, with equal ones merged. Use it when a run hangs.\n",
       .example = "launch stacks 4711",
       .flags = {{"task", "N", "Show this task of an array"}},
       .takes = Takes::one_word,
       .travels = Travels::to_its_runs,
       .run = [](const VerbCall& call) { return show_stacks(call.invocation, call.word(), task_flag(call)); }},

      {.name = "shell",
       .group = VerbGroup::runs,
       .usage = "[RUN [--node HOST] [COMMAND...]]",
       .summary = "Open a shell, or run a command, on a node of a running job",
       .description = "It has the job's variables, directory and GPUs. Leaving it never ends the job.\n",
       .example = "launch shell 4711 nvidia-smi",
       .flags = {{"node", "HOST", "On this node, and not the first"}, {"task", "N", "In this task of an array"}},
       .takes = Takes::word_then_program,
       .travels = Travels::to_its_runs,
       .run = handle_shell},
      {.name = "wait",
       .group = VerbGroup::runs,
       .usage = "[RUN...] [--timeout TIME]",
       .summary = "Wait for runs to end, and exit with their status",
       .description = "It waits for all, and exits with the status of the first of them that failed.\n"
                      "It does not print their output; launch logs --follow does.\n",
       .example = "id=$(launch --no-wait 2:4 ./app) && launch wait \"$id\"",
       .flags = {{"timeout", "TIME", "Exit with 75 after 30s, 2h or so; the runs go on"}},
       .takes = Takes::runs,
       .travels = Travels::to_its_runs,
       .run =
           [](const VerbCall& call) {
             return wait_for_runs(call.invocation, call.words, call.parsed.find("timeout"));
           }},
      {.name = "cancel",
       .group = VerbGroup::runs,
       .usage = "[RUN... | --all]",
       .summary = "End runs, whether they are queued or running",
       .description = "It first checks that a job's id still belongs to its run.\n",
       .example = "launch cancel 4711 4712",
       .flags = {{"all", "", "All your runs of launch, and no other job"}},
       .settings = {{"dry-run", "List them, and end none"}},
       .takes = Takes::runs,
       .travels = Travels::to_its_runs,
       .run = [](const VerbCall& call) { return cancel(call.invocation, call.words, call.parsed.has("all")); }},
      {.name = "rerun",
       .group = VerbGroup::starting,
       .usage = "[RUN] [SPEC] [OPTIONS]",
       .summary = "Start an earlier run again",
       .description = "It runs in the same directory, with the same settings. A SPEC or any option\n"
                      "that you give replaces the earlier one. With --failed, --tasks or --table names\n"
                      "an edited list: what has succeeded is left out, by its text.\n",
       .example = "launch rerun 4711 4:4 --time 3h",
       .flags = {{"failed", "", "Run only the tasks that have not succeeded"}},
       .settings = {{"snapshot", "Freeze today's code, in place of the run's snapshot"}, {"dry-run"}, {"no-wait"}},
       .takes = Takes::word_then_spec,
       .travels = Travels::to_its_runs,
       .run = [](const VerbCall& call) { return rerun(call.invocation, call.words, call.parsed.has("failed")); }},

      {.name = "pull",
       .group = VerbGroup::runs,
       .usage = "[RUN [PATH...]]",
       .summary = "Fetch what a run wrote on another machine",
       .description = "The files go to the same places in the project here. Where you have changed one,\n"
                      "yours stays, and the run's goes beside it. Each PATH is a file or a directory.\n",
       .example = "launch pull 4711 results/",
       .settings = {{"dry-run", "List the files, and fetch none"}},
       .takes = Takes::runs,
       .travels = Travels::by_itself,
       .run = pull_verb},
      {.name = "diff",
       .group = VerbGroup::runs,
       .usage = "[RUN [RUN]]",
       .summary = "Show how a run's code differs from today's, or from another run's",
       .description = "The runs must have had --snapshot or --on. It prints a patch, as git diff does.\n",
       .example = "launch diff 4711 4712",
       .takes = Takes::runs,
       .check = check_diff_call,
       .run = [](const VerbCall& call) { return show_diff(call.invocation, call.words); }},

      {.name = "clean",
       .usage = "--older-than TIME [--dry-run]",
       .summary = "Remove the files of old runs that have ended",
       .description = "Their logs go too, and launch list no longer shows them. Other files in a run's\n"
                      "directory stay.\n",
       .example = "launch clean --older-than 30d --dry-run",
       .flags = {{"older-than", "TIME", "Only runs older than this, such as 30d or 12h"}},
       .settings = {{"dry-run", "List the files, and remove nothing"}},
       .travels = Travels::if_typed,
       .run = [](const VerbCall& call) { return clean(call.invocation, call.parsed.find("older-than")); }},

      {.name = "nodes",
       .usage = "[forget [HOST...]]",
       .summary = "List the nodes that failed you in the last day",
       .description = "Your next jobs leave them out. The list is meant for a ticket to the site.\n"
                      "forget clears those hosts, or all of them.\n",
       .example = "launch nodes forget nid001234",
       .settings = {prints_json},
       .takes = Takes::what_handler_accepts,
       .travels = Travels::if_typed,
       .choices = {"forget"},
       .run = [](const VerbCall& call) { return nodes_verb(call.invocation, call.words); }},
      {.name = "platform",
       .usage = "list | show [NAME] | detect | capture",
       .summary = "Show the machines that launch knows, or describe a new one",
       .description = "list names the profiles, and show prints the nodes and queues of one. detect\n"
                      "says which is used here, and why. capture prints a profile of this machine;\n"
                      "under a scheduler it runs a short job for that.\n",
       .example = "launch platform show perlmutter",
       .takes = Takes::what_handler_accepts,
       .travels = Travels::if_typed,
       .choices = {"list", "show", "detect", "capture"},
       .run = [](const VerbCall& call) { return platform_verb(call.invocation, call.words); }},

      {.name = "config",
       .usage = "[OPTIONS]",
       .summary = "Show each setting, and where it came from",
       .description = "A flag beats a variable, which beats .launch.toml, which beats\n"
                      "~/.config/launch/config.toml, which beats the machine's profile.\n",
       .example = "launch config --platform perlmutter",
       .settings = {{"platform"}},
       .travels = Travels::if_typed,
       .run = [](const VerbCall& call) { return show_config(call.invocation); }},

      {.name = "bind",
       .usage = "[OPTIONS] -- PROGRAM [ARG...]",
       .summary = "Bind one rank by hand",
       .description = "Binds one rank and becomes its program. launch bind --help lists its options.\n",
       .example = "mpirun -n 2 --bind-to none launch bind --cpus 0-3/4-7 --gpus 0/1 -- ./app",
       .takes = Takes::what_handler_accepts,
       .check = refuse_late_bind},

      {.name = "links",
       .usage = "DIR",
       .summary = "Link the names of the scripts that launch replaces",
       .description = "Makes run.sh, bind.sh, upcxx-run-summit, run_mpi.sh and mpi-launch.sh in DIR.\n"
                      "Called by one of those names, launch takes that script's arguments.\n",
       .example = "launch links ~/bin",
       .takes = Takes::one_word,
       .needs = "a directory",
       .run = [](const VerbCall& call) { return make_links(call.word()); }},

      {.name = "completion",
       .usage = "SHELL",
       .summary = "Print completions for bash, zsh or fish",
       .description = "They complete verbs, options, their values, platforms and named jobs.\n",
       .example = "source <(launch completion bash)",
       .takes = Takes::one_word,
       .needs = "bash, zsh or fish",
       .choices = completion_shells(),
       .run = handle_completion},

      {.name = "help",
       .usage = "[TOPIC | VERB]",
       .summary = "Explain a topic or a verb",
       .description = "launch --help names the topics and the verbs. launch help all has every option,\n"
                      "and launch help man prints the manual page.\n",
       .example = "launch help workflow",
       .takes = Takes::one_word,
       .choices = help_topics(),
       .run = [](const VerbCall& call) { return show_help(call.word()); }},
  };
}

int handle_work(const VerbCall& call) { return run_work(invocation_of_work(call)); }

std::vector<Verb> make_verbs() {
  std::vector<Verb> of_kinds = verbs_of_kinds();
  for (Verb& verb : of_kinds) {
    verb.run = handle_work;
    verb.travels = Travels::by_itself;
  }
  std::vector<Verb> verbs = common_verbs();
  verbs.insert(verbs.begin() + 2, of_kinds.begin(), of_kinds.end());
  return verbs;
}

}  // namespace

const std::vector<Verb>& all_verbs() {
  static const std::vector<Verb> verbs = make_verbs();
  return verbs;
}

const Verb* find_verb(std::string_view name) {
  for (const Verb& verb : all_verbs()) {
    if (verb.name == name) return &verb;
  }
  return nullptr;
}

Words verb_names() {
  Words names;
  for (const Verb& verb : all_verbs()) names.emplace_back(verb.name);
  return names;
}

}  // namespace launch
