#include "snapshot/diff.hpp"
#include <fmt/core.h>
#include <csignal>
#include "base/paths.hpp"
#include "snapshot/content_id.hpp"
#include "snapshot/results_list.hpp"
#include "sys/host.hpp"
#include "sys/process.hpp"
#include "sys/signals.hpp"

namespace launch {
namespace {

void write_side(const CodeVersion& version, const Words& paths, const std::string& directory) {
  sys::make_directories(directory);
  for (const std::string& path : paths) {
    const auto found = version.files.find(path);
    if (found == version.files.end()) continue;
    const FrozenFile& file = found->second;
    const std::string copy = plain_path(path_in(directory, path));
    const std::string live = path.starts_with('/') ? path : version.project.source_of(path);
    sys::make_directories(sys::parent_of(copy));
    if (version.store) {
      version.store->write_out(file, copy, 0);
    } else if (file.kind == FrozenFile::link) {
      sys::make_link(sys::link_target(live), copy);
    } else {
      sys::NewFile written(copy, file.mode);
      sys::each_block(live, sys::FileKind::file, [&](std::string_view block) { written.write(block); });
      written.finish();
    }
  }
}

class TemporaryDirectory {
 public:
  explicit TemporaryDirectory(const Environment& environment) {
    const std::string place = value_of(environment, "TMPDIR");
    path_ = fmt::format("{}/launch-diff-{}", sys::is_directory(place) ? sys::absolute_path(place) : "/tmp",
                        sys::random_name());
    sys::make_new_directory(path_, 0700);
  }
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory() { sys::remove_tree(path_); }

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace

CodeVersion version_in(const Snapshot& snapshot) {
  FrozenFiles files = snapshot.store().read_tree(snapshot.tree);
  files.insert(snapshot.outside.begin(), snapshot.outside.end());
  return {std::move(files), snapshot.store()};
}

CodeVersion live_version_of(const Snapshot& snapshot, const Words& pulled, const Environment& environment) {
  if (snapshot.was_sent() || !sys::is_directory(snapshot.root)) {
    throw Error(
        fmt::format("the code of that run is not in {} now, so there is nothing to compare with", snapshot.root),
        snapshot.was_sent() ? "run launch diff on the machine that sent it, or name two runs" : "name two runs");
  }
  const FrozenFiles frozen = snapshot.store().read_tree(snapshot.tree);
  Project project{snapshot.root, snapshot.root, snapshot.is_checkout};
  list_project(project, environment);
  if (frozen.contains(".launch.toml")) include_config(project);
  for (const auto& [path, file] : frozen) {
    if (file.kind != FrozenFile::file) include_program(project, path_in(snapshot.root, path));
  }
  for (const std::string& other : snapshot.store().snapshots()) {
    for (const auto& [path, place] : read_results(other).places) {
      const std::string name = is_within(path, snapshot.root) ? path_below(path, snapshot.root) : "";
      if (!frozen.contains(name)) project.files.erase(name);
    }
  }
  for (const std::string& name : pulled) {
    if (!frozen.contains(name)) project.files.erase(name);
  }
  FrozenFiles files = identify_files(project, snapshot.store());
  for (auto [path, file] : snapshot.outside) {
    if (sys::file_facts(path).kind != file.kind_on_disk()) continue;
    file.id = id_of_file(path, file.kind_on_disk());
    files[path] = file;
  }
  return {std::move(files), std::nullopt, std::move(project)};
}

Words differing_paths(const FrozenFiles& before, const FrozenFiles& after) {
  std::set<std::string> paths;
  for (const auto& [path, file] : before) {
    const auto other = after.find(path);
    const bool is_same = other != after.end() && other->second.object() == file.object() &&
                         other->second.kind_on_disk() == file.kind_on_disk();
    if (!is_same) paths.insert(path);
  }
  for (const auto& [path, file] : after) {
    if (!before.contains(path)) paths.insert(path);
  }
  return {paths.begin(), paths.end()};
}

void print_patch(const CodeVersion& before, const CodeVersion& after, const Words& paths,
                 const Environment& environment) {
  if (sys::on_path("git", environment).empty()) {
    throw Error(fmt::format("git is not on PATH, and is needed to show how these differ: {}", shell_words(paths)),
                "install it, or load its module", exit_status::not_found);
  }
  const TemporaryDirectory sides(environment);
  write_side(before, paths, sides.path() + "/a");
  write_side(after, paths, sides.path() + "/b");
  // Ctrl-C is for the pager, and we have the copies to remove.
  const sys::SignalQueue held(sys::stop_signals());
  const Command command{.argv = {"git", "diff", "--no-index", "--no-prefix", "a", "b"}, .directory = sides.path()};
  const sys::Ending ending = sys::wait_for(sys::spawn(command));
  // Its 1 only says that they differ, and a reader may leave early.
  if (ending.status() > 1 && ending.status() != exit_status::signal_base + SIGPIPE) {
    throw Error(fmt::format("git diff exited with status {}", ending.status()), "see its message above",
                exit_status::failed);
  }
}

}  // namespace launch
