// launch run: the jobs that a config file names.

#include <fmt/core.h>
#include <algorithm>
#include "base/shell_syntax.hpp"
#include "base/table.hpp"
#include "cli/named_files.hpp"
#include "cli/reporting.hpp"
#include "cli/verbs.hpp"
#include "record/json.hpp"
#include "settings/named_jobs.hpp"
#include "settings/parts.hpp"
#include "settings/settings.hpp"
#include "settings/slurm_counts.hpp"
#include "sys/files.hpp"
#include "sys/host.hpp"
#include "sys/log.hpp"
#include "sys/process.hpp"

namespace launch {

namespace {

std::string spec_in(const JobKeys& keys) { return keys.spec ? std::string(trim(keys.spec->values.front())) : ""; }

int list_named_jobs(const std::vector<NamedJob>& jobs, const Invocation& invocation) {
  const Request request = read_request(invocation);
  std::vector<Words> rows = {{"JOB", "SPEC", "DESCRIPTION", "COMMAND"}};
  Json listed = Json::array();
  for (const NamedJob& job : jobs) {
    const JobKeys keys = keys_on(job, request.machine.name);
    const Words command = keys.command.value_or(Words{});
    const auto one_line = [](const std::string& text) { return join(split_on_space(text), " "); };
    rows.push_back({job.name, spec_in(keys), one_line(keys.description), one_line(shell_words(command))});
    listed.push_back({{"name", job.name},
                      {"spec", keys.spec ? Json(spec_in(keys)) : Json()},
                      {"command", command},
                      {"description", keys.description},
                      {"origin", job.origin}});
  }
  if (request.job.output.json) {
    log::result(json_text({{"schema", 1}, {"jobs", std::move(listed)}}));
  } else if (jobs.empty()) {
    log::note("no job has a name yet; write [jobs.NAME] in .launch.toml, with a spec and a command");
  } else {
    log::result(table_text(rows));
  }
  return 0;
}

/// Keeps the name by which the user came, as a shell's cd does.
void enter_directory_of(const NamedJob& job, Invocation& invocation) {
  if (job.directory.empty() || job.directory == sys::current_directory()) return;
  anchor_paths(invocation.flags);
  invocation.typed_in = sys::current_directory();
  const std::string named = sys::name_in_pwd(job.directory);
  sys::enter_directory(named);
  invocation.notes.push_back(fmt::format("{} runs in {}", job.name, named));
}

/// The one that the user typed after the name; empty for none.
std::string typed_spec(const VerbCall& call) {
  const Words words(call.parsed.positionals.begin() + 2, call.parsed.positionals.end());
  const std::string way_out = fmt::format("put the program's arguments after --: launch run {} -- ARG...", call.word());
  if (words.size() > 1) throw Error("launch run does not take " + in_quotes(words[1]), way_out);
  if (words.empty()) return "";
  const std::string nodes = split_once(words[0], ':').first;
  const bool is_spec =
      words[0].starts_with("-n ") || (!nodes.empty() && nodes.find_first_not_of("0123456789/") == std::string::npos);
  if (!is_spec) throw Error(in_quotes(words[0]) + " is no SPEC", way_out);
  return words[0];
}

/// No shell reads a command, so in "./prepare && ./run" only the first would run, and succeed.
void check_shell_syntax(const JobKeys& keys) {
  if (keys.command_text.values.empty()) return;
  const std::string& text = keys.command_text.values.front();
  const std::string fact = keys.command_text.origin + ": no shell reads it, so ";
  const char* way_out = R"(write ["sh", "-c", "..."]; if the program is to get that word, put it in quotes)";
  for (const std::string& word : split_on_space(text)) {
    const bool is_operator = contains(Words{"|", "&&", "||", ";", "&", ">", ">>", "<", "2>", "2>&1"}, word);
    if (is_operator && contains(*keys.command, word)) throw Error(fact + word + " would be an argument", way_out);
  }
  const ShellSyntax syntax = scan_shell_text(text);
  const bool redirects = !syntax.commands.empty() && !syntax.commands.front().outputs.empty();
  if (syntax.commands.size() > 1 || redirects) log::warning(fact + "all of it is one program and its arguments");
}

void warn_of_misspelt_platform(const NamedJob& job, const std::string& platform) {
  if (job.by_platform.contains(platform)) return;
  for (const auto& [name, keys] : job.by_platform) {
    if (nearest_choice(name, {platform}) == nullptr) continue;
    log::warning(
        fmt::format("{}: the section for {} does not apply here; did you mean {}?", job.origin, name, platform));
  }
}

void set_spec(const JobKeys& keys, const std::string& typed, Invocation& invocation) {
  const std::string own = spec_in(keys);
  const bool needs_tuning = lower_case(own).ends_with("best");
  if (keys.spec && own != together_word && !needs_tuning)
    from_origin(keys.spec->origin, [&] { return parse_spec(own, ""); });
  const std::string spec = typed.empty() ? own : typed;
  const bool is_script =
      !invocation.program.empty() && what_it_names(invocation.program.front()) == Named::batch_script;
  if (spec.empty() && is_script) return;
  if (is_script && typed.empty()) {
    throw Error(keys.spec->origin + ": a batch script takes no SPEC",
                "remove it; the script's directives give the size");
  }
  invocation.spec = spec_with_counts(spec.empty() ? "1" : spec, count_flags(invocation.verb_flags), invocation.flags);
}

}  // namespace

int run_named_job(const VerbCall& call) {
  Words unused;  // The request gives them again.
  const std::vector<NamedJob> jobs = named_jobs(checked_configs(sys::current_environment(), unused));
  if (call.words.empty()) return list_named_jobs(jobs, call.invocation);
  if (call.parsed.positionals.size() < 2)
    throw Error("launch run needs a job's name before --", "launch run lists the jobs");
  if (jobs.empty()) log::warnings(unused);
  const NamedJob& job = job_named(jobs, call.word());
  const std::string spec = typed_spec(call);

  Invocation invocation = call.invocation;
  enter_directory_of(job, invocation);
  const std::vector<SettingText> typed = invocation.flags;
  JobKeys keys = job.keys;
  if (!job.by_platform.empty()) {
    // The job itself may name the platform.
    const std::string platform = make_request({.flags = settings_of_job(job, keys, typed)}).machine.name;
    warn_of_misspelt_platform(job, platform);
    keys = keys_on(job, platform);
  }
  invocation.flags = settings_of_job(job, keys, typed);
  const auto is_task_list = [](const SettingText& flag) { return flag.name == "tasks"; };
  if (!keys.command && std::none_of(invocation.flags.begin(), invocation.flags.end(), is_task_list)) {
    throw Error(fmt::format("{}: the job {} has no command", job.origin, job.name),
                "add one, as in: command = \"./app in.dat\"");
  }
  invocation.program = keys.command.value_or(Words{});
  check_shell_syntax(keys);
  append(invocation.program, call.parsed.rest);
  set_spec(keys, spec, invocation);
  return run_work(invocation);
}

}  // namespace launch
