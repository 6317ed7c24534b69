// bash forgets the status of a background job as soon as it likes, and `wait` returns 0 whatever the jobs did. So each
// job gets a few words before its & by which it reports its own failure, into a pipe that the script reads at its end.

#include "launch/farm/task_line.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "launch/base/command.hpp"
#include "launch/base/shell_syntax.hpp"
#include "launch/model/tokens.hpp"

namespace launch {
namespace {

/// Text to put before the byte at each place.
using Insertions = std::map<std::size_t, std::string>;

std::string with_insertions(std::string_view line, const Insertions& insertions) {
  std::string text;
  std::size_t done = 0;
  for (const auto& [at, added] : insertions) {
    text.append(line.substr(done, at - done)).append(added);
    done = at;
  }
  return text.append(line.substr(done));
}

bool has_command(const ShellSyntax& syntax, const Words& names) {
  const auto is_named = [&](const std::string& word) { return contains(names, split(word, '/').back()); };
  return std::any_of(syntax.commands.begin(), syntax.commands.end(), [&](const SimpleCommand& command) {
    return std::any_of(command.words.begin(), command.words.end(), is_named);
  });
}

/// The inner subshell takes the SIGPIPE where the stage is a builtin or a loop.
void forgive_cut_off_stages(std::string_view line, const ShellSyntax& syntax, Insertions& insertions) {
  for (const PipeStage& stage : syntax.stages) {
    // In a further subshell it would list no job.
    if (line.substr(stage.begin).starts_with("jobs")) continue;
    const bool pipes_errors = line.substr(stage.end).starts_with("|&");
    insertions[stage.begin] += "{ ( ";
    insertions[stage.end] += fmt::format("{} ); exit $(($? == 141 ? 0 : $?)); }} ", pipes_errors ? " 2>&1" : "");
  }
}

/// The pipe is read at descriptor 198. While the line runs, bash keeps its writing end, 199, under another number that
/// subshells inherit and programs do not. So the pipe ends with the line's last job, whatever daemons those have left.
constexpr std::string_view script_around_line = R"sh(exec 198< <(:) 199>/dev/fd/198
launch_finish() {
  local IFS=$' \n' status=$1 waits=$2 job failure=0
  set +eu
  [ "$status" = 0 ] || [ "$launch_kills" = 0 ] || waits=none
  [ "$launch_waits" != none ] || waits=none
  for job in $([ $waits = none ] || { echo $launch_jobs; jobs -p; }); do
    wait "$job" 2>/dev/null || failure=$((failure || launch_kills ? failure : $?))
  done
  while { [ $waits = all ] || read -t 0 -u 198; } && read -r -u 198 job; do
    case $launch_kills:$job in 1:129 | 1:130 | 1:137 | 1:143) ;; *) failure=$((failure ? failure : job)) ;; esac
  done
  [ "$failure" = 0 ] || echo "launch: a command in the background ended with status $failure" >&2
  builtin exit $((status ? status : failure))
}
launch_exec() { "$@"; exit; }
)sh";

constexpr std::string_view waiting_exit =
    R"sh(exit() { local status=${1-$?}; [ "$BASHPID" != $$ ] || launch_finish "$status" own; builtin exit "$status"; }
)sh";

constexpr std::string_view report_failure =
    " || { launch_status=$?; echo $launch_status >/dev/fd/198; exit $launch_status; } ";

constexpr std::string_view note_id = " launch_jobs+=\" $!\"; ";

class BackgroundJobs {
 public:
  BackgroundJobs(std::string_view line, const ShellSyntax& syntax)
      : line_(line),
        syntax_(syntax),
        kills_(has_command(syntax, {"kill", "pkill", "killall"}) || (has_trap() && contains(line, "kill "))) {}

  /// Whether the line starts any, itself or in the text of an inner shell.
  bool exist() const { return !syntax_.ampersands.empty() || has_inner_jobs(); }

  std::string script(Insertions insertions) const {
    for (std::size_t i = 0; i < syntax_.ampersands.size(); ++i) {
      const std::size_t at = syntax_.ampersands[i];
      if (needs_own_id(i)) {
        insertions[at + 1].insert(0, note_id);
      } else {
        insertions[at] += report_failure;
      }
    }
    for (const SimpleCommand& command : syntax_.commands) {
      const Words& words = command.words;
      const bool replaces_shell = words.size() > 1 && line_.substr(command.begin).starts_with("exec ");
      if (replaces_shell && !words[1].starts_with('-')) insertions[command.begin] += "launch_";
    }
    // An inner shell is a program, so it has to inherit the pipe.
    const bool hides_pipe = kills_ || !has_inner_jobs();
    // An exit in a trap is meant to be prompt.
    const std::string_view own_exit = has_trap() ? "" : waiting_exit;
    return fmt::format(
        "launch_kills={:d} launch_waits={}; {}{}eval {}{}\nlaunch_status=$?; exec 199>&-; launch_finish $launch_status "
        "$launch_waits",
        kills_, jobs_to_await(), script_around_line, own_exit, shell_word(with_insertions(line_, insertions)),
        hides_pipe ? " 199>&-" : "");
  }

 private:
  bool has_trap() const { return has_command(syntax_, {"trap"}); }

  /// "all"; only the shell's "own", and not those of its subshells; or "none".
  const char* jobs_to_await() const {
    const auto kills_at_exit = [](const SimpleCommand& command) {
      return contains(command.words, "trap") && (contains(command.words, "EXIT") || contains(command.words, "0"));
    };
    if (kills_ && std::any_of(syntax_.commands.begin(), syntax_.commands.end(), kills_at_exit)) return "none";
    // The process of >(...) may wait for the line's own output to end.
    return contains(line_, ">(") ? "own" : "all";
  }

  bool has_inner_jobs() const {
    return std::any_of(syntax_.commands.begin(), syntax_.commands.end(), [](const SimpleCommand& command) {
      const std::vector<ShellText> texts = find_shell_texts(command.words);
      const bool is_eval = !command.words.empty() && command.words.front() == "eval";
      const std::string inner = texts.empty() ? "" : command.words[texts.front().position];
      return !scan_shell_text(is_eval ? join(command.words, " ") : inner).ampersands.empty();
    });
  }

  /// A job that reports is a subshell, and a signal for its id would miss the program. `wait` works on both.
  bool needs_own_id(std::size_t job) const {
    const std::vector<std::size_t>& places = syntax_.ampersands;
    const std::size_t next = job + 1 < places.size() ? places[job + 1] : line_.size();
    const bool is_named = contains(line_.substr(places[job], next - places[job]), "$!");
    if (!kills_) return is_named && !has_command(syntax_, {"wait"});
    return is_named || contains(line_.substr(0, places.front()), "$!") || contains(line_, " %") ||
           contains(line_, "jobs");
  }

  std::string_view line_;
  const ShellSyntax& syntax_;
  bool kills_;  ///< The line ends jobs of its own, so a job that dies of a signal has not failed.
};

bool continues_on_next_line(std::string_view line) {
  const std::size_t backslashes = line.size() - (line.find_last_not_of('\\') + 1);
  return backslashes % 2 == 1;
}

}  // namespace

Words line_command() {
  // Without --norc, bash reads ~/.bashrc where it seems to have been started by sshd.
  return {"bash", "--norc", "-o", "pipefail", "-c", "--", token_for(line_name)};
}

std::string line_script(std::string_view line) {
  if (line.find_first_of("|&\\") == std::string_view::npos) return std::string(line);
  const ShellSyntax syntax = scan_shell_text(line);
  if (continues_on_next_line(line) && syntax.quoting.back() != Quoting::comment)
    return "echo 'launch: the line ends in a backslash, but each line is a task of its own; join the lines' >&2; exit "
           "2";
  // bash has the last word on a line that we cannot read.
  if (!syntax.is_whole)
    return std::string(line) + (contains(line, "&") ? "\nlaunch_status=$?; wait; exit $launch_status" : "");
  Insertions insertions;
  forgive_cut_off_stages(line, syntax, insertions);
  const BackgroundJobs jobs(line, syntax);
  return jobs.exist() ? jobs.script(std::move(insertions)) : with_insertions(line, insertions);
}

}  // namespace launch
