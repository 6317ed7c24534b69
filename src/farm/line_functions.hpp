#pragma once

#include <string_view>

/// The bash functions around a task line that has background jobs. They wait for the jobs, and count their failures.
namespace launch::line_functions {

/// The pipe is read at descriptor 198. While the line runs, bash keeps its writing end, 199, under another number that
/// subshells inherit and programs do not. So the pipe ends with the line's last job, whatever daemons those have left.
/// launch_jobs has the jobs that do not report. A job that the line has killed may end in any way.
constexpr std::string_view collecting = R"sh(exec 198< <(:) 199>/dev/fd/198
launch_jobs= launch_killed= launch_failure= launch_in_exit_trap=
launch_count() { case " 0 $launch_excused " in *" $1 "*) ;; *) launch_failure=${launch_failure:-$1} ;; esac; }
launch_collect() {
  local IFS=$' \n' job status
  for job in $launch_jobs $(jobs -p); do
    case $launch_killed in
      *" $job "*) [ -n "$launch_in_exit_trap" ] || builtin wait "$job" 2>/dev/null || : ;;
      *) builtin wait "$job" 2>/dev/null && status=0 || status=$?; launch_count $status ;;
    esac
  done
  launch_jobs=
}
wait() { [ $# != 0 ] || [ "$BASHPID" != $$ ] || launch_collect; builtin wait "$@"; }
)sh";

/// Notes all processes of each job that `kill` may end. One that is over already, or gets a signal that is not meant
/// to end it, keeps its own status.
constexpr std::string_view killing = R"sh(launch_note_killed() {
  local IFS=' ' first second rest ids= listing
  case $1 in %*) listing=$(jobs -l "$1" 2>/dev/null) || : ;; *) listing=$(jobs -l) ;; esac
  while read -r first second rest; do
    case $first in '['[0-9]*) [[ $ids != *" $1 "* ]] || break; ids=" $second " ;; [0-9]*) ids+="$first " ;; esac
  done <<<"$listing"
  [[ $1 == %* || $ids == *" $1 "* ]] || ids=" $1 "
  for first in $ids; do ! builtin kill -0 "$first" 2>/dev/null || launch_killed+=$ids; done
}
kill() {
  local signal=TERM target
  case ${1-} in -s | -n) signal=${2-} ;; --) ;; -*) signal=${1#-} ;; esac
  case $signal in [1-9]*) signal=$(builtin kill -l "$signal" 2>/dev/null) || : ;; esac
  case ${signal^^} in
    0 | L | *USR[12] | *STOP | *TSTP | *CONT | *WINCH | *HUP) ;;
    *) for target; do case $target in %* | [1-9]*) launch_note_killed "$target" ;; esac; done ;;
  esac
  builtin kill "$@"
}
)sh";

/// The jobs are waited for before the line's EXIT trap, which may copy or remove their files. A trap that kills, itself
/// or in a function, has to come first instead. We then wait for the jobs that it has left alone.
constexpr std::string_view finishing = R"sh(launch_has_kill() {
  local IFS=' ' word
  for word in ${1//[^[:alnum:]_-]/ }; do
    case $word in kill | pkill | killall) return 0 ;; esac
    case $launch_seen in *" $word "*) continue ;; esac
    launch_seen+="$word "
    if declare -F -- "$word" >/dev/null && launch_has_kill "$(declare -f -- "$word")"; then return 0; fi
  done
  return 1
}
launch_exit_if_trap_kills() {
  local status=$1 launch_seen=' exit wait ' trap_command=$(trap -p EXIT)
  launch_has_kill "$trap_command" || return 0
  eval "set -- $trap_command"
  [ "$status" != 0 ] || trap "launch_in_exit_trap=1; $3"$'\nlaunch_finish 0 own' EXIT
  launch_excused=${launch_excused:-129 130 143}
  builtin exit "$status"
}
launch_finish() {
  local status=$1 waits=$2 options=$- job
  [ -n "$launch_in_exit_trap" ] || launch_exit_if_trap_kills "$status"
  set +eu
  [ "$status" = 0 ] || [ -z "$launch_excused" ] || waits=none
  [ $waits = none ] || launch_collect
  while { [ $waits = all ] || read -t 0 -u 198; } && IFS= read -r -u 198 job; do launch_count "$job"; done
  [ -z "$launch_failure" ] || echo "launch: a command in the background ended with status $launch_failure" >&2
  [ "$status" != 0 ] || status=${launch_failure:-0}
  [[ $options != *e* ]] || set -e
  builtin exit "$status"
}
)sh";

/// `exit` and `exec` wait as well, except in a trap, where an exit is meant to be prompt. Only there does BASH_COMMAND
/// not hold the command that reads it.
constexpr std::string_view exiting = R"sh(launch_return() { return "$1"; }
exit() {
  local status=${1-$?}
  if [ "$BASHPID" = $$ ]; then
    [ -z "$launch_in_exit_trap" ] || launch_finish "${1-0}" own
    [[ $BASH_COMMAND != *launch_in_no_trap* ]] || launch_finish "$status" own
  fi
  [ $# = 0 ] || builtin exit "$@"
  launch_return "$status" && builtin exit || builtin exit
}
launch_exec() { "$@"; exit; }
)sh";

}  // namespace launch::line_functions
