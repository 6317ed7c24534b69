#include "compose/script.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "compose/compose.hpp"
#include "compose/setup_check.hpp"
#include "compose/setup_rules.hpp"
#include "model/own_files.hpp"

namespace launch {
namespace {

// Each of the user's commands must succeed. A script that they source is judged by its last status, as by hand.
// The prefix launch_ keeps our variables clear of theirs.
constexpr std::string_view before_setup = R"sh(if ! type module >/dev/null 2>&1; then
  for launch_file in "${LMOD_PKG:-$MODULESHOME}/init/bash" /etc/profile.d/{z00_lmod,lmod,modules}.sh; do
    [ ! -r "$launch_file" ] || { . "$launch_file"; break; }
  done
fi
launch_depth=${#BASH_SOURCE[@]}
trap 'launch_error=$?; [ ${#BASH_SOURCE[@]} -gt "$launch_depth" ] || builtin exit "$launch_error"' ERR
launch_own_trap=$(trap -p ERR) launch_traps=$(trap -p)
)sh";

std::string here_document(const char* mode, const std::string& path, const std::string& content) {
  std::string end = "END";
  while (contains("\n" + content + "\n", "\n" + end + "\n")) end += "_";
  const char* line_end = content.empty() || content.ends_with('\n') ? "" : "\n";
  return fmt::format("install -D -m {} /dev/stdin {} <<'{}'\n{}{}{}\n", mode, shell_word(path), end, content, line_end,
                     end);
}

/// For a file that nobody needs to read in a dry run.
std::string one_line_copy(const std::string& path, const std::string& content) {
  return fmt::format("printf '%s\\n' {} >{}\n", shell_words(split(trim(content), '\n')), shell_word(path));
}

std::string binary_copy_text(const Composition& composition) {
  const std::string& copy = composition.binary_copy;
  const std::string directory = copy.substr(0, copy.rfind('/'));
  std::string text = shell_words({"install", "-CD", composition.own_binary, copy}) + "\n";
  if (directory == composition.job.run_directory) return text;
  return text +
         one_line_copy(directory + "/" + ignore_file, std::string(ignore_file_header).append(binaries_ignore_patterns));
}

}  // namespace

std::string script_text(const Job& job, const Setup& setup, const std::string& driver) {
  const std::string drive = shell_words({driver, "drive", job.run_directory});
  const std::string directory = shell_word(job.working_directory);
  std::string text = "#!/bin/bash\n";
  // If cd fails, the driver finds that out and records it.
  if (setup.commands.empty()) return text + fmt::format("cd {}\nexec {}\n", directory, drive);
  text += fmt::format("[ $# = 1 ] || exec {} # It starts the log, and runs this script again.\n", drive);
  text += fmt::format("readonly launch_attempt=\"$1\"; shift; set +eu\ncd {} || exit {}\n{}", directory,
                      exit_status::failed, before_setup);
  // The set-up may replace our ERR trap with its own.
  for (const auto& piece : setup.commands)
    text += fmt::format("eval {}\ncase $? in 0) ;; *) builtin exit ;; esac\n", shell_word(with_failures_shown(piece)));
  if (setup.is_on_one_of_several) {
    const std::string error = fmt::format(
        "launch: error: the set-up has left a process running on this node, which the other nodes would lack\n  {}",
        helper_advice);
    text += fmt::format("[ -z \"$(jobs -pr)\" ] || {{ echo {} >&2; builtin exit {}; }}\n", shell_word(error),
                        exit_status::failed);
  }
  text += fmt::format("set -- {} \"$launch_attempt\"\n", drive);
  text += "[ \"$(trap -p)\" != \"$launch_traps\" ] || builtin exec \"$@\"\n";
  if (!setup.signal.empty())
    text += fmt::format("launch_signal={} launch_lead={}\n", setup.signal, job.retry.checkpoint.lead_seconds);
  return text + "eval \"$(\"$1\" drive --traps)\"\n";
}

std::string pasteable_text(const Composition& composition) {
  const std::string& directory = composition.job.run_directory;
  std::string text;
  if (!composition.script.empty()) text = here_document("700", directory + "/job.sh", composition.script);
  for (const auto& [name, content] : composition.files) {
    const std::string path = directory + "/" + name;
    text += name == ignore_file ? one_line_copy(path, content) : here_document("600", path, content);
  }
  if (!composition.binary_copy.empty()) text += binary_copy_text(composition);
  if (composition.leaves_pipe_unread)
    text += shell_words({"install", "-m", "600", "/dev/null", directory + "/" + open_input_file}) + "\n";
  if (composition.job.restores_environment)
    text += fmt::format("env -0 | install -m 600 /dev/stdin {}\n", shell_word(directory + "/" + environment_file));
  if (const auto& input = composition.input_copy) {
    const std::string& path = input->stream.path.empty() ? input->named : input->stream.path;
    const std::string source =
        path.empty() ? "cat" : fmt::format("tail -c +{} <{}", input->stream.offset + 1, shell_word(path));
    text += fmt::format("{} | install -m 600 /dev/stdin {}\n", source, shell_word(directory + "/" + input_copy_file));
  }
  for (const FileCopy& copy : composition.copies) {
    const std::string source = copy.is_our_input ? "/dev/stdin" : copy.source;
    text += shell_words({"install", "-m", "600", source, directory + "/" + copy.name}) + "\n";
  }
  if (!composition.submit.argv.empty()) return text + shell_text(composition.submit) + "\n";
  Command script;
  script.append({composition.shell, directory + "/job.sh"});
  script.input_file = composition.input_file;
  const std::string run = shell_text(script);
  if (composition.array.empty()) return text + run + "\n";
  Words lists;
  for (const auto& range : composition.array.ranges)
    lists.push_back(fmt::format("$(seq {} {} {})", range.first, range.step, range.last));
  return text +
         fmt::format(
             "(first=0; for task in {}; do LAUNCH_TASK=$task {} || first=$((first ? first : $?)); done; exit $first)\n",
             join(lists, " "), run);
}

}  // namespace launch
