#include "compose/script_check.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/command_words.hpp"
#include "base/shell_syntax.hpp"

namespace launch {
namespace {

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

/// `words` start with the program.
std::optional<RankStarter> starter_named_by(const Words& words) {
  static const Words of_jobs = {"mpirun",  "mpirun.*", "mpirun_rsh", "mpiexec",    "mpiexec.*", "mpiexec_mpt",
                                "orterun", "prterun",  "oshrun",     "srun",       "jsrun",     "lrun",
                                "aprun",   "ibrun",    "upcxx-run",  "horovodrun", "sbatch",    "salloc",
                                "bsub",    "qsub",     "$MPIRUN",    "$MPIEXEC",   "$SRUN",     "flux run"};
  static const Words of_nodes = {"torchrun", "deepspeed", "accelerate launch", "-m torch.distributed.run",
                                 "-m torch.distributed.launch"};
  const bool only_asks =
      words.size() == 2 &&
      contains(Words{"--version", "-version", "-V", "--help", "-h", "-info", "--mpi=list"}, words[1]);
  if (only_asks) return std::nullopt;
  const std::string program = without_braces(base_name(words[0]));
  Words names = {program};
  if (words.size() > 1) names.push_back(program + " " + words[1]);
  for (std::size_t at = 1; program.starts_with("python") && at + 1 < words.size() && words[at].starts_with('-'); ++at)
    names.push_back(words[at] + " " + words[at + 1]);
  for (const auto& name : names) {
    const bool is_bare = name == program;
    if (is_bare ? matches_any(of_jobs, name) : contains(of_jobs, name)) return RankStarter{name};
    if (contains(of_nodes, name)) return RankStarter{name, true};
  }
  return std::nullopt;
}

std::optional<RankStarter> starter_of(const Words& command) {
  for (const std::size_t at : program_places(command)) {
    if (auto starter = starter_named_by({command.begin() + static_cast<std::ptrdiff_t>(at), command.end()}))
      return starter;
  }
  return std::nullopt;
}

bool starts_one_rank(const Words& command) {
  const std::string text = join(command, " ") + " ";
  return contains(text, " -n 1 ") || contains(text, " -np 1 ");
}

/// A script that looks at its rank, or calls a starter only under some condition, may know what it is doing.
/// Where ranks are `forked`, each may also start a world of one.
std::optional<RankStarter> starter_in_script(const std::string& text, bool forked) {
  if (contains(replace_all(text, "_RANKS", ""), "_RANK") || contains(text, "PROCID") || contains(text, "LOCALID"))
    return std::nullopt;
  for (const SimpleCommand& command : scan_shell_text(text).commands) {
    if (command.is_conditional || (forked && starts_one_rank(command.words))) continue;
    if (auto starter = starter_of(command.words)) return starter;
  }
  return std::nullopt;
}

bool is_shell_script(const ProgramFile& file, const Words& program) {
  const Words first_line = split_on_space(replace_all(split_once(file.text, '\n').first, "#!", " "));
  const Words& interpreter = file.text.starts_with("#!") ? first_line : program;
  return std::any_of(interpreter.begin(), interpreter.end(),
                     [](const std::string& word) { return is_posix_shell(word); });
}

std::optional<RankStarter> find_starter_in(const JobRequest& request, const ProgramFile& file) {
  const bool forked = request.where.starter == "fork";
  if (auto starter = starter_of(request.around.wrapper)) return starter;
  if (auto starter = starter_of(request.program)) return starter;
  for (const ShellText& text : find_shell_texts(request.program)) {
    if (auto starter = starter_in_script(request.program[text.position], forked)) return starter;
  }
  return is_shell_script(file, request.program) ? starter_in_script(file.text, forked) : std::nullopt;
}

}  // namespace

bool is_directive(std::string_view line) {
  static const Words marks = {"#SBATCH", "#BSUB", "#PBS", "#COBALT", "#PJM", "#$"};
  const std::string squeezed = lower_case(replace_all(line.substr(0, 16), " ", ""));
  if (squeezed.starts_with("#flux:-")) return true;
  return std::any_of(marks.begin(), marks.end(), [&](const std::string& mark) {
    return line.starts_with(mark) && trim(line.substr(mark.size())).starts_with('-');
  });
}

void refuse_directives_in_commands(const std::string& text, const std::string& origin) {
  refuse_directives_in(text, origin, "say what it says with SPEC and options, and remove the line");
}

void refuse_directives(const Target& target, const ProgramFile& file) {
  const JobRequest& request = target.request;
  refuse_directives_in(
      file.text, in_quotes(file.text_path),
      "to submit a batch script as it is, leave out SPEC: launch [OPTIONS] FILE [ARG...]\n  or say what its directives "
      "say with SPEC and options, and remove them; --runtime none then runs it once");
  for (const auto& text : request.around.setup) refuse_directives_in_commands(text, request.origin_of("setup"));
}

void refuse_starter_as_program(const Target& target, const Resources& resources, const ProgramFile& file) {
  // A task of one process may start ranks in its slot.
  if (!target.runtime->traits.has_ranks || !target.request.traits.runner.empty()) return;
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

}  // namespace launch
