#include "runs/frozen_run.hpp"
#include <fmt/core.h>
#include "adapters/runtime/container.hpp"
#include "base/paths.hpp"
#include "base/units.hpp"
#include "model/snapshot_paths.hpp"
#include "record/json.hpp"
#include "runs/inquiry.hpp"
#include "runs/named_code.hpp"
#include "snapshot/freeze.hpp"
#include "snapshot/named_paths.hpp"
#include "snapshot/workspace.hpp"
#include "sys/host.hpp"
#include "sys/process.hpp"

namespace launch {
namespace {

class PathChanger {
 public:
  PathChanger(const Snapshot& snapshot, const FrozenFiles& files) : snapshot_(snapshot), files_(files) {}

  void change_job(JobRequest& job) const {
    for (Words* words : {&job.program, &job.around.wrapper, &job.around.preload}) {
      for (std::string& word : *words) change_word(word);
    }
    for (auto& [name, value] : job.around.env) change_variable(name, value);
    for (JobRequest& part : job.parts) change_job(part);
  }

  void change_variable(const std::string& name, std::string& value) const {
    if (!is_search_path(name)) return change_word(value);
    Words entries = split(with_own_root(snapshot_, value), ':');
    for (std::string& entry : entries) {
      const std::string live = resolved(entry);
      const bool has_program = name == "PATH" && !live.empty() && has_program_in(live);
      if (has_program || is_frozen_directory(live)) entry = workspace_path(snapshot_.directory, live);
    }
    value = join(entries, ":");
  }

  /// The directories of the libraries that were frozen with a program. They come before a path that it was linked with.
  Words library_directories() const {
    Words directories;
    for (const auto& [path, file] : files_) {
      const std::string directory = workspace_path(snapshot_.directory, directory_part(path));
      if (file.kind == FrozenFile::built && is_object_name(path) && !contains(directories, directory))
        directories.push_back(directory);
    }
    return directories;
  }

 private:
  /// Empty for a relative path, which leads to the workspace as it is.
  std::string resolved(const std::string& path) const {
    if (!path.starts_with('/') || !snapshot_holding(path).empty()) return "";
    std::string plain = plain_path(path);
    if (files_.contains(plain) || has_files_below(files_, plain)) return plain;
    return sys::real_path(path);
  }

  bool is_frozen_directory(const std::string& live) const {
    return is_within(live, snapshot_.root) && has_files_below(files_, live);
  }

  bool has_program_in(const std::string& live) const {
    const auto is_in_it = [&](const auto& entry) { return directory_part(entry.first) == live; };
    return std::any_of(snapshot_.outside.begin(), snapshot_.outside.end(), is_in_it);
  }

  /// A path, --option=PATH, or the PYTHONPATH=... of env.
  void change_word(std::string& word) const {
    word = with_own_root(snapshot_, word);
    if (auto [name, value] = split_once(word, '='); is_search_path(name) && !value.empty()) {
      change_variable(name, value);
      word = name + "=" + value;
      return;
    }
    const std::size_t start = word.starts_with('/') ? 0 : word.find('=') + 1;
    const std::string live = resolved(word.substr(start));
    if (!files_.contains(live) && !is_frozen_directory(live)) return;
    word = word.substr(0, start) + workspace_path(snapshot_.directory, live) + (word.ends_with('/') ? "/" : "");
  }

  const Snapshot& snapshot_;
  const FrozenFiles& files_;
};

Request with_paths_of(Request request, const Snapshot& snapshot, const FrozenFiles& files) {
  const PathChanger changer(snapshot, files);
  changer.change_job(request.job);
  EnvironmentChanges changes;
  for (auto& [name, value] : request.environment) {
    if (!is_search_path(name)) continue;
    changer.change_variable(name, value);
    changes.set[name] = value;
  }
  if (Words directories = changer.library_directories(); !directories.empty()) {
    Environment& own = request.job.around.env;
    std::string& path = (own.contains("LD_LIBRARY_PATH") ? own : request.environment)["LD_LIBRARY_PATH"];
    if (!path.empty()) directories.push_back(path);
    path = changes.set["LD_LIBRARY_PATH"] = join(directories, ":");
  }
  // A git status in the job would otherwise refresh the user's index from the workspace.
  if (snapshot.is_checkout) request.environment["GIT_OPTIONAL_LOCKS"] = changes.set["GIT_OPTIONAL_LOCKS"] = "0";
  sys::change_environment(changes);
  // The workspace reaches above the working directory, and its links lead to the project.
  Container& container = request.job.around.container;
  if (!container.image.empty()) append(container.mounts, {parse_mount(snapshot.root), parse_mount(snapshot.directory)});
  return request;
}

/// Leaves the workspace again, and removes a snapshot that has got no run.
class SnapshotInUse {
 public:
  explicit SnapshotInUse(const Snapshot& snapshot) : snapshot_(snapshot) {}
  SnapshotInUse(const SnapshotInUse&) = delete;
  SnapshotInUse& operator=(const SnapshotInUse&) = delete;

  ~SnapshotInUse() {
    try {
      sys::enter_directory(sys::is_directory(snapshot_.working_directory) ? snapshot_.working_directory : "/");
      if (!snapshot_owner(snapshot_.directory).empty()) return;
      remove_snapshot(snapshot_.directory);
      // Files that were sent stay for the next try.
      if (!snapshot_.was_sent()) sweep_store(snapshot_.store());
    } catch (const std::exception&) {
      return;  // The next sweep takes it.
    }
  }

 private:
  const Snapshot& snapshot_;
};

RunResult run_in_workspace(const Request& request, const Snapshot& snapshot, const RunRequest& run) {
  const SnapshotInUse in_use(snapshot);
  const FrozenFiles files = snapshot.files();
  Words paths = paths_named_in(request, snapshot.working_directory);
  for (const auto& [path, file] : files) {
    if (file.kind == FrozenFile::built) paths.push_back(path);
  }
  preview_workspace(snapshot, files, paths);

  Request frozen = with_paths_of(request, snapshot, files);
  sys::enter_directory(workspace_path(snapshot.directory, snapshot.working_directory));
  frozen.environment["PWD"] = workspace_path(snapshot.directory, snapshot.working_directory);
  return run(frozen);
}

/// A run that nobody has asked about since it ended may still have its results in its workspace.
void return_earlier_results(const Store& store, const Environment& environment) {
  if (!sys::exists(store.directory())) return;
  const RunIndex index(environment);
  std::vector<Record> records;
  Words unused;
  for (const std::string& directory : store.snapshots()) {
    if (!sys::exists(path_in(directory, snapshot_file::filled))) continue;
    const std::string owner = snapshot_owner(directory);
    if (auto record = owner.empty() ? std::nullopt : index.try_find(owner, unused))
      records.push_back(std::move(*record));
  }
  for (const RunView& view : inquire_all(index, std::move(records))) {
    if (view.outcome) inquire(index, view.record);
  }
}

void note_what_is_frozen(const Request& request, const Project& project, const RunObserver& observer) {
  for (const auto& [path, facts] : project.outside) {
    if (facts.kind == sys::FileKind::link) continue;
    observer.note(
        fmt::format("{} lies outside {}, so it is frozen alone, without what it imports", path, project.root));
  }
  if (!request.job.waits_for_others() || project.built.empty()) return;
  observer.note(fmt::format("the job runs {} as it is now, even if a job that it waits for builds it anew",
                            shell_word(*project.built.begin())));
}

RunResult with_frozen_list(RunResult result, const Request& request, const std::string& root,
                           const std::map<std::string, std::int64_t>& sizes) {
  if (!request.job.output.json) {
    const std::string heading =
        fmt::format("Pasted, the commands below run the live code. The snapshot of {} would have", shell_word(root));
    result.output.insert(0, frozen_list_text(heading, sizes));
    return result;
  }
  result.output = with_frozen_json(result.output, root, sizes);
  return result;
}

RunResult run_on_new_snapshot(const Request& request, const Store& store, const RunObserver& observer,
                              const RunRequest& run) {
  const Project project = project_for(request, RunsOn::this_machine);
  note_what_is_frozen(request, project, observer);
  if (request.job.output.dry_run) return with_frozen_list(run(request), request, project.root, sizes_in(project));
  try {
    return run_in_workspace(request, freeze(project, store, new_snapshot_name()), run);
  } catch (const Error&) {
    sweep_store(store);  // On a full disk, what was stored so far takes the room that is left.
    throw;
  }
}

RunResult run_on_same_snapshot(const Request& request, const Store& store, const RunRequest& run) {
  const Snapshot earlier = read_snapshot(request.invocation.snapshot);
  if (!request.job.output.dry_run)
    return run_in_workspace(request, freeze_again(earlier, store, new_snapshot_name()), run);
  return with_frozen_list(run(request), request, earlier.root, sizes_in(earlier));
}

}  // namespace

std::string frozen_list_text(const std::string& heading, const std::map<std::string, std::int64_t>& sizes) {
  const auto comment = [](const std::string& text) {
    return "# " + replace_all(replace_all(text, "\n", "\\n"), "\r", "\\r") + "\n";
  };
  std::int64_t bytes = 0;
  std::string lines;
  for (const auto& [path, size] : sizes) {
    bytes += size;
    lines += comment(fmt::format("{:>11}  {}", bytes_text(size), shell_word(path)));
  }
  return comment(fmt::format("{} {} ({}):", heading, count_of(size_of(sizes), "file"), bytes_text(bytes))) + lines;
}

std::string with_frozen_json(const std::string& json, const std::string& root,
                             const std::map<std::string, std::int64_t>& sizes) {
  Json document = Json::parse(json);
  document["snapshot"] = {{"root", root}, {"files", Json::array()}};
  for (const auto& [path, size] : sizes) document["snapshot"]["files"].push_back({{"path", path}, {"bytes", size}});
  return json_text(document);
}

Request with_frozen_paths(Request request) {
  const std::string directory = snapshot_holding(sys::real_path("."));
  if (directory.empty()) return request;
  const Snapshot snapshot = read_snapshot(directory);
  return with_paths_of(std::move(request), snapshot, snapshot.files());
}

RunResult run_on_its_code(const Request& request, const RunObserver& observer, const RunRequest& run) {
  if (const std::string here = snapshot_holding(sys::real_path(".")); !here.empty()) {
    // Either we are inside the job, or the snapshot has just come from another machine and waits for its run.
    if (!snapshot_owner(here).empty()) return run(with_frozen_paths(request));
    return_earlier_results(Store::of_snapshot(here), request.environment);
    return run_in_workspace(request, read_snapshot(here), run);
  }
  const bool is_repeated = !request.invocation.snapshot.empty();
  const bool has_snapshot = is_repeated || request.job.where.snapshot;
  const JobRequest::Output& output = request.job.output;
  if (has_snapshot && !output.dry_run)
    from_origin(request.job.origin_of("output-dir"), [&] { sys::make_directories(output.directory); });
  if (!output.dry_run) return_earlier_results(Store::in(output.directory), request.environment);
  if (!has_snapshot) return run(request);

  const Store store = Store::in(sys::real_path(output.directory));
  return is_repeated ? run_on_same_snapshot(request, store, run) : run_on_new_snapshot(request, store, observer, run);
}

}  // namespace launch
