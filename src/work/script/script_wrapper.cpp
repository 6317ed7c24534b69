#include "work/script/script_wrapper.hpp"
#include <fmt/core.h>
#include <algorithm>
#include "base/error.hpp"
#include "record/status_file.hpp"

namespace launch {

namespace {

// The scheduler signals all of a job's processes, so the wrapper passes nothing on. It runs the script in the
// background to record a signal at once, before SIGKILL follows. `wait` returns at each signal.
constexpr std::string_view wrapper_body = R"sh(launch_record() { printf '%s\n' "$@" >>"$launch_directory/status"; }
mkdir -p "$launch_directory"
launch_record '' 'format 2' "start $(date +%s) $(uname -n) $launch_id" "hosts $launch_hosts"
trap 'launch_signalled=1; launch_is_late && launch_record "$launch_late"; launch_record stopped "end 143 $(date +%s) 0"' TERM
trap launch_signalled=1 HUP INT QUIT USR1 USR2 ALRM XCPU
(trap - INT QUIT; launch_script) <&0 &
launch_child=$! launch_signalled=1
while [ -n "$launch_signalled" ]; do
  launch_signalled=
  wait "$launch_child" 2>/dev/null
  launch_status=$?
done
launch_record "end $launch_status $(date +%s) 0"
exit "$launch_status"
)sh";

/// A word of bash that gives the file's name.
std::string shell_log_name(const std::string& pattern, const ScriptPlan& plan) {
  constexpr char edge = '\1';  // Stands on both sides of bash's part. No pattern holds it.
  const bool is_array = !plan.array.empty();
  const LogFields expansions = {{'A', "$launch_id"},
                                {'j', is_array ? "${launch_id}_$launch_task" : "$launch_id"},
                                {'i', "${launch_id%%[!0-9]*}"},
                                {'*', "${launch_id#*.}"},
                                {'u', "$(id -un)"},
                                {'N', "${HOSTNAME%%.*}"}};
  const std::string marked = with_log_fields(pattern, [&](char letter, std::size_t width) {
    if (letter == 'x') return plan.name;
    if (letter == 'a' && !is_array) return std::string(no_task_index);
    const std::string text = letter == 'a' ? fmt::format("$(printf %0{}d $launch_task)", width) : expansions.at(letter);
    return edge + text + edge;
  });
  std::string word;
  bool is_bashs = false;
  for (const std::string& piece : split(marked, edge)) {
    if (!piece.empty()) word += is_bashs ? '"' + piece + '"' : shell_word(piece);
    is_bashs = !is_bashs;
  }
  return word;
}

std::string redirections(const ScriptPlan& plan) {
  const NamedLogs& logs = plan.redirected;
  if (logs.output.empty()) return "";
  const bool has_two = !logs.errors.empty() && logs.errors != logs.output;
  const std::string output = shell_log_name(logs.output, plan);
  return fmt::format(" >{} 2>{}", output, has_two ? shell_log_name(logs.errors, plan) : "&1");
}

std::string wrapper_variables(const std::string& run_directory, const ScriptPlan& plan, const Scheduler& scheduler) {
  const SchedulerTraits& traits = scheduler.traits;
  std::string text;
  if (is_numbered_by_place(plan.array, scheduler)) {
    Words indices;
    for (const int index : plan.array.indices()) indices.push_back(std::to_string(index));
    text += fmt::format("launch_tasks=({0})\nexport {1}=${{launch_tasks[${1}]}}\n", join(indices, " "),
                        traits.task_index_variable);
  }
  text += fmt::format("launch_task={}\n", plan.array.empty() ? "" : fmt::format("${}", traits.task_index_variable));
  text += fmt::format("launch_id=${{{}:-${}}}\n", traits.job_id_variables.front(), traits.job_id_variables.back());
  text += fmt::format("launch_hosts=$(uniq \"${}\" | paste -sd,)\n", traits.host_file_variable);
  return text + fmt::format("launch_directory={}/$launch_task\n", shell_word(run_directory));
}

/// Tells the signal of the time limit from that of a cancel. The scheduler's clock started first, with the prologue.
std::string time_limit_test(int seconds) {
  if (seconds == 0) return "launch_is_late() { false; }\n";
  const int slack_seconds = std::clamp(seconds / 20, std::min(10, seconds / 2), 120);
  const std::string event = event::outcome({State::time_limit, exit_status::time_limit, time_limit_advice(0)});
  return fmt::format("launch_is_late() {{ ((SECONDS >= {})); }}\nlaunch_late={}\n", seconds - slack_seconds,
                     shell_word(trim(event)));
}

}  // namespace

bool is_numbered_by_place(const TaskArray& array, const Scheduler& scheduler) {
  return array.ranges.size() > 1 && !scheduler.takes_indices(array);
}

std::string script_wrapper(const ScriptText& script, const std::string& runnable, const ScriptSubmission& submission,
                           const ScriptPlan& plan, const Scheduler& scheduler) {
  // Without a #! line, the job's own shell reads it.
  const Words interpreter = interpreter_of(script.text);
  const std::string program = interpreter.empty() ? "\"${SHELL:-/bin/sh}\"" : shell_words(interpreter);
  Words words = {runnable};
  append(words, submission.arguments);

  std::string text = "#!/bin/bash\n" + script.header + "\n";
  text += wrapper_variables(submission.asked.run_directory, plan, scheduler);
  text += time_limit_test(plan.seconds);
  text += fmt::format("launch_script() {{ exec {} {}{}; }}\n", program, shell_words(words), redirections(plan));
  return text.append(wrapper_body);
}

}  // namespace launch
