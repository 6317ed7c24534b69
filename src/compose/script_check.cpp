#include "script_check.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "launch/base/shell_syntax.hpp"

namespace launch {
namespace {

std::string last_part(const std::string& path) { return path.substr(path.rfind('/') + 1); }

bool is_directive(std::string_view line) {
  static const Words marks = {"#SBATCH", "#BSUB", "#PBS", "#COBALT", "#PJM", "#$"};
  const std::string squeezed = lower_case(replace_all(line.substr(0, 16), " ", ""));
  if (squeezed.starts_with("#flux:-")) return true;
  return std::any_of(marks.begin(), marks.end(), [&](const std::string& mark) {
    return line.starts_with(mark) && trim(line.substr(mark.size())).starts_with('-');
  });
}

/// `whose` names the text. What follows the start of a here-document or a long string may be a script that this one
/// writes, so the search ends there.
void refuse_directives_in(std::string_view text, const std::string& whose, const char* way_out) {
  int number = 0;
  for (const auto& raw : split(text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0), '\n')) {
    const std::string_view line = trim(raw);
    ++number;
    if (is_directive(line))
      throw Error(fmt::format("{}, line {}: no scheduler would read the directive {}", whose, number, in_quotes(line)),
                  way_out);
    const bool opens_text = contains(line, "<<") || contains(line, "\"\"\"") || contains(line, "'''") ||
                            contains(line, "\"#!") || contains(line, "'#!");
    if (opens_text && !line.starts_with('#')) return;
  }
}

/// A command that starts ranks: on all the job's nodes, or a set of them on the node that it runs on.
struct RankStarter {
  std::string name;
  bool is_per_node = false;
};

/// The words from the program on, without those that only run it.
Words without_prefixes(Words words) {
  static const Words prefixes = {"env", "exec", "time", "nohup", "nice", "timeout", "stdbuf", "command"};
  const auto is_prefix = [](const std::string& word) {
    return contains(prefixes, last_part(word)) || contains(word, "=") || word.find_first_of("-0123456789") == 0;
  };
  if (!words.empty() && words.front() == "-m") words.insert(words.begin(), "python3");
  if (words.size() > 1 && words[0] == "command" && words[1].starts_with('-')) return {};
  words.erase(words.begin(), std::find_if_not(words.begin(), words.end(), is_prefix));
  return words;
}

std::optional<RankStarter> starter_of(const Words& command) {
  static const Words of_jobs = {"mpirun",  "mpirun.*", "mpirun_rsh", "mpiexec",    "mpiexec.*", "mpiexec_mpt",
                                "orterun", "prterun",  "oshrun",     "srun",       "jsrun",     "lrun",
                                "aprun",   "ibrun",    "upcxx-run",  "horovodrun", "sbatch",    "salloc",
                                "bsub",    "qsub",     "flux run"};
  static const Words of_nodes = {"torchrun", "deepspeed", "accelerate launch", "-m torch.distributed.run",
                                 "-m torch.distributed.launch"};
  const Words words = without_prefixes(command);
  if (words.empty()) return std::nullopt;
  const bool only_asks = words.size() == 2 && contains(Words{"--version", "-V", "--help", "--mpi=list"}, words[1]);
  if (only_asks) return std::nullopt;
  const std::string program = last_part(words[0]);
  Words names = {program};
  if (words.size() > 1) names.push_back(program + " " + words[1]);
  if (words.size() > 2 && program.starts_with("python")) names.push_back(words[1] + " " + words[2]);
  for (const auto& name : names) {
    const bool is_bare = name == program;
    if (is_bare ? matches_any(of_jobs, name) : contains(of_jobs, name)) return RankStarter{name};
    if (contains(of_nodes, name)) return RankStarter{name, true};
  }
  return std::nullopt;
}

/// A script that looks at its rank, or calls a starter only under some condition, may know what it is doing.
std::optional<RankStarter> starter_in_script(const std::string& text) {
  if (contains(text, "_RANK") || contains(text, "PROCID") || contains(text, "LOCALID")) return std::nullopt;
  for (const SimpleCommand& command : scan_shell_text(text).commands) {
    if (auto starter = command.is_conditional ? std::nullopt : starter_of(command.words)) return starter;
  }
  return std::nullopt;
}

bool is_shell_script(const ProgramFile& file, const Words& program) {
  const Words first_line = split_on_space(replace_all(split_once(file.text, '\n').first, "#!", " "));
  const Words& interpreter = file.text.starts_with("#!") ? first_line : program;
  return std::any_of(interpreter.begin(), interpreter.end(),
                     [](const std::string& word) { return is_posix_shell(word); });
}

std::optional<RankStarter> find_starter_in(const Request& request, const ProgramFile& file) {
  if (auto starter = starter_of(request.work.wrapper)) return starter;
  if (auto starter = starter_of(request.program)) return starter;
  for (const ShellText& text : find_shell_texts(request.program)) {
    if (auto starter = starter_in_script(request.program[text.position])) return starter;
  }
  return is_shell_script(file, request.program) ? starter_in_script(file.text) : std::nullopt;
}

/// Follows a set-up's commands, to find one that writes where only its own node can see it.
class LocalWrites {
 public:
  /// The job relies on `shared` directories in any case, wherever they are.
  explicit LocalWrites(Words shared) : shared_(std::move(shared)) {}

  /// The path that `command` writes to, if that is on its node alone; else empty.
  std::string of(const SimpleCommand& command) {
    for (const Words* words : {&command.assignments, &command.words}) {
      for (const auto& word : *words) note_assignment(word);
    }
    Words targets = command.outputs;
    const std::string program = command.words.empty() ? "" : last_part(command.words.front());
    if (contains(Words{"cp", "rsync", "scp", "mv", "ln", "install"}, program)) targets.push_back(command.words.back());
    if (contains(Words{"mkdir", "touch", "tee", "tar", "unzip", "dd", "curl", "wget", "git", "cd"}, program))
      append(targets, command.words);
    if (program == "mktemp" && !contains(command.words, "-p") && !contains(command.words.back(), "/")) return "/tmp";
    const auto found =
        std::find_if(targets.begin(), targets.end(), [this](const auto& word) { return is_local(word); });
    return found == targets.end() ? "" : *found;
  }

 private:
  void note_assignment(const std::string& word) {
    const auto [name, value] = split_once(word, '=');
    if (!contains(word, "=") || !is_variable_name(name)) return;
    const bool is_local_value = is_local(value);
    std::erase(places_, "$" + name);
    if (is_local_value) places_.push_back("$" + name);
  }

  bool is_local(const std::string& word) const {
    const std::string path = replace_all(replace_all(word.substr(word.find('=') + 1), "${", "$"), "}", "") + "/";
    const auto holds_it = [&](const std::string& place) { return place.size() > 1 && path.starts_with(place + "/"); };
    return std::any_of(places_.begin(), places_.end(), holds_it) &&
           std::none_of(shared_.begin(), shared_.end(), holds_it);
  }

  Words shared_;
  Words places_ = {"/tmp",    "/var/tmp", "/dev/shm",      "/local",         "/localscratch", "/lscratch",
                   "/mnt/bb", "$TMPDIR",  "$SLURM_TMPDIR", "$LOCAL_SCRATCH", "$PBS_JOBFS"};
};

}  // namespace

void refuse_directives(const Target& target, const ProgramFile& file) {
  const Request& request = target.request;
  constexpr const char* as_options = "say what it says with SPEC and options, and remove the line";
  refuse_directives_in(
      file.text, in_quotes(file.text_path),
      "say what its directives say with SPEC and options, and remove them; --runtime none then runs the "
      "script once");
  for (const auto& text : request.work.setup) refuse_directives_in(text, request.origin_of("setup"), as_options);
  if (request.tasks.is_shell)
    refuse_directives_in(target.site.task_file.head, in_quotes(request.tasks.file), as_options);
}

void refuse_starter_as_program(const Target& target, const Resources& resources, const ProgramFile& file) {
  // A task of one process may start ranks in its slot.
  if (!target.runtime->traits.has_ranks || target.role == Role::workers) return;
  const auto starter = find_starter_in(target.request, file);
  if (!starter) return;
  // Inside a step of one rank, a scheduler's starter would wait for that very step, or see just one slot.
  const bool is_alone =
      starter->is_per_node ? resources.ranks_per_node == 1 : resources.total_ranks == 1 && target.is_here();
  if (is_alone) return;
  throw Error(
      fmt::format("{} starts processes itself, and each of the ranks of SPEC {} would run it", starter->name,
                  target.request.spec.text),
      starter->is_per_node
          ? "name the script alone, with --runtime torch; or give one rank for each node"
          : fmt::format("leave out {} and its options, since launch starts the ranks; or give --runtime none to "
                        "run the command once",
                        starter->name));
}

bool sets_up_one_of_several(const Target& target, const Resources& resources) {
  const bool has_ranks = target.runtime->traits.has_ranks || !target.request.work.trials.empty();
  return has_ranks && resources.nodes > 1 && target.role != Role::task;
}

void refuse_node_local_setup(const Target& target, const Resources& resources) {
  if (!sets_up_one_of_several(target, resources)) return;
  const Site& site = target.site;
  const std::string fact =
      fmt::format("{} runs on one of the {} nodes", target.request.origin_of("setup"), resources.nodes);
  const ShellSyntax syntax = scan_shell_text(join(target.request.work.setup, "\n"));
  LocalWrites writes({site.working_directory, site.output.path, value_of(site.environment, "HOME")});
  bool waits = false;
  for (const SimpleCommand& command : syntax.commands) {
    waits = waits || contains(command.words, "wait");
    const std::string path = writes.of(command);
    if (path.empty()) continue;
    throw Error(
        fmt::format("{}, and the others would lack what it puts in {}", fact, in_quotes(path)),
        fmt::format("use a shared directory; or run the command on each node, as in: --setup 'launch {} cp data /tmp'",
                    resources.nodes));
  }
  if (!syntax.ampersands.empty() && !waits)
    throw Error(fact + ", and the others would lack the process that it starts with &", helper_advice);
}

}  // namespace launch
