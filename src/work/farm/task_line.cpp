// bash forgets the status of a background job as soon as it likes, and `wait` returns 0 whatever the jobs did. So each
// job gets an EXIT trap by which it reports its own failure, into a pipe that the script reads at its end.

#include "work/farm/task_line.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/command.hpp"
#include "base/command_words.hpp"
#include "base/insertions.hpp"
#include "base/line_kills.hpp"
#include "base/pipe_stages.hpp"
#include "base/shell_syntax.hpp"
#include "model/tokens.hpp"
#include "work/farm/line_functions.hpp"

namespace launch {
namespace {

bool has_command(const ShellSyntax& syntax, const Words& names) {
  const auto is_named = [&](const std::string& word) { return contains(names, base_name(word)); };
  return std::any_of(syntax.commands.begin(), syntax.commands.end(), [&](const SimpleCommand& command) {
    return std::any_of(command.words.begin(), command.words.end(), is_named);
  });
}

/// Whether all that `command` does is print, so that no work is lost when its reader has had enough.
bool only_prints(const Words& command) {
  static const Words names = split_on_space(
      "awk base64 bzcat bzip2 cat cmp column comm cut df diff du echo egrep env find gawk grep gunzip gzip head "
      "hexdump jq ls lscpu nl nvidia-smi od paste pigz printenv printf ps rev sed seq shuf sort strings tac tail tr "
      "uniq xxd xz xzcat yes zcat zgrep zstd zstdcat");
  const auto does_more = [](const std::string& word) {
    return (contains(word, "print") && contains(word, ">")) || contains(word, "system(") || word.starts_with("-exec") ||
           word == "-delete";
  };
  const std::vector<std::size_t> places = program_places(command);
  if (places.empty()) return command == Words{"env"};
  return contains(names, base_name(command[places.front()])) && std::none_of(command.begin(), command.end(), does_more);
}

/// Whether || true follows the stage's pipe.
bool may_fail(std::string_view line, const ShellSyntax& syntax, const PipeStage& stage) {
  return std::any_of(syntax.pipelines.begin(), syntax.pipelines.end(), [&](const Pipeline& pipeline) {
    const std::string_view rest = line.substr(pipeline.end);
    if (stage.begin < pipeline.begin || stage.end > pipeline.end || !rest.starts_with("||")) return false;
    const std::string_view next = trim(rest.substr(2));
    const std::string_view word = next.substr(0, next.find_first_of(" ;)&"));
    return word == "true" || word == ":";
  });
}

/// A stage that is cut off either has not failed, or ends the whole shell: pipefail alone would make the line skip what
/// follows its &&, and go on.
void judge_cut_off_stages(std::string_view line, const ShellSyntax& syntax, Insertions& insertions) {
  const StageFrame forgives{.after = "|| builtin exit $(($? == 141 ? 0 : $?))"};
  const StageFrame ends_line{
      .before = fmt::format("trap '! {{ {}; }} || builtin kill -PIPE $$' EXIT;", cut_off_test(syntax))};
  const auto frame_of = [&](const PipeStage& stage) {
    return only_prints(stage.words) || may_fail(line, syntax, stage) ? forgives : ends_line;
  };
  frame_stages(line, syntax, frame_of, insertions);
}

/// A trap, since a job on the left of || would lose its set -e.
std::string reporting_subshell(const char* good_statuses) {
  return fmt::format(
      "trap 'launch_status=$?; case $launch_status in {}) ;; *) echo $launch_status >/dev/fd/198 ;; esac' EXIT; ( ",
      good_statuses);
}

constexpr std::string_view note_id = " launch_jobs+=\" $!\"; ";

class BackgroundJobs {
 public:
  BackgroundJobs(std::string_view line, const ShellSyntax& syntax) : line_(line), syntax_(syntax), kills_(syntax) {}

  /// Whether the line starts any, itself or in the text of an inner shell.
  bool exist() const { return !syntax_.jobs.empty() || !syntax_.substitutions.empty() || has_inner_jobs(); }

  std::string script(Insertions insertions) const {
    // Backwards, since one job's end may be where the next one begins.
    for (std::size_t i = syntax_.jobs.size(); i-- > 0;) {
      const SideJob& job = syntax_.jobs[i];
      if (needs_own_id(i)) {
        // Without job control, a job ignores SIGINT.
        const bool needs_job_control = kills_.may_send_sigint();
        insertions[job.end + 1].insert(0, std::string(note_id) + (needs_job_control ? "set +m; " : ""));
        if (needs_job_control) insertions[job.begin].insert(0, "set -m; ");
      } else {
        insertions[job.begin].insert(0, " { " + reporting_subshell("0"));
        insertions[job.end] += " ); } ";
      }
    }
    for (const SideJob& job : syntax_.substitutions) {
      if (trim(line_.substr(job.begin, job.end - job.begin)).empty()) continue;
      insertions[job.begin].insert(0, reporting_subshell("0|141"));
      insertions[job.end] += " )";
    }
    const std::string_view before_exit = has_trap_with_arguments() ? line_functions::passing_arguments : "";
    for (const SimpleCommand& command : syntax_.commands) {
      const Words& words = command.words;
      if (!words.empty() && words.front() == "exit") insertions[command.begin] += before_exit;
      const bool replaces_shell = words.size() > 1 && line_.substr(command.begin).starts_with("exec ");
      if (replaces_shell && !words[1].starts_with('-')) insertions[command.begin] += "launch_";
    }
    // An inner shell is a program, so it has to inherit the pipe.
    const bool hides_pipe = kills_.exist() || !has_inner_jobs();
    std::string script = fmt::format("launch_excused='{}'; ", kills_.excused_statuses());
    script.append(line_functions::collecting).append(noting_kill_function());
    script.append(line_functions::reading_traps).append(line_functions::finishing).append(line_functions::exiting);
    script += fmt::format("eval {}{}\n", shell_word(with_insertions(line_, insertions)), hides_pipe ? " 199>&-" : "");
    return script + fmt::format("launch_status=$?; exec 199>&-; {}launch_finish $launch_status {}", before_exit,
                                jobs_to_await());
  }

 private:
  bool has_trap_with_arguments() const {
    const auto reads_arguments = [](const std::string& word) {
      const Words parts = split(replace_all(word, "${", "$"), '$');
      const auto is_argument = [](const std::string& name) { return name.find_first_of("123456789@*#") == 0; };
      return parts.size() > 1 && std::any_of(parts.begin() + 1, parts.end(), is_argument);
    };
    return std::any_of(syntax_.commands.begin(), syntax_.commands.end(), [&](const SimpleCommand& command) {
      const Words& words = command.words;
      return !words.empty() && words.front() == "trap" && std::any_of(words.begin(), words.end(), reads_arguments);
    });
  }

  /// "all"; or only the shell's "own", and not those of its subshells.
  const char* jobs_to_await() const {
    // The process of exec > >(...) waits for the line's own output to end. That of <(...) may never end.
    if (contains(line_, ">(")) return has_command(syntax_, {"exec"}) ? "own" : "all";
    return syntax_.jobs.empty() && !has_inner_jobs() ? "own" : "all";
  }

  bool has_inner_jobs() const {
    return std::any_of(syntax_.commands.begin(), syntax_.commands.end(), [](const SimpleCommand& command) {
      const std::vector<ShellText> texts = find_shell_texts(command.words);
      const bool is_eval = !command.words.empty() && command.words.front() == "eval";
      const std::string inner = texts.empty() ? "" : command.words[texts.front().position];
      return !scan_shell_text(is_eval ? join(command.words, " ") : inner).jobs.empty();
    });
  }

  /// A job that reports is a subshell, and a signal for its id would miss the program. `wait` works on both.
  bool needs_own_id(std::size_t job) const {
    const std::vector<SideJob>& jobs = syntax_.jobs;
    const std::size_t next = job + 1 < jobs.size() ? jobs[job + 1].end : line_.size();
    const bool is_named = contains(line_.substr(jobs[job].end, next - jobs[job].end), "$!");
    if (!kills_.exist()) return is_named && !has_command(syntax_, {"wait"});
    return is_named || contains(line_.substr(0, jobs.front().end), "$!") || contains(line_, " %") ||
           contains(line_, "jobs");
  }

  std::string_view line_;
  const ShellSyntax& syntax_;
  LineKills kills_;
};

bool continues_on_next_line(std::string_view line) {
  const std::size_t backslashes = line.size() - (line.find_last_not_of('\\') + 1);
  return backslashes % 2 == 1;
}

std::string judged_line(std::string_view line) {
  if (line.find_first_of("|&(\\") == std::string_view::npos) return std::string(line);
  const ShellSyntax syntax = scan_shell_text(line);
  if (continues_on_next_line(line) && syntax.quoting.back() != Quoting::comment)
    return "echo 'launch: the line ends in a backslash, but each line is a task of its own; join the lines' >&2; "
           "exit 2";
  // bash has the last word on a line that we cannot read.
  if (!syntax.is_whole)
    return std::string(line) + (contains(line, "&") ? "\nlaunch_status=$?; wait; exit $launch_status" : "");
  Insertions insertions;
  judge_cut_off_stages(line, syntax, insertions);
  const BackgroundJobs jobs(line, syntax);
  return jobs.exist() ? jobs.script(std::move(insertions)) : with_insertions(line, insertions);
}

}  // namespace

Words line_command(const Words& program) {
  if (program.empty()) return line_command({"bash", "-c", token_for("VALUE")});
  const std::vector<ShellText> texts = find_shell_texts(program);
  const bool runs_lines =
      program.back() == token_for("VALUE") && texts.size() == 1 && texts.front().position + 1 == program.size();
  if (!runs_lines) return {};
  const auto bash = program.begin() + static_cast<std::ptrdiff_t>(texts.front().shell);
  if (base_name(*bash) != "bash") return {};
  // Other words may stand before bash, as in: env A=1 bash -c %%VALUE%%.
  Words command(program.begin(), bash + 1);
  // Without --norc, bash reads ~/.bashrc where it seems to have been started by sshd.
  command.emplace_back("--norc");
  std::remove_copy(bash + 1, program.end() - 1, std::back_inserter(command), "--");
  append(command, {"-o", "pipefail", "--", token_for(line_name)});
  return command;
}

bool may_kill_own_job(std::string_view line) {
  // Most lines need no scan.
  if (!contains(line, "kill")) return false;
  const ShellSyntax syntax = scan_shell_text(line);
  return BackgroundJobs(line, syntax).exist() && LineKills(syntax, LineKills::Shells::inner_too).exist();
}

std::string line_script(std::string_view line) {
  // bash would exec a last command. setsid then leads its process group, so it forks and does not wait.
  if (contains(line, "setsid")) return judged_line(line) + "\nexit";
  return judged_line(line);
}

}  // namespace launch
