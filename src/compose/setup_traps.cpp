#include "compose/setup_traps.hpp"

#include "base/error.hpp"
#include "record/status_file.hpp"

namespace launch {
namespace {

// The driver runs in the background, since bash holds traps back while a command runs in the foreground.
// That changes $!, so the EXIT trap gets the id that it means put in.
// In the EXIT trap, the status of a wait for a helper that it has killed is no failure.
// The fields of launch_attempt are those of AttemptLink::word.
constexpr std::string_view traps_script = R"sh(set +eu
launch_driver=("$@")
launch_action() { eval "set -- $(trap -p "$1")"; launch_found=$3; [ $# -gt 0 ]; }
[ "$(trap -p ERR)" != "$launch_own_trap" ] || trap - ERR
launch_action EXIT || :
launch_on_exit=$launch_found
[[ ${launch_found//&&} == *'& '* ]] || launch_on_exit=${launch_found//'$!'/$!}

launch_await() {
  while kill -0 "$launch_pid" 2>/dev/null; do wait "$launch_pid" || :; done
  launch_status=0
  wait "$launch_pid" || launch_status=$?
}
launch_end() {
  trap - EXIT ERR
  launch_failure=${launch_failure:-$1}
  [ "$launch_status" = 0 ] && [ "$launch_failure" != 0 ] || builtin exit "$launch_status"
  echo "FAILURE_EVENT" >&"${launch_attempt%%:*}"
  builtin exit "$launch_failure"
}
launch_count() {
  [[ $2 == wait* && $1 -gt 128 ]] || launch_failure=${launch_failure:-$1}
}
launch_clean_up() {
  trap 'launch_end $?' EXIT
  launch_helpers=$(jobs -p)
  set -E -o pipefail
  trap 'launch_error=$?; [ ${#FUNCNAME[@]} -gt 3 ] || launch_count $launch_error "$BASH_COMMAND"' ERR
  (builtin exit "$launch_status") && :
  eval "${launch_on_exit:-:}"$'\nlaunch_last=$?'
  [ "${launch_last:-0}" -gt 128 ] || [ "${launch_last:-0}" = 0 ] || launch_count "$launch_last" ""
  IFS=$'\n'
  for launch_job in $(jobs -p); do [[ $launch_helpers == *"$launch_job"* ]] || wait "$launch_job"; done
  launch_end 0
}

if launch_action "${launch_signal:-TERM}" && [ "${launch_signal:-TERM}" != TERM ]; then
  IFS=: read -r _ _ launch_deadline _ <<<"$launch_attempt"
  { sleep "$((launch_deadline - launch_lead - $(date +%s)))"; kill -"$launch_signal" $$; } </dev/null >/dev/null 2>&1 &
  disown $!
fi
for launch_name in HUP INT QUIT USR1 USR2 ALRM XCPU; do launch_action "$launch_name" || trap : "$launch_name"; done
launch_action TERM || :
trap 'kill -TERM "$launch_pid" 2>/dev/null || :'$'\n'"$launch_found" TERM
trap 'kill -TERM "$launch_pid" 2>/dev/null || :; launch_await; launch_clean_up' EXIT

"${launch_driver[@]}" <&0 &
launch_pid=$!
launch_await
launch_pid=
trap launch_clean_up EXIT
(builtin exit "$launch_status")
launch_clean_up
)sh";

}  // namespace

std::string script_for_traps() {
  const std::string event =
      event::outcome({State::failed, exit_status::failed, "a command of the set-up's EXIT trap failed"});
  return replace_all(traps_script, "FAILURE_EVENT",
                     replace_all(trim(event), std::to_string(exit_status::failed), "$launch_failure"));
}

}  // namespace launch
