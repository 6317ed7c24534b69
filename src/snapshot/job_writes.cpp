#include "snapshot/job_writes.hpp"
#include <algorithm>
#include "base/paths.hpp"
#include "model/snapshot_paths.hpp"
#include "snapshot/content_id.hpp"

namespace launch {
namespace {

class WorkspaceScan {
 public:
  WorkspaceScan(const Snapshot& snapshot, const FrozenFiles& files, const std::function<void()>& meanwhile)
      : snapshot_(snapshot),
        files_(files),
        meanwhile_(meanwhile),
        own_directories_(directories_for(snapshot, files)),
        found_{read_filling(snapshot)} {}

  JobWrites run() {
    if (sys::is_directory(place_of("/"))) scan("/", false);
    std::set<std::string> moved_data;
    for (const auto& [path, data] : links_elsewhere_) {
      if (!links_in_place_.contains(data) && moved_data.insert(data).second) {
        found_.renamed[path] = data;
      } else {
        found_.written.push_back(path);
        found_.copied_links.push_back(path);
      }
    }
    for (const auto& [path, shown] : shown_) {
      if (!still_there_.contains(path) && !moved_data.contains(path)) found_.removed.push_back(path);
    }
    std::reverse(found_.removed.begin(), found_.removed.end());
    found_.has_most_frozen = 2 * frozen_found_ > size_of(files_);
    return std::move(found_);
  }

 private:
  std::string place_of(const std::string& path) const { return workspace_path(snapshot_.directory, path); }

  void scan(const std::string& directory, bool is_cache) {
    for (const std::string& name : sys::names_in(place_of(directory))) {
      const std::string path = path_in(directory, name);
      const bool is_known = files_.contains(path) || shown_.contains(path);
      const sys::FileFacts facts = is_known ? sys::fresh_file_facts(place_of(path)) : sys::file_facts(place_of(path));
      meanwhile_();
      if (facts.kind == sys::FileKind::directory) {
        scan_directory(path, facts, is_cache || name == "__pycache__");
      } else {
        take_file(path, facts, is_cache && contains(name, ".pyc"));
      }
    }
    found_.directories.push_back(directory);
  }

  void scan_directory(const std::string& path, const sys::FileFacts& facts, bool is_cache) {
    sys::open_up_directory(place_of(path), facts.mode);
    const auto shown = shown_.find(path);
    const bool was_shown = shown != shown_.end() && shown->second.how == ShownFile::directory;
    if (was_shown) still_there_.insert(path);
    if (!is_cache && !was_shown && !own_directories_.contains(path)) found_.new_directories[path] = facts.mode;
    scan(path, is_cache);
  }

  void take_file(const std::string& path, const sys::FileFacts& facts, bool is_cache) {
    const auto shown = shown_.find(path);
    const auto frozen = files_.find(path);
    if (shown != shown_.end() && shown->second.how != ShownFile::directory) still_there_.insert(path);
    if (frozen != files_.end()) ++frozen_found_;
    if (facts.kind == sys::FileKind::link && take_own_link(path)) return;

    bool is_unchanged = is_cache || facts.kind == sys::FileKind::other || facts.kind == sys::FileKind::none;
    if (shown != shown_.end()) {
      is_unchanged =
          is_unchanged || (shown->second.how != ShownFile::link && shown->second.own == FileStamp::of(facts));
    } else if (frozen != files_.end()) {
      is_unchanged = is_unchanged || is_as_frozen(path, frozen->second, facts);
    }
    (is_unchanged ? found_.unchanged : found_.written).push_back(path);
  }

  bool take_own_link(const std::string& path) {
    const std::string data = linked_live_path(sys::link_target(place_of(path)));
    if (data.empty()) return false;
    // A link to an earlier run's kept result leads to no path that is shown.
    if (data == path || (shown_.contains(path) && !shown_.contains(data))) {
      links_in_place_.insert(path);
      found_.unchanged.push_back(path);
    } else {
      links_elsewhere_[path] = data;
    }
    return true;
  }

  bool is_as_frozen(const std::string& path, const FrozenFile& file, const sys::FileFacts& facts) const {
    if (facts.kind != file.kind_on_disk()) return false;
    if (file.kind == FrozenFile::link) {
      const std::string target = snapshot_.store().read_bytes(file.id);
      return sys::link_target(place_of(path)) == target_in_workspace(snapshot_, path, target);
    }
    if (facts.size != file.size) return false;
    // Some file systems keep whole seconds. The second test is for a write in the same one, and for cp -p.
    constexpr std::int64_t second_ns = 1'000'000'000;
    const std::int64_t given = modified_in_workspace(path, file, found_.filling.modified_ns);
    const bool has_given_time = facts.modified_ns == given || facts.modified_ns == given - given % second_ns;
    if (has_given_time && facts.changed_ns < found_.filling.ended_ns) return true;
    // A job that writes the same bytes again has still made a result.
    const bool was_written = facts.modified_ns > std::max(given, found_.filling.ended_ns);
    return !was_written && id_of_file(place_of(path), facts.kind) == file.id;
  }

  const Snapshot& snapshot_;
  const FrozenFiles& files_;
  const std::function<void()>& meanwhile_;
  const std::set<std::string, std::less<>> own_directories_;
  JobWrites found_;
  const ShownFiles& shown_ = found_.filling.shown;
  std::set<std::string> still_there_;  ///< Of the shown files, those whose path has something.
  std::set<std::string> links_in_place_;
  std::map<std::string, std::string> links_elsewhere_;
  int frozen_found_ = 0;
};

}  // namespace

JobWrites find_job_writes(const Snapshot& snapshot, const FrozenFiles& files, const std::function<void()>& meanwhile) {
  return WorkspaceScan(snapshot, files, meanwhile).run();
}

}  // namespace launch
