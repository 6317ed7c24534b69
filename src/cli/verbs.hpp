#pragma once

#include "model/rank_setup.hpp"
#include "runs/choice.hpp"
#include "runs/output.hpp"
#include "runs/shell.hpp"
#include "settings/request.hpp"
#include "settings/verb.hpp"

/// What each verb does. Each returns the exit status.
namespace launch {

int run_work(const Invocation& invocation);
int run_named_job(const VerbCall& call);
int show_plan(const Invocation& invocation);
int show_config(const Invocation& invocation);
/// `words` follow the verb: list, show [NAME], detect or capture.
int platform_verb(Invocation invocation, const Words& words);

/// `words` follow the verb: nothing, or forget [HOST...].
int nodes_verb(const Invocation& invocation, const Words& words);

int list_runs(const Invocation& invocation, const ListFilter& filter);
int watch_runs(const Invocation& invocation, const ListFilter& filter);
int clean(const Invocation& invocation, const std::string* older_than);
/// Whether the only word after rerun is a SPEC, and not a RUN.
bool is_spec_alone(const std::string& word);
/// `words` follow the verb: [RUN] [SPEC].
int rerun(const Invocation& invocation, const Words& words, bool only_failed);
int show_status(const Invocation& invocation, const std::string& run, bool as_csv, const std::string* svg_file);
/// `runs` has one or two, or none for the latest.
int show_diff(const Invocation& invocation, const Words& runs);
int show_logs(const Invocation& invocation, const std::string& run, bool follows, std::optional<int> last_lines);
int show_task_logs(const Invocation& invocation, const std::string& run, const LogChoice& choice);
/// `task` is one of an array.
int show_usage(const Invocation& invocation, const std::string& run, std::optional<int> task,
               const std::string* svg_file);
int show_stacks(const Invocation& invocation, const std::string& run, std::optional<int> task);
int open_shell(const Invocation& invocation, const std::string& run, const ShellChoice& choice);
/// These two mean the latest run where `runs` is empty.
int wait_for_runs(const Invocation& invocation, const Words& runs, const std::string* timeout);
int cancel(const Invocation& invocation, const Words& runs, bool all);

/// Reads the wrapper's arguments, and hands them to `run`.
int bind_verb(const Words& arguments, int (*run)(const RankSetup&));

/// `launch bind`, and the verbs that only jobs call: drive, watch, enter, and those of the kinds of work. Nothing for
/// any other word.
std::optional<int> run_helper(const std::string& verb, const Words& words);

}  // namespace launch
