#include "snapshot/return_results.hpp"
#include <algorithm>
#include "base/paths.hpp"
#include "model/own_files.hpp"
#include "model/snapshot_paths.hpp"
#include "snapshot/content_id.hpp"
#include "snapshot/job_writes.hpp"
#include "snapshot/named_paths.hpp"
#include "snapshot/results_list.hpp"
#include "sys/host.hpp"

namespace launch {
namespace {

bool is_build_product(const std::string& path, const sys::FileFacts& facts) {
  if (facts.kind != sys::FileKind::file) return false;
  if (is_object_name(path)) return true;
  return (facts.mode & 0100U) != 0 && sys::first_bytes(path, 4) == "\177ELF";
}

class ResultsReturn {
 public:
  ResultsReturn(const Snapshot& snapshot, const std::string& run_directory, WhereUnwritable unwritable,
                sys::Claim& claim)
      : snapshot_(snapshot),
        run_directory_(run_directory),
        unwritable_(unwritable),
        renew_([&claim] { claim.renew(); }),
        files_(frozen_files(snapshot)),
        writes_(find_job_writes(snapshot, files_, renew_)),
        results_(read_results(snapshot.directory)) {}

  void run() {
    // Once we have begun, a file that is missing from the workspace may be our own doing.
    const std::string emptying = snapshot_.file(snapshot_file::emptying);
    const bool is_first_try = !sys::exists(emptying);
    rename_data();
    // A hard link needs no room.
    if (is_first_try && !sys::make_hard_link(snapshot_.file(snapshot_file::filled), emptying))
      sys::write_atomically(emptying, "");
    remove_old_names();
    if (is_first_try) remove_data();
    make_way_for_directories();

    describe_results();
    // First, so that the list is whole even if we are killed.
    save_list();
    for (const auto& [directory, mode] : writes_.new_directories) {
      if (!sys::exists(directory) && sys::try_make_directories(directory))
        sys::limit_permissions(directory, mode | 0700U);
    }
    for (const std::string& path : writes_.written) move_result(path);
    if (failure_) throw Error(*failure_);
    remove_workspace();
  }

 private:
  /// A site may have purged the store under a long job. Each file then counts as written, and most as duplicates.
  static FrozenFiles frozen_files(const Snapshot& snapshot) {
    try {
      return snapshot.files();
    } catch (const Error&) {
      return {};
    }
  }

  std::string place_of(const std::string& path) const { return workspace_path(snapshot_.directory, path); }
  std::string set_aside_name(const std::string& path) const {
    return path + ".before-" + base_name(snapshot_.directory);
  }

  const ShownFile* shown_at(const std::string& path) const {
    const auto found = writes_.filling.shown.find(path);
    return found == writes_.filling.shown.end() ? nullptr : &found->second;
  }

  std::string kept_place(const std::string& path) const {
    const std::string kept = path_in(run_directory_, kept_results_directory);
    return is_within(path, snapshot_.root) ? path_in(kept, path_below(path, snapshot_.root)) : kept + "/outside" + path;
  }

  void describe_results() {
    if (results_.began_ns == 0) results_.began_ns = writes_.filling.ended_ns;
    for (const std::string& path : writes_.written) {
      const bool replaces = may_replace(path);
      results_.places[path] = replaces ? path : kept_place(path);
      // The job may have moved our link to where we do not look, and would then have meant to keep this data.
      const ShownFile* shown = shown_at(path);
      if (replaces && shown != nullptr && shown->how == ShownFile::link && sys::exists(path) &&
          !renamed_away_.contains(path))
        results_.former.insert(set_aside_name(path));
    }
    results_.copied_links.insert(writes_.copied_links.begin(), writes_.copied_links.end());
    for (const auto& [path, shown] : writes_.filling.shown) {
      const bool is_link = shown.how == ShownFile::link || (shown.how == ShownFile::copy && sys::is_link(path));
      if (is_link && is_within(path, snapshot_.root) && sys::is_directory(path)) results_.linked.insert(path);
    }
    for (const auto& [path, file] : files_) {
      if (file.kind == FrozenFile::link && sys::is_directory(path)) results_.linked.insert(path);
    }
  }

  /// On a full disk, the results matter more than their list, and renaming them needs no room.
  void save_list() {
    try {
      sys::write_atomically(snapshot_.file(snapshot_file::results), results_text(results_));
    } catch (const Error&) {
      if (!results_.kept().empty()) throw;
    }
  }

  /// Whether the live file is the one that the job was shown, with no change that it could not see.
  bool was_seen(const std::string& path, const sys::FileFacts& live, const sys::FileFacts& written) const {
    const ShownFile* shown = shown_at(path);
    const bool is_older = live.modified_ns <= written.modified_ns;
    if (shown == nullptr) return is_older && writes_.filling.is_behind_link(path);
    if (shown->live == FileStamp::of(live)) return true;
    return is_older &&
           (shown->how == ShownFile::link || (shown->how == ShownFile::hard_link && shown->live.inode == live.inode));
  }

  bool may_replace(const std::string& path) const {
    if (unrenamed_.contains(path)) return false;
    try {
      const sys::FileFacts live = sys::fresh_file_facts(path);
      if (live.kind == sys::FileKind::none) return true;
      if (live.kind == sys::FileKind::directory || live.kind == sys::FileKind::other) return false;
      const sys::FileFacts written = sys::file_facts(place_of(path));
      if (live.is_same_file(written) || was_seen(path, live, written)) return true;

      const auto frozen = files_.find(path);
      const bool may_be_frozen = frozen != files_.end() && frozen->second.size == live.size;
      if (!may_be_frozen && written.size != live.size) return false;
      const std::string id = id_of_file(path, live.kind);
      return (may_be_frozen && id == frozen->second.id) || id == id_of_file(place_of(path), written.kind);
    } catch (const Error&) {
      return false;
    }
  }

  bool can_rename(const std::string& data, const std::string& name) const {
    const sys::FileFacts there = sys::file_facts(name);
    const auto leaves = [&](const auto& other) { return other.second == name; };
    const bool is_free =
        there.kind == sys::FileKind::none || std::any_of(writes_.renamed.begin(), writes_.renamed.end(), leaves);
    const ShownFile* shown = shown_at(name);
    const bool is_seen_file =
        there.kind == sys::FileKind::file && shown != nullptr && shown->live == FileStamp::of(there);
    return (is_free || (is_seen_file && !sys::is_directory(data))) && sys::is_writable(sys::parent_of(data));
  }

  /// A job that rotates its checkpoints, as with mv ckpt ckpt.old, may only have renamed our symbolic link. The data
  /// has to follow, or the new checkpoint would replace it.
  void rename_data() {
    const auto& renamed = writes_.renamed;
    const auto is_possible = [&](const auto& entry) { return can_rename(entry.second, entry.first); };
    const bool are_possible = std::all_of(renamed.begin(), renamed.end(), is_possible);
    if (!are_possible && unwritable_ == WhereUnwritable::leave) {
      throw Error("the job has renamed data, and that cannot be done from here", "", exit_status::failed);
    }
    for (const auto& [name, data] : renamed) {
      if (are_possible && !sys::exists(set_aside_name(data))) sys::rename_file(data, set_aside_name(data));
    }
    for (const auto& [name, data] : renamed) {
      if (are_possible && sys::try_make_directories(sys::parent_of(name)) &&
          sys::rename_file(set_aside_name(data), name)) {
        results_.places[name] = name;
        renamed_away_.insert(data);
        sys::remove_file(place_of(name));
        continue;
      }
      // The data stays as it is, and what the job put in its place is kept.
      if (!sys::exists(data)) sys::rename_file(set_aside_name(data), data);
      unrenamed_.insert({name, data});
      writes_.written.push_back(name);
    }
  }

  /// A link that the job made to its own workspace would lead nowhere. A program was built from the code as it was
  /// frozen, so make has to find any later edit newer.
  void prepare_for_project(const std::string& place) const {
    const sys::FileFacts facts = sys::file_facts(place);
    if (is_build_product(place, facts))
      sys::set_modified(place, std::min(facts.modified_ns, (snapshot_.taken - 1) * 1'000'000'000));
    const std::string target = facts.kind == sys::FileKind::link ? sys::link_target(place) : "";
    const std::string data = linked_live_path(target);
    if (data.empty() && snapshot_holding(target) != snapshot_.directory) return;
    sys::remove_file(place);
    sys::make_link(data.empty() ? target_for_project(live_path(place), live_path(target)) : name_now(data), place);
  }

  /// Inside the project it is relative, so that it also holds where the project is copied to.
  std::string target_for_project(const std::string& link, const std::string& target) const {
    if (!is_within(link, snapshot_.root) || !is_within(target, snapshot_.root)) return target;
    std::string up;
    std::string directory = sys::parent_of(link);
    for (; !is_within(target, directory); directory = sys::parent_of(directory)) up += "../";
    const std::string relative = up + path_below(target, directory);
    return relative.empty() ? "." : relative;
  }

  std::string name_now(const std::string& data) const {
    const auto is_of_it = [&](const auto& entry) { return entry.second == data; };
    const auto renamed = std::find_if(writes_.renamed.begin(), writes_.renamed.end(), is_of_it);
    return renamed != writes_.renamed.end() && renamed_away_.contains(data) ? renamed->first : data;
  }

  void move_to(const std::string& path, const std::string& place) const {
    sys::make_directories(sys::parent_of(place));
    const std::string former = set_aside_name(path);
    if (place == path && results_.former.contains(former) && !sys::exists(former)) sys::move_file(path, former, renew_);
    // Renaming does nothing where both names are of one file, as after a write through a hard link.
    if (!sys::file_facts(place).is_same_file(sys::file_facts(place_of(path))))
      sys::move_file(place_of(path), place, renew_);
    sys::remove_file(place_of(path));
  }

  void move_result(const std::string& path) {
    renew_();
    prepare_for_project(place_of(path));
    std::string& place = results_.places[path];
    try {
      return move_to(path, place);
    } catch (const Error& error) {
      if (unwritable_ == WhereUnwritable::leave || place != path) {
        failure_ = error;
        return;
      }
    }
    place = kept_place(path);
    save_list();
    move_result(path);
  }

  /// Of data that the job has renamed. Two names for one file would let the next write change both.
  void remove_old_names() {
    std::set<std::uint64_t> renamed;
    for (const std::string& path : writes_.removed.empty() ? Words{} : writes_.written)
      renamed.insert(sys::file_facts(place_of(path)).inode);
    for (const std::string& path : writes_.removed) {
      const ShownFile& shown = *shown_at(path);
      if (shown.how != ShownFile::hard_link || !renamed.contains(shown.live.inode) || results_.places.contains(path))
        continue;
      if (sys::file_facts(path).inode == shown.live.inode) sys::remove_file(path);
    }
  }

  /// Takes out the very files that the job removed, or a stale result would pass for a new one.
  void remove_data() {
    const bool is_jobs_doing = writes_.has_most_frozen && !has_been_purged(snapshot_);
    for (const std::string& path : writes_.removed) {
      const ShownFile& shown = *shown_at(path);
      if (shown.how == ShownFile::directory) {
        if (is_jobs_doing) sys::remove_if_empty(path);
        continue;
      }
      // Through a hard link, the job may have written to it first.
      const FileStamp now = FileStamp::of(sys::fresh_file_facts(path));
      const bool is_as_shown = shown.how == ShownFile::hard_link ? now.inode == shown.live.inode
                                                                 : shown.how == ShownFile::copy && now == shown.live;
      if (is_jobs_doing && is_as_shown) keep_with_snapshot(path);
      if (sys::file_facts(path).kind != sys::FileKind::none) results_.removed.insert(path);
    }
  }

  void keep_with_snapshot(const std::string& path) const {
    const std::string place = path_in(snapshot_.file(snapshot_file::removed), path_below(path, snapshot_.root));
    try {
      sys::make_directories(sys::parent_of(place));
      sys::move_file(path, place, renew_);
    } catch (const Error&) {
      return;  // It is still there, and the closing line says so.
    }
  }

  /// Where the job has put a directory in the place of a file or a link, its results must not go through that.
  void make_way_for_directories() {
    for (const auto& [path, mode] : writes_.new_directories) {
      const ShownFile* shown = shown_at(path);
      const bool was_other = (shown != nullptr && shown->how != ShownFile::directory) || files_.contains(path);
      const bool is_done = sys::exists(set_aside_name(path)) || results_.began_ns != 0;
      if (!was_other || is_done || !sys::rename_file(path, set_aside_name(path))) continue;
      results_.former.insert(set_aside_name(path));
      results_.removed.erase(path);
    }
  }

  /// Only what we have seen goes, so a file that a network file system shows late is found the next time.
  void remove_workspace() const {
    for (const std::string& path : writes_.unchanged) {
      sys::remove_file(place_of(path));
      renew_();
    }
    for (const std::string& directory : writes_.directories) sys::remove_if_empty(place_of(directory));
    if (sys::exists(place_of("/")))
      throw Error("more files have appeared in " + place_of("/"), "", exit_status::failed);
    sys::remove_tree(snapshot_.file(snapshot_file::ended));
    for (const char* name :
         {snapshot_file::filled, snapshot_file::emptying, snapshot_file::begun, snapshot_file::canary}) {
      sys::remove_file(snapshot_.file(name));
    }
  }

  const Snapshot& snapshot_;
  const std::string& run_directory_;
  WhereUnwritable unwritable_;
  const std::function<void()> renew_;
  const FrozenFiles files_;
  JobWrites writes_;
  ResultsList results_;
  std::set<std::string> renamed_away_;
  std::set<std::string> unrenamed_;
  std::optional<Error> failure_;
};

}  // namespace

void return_results(const std::string& snapshot_directory, const std::string& run_directory,
                    WhereUnwritable unwritable) {
  const std::string workspace = workspace_path(snapshot_directory, "");
  if (!sys::exists(workspace) && !has_filled_workspace(snapshot_directory)) return;
  const Snapshot snapshot = read_snapshot(snapshot_directory);
  sys::Claim claim(snapshot.file(snapshot_file::claim));
  if (has_filled_workspace(snapshot_directory)) {
    ResultsReturn(snapshot, run_directory, unwritable, claim).run();
  } else if (!sys::exists(snapshot.file(snapshot_file::for_script))) {
    // No program has run there. A batch script's stays until the run is removed, since its log may say why.
    sys::remove_tree(workspace);
  }
}

}  // namespace launch
