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

/// The jobs are waited for before the line's EXIT trap, which may copy or remove their files. A trap that kills, itself
/// or in a function, has to come first instead. We then wait for the jobs that it has left alone.
constexpr std::string_view finishing = R"sh(launch_has_kill() {
  local IFS=' ' launch_word launch_text=${1//kill -0/}
  for launch_word in ${launch_text//[^[:alnum:]_.-]/ }; do
    case $launch_word in kill | pkill | killall) return 0 ;; esac
    case $launch_seen in *" $launch_word "*) continue ;; esac
    launch_seen+="$launch_word "
    if declare -F -- "$launch_word" >/dev/null && launch_has_kill "$(declare -f -- "$launch_word")"; then return 0; fi
  done
  return 1
}
launch_note_all_killed() {
  local IFS=$'\n' launch_job
  for launch_job in $(jobs -p); do launch_note_killed "$launch_job"; done
}
launch_exit_with_trap_first() {
  [ "$1" = 0 ] || builtin exit "$1"
  eval "set -- $launch_trap"
  [[ $3 != *jobs*xargs*kill* ]] || launch_note_all_killed
  trap "launch_in_exit_trap=1; $3"$'\nlaunch_finish 0 own' EXIT
  launch_excused=${launch_excused:-129 130 143}
  builtin exit 0
}
launch_finish() {
  local launch_result=$1 launch_waits=$2 launch_options=$- launch_line
  if [ -z "$launch_in_exit_trap" ]; then
    launch_trap=$(trap -p EXIT) launch_seen=' exit wait '
    if launch_has_kill "$launch_trap"; then launch_exit_with_trap_first "$1"; fi
  fi
  set +eu
  [ "$1" = 0 ] || [ -z "$launch_excused" ] || launch_waits=none
  [ $launch_waits = none ] || launch_collect
  while { [ $launch_waits = all ] || read -t 0 -u 198; } && IFS= read -r -u 198 launch_line; do
    launch_count "$launch_line"
  done
  [ -z "$launch_failure" ] || echo "launch: a command in the background ended with status $launch_failure" >&2
  [ "$1" != 0 ] || launch_result=${launch_failure:-0}
  [[ $launch_options != *e* ]] || set -e
  builtin exit "$launch_result"
}
)sh";

/// `exit` and `exec` wait as well, after any EXIT trap. In a trap, an exit is meant to be prompt. Only there does
/// BASH_COMMAND not hold the command that reads it.
constexpr std::string_view exiting = R"sh(launch_return() { return "$1"; }
exit() {
  local launch_given=${1-$?}
  if [ "$BASHPID" != $$ ]; then
    :
  elif [ -n "$launch_in_exit_trap" ]; then
    launch_finish "${1-0}" own
  elif [[ $BASH_COMMAND == *launch_in_no_trap* ]]; then
    launch_trap=$(trap -p EXIT)
    [ -z "$launch_trap" ] || launch_exit_with_trap_first "$launch_given"
    launch_finish "$launch_given" own
  elif [ "${1-}" = 0 ]; then
    builtin exit "${launch_failure:-0}"
  fi
  [ $# = 0 ] || builtin exit "$@"
  launch_return "$launch_given" && builtin exit || builtin exit
}
launch_exec() { "$@"; exit; }
)sh";

}  // namespace launch::line_functions
