#include <algorithm>
#include "adapters/scheduler/batch_scripts.hpp"
#include "adapters/scheduler/slurm_options.hpp"
#include "base/error.hpp"

namespace launch {

namespace {

/// sbatch also takes a few of PBS's and LSF's directives, after its own.
Words borrowed_options(const Words& lines) {
  static const std::map<std::string, const char*> ours = {{"#PBS -N", "-J"},  {"#PBS -o", "-o"},  {"#PBS -e", "-e"},
                                                          {"#PBS -J", "-a"},  {"#PBS -t", "-a"},  {"#BSUB -J", "-J"},
                                                          {"#BSUB -o", "-o"}, {"#BSUB -e", "-e"}, {"#BSUB -cwd", "-D"}};
  Words options;
  for (const std::string& line : lines) {
    const Words words = split_on_space(line);
    for (std::size_t at = 1; at + 1 < words.size(); ++at) {
      const auto found = ours.find(words[0] + " " + words[at]);
      if (found != ours.end()) append(options, {found->second, words[at + 1]});
    }
  }
  return options;
}

/// Looks options up as sbatch does: the command line beats a variable, which beats a directive.
class SbatchOptions {
 public:
  SbatchOptions(const ScriptSubmission& script, Words typed)
      : typed_(std::move(typed)), directives_(script.directives), environment_(script.environment) {
    // The rest is about the other parts of a heterogeneous job.
    const auto starts_part = [](const std::string& word) { return contains(Words{"hetjob", "packjob", ":"}, word); };
    directives_.erase(std::find_if(directives_.begin(), directives_.end(), starts_part), directives_.end());
    if (!contains(directives_, "--ignore-pbs")) append(directives_, borrowed_options(script.borrowed));
  }

  /// `name` may be cut down to `shortest`.
  std::string value(const char* letter, const std::string& shortest, const std::string& name,
                    const char* variable) const {
    Words flags = {letter};
    for (std::size_t size = shortest.size(); size <= name.size(); ++size) flags.push_back(name.substr(0, size));
    if (const auto typed = last_value(typed_, flags)) return *typed;
    const std::string set = value_of(environment_, variable);
    return set.empty() ? last_value(directives_, flags).value_or("") : set;
  }

  const Words& directives() const { return directives_; }

 private:
  Words typed_;
  Words directives_;
  const Environment& environment_;
};

/// A backslash turns all of sbatch's patterns off, and is dropped.
std::string sbatch_pattern(const std::string& text) {
  if (lower_case(text) == "none") return "/dev/null";
  return contains(text, "\\") ? literal_log_pattern(replace_all(text, "\\", "")) : text;
}

class SlurmScripts : public BatchScripts {
 public:
  SlurmScripts()
      : BatchScripts({.marks = {"#SBATCH"},
                      .reply_options = {"--wait", "-W", "--quiet", "-Q"},
                      .jobless_options = {"--test-only"},
                      .borrowed_marks = {"#PBS", "#BSUB"},
                      .array_variables = {"SLURM_ARRAY_TASK_COUNT", "SLURM_ARRAY_TASK_MIN", "SLURM_ARRAY_TASK_MAX",
                                          "SLURM_ARRAY_TASK_STEP"}}) {}

  bool reports_path() const override { return true; }

  ScriptPlan plan(const ScriptSubmission& script) const override {
    ScriptPlan plan{.submit = {{"sbatch", "--parsable"}}};
    Command& command = plan.submit;
    if (script.environment.contains("SBATCH_WAIT")) command.env.unset.emplace_back("SBATCH_WAIT");
    add_slurm_labels(command, script.asked);
    add_slurm_memory(command, script.asked.resources);
    add_slurm_conditions(command, script.asked);
    if (contains(script.logs.output + script.logs.errors, "\\")) {
      refuse_option("sbatch", "--output or --error with a backslash in its path", "name a file in another directory");
    }
    command.add_if_set("-o", script.logs.output);
    command.add_if_set("-e", script.logs.errors);
    command.append(script.counts);
    command.append(script.asked.extra_args);
    read_options(script, plan);
    command.add(script.path);
    command.append(script.arguments);
    return plan;
  }

 private:
  static void read_options(const ScriptSubmission& script, ScriptPlan& plan) {
    const SbatchOptions options(script, plan.submit.argv);
    plan.name = options.value("-J", "--job", "--job-name", "SBATCH_JOB_NAME");
    if (plan.name.empty()) plan.name = base_name(script.path);
    const std::string array = options.value("-a", "--ar", "--array", "SBATCH_ARRAY_INX");
    plan.array = array_or_none(array);
    plan.seconds = 60 * script.asked.minutes;
    if (plan.seconds == 0) plan.seconds = slurm_wishes(options.directives(), script.environment, false).seconds;

    plan.directory = options.value("-D", "--chd", "--chdir", "");
    if (!plan.directory.starts_with('/')) {
      plan.directory.insert(0, script.working_directory + (plan.directory.empty() ? "" : "/"));
    }
    std::string output = sbatch_pattern(options.value("-o", "--ou", "--output", "SBATCH_OUTPUT"));
    if (output.empty()) output = array.empty() ? "slurm-%j.out" : "slurm-%A_%a.out";
    const std::string errors = sbatch_pattern(options.value("-e", "--er", "--error", "SBATCH_ERROR"));
    const std::string mode = options.value("--open-mode", "--op", "--open-mode", "SBATCH_OPEN_MODE");
    plan.logs = {pattern_in(plan.directory, output), pattern_in(plan.directory, errors),
                 lower_case(mode).starts_with('a')};
    const std::string exported = upper_case(options.value("--export", "--export", "--export", "SBATCH_EXPORT"));
    plan.passes_environment = exported.empty() || contains(split(exported, ','), "ALL");
  }
};

}  // namespace

const BatchScripts& slurm_scripts() {
  static const SlurmScripts scripts;
  return scripts;
}

}  // namespace launch
