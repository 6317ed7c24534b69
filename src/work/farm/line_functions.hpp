#pragma once

#include <string_view>

/// The bash functions around a task line that has background jobs. They wait for the jobs, and count their failures.
/// A trap sees the local variables of the function that it interrupts, so those have our prefix too.
namespace launch::line_functions {

/// The pipe is read at descriptor 198. While the line runs, bash keeps its writing end, 199, under another number that
/// subshells inherit and programs do not. So the pipe ends with the line's last job, whatever daemons those have left.
/// launch_jobs has the jobs that do not report. A job that the line has killed may end in any way.
constexpr std::string_view collecting = R"sh(exec 198< <(:) 199>/dev/fd/198
launch_jobs= launch_killed= launch_failure= launch_in_exit_trap=
launch_count() { case " 0 $launch_excused " in *" $1 "*) ;; *) launch_failure=${launch_failure:-$1} ;; esac; }
launch_collect() {
  local IFS=$' \n' launch_job
  for launch_job in $launch_jobs $(jobs -p); do
    case $launch_killed in
      *" $launch_job "*) [ -n "$launch_in_exit_trap" ] || builtin wait "$launch_job" 2>/dev/null || : ;;
      *) builtin wait "$launch_job" 2>/dev/null || launch_count $? ;;
    esac
  done
  launch_jobs=
}
wait() { [ $# != 0 ] || [ "$BASHPID" != $$ ] || launch_collect; builtin wait "$@"; }
)sh";

/// Whether the text of a trap kills, itself or in a function. Where xargs kills all jobs, we would not see that happen.
constexpr std::string_view reading_traps = R"sh(launch_has_kill() {
  local IFS=$' \n' launch_word launch_text=${1//kill -0/}
  launch_text=${launch_text//kill -[sn] 0/}
  if [[ $launch_text == *jobs*xargs*kill* ]]; then
    for launch_word in $(jobs -p); do launch_note_killed "$launch_word"; done
  fi
  for launch_word in ${launch_text//[^[:alnum:]_.-]/ }; do
    case $launch_word in kill | pkill | killall) return 0 ;; esac
    case $launch_seen in *" $launch_word "*) continue ;; esac
    launch_seen+="$launch_word "
    if declare -F -- "$launch_word" >/dev/null && launch_has_kill "$(declare -f -- "$launch_word")"; then return 0; fi
  done
  return 1
}
)sh";

/// The jobs are waited for before the line's EXIT trap, which may copy or remove their files. A trap that kills has to
/// come first instead. We then wait for the jobs that it has left alone.
constexpr std::string_view finishing = R"sh(launch_read_reports() {
  local launch_report
  while { [ "$1" = all ] || read -t 0 -u 198; } && IFS= read -r -u 198 launch_report; do
    launch_count "$launch_report"
  done
}
launch_leave() {
  local launch_result=$1
  eval "set -- ${launch_arguments-}"
  builtin exit "$launch_result"
}
launch_leave_by_trap() {
  eval "set -- $1"
  trap "launch_in_exit_trap=1; $3"$'\nlaunch_finish 0 own' EXIT
  launch_leave 0
}
launch_finish() {
  local launch_waits=$2 launch_options=$- launch_seen=' exit wait ' launch_trap=$(trap -p EXIT)
  if [ -z "$launch_in_exit_trap" ] && launch_has_kill "$launch_trap"; then
    launch_excused=${launch_excused:-129 130 143} launch_waits=none
    launch_read_reports none
    [ "$1$launch_failure" != 0 ] || launch_leave_by_trap "$launch_trap"
  fi
  set +eu
  [ "$1" = 0 ] || [ -z "$launch_excused$launch_trap" ] || launch_waits=none
  [ $launch_waits = none ] || launch_collect
  launch_read_reports $launch_waits
  [ -z "$launch_failure" ] || echo "launch: a command in the background ended with status $launch_failure" >&2
  [ "$1" != 0 ] || set -- "${launch_failure:-0}"
  [[ $launch_options != *e* ]] || set -e
  launch_leave "$1"
}
)sh";

/// `exit` and `exec` wait as well, except in a trap, where an exit is meant to be prompt. Only there does BASH_COMMAND
/// not hold the command that reads it.
constexpr std::string_view exiting = R"sh(launch_return() { return "$1"; }
exit() {
  local launch_given=${1-$?}
  if [ "$BASHPID" = $$ ]; then
    [ -z "$launch_in_exit_trap" ] || launch_finish "${1-0}" own
    [[ $BASH_COMMAND != *launch_in_no_trap* ]] || launch_finish "$launch_given" own
    [ "${1-}" != 0 ] || builtin exit "${launch_failure:-0}"
  fi
  [ $# = 0 ] || builtin exit "$@"
  launch_return "$launch_given" && builtin exit || builtin exit
}
launch_exec() { "$@"; exit; }
)sh";

/// Stands before a call of `exit` or launch_finish. The EXIT trap would otherwise not see the caller's $1. It needs
/// bash 4.4.
constexpr std::string_view passing_arguments = "launch_arguments=${@@Q} ";

}  // namespace launch::line_functions
