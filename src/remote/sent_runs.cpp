#include "remote/sent_runs.hpp"
#include <fmt/core.h>
#include "base/lines.hpp"
#include "base/paths.hpp"
#include "base/units.hpp"
#include "model/snapshot_paths.hpp"
#include "runs/index.hpp"
#include "site/own_names.hpp"
#include "site/site.hpp"
#include "snapshot/content_id.hpp"

namespace launch {
namespace {

constexpr const char* sent_run_format = "launch-sent-1";

template <typename Run, typename Field>
void sent_fields(Run& run, Field field) {
  field("key", run.key);
  field("host", run.host);
  field("node-binary", run.node_binary);
  field("root", run.root);
  field("directory", run.working_directory);
  field("remote-root", run.remote_root);
  field("remote-snapshot", run.remote_snapshot);
  field("snapshot", run.last.snapshot);
  field("id", run.last.id);
  field("name", run.last.name);
  field("platform", run.last.platform);
  field("scheduler", run.last.scheduler);
  field("spec", run.last.spec);
  field("remote-directory", run.last.directory);
  field("state", run.last.state);
  field("status", run.last.status);
  field("seconds", run.last.elapsed_seconds);
}

}  // namespace

std::string sent_run_text(const SentRun& run) {
  std::string text = LineWriter().word(sent_run_format).line();
  sent_fields(
      run, [&](const char* kind, const std::string& value) { text += LineWriter().word(kind).quoted({value}).line(); });
  return text + LineWriter().word("program").quoted(run.program).line() + "end\n";
}

std::optional<SentRun> parse_sent_run(std::string_view text) {
  try {
    const std::vector<QuotedLine> lines = read_quoted_lines(text);
    if (lines.empty() || !lines.front().is_just(sent_run_format) || !lines.back().is_just("end")) return std::nullopt;
    SentRun run;
    for (const QuotedLine& line : lines) {
      if (line.kind == "program") run.program = line.words;
      sent_fields(run, [&](const char* kind, std::string& value) {
        if (line.kind == kind) value = join(line.words, " ");
      });
    }
    if (!is_plain_relative(run.last.snapshot) || !is_plain_relative(run.key) ||
        !is_within(run.working_directory, run.root))
      return std::nullopt;
    return run;
  } catch (const Error&) {
    return std::nullopt;
  }
}

RunView view_of_sent(const SentRun& run) {
  const RemoteState& last = run.last;
  RunView view{.state = state_named(last.state), .host = run.host};
  view.record = {.key = run.key,
                 .directory = last.directory,
                 .working_directory = run.working_directory,
                 .created = decimal(split_once(run.key, '-').first).value_or(0) / 1'000'000,
                 .name = last.name,
                 .platform = last.platform,
                 .spec = last.spec,
                 .program = run.program,
                 .scheduler = last.scheduler,
                 .job = {last.id.empty() ? last.snapshot : last.id}};
  if (!run.has_ended()) return view;
  view.outcome = {view.state, static_cast<int>(decimal(last.status).value_or(exit_status::failed))};
  view.outcome->usage.elapsed_seconds = fraction(last.elapsed_seconds).value_or(0);
  return view;
}

SentRuns::SentRuns(const Environment& environment) : environment_(environment) {
  if (const std::string state = state_directory(environment); !state.empty()) directory_ = state + "/launch-sent";
}

Store SentRuns::store() const {
  if (directory_.empty())
    throw Error("neither HOME nor XDG_STATE_HOME is set, so the run could not be found again", "set one");
  return Store::in(directory_);
}

std::string SentRuns::snapshot_directory(const SentRun& run) const {
  return fmt::format("{}/{}/{}", store().directory(), snapshots_in_store, run.last.snapshot);
}

PulledFiles SentRuns::pulled_files(const std::string& root, const std::string& host) const {
  return PulledFiles(fmt::format("{}/pulled-{}", directory_, id_of_bytes(host + ":" + root)));
}

std::vector<SentRun> SentRuns::all(Words& warnings) const {
  Words names = directory_.empty() ? Words{} : sys::list_directory(directory_ + "/runs");
  std::reverse(names.begin(), names.end());
  std::vector<SentRun> runs;
  for (const std::string& name : names) {
    if (name.starts_with('.')) continue;
    const std::string path = fmt::format("{}/runs/{}", directory_, name);
    if (std::optional<SentRun> run = parse_sent_run(sys::try_read(path).value_or(""))) {
      // With a shared home, the other machine reads this list too.
      if (!was_reached_as(run->host, environment_)) runs.push_back(std::move(*run));
    } else if (sys::exists(path)) {
      warnings.push_back(fmt::format("the record {} is damaged, or of a later launch; remove it", path));
    }
  }
  return runs;
}

void SentRuns::save(const SentRun& run) const {
  const std::string path = fmt::format("{}/runs/{}", directory_, run.key);
  sys::make_directories(sys::parent_of(path));
  sys::write_atomically(path, sent_run_text(run), 0600);
  if (sys::exists(snapshot_directory(run))) set_snapshot_owner(snapshot_directory(run), path);
}

void SentRuns::forget(const SentRun& run) const {
  sys::remove_file(fmt::format("{}/runs/{}", directory_, run.key));
  remove_snapshot(snapshot_directory(run));
}

std::string SentRuns::new_key() { return split_once(RunIndex::new_record("").key, '.').first; }

Error missing_run(const SentRun& run) {
  if (run.last.id.empty())
    return {fmt::format("{} has no run {}: it was never submitted", run.host, run.word()), "start it again",
            exit_status::failed};
  return {fmt::format("{} no longer has run {}", run.host, run.word()), "launch clean may have removed it",
          exit_status::failed};
}

}  // namespace launch
