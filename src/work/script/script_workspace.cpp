#include "work/script/script_workspace.hpp"
#include <fmt/core.h>
#include <algorithm>
#include "base/command_words.hpp"
#include "base/paths.hpp"
#include "drive/frozen_code.hpp"
#include "drive/log_copies.hpp"
#include "model/snapshot_paths.hpp"
#include "site/site.hpp"
#include "snapshot/filling.hpp"
#include "snapshot/workspace.hpp"

namespace launch {
namespace {

/// The live files that a scheduler's pattern for a file in the workspace may stand for.
Words live_files_like(const std::string& pattern, const std::string& job_name) {
  const std::string name = plain_path(live_path(log_name(pattern, fields_before_start(job_name))));
  const Words pieces = split(base_name(name), unknown_field);
  if (pieces.size() == 1) return {name};
  // No file has the id of a job that is yet to be submitted.
  const bool is_new = log_letters(pattern).find_first_of("jJA") != std::string::npos;
  Words paths;
  for (const std::string& entry : is_new ? Words{} : sys::list_directory(sys::parent_of(name))) {
    if (entry.starts_with(pieces.front()) && entry.ends_with(pieces.back()))
      paths.push_back(path_in(sys::parent_of(name), entry));
  }
  return paths;
}

/// The scheduler enters a directory and opens files before the script's first line runs.
class SchedulersPart {
 public:
  SchedulersPart(const std::string& snapshot, const ScriptPlan& plan)
      : snapshot_(read_snapshot(snapshot)), files_(snapshot_.files()), plan_(plan) {}

  void prepare(const Words& options) const {
    clear_preview(snapshot_);
    add_start_directory();
    for (const std::string& pattern : {plan_.logs.output, plan_.logs.errors}) {
      if (!is_in_workspace(pattern)) continue;
      add_directory(known_directory(log_name(pattern, fields_before_start(plan_.name))));
      // A new file would take the place of all that the log has so far.
      for (const std::string& log : plan_.logs.appends ? live_files_like(pattern, plan_.name) : Words{})
        add_file(log, false);
    }
    const std::string input = pattern_in(plan_.directory, last_value(options, {"-i", "--input"}).value_or(""));
    for (const std::string& file : is_in_workspace(input) ? live_files_like(input, plan_.name) : Words{})
      add_file(file, true);
  }

 private:
  bool is_in_workspace(const std::string& path) const {
    return snapshot_holding(plain_path(path)) == snapshot_.directory;
  }
  std::string place_of(const std::string& live) const { return workspace_path(snapshot_.directory, live); }

  /// With the links that lead there.
  void add_directory(const std::string& path) const {
    preview_workspace(snapshot_, files_, {plain_path(live_path(path))});
  }

  void add_start_directory() const {
    if (!is_in_workspace(plan_.directory)) return;
    const std::string live = plain_path(live_path(plan_.directory));
    // Through a link, ".." would lead to the live code.
    if (is_within(live, snapshot_.root) && sys::real_path(live) == live) sys::make_directories(place_of(live));
    add_directory(live);
  }

  void add_file(const std::string& live, bool may_be_frozen) const {
    add_directory(sys::parent_of(live));
    const auto frozen = files_.find(live);
    if (sys::file_facts(place_of(live)).kind != sys::FileKind::none) return;
    if (may_be_frozen && frozen != files_.end() && frozen->second.kind != FrozenFile::link) {
      snapshot_.store().write_out(frozen->second, place_of(live), 0);
    } else if (sys::is_regular_file(live)) {
      link_to_live(live, place_of(live));
    }
  }

  const Snapshot snapshot_;
  const FrozenFiles files_;
  const ScriptPlan& plan_;
};

}  // namespace

std::string with_opening_line(const ScriptText& script, const std::string& binary, const std::string& path,
                              const Site& site, const AwaitedRuns& awaited) {
  const Words interpreter = split_on_space(join(interpreter_of(script.text), " "));
  if (!interpreter.empty() && std::none_of(interpreter.begin(), interpreter.end(), is_shell)) {
    throw Error(fmt::format("{} is no shell script, and only such a batch script can have a snapshot", base_name(path)),
                "give its directives to a shell script that runs it");
  }
  Words words = {binary, open_workspace_word,        site.machine.scheduler, site.working_directory,
                 path,   awaited.has_any ? "1" : "0"};
  append(words, awaited.snapshots);
  Words lines = split(script.text, '\n');
  int before = script.first_command > 0 ? script.first_command - 1 : size_of(lines);
  // Its directives may then come after some commands.
  if (scheduler_named(site.machine.scheduler).batch_scripts()->syntax.may_start_late)
    before = interpreter.empty() ? 0 : 1;
  lines.insert(lines.begin() + before, fmt::format("{} || exit {}", shell_words(words), exit_status::failed));
  return join(lines, "\n") + (script.first_command > 0 ? "" : "\n");
}

void prepare_workspace_for(const ScriptJob& job, const std::string& path) {
  const std::string snapshot = snapshot_holding(job.composition.job.working_directory);
  SchedulersPart(snapshot, job.plan).prepare(job.options);
  sys::write_atomically(path_in(snapshot, snapshot_file::for_script), "");
  if (job.submitted_text.empty()) return;
  sys::make_directories(sys::parent_of(path));
  if (snapshot_holding(sys::real_path(sys::parent_of(path))) != snapshot) {
    throw Error(path + " would be written outside the workspace", "run the script by its path without links",
                exit_status::failed);
  }
  sys::write_atomically(path, job.submitted_text);
}

std::optional<int> open_workspace_verb(const Words& words) {
  if (words.size() < 4) return std::nullopt;
  Job job{.working_directory = words[1], .mode = JobMode::batch, .scheduler = words[0]};
  job.awaited = {words[3] == "1", {words.begin() + 4, words.end()}};
  open_workspace(job, words[2]);
  return 0;
}

}  // namespace launch
