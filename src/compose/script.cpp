#include "launch/compose/script.hpp"

#include <fmt/core.h>

namespace launch {
namespace {

// Everything that the script defines has the prefix launch_, to stay clear of what a set-up defines, and `command -p`
// finds tools whatever has become of PATH. A job on one machine without a set-up needs no more than a POSIX sh.
constexpr std::string_view recording = R"sh(launch_record() { echo "$*" >>"$launch_dir/status"; }
launch_now() { launch_time=${EPOCHREALTIME:-$(command -p date +%s.%N)}; }
launch_clean_up() { :; }
launch_finish() {
  trap - EXIT
  launch_clean_up
  launch_now
  launch_record end "$1" "$launch_time" ${launch_log:+"$(command -p wc -c <"$launch_log")"}
  exit "$1"
}
launch_step() {
  launch_number=$1 launch_failure=$2
  shift 2
  launch_now
  launch_began=$launch_time
  "$@"
  launch_result=$?
  # The first rank to fail knows the status better than the starter, which may report one that it killed.
  if [ -s "$launch_failure" ]; then
    read -r launch_result launch_cause <"$launch_failure"
    launch_record failed "$launch_number" "$launch_result" "$launch_cause"
  fi
  launch_now
  launch_record step "$launch_number" "$launch_result" "$launch_began" "$launch_time"
  [ "$launch_status" -ne 0 ] || launch_status=$launch_result
}
launch_status=0
trap 'launch_record stopped; exit 143' HUP INT TERM
)sh";

// Each of the user's commands must succeed. A script that they source is judged by its last status, as by hand.
constexpr std::string_view before_setup = R"sh(
launch_setup_failed() {
  trap - ERR
  echo "launch: the set-up ended the job, with status $1" >&2
  launch_record setup "$1"
  launch_finish "$(($1 == 0 ? 125 : $1))"
}
if ! type module >/dev/null 2>&1; then
  for launch_file in "${LMOD_PKG:-$MODULESHOME}/init/bash" /etc/profile.d/{z00_lmod,lmod,modules}.sh; do
    [ ! -r "$launch_file" ] || { . "$launch_file"; break; }
  done
fi
launch_depth=${#BASH_SOURCE[@]}
trap 'launch_setup_failed $?' EXIT
trap 'launch_error=$?; [ ${#BASH_SOURCE[@]} -gt "$launch_depth" ] || launch_setup_failed $launch_error' ERR
)sh";

constexpr std::string_view after_setup = "trap - ERR EXIT\nset +eu\n";

constexpr std::string_view forwarding = R"sh(
# Over ssh, Open MPI passes on only the variables that it is told to.
launch_mpirun() {
  local name names=() before=()
  for name in $(compgen -e); do
    case $name in
    _ | PWD | SHLVL | HOSTNAME | DISPLAY | TMPDIR | SSH_* | XDG_RUNTIME_DIR | OMPI_* | PMIX_* | PRTE_*) ;;
    *_VISIBLE_DEVICES | ZE_AFFINITY_MASK) [ -n "$LSB_JOBID$PBS_JOBID" ] || names+=(-x "$name") ;; # A grant is per host.
    *) [[ " $* " == *" -x $name"[=\ ]* ]] || names+=(-x "$name") ;;
    esac
  done
  while [ "$1" != "$launch_open_mpi" ] && [ $# -gt 0 ]; do
    before+=("$1")
    shift
  done
  "${before[@]}" "${@:1:1}" ${1+"${names[@]}"} "${@:2}"
}
)sh";

/// A word for the script, in which tokens become the variables that stand for them.
std::string script_word(const JobScript& job, std::string_view word) {
  if (!job.broadcast.empty() && word == job.broadcast) return "\"$launch_binary\"";
  for (const auto& [token, variable, is_live] : {std::tuple{value_token, "LAUNCH_TASK", job.array},
                                                 std::tuple{deadline_token, "launch_deadline", job.seconds > 0}}) {
    const auto at = is_live ? word.find(token) : std::string_view::npos;
    if (at == std::string_view::npos) continue;
    const auto part = [&](std::string_view text) { return text.empty() ? "" : script_word(job, text); };
    return fmt::format("{}\"${}\"{}", part(word.substr(0, at)), variable, part(word.substr(at + token.size())));
  }
  return shell_word(word);
}

/// A long command over several lines, broken before options.
std::string wrapped(const Words& words) {
  constexpr std::size_t width = 110;
  std::string text;
  std::size_t column = 0;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const bool is_value = i > 0 && words[i - 1].starts_with('-') && words[i - 1] != "--" && !words[i].starts_with('-');
    const bool has_value = words[i].starts_with('-') && i + 1 < words.size() && !words[i + 1].starts_with('-');
    const std::size_t length = words[i].size() + (has_value ? words[i + 1].size() + 1 : 0);
    if (i > 0 && !is_value && column + length > width) {
      text += " \\\n ";
      column = 1;
    }
    text += (i > 0 ? " " : "") + words[i];
    column += words[i].size() + 1;
  }
  return text + "\n";
}

std::string beginning(const JobScript& job) {
  std::string text = fmt::format("#!/bin/bash\nexport LAUNCH_RUN_DIR={}\n", shell_word(job.run_directory));
  if (job.array && job.scheduler != nullptr)
    text += fmt::format("export LAUNCH_TASK=${}\n", job.scheduler->traits.task_index_variable);
  text += job.array ? "launch_dir=$LAUNCH_RUN_DIR/$LAUNCH_TASK\ncommand -p mkdir -p \"$launch_dir\" || exit 125\n"
                    : "launch_dir=$LAUNCH_RUN_DIR\n";
  text += job.batch ? "launch_log=$launch_dir/out.txt\nexec >>\"$launch_log\" 2>&1 || exit 125\n" : "launch_log=\n";
  text += recording;
  text += fmt::format("launch_now\nlaunch_record start \"$launch_time\" \"${{HOSTNAME:--}}\"{}\n",
                      job.scheduler != nullptr ? fmt::format(" \"{}\"", job.scheduler->job_id_text()) : "");
  if (job.attempts > 0) {
    text += fmt::format(R"sh(LAUNCH_ATTEMPT=$(command -p grep -c '^start' "$launch_dir/status")
export LAUNCH_ATTEMPT
command -p rm -f "$launch_dir"/failed.*
if [ "$LAUNCH_ATTEMPT" -gt {} ]; then
  launch_record exhausted
  launch_finish 125
fi
)sh",
                        job.attempts);
  }
  if (job.seconds > 0) {
    text += fmt::format("launch_deadline=$((${{launch_time%[.,]*}} + {}))\n", job.seconds);
    // A slow prolog counts against the limit. Slurm 23.02 and later say so.
    if (job.scheduler != nullptr && job.scheduler->traits.name == "slurm")
      text += "launch_deadline=${SLURM_JOB_END_TIME:-$launch_deadline}\n";
  }
  return text + fmt::format("cd {} || launch_finish 125\n", shell_word(job.working_directory));
}

std::string environment(const JobScript& job) {
  std::string text;
  // PBS overwrites it with the CPUs of the whole chunk.
  if (job.scheduler != nullptr && job.scheduler->traits.name == "pbs") text += "unset OMP_NUM_THREADS\n";
  if (!job.setup.empty()) {
    text += before_setup;
    for (const auto& setup : job.setup) text += fmt::format("eval {}\n", shell_word(setup));
    text += after_setup;
  }
  text += "\n";
  if (!job.unset.empty()) text += fmt::format("unset {}\n", shell_words(job.unset));
  for (const auto& [name, value] : job.defaults)
    text += fmt::format("export {0}=${{{0}-{1}}}\n", name, shell_word(value));
  for (const auto& [name, value] : job.exports) text += fmt::format("export {}={}\n", name, script_word(job, value));
  for (const auto& [name, question] : job.computed_defaults) {
    text += fmt::format("{0}=${{{0}:-$({1})}} || launch_finish 125\n[ -z \"${0}\" ] || export {0}\n", name,
                        shell_words(question));
  }
  return text;
}

/// Spares the shared file system thousands of ranks that all read one file. The job goes on without it if need be.
std::string broadcasting(const JobScript& job) {
  if (job.broadcast.empty()) return "";
  return fmt::format(R"sh(
launch_binary=/tmp/launch.$SLURM_JOB_ID.$RANDOM$RANDOM
if sbcast --preserve {0} "$launch_binary" && "$launch_binary" --version >/dev/null; then
  launch_clean_up() {{ srun -N "$SLURM_JOB_NUM_NODES" -n "$SLURM_JOB_NUM_NODES" --mpi=none rm -f "$launch_binary"; }}
else
  launch_binary={0}
fi
)sh",
                     shell_word(job.broadcast));
}

std::string starter_choice(const JobScript& job) {
  const LateStarter& late = job.late_starter;
  std::string text;
  if (job.forwards_environment) text += fmt::format("{}launch_open_mpi={}\n", forwarding, shell_word(job.mpirun));
  if (late.by_family.empty()) return text;
  text += fmt::format(
      "\n# The set-up may have loaded an MPI.\nlaunch_mpi=$({}) || launch_finish 125\ncase ${{launch_mpi%% *}} in\n",
      shell_words(late.question));
  for (const auto& [family, words] : late.by_family) {
    Words rendered;
    for (const auto& word : words) rendered.push_back(script_word(job, word));
    if (family != "none") rendered.front() = R"("${launch_mpi#* }")";
    text += fmt::format("{}) launch_starter=({}){} ;;\n", family, join(rendered, " "),
                        job.forwards_environment
                            ? (family == "openmpi" ? " launch_open_mpi=${launch_mpi#* }" : " launch_open_mpi=")
                            : "");
  }
  return text + "*) echo 'launch: mpirun is not on PATH, even after the set-up' >&2 && launch_finish 127 ;;\nesac\n";
}

std::string step_text(const JobScript& job, int number) {
  const Step& step = job.steps[number];
  std::string text = "\n";
  if (!step.directory.empty())
    text += fmt::format("command -p mkdir -p {} || launch_finish 125\n", script_word(job, step.directory));
  for (const auto& [name, value] : step.command.env.set)
    text += fmt::format("export {}={}\n", name, script_word(job, value));
  Words words = {"launch_step", std::to_string(number), script_word(job, step.failure_file)};
  if (job.forwards_environment) words.emplace_back("launch_mpirun");
  for (const auto& word : step.collector) words.push_back(script_word(job, word));
  const bool is_late = !job.late_starter.by_family.empty();
  if (is_late) words.emplace_back(R"("${launch_starter[@]}")");
  const Words& argv = step.command.argv;
  for (int i = is_late ? job.late_starter.replaced_words : 0; i < size_of(argv); ++i)
    words.push_back(script_word(job, argv[i]));
  text += wrapped(words);
  if (job.seconds > 0) text += number + 1 < size_of(job.steps) ? "launch_if_warned more\n" : "launch_if_warned\n";
  if (!job.keep_going && number + 1 < size_of(job.steps))
    text += "[ \"$launch_status\" -eq 0 ] || launch_finish \"$launch_status\"\n";
  return text;
}

/// Once the ranks have been warned, whatever status they end with may only mean "saved", and no further step starts.
/// The function's argument says whether there is one.
std::string requeueing(const JobScript& job) {
  std::string text =
      "\nlaunch_if_warned() {\n  [ -e \"$launch_dir/failed.warned\" ] || return 0\n  launch_record warned\n";
  if (job.attempts == 0)
    return text + "  [ \"$1\" = more ] || return 0\n  launch_record last\n  launch_finish 124\n}\n";
  text += fmt::format(
      "  [ \"$LAUNCH_ATTEMPT\" -lt {} ] || {{ launch_record last; launch_finish 124; }}\n  launch_record requeue\n",
      job.attempts);
  if (job.scheduler == nullptr) return text + "  exit 124\n}\n";
  // The scheduler ends this script as it takes the job back.
  return text + fmt::format("  {} && command -p sleep 60\n  launch_finish 124\n}}\n", job.scheduler->requeue_text());
}

std::string here_document(const std::string& path, const std::string& content) {
  std::string end = "END";
  while (contains(content, "\n" + end + "\n")) end += "_";
  return fmt::format("cat >{} <<'{}'\n{}{}\n", shell_word(path), end, content, end);
}

}  // namespace

std::string script_text(const JobScript& job) {
  std::string text = beginning(job) + environment(job) + broadcasting(job) + starter_choice(job);
  if (job.seconds > 0) text += requeueing(job);
  for (int number = 0; number < size_of(job.steps); ++number) text += step_text(job, number);
  return text + "launch_finish \"$launch_status\"\n";
}

std::string pasteable_text(const Job& job) {
  const std::string& directory = job.script.run_directory;
  std::string text = fmt::format("mkdir -p {}\n", shell_word(directory));
  if (job.job_binary != job.installed_binary) {
    text +=
        fmt::format("[ -x {0} ] || install -D {1} {0}\n", shell_word(job.job_binary), shell_word(job.installed_binary));
  }
  for (const auto& [name, content] : job.files) text += here_document(directory + "/" + name, content);
  text += here_document(directory + "/job.sh", script_text(job.script));
  if (!job.submit.argv.empty()) return text + shell_text(job.submit) + "\n";
  const std::string run = shell_words({job.shell, directory + "/job.sh"});
  if (job.array.empty()) return text + run + "\n";
  Words lists;
  for (const auto& range : job.array.ranges)
    lists.push_back(fmt::format("$(seq {} {} {})", range.first, range.step, range.last));
  return text + fmt::format("for task in {}; do LAUNCH_TASK=$task {}; done\n", join(lists, " "), run);
}

}  // namespace launch
