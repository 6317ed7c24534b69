// The little of a workspace that is there while its job is being composed, and is queued.

#include "base/paths.hpp"
#include "model/snapshot_paths.hpp"
#include "snapshot/filling.hpp"
#include "snapshot/workspace.hpp"

namespace launch {
namespace {

class Preview {
 public:
  Preview(const Snapshot& snapshot, const FrozenFiles& files) : snapshot_(snapshot), files_(files) {}

  void add(const std::string& path, int links_left = 8) {
    for (std::size_t end = 0; end < path.size();) {
      end = std::min(path.size(), path.find('/', end + 1));
      const std::string part = path.substr(0, end);
      if (has_files_below(files_, part) || is_within(snapshot_.working_directory, part)) {
        sys::make_directories(place_of(part));
        continue;
      }
      const auto frozen = files_.find(part);
      if (frozen == files_.end()) return add_live(part);
      add_frozen(part, frozen->second);
      if (frozen->second.kind == FrozenFile::link && links_left > 0)
        add(behind_link(part) + path.substr(end), links_left - 1);
      return;
    }
  }

 private:
  std::string place_of(const std::string& path) const { return workspace_path(snapshot_.directory, path); }
  bool is_made(const std::string& path) const { return sys::file_facts(place_of(path)).kind != sys::FileKind::none; }

  std::string behind_link(const std::string& path) const {
    const std::string target = sys::link_target(place_of(path));
    return plain_path(target.starts_with('/') ? live_path(target) : path_in(sys::parent_of(path), target));
  }

  void add_live(const std::string& path) const {
    if (sys::exists(path) && !is_made(path)) link_to_live(path, place_of(path));
  }

  void add_frozen(const std::string& path, const FrozenFile& file) const {
    if (is_made(path)) return;
    if (file.kind == FrozenFile::link) return write_frozen_link(snapshot_, path, file);
    const Store store = snapshot_.store();
    // A config file that anyone could write must not come to seem private.
    const bool is_public = (file.mode & 0002U) != 0;
    if (is_public && base_name(path) == ".launch.toml") return;
    if (!sys::make_hard_link(store.object_path(file.object()), place_of(path)))
      store.write_out(file, place_of(path), 0);
  }

  const Snapshot& snapshot_;
  const FrozenFiles& files_;
};

void clear_directory(const Snapshot& snapshot, const std::string& directory) {
  for (const std::string& name : sys::names_in(workspace_path(snapshot.directory, directory))) {
    const std::string path = path_in(directory, name);
    if (is_within(snapshot.working_directory, path)) {
      clear_directory(snapshot, path);
    } else {
      sys::remove_tree(workspace_path(snapshot.directory, path));
    }
  }
}

}  // namespace

void clear_preview(const Snapshot& snapshot) {
  sys::make_directories(workspace_path(snapshot.directory, snapshot.working_directory));
  clear_directory(snapshot, "/");
}

void preview_workspace(const Snapshot& snapshot, const FrozenFiles& files, const Words& paths) {
  sys::make_directories(workspace_path(snapshot.directory, snapshot.working_directory));
  Preview preview(snapshot, files);
  for (const std::string& path : paths) preview.add(path);
}

}  // namespace launch
