#include "remote/run_outputs.hpp"
#include <algorithm>
#include "base/paths.hpp"
#include "model/own_files.hpp"
#include "model/snapshot_paths.hpp"
#include "runs/run_directory.hpp"
#include "snapshot/job_writes.hpp"
#include "snapshot/project.hpp"
#include "snapshot/results_list.hpp"

namespace launch {
namespace {

bool is_file_or_link(const sys::FileFacts& facts) {
  return facts.kind == sys::FileKind::file || facts.kind == sys::FileKind::link;
}

/// Calls `take` with each file or link in or below `path`, but for those below a directory that `skips` picks.
void each_file_in(const std::string& path, const std::function<bool(const std::string&)>& skips,
                  const std::function<void(const std::string&, const sys::FileFacts&)>& take) {
  const sys::FileFacts facts = sys::file_facts(path);
  if (is_file_or_link(facts)) take(path, facts);
  if (facts.kind != sys::FileKind::directory || skips(path)) return;
  for (const std::string& name : sys::list_directory(path)) each_file_in(path_in(path, name), skips, take);
}

class OutputFinder {
 public:
  OutputFinder(const Record& record, const Words& paths)
      : record_(record),
        paths_(paths),
        snapshot_(read_snapshot(record.snapshot)),
        results_(read_results(record.snapshot)) {}

  RunOutputs run() {
    const bool is_at_work = has_filled_workspace(snapshot_.directory);
    began_ns_ = results_.began_ns;
    if (began_ns_ == 0) began_ns_ = sys::file_facts(snapshot_.file(snapshot_file::filled)).modified_ns;
    if (began_ns_ == 0) return found_;  // It has not started.
    if (!is_at_work) ended_ns_ = sys::file_facts(snapshot_.file(snapshot_file::results)).modified_ns;
    look_at_other_runs();
    for (const auto& [path, place] : results_.places) add_listed(path, place);
    if (is_at_work) add_workspace();
    for (const std::string& path : paths_) add_unlisted(path_in(snapshot_.root, path));
    if (!is_at_work) add_run_directory();
    return found_;
  }

 private:
  bool is_wanted(const std::string& name) const {
    return std::any_of(paths_.begin(), paths_.end(),
                       [&](const std::string& path) { return path.empty() || is_within(name, path); });
  }

  void add_listed(const std::string& path, const std::string& place) {
    if (!is_within(path, snapshot_.root)) return found_.outside.push_back(path);
    const std::string name = path_below(path, snapshot_.root);
    const auto never = [](const std::string& /*directory*/) { return false; };
    if (is_wanted(name) && sys::file_facts(place).kind == sys::FileKind::none) found_.replaced.push_back(name);
    // The job may have renamed a whole directory.
    each_file_in(place, never, [&](const std::string& file, const sys::FileFacts& facts) {
      const std::string own = name + file.substr(place.size());
      if (!is_wanted(own)) return;
      const bool is_in_place = place == path;
      if (is_in_place && written_later_.contains(file)) return found_.replaced.push_back(own);
      found_.sources[own] = file;
      // A scheduler's epilogue may add to a log.
      const bool is_changed = is_in_place && facts.kind == sys::FileKind::file && is_changed_later(facts);
      if (is_changed) (has_later_run_at_work_ ? found_.shared : found_.changed).push_back(own);
      if (is_in_place && written_beside_.contains(file)) found_.shared.push_back(own);
    });
  }

  /// A time in the future is one that a program has set.
  bool is_changed_later(const sys::FileFacts& facts) const {
    return facts.modified_ns > ended_ns_ && facts.changed_ns >= facts.modified_ns;
  }

  void add_workspace() {
    const JobWrites writes = find_job_writes(snapshot_, snapshot_.files(), [] {});
    for (const std::string& path : writes.written) add_listed(path, workspace_path(snapshot_.directory, path));
    for (const auto& [path, shown] : writes.filling.shown) {
      const bool is_link = shown.how == ShownFile::link || sys::is_link(path);
      if (is_link && is_within(path, snapshot_.root) && sys::is_directory(path)) linked_.insert(path);
    }
  }

  void look_at_other_runs() {
    for (const std::string& other : snapshot_.store().snapshots()) {
      if (other == snapshot_.directory) continue;
      const std::int64_t listed_ns = sys::file_facts(path_in(other, snapshot_file::results)).modified_ns;
      const std::int64_t filled_ns = sys::file_facts(path_in(other, snapshot_file::filled)).modified_ns;
      has_company_ = has_company_ || (filled_ns != 0 && filled_ns < ended_ns_);
      has_later_run_at_work_ = has_later_run_at_work_ || filled_ns != 0;
      if (listed_ns < began_ns_) continue;
      const ResultsList theirs = read_results(other);
      const bool is_later = theirs.began_ns >= ended_ns_;
      has_company_ = has_company_ || !is_later;
      for (const auto& [path, place] : theirs.places) {
        if (path == place) (is_later ? written_later_ : written_beside_).insert(path);
      }
    }
  }

  static bool is_ours(const std::string& directory) {
    const std::string name = base_name(directory);
    return is_never_frozen(name) || name == ".launch" || is_in_run_directory(directory);
  }

  void add_by_time(const std::string& top, bool is_linked) {
    const auto is_in_run = [&](std::int64_t time) { return time >= began_ns_ && time <= ended_ns_; };
    const auto skips = [&](const std::string& directory) { return is_ours(directory) || linked_.contains(directory); };
    each_file_in(top, skips, [&](const std::string& path, const sys::FileFacts& facts) {
      const std::string name = path_below(path, snapshot_.root);
      const bool is_listed =
          results_.places.contains(path) || written_beside_.contains(path) || written_later_.contains(path);
      if (is_listed || !is_wanted(name) || base_name(path).starts_with(sys::draft_prefix)) return;
      if (is_linked && is_changed_later(facts)) return found_.later.push_back(name);
      // Unpacking keeps a file's time. Elsewhere, our own hard links change the other one.
      if (!is_in_run(facts.modified_ns) && !(is_linked && is_in_run(facts.changed_ns))) return;
      if (found_.sources.emplace(name, path).second) (has_company_ ? found_.shared : found_.by_time).push_back(name);
    });
  }

  void add_unlisted(const std::string& start) {
    const auto holds_it = [&](const std::string& directory) { return is_within(start, directory); };
    const bool is_in_linked = std::any_of(linked_.begin(), linked_.end(), holds_it);
    // With the slash, a link that the user has made to a directory is followed.
    add_by_time(sys::is_directory(start) ? start + "/" : start, is_in_linked);
    for (const std::string& directory : is_in_linked ? std::set<std::string>{} : linked_) {
      const bool leads_inside = sys::is_link(directory) && is_within(sys::real_path(directory), snapshot_.root);
      if (is_within(directory, start) && !leads_inside && !is_ours(directory)) add_by_time(directory + "/", true);
    }
  }

  /// What the program wrote in $LAUNCH_RUN_DIR goes where a local run would have it.
  void add_run_directory() {
    const Words own = remove_run_files(record_, true);
    const std::set<std::string> ours(own.begin(), own.end());
    const auto is_kept = [&](const std::string& directory) {
      return directory == path_in(record_.directory, kept_results_directory);
    };
    const std::string place =
        path_in(path_below(snapshot_.working_directory, snapshot_.root), token_of(record_.directory));
    each_file_in(record_.directory, is_kept, [&](const std::string& path, const sys::FileFacts& /*facts*/) {
      const std::string name = path_in(place, path_below(path, record_.directory));
      if (!ours.contains(path) && is_wanted(name)) found_.sources[name] = path;
    });
  }

  const Record& record_;
  const Words& paths_;
  const Snapshot snapshot_;
  const ResultsList results_;
  std::int64_t began_ns_ = 0;
  std::int64_t ended_ns_ = INT64_MAX;
  std::set<std::string> linked_ = results_.linked;
  std::set<std::string> written_beside_, written_later_;  ///< By other runs.
  bool has_later_run_at_work_ = false;
  bool has_company_ = false;  ///< Another run was at work at the same time.
  RunOutputs found_;
};

}  // namespace

RunOutputs find_run_outputs(const Record& record, const Words& paths) { return OutputFinder(record, paths).run(); }

}  // namespace launch
