#include "snapshot/workspace.hpp"
#include <algorithm>
#include "base/paths.hpp"
#include "model/snapshot_paths.hpp"
#include "snapshot/live_data.hpp"
#include "snapshot/project.hpp"
#include "snapshot/results_list.hpp"
#include "sys/host.hpp"
#include "sys/shared_files.hpp"

namespace launch {
namespace {

/// With those that they came after in turn, the earliest first.
Words whole_chain(const Words& awaited) {
  Words chain;
  for (const std::string& other : awaited) {
    Words theirs = split(sys::try_read_now(path_in(other, snapshot_file::awaited)).value_or(""), '\0');
    theirs.push_back(other);
    for (const std::string& one : theirs) {
      if (!one.empty() && !contains(chain, one)) chain.push_back(one);
    }
  }
  return chain;
}

class Filler {
 public:
  Filler(const Snapshot& snapshot, const AwaitedRuns& awaited, sys::Claim& claim)
      : snapshot_(snapshot),
        has_waited_(awaited.has_any),
        chain_(whole_chain(awaited.snapshots)),
        claim_(claim),
        files_(snapshot.files()) {}

  void fill(const std::string& script) {
    if (script.empty()) {
      clear_preview(snapshot_);
    } else {
      keep_only_logs(script);
    }
    sys::remove_file(snapshot_.file(snapshot_file::emptying));
    if (!chain_.empty())
      sys::write_atomically(snapshot_.file(snapshot_file::awaited), join(chain_, std::string_view("\0", 1)));
    take_results_of_chain();
    take_directories_for_data();

    std::set<std::string, std::less<>> directories = directories_for(snapshot_, files_);
    directories.insert(log_directories_.begin(), log_directories_.end());
    for (const auto& [path, source] : data_) {
      for (auto above = directory_part(path); !above.empty(); above = directory_part(above)) directories.emplace(above);
    }
    for (const std::string& directory : directories) sys::make_directories(place_of(directory));
    write_files();
    for (const std::string& path : choose_live_data(snapshot_, files_, directories, chain_, has_waited_))
      data_.emplace(path, path);
    place_canary(snapshot_);
    save_filling(snapshot_, {.modified_ns = modified_ns_, .shown = show_live_data(snapshot_, data_, claim_)});
  }

 private:
  std::string place_of(const std::string& path) const { return workspace_path(snapshot_.directory, path); }

  void keep_only_logs(const std::string& script) {
    const bool is_second_try = !sys::create_exclusively(snapshot_.file(snapshot_file::begun), "");
    if (snapshot_holding(sys::real_path(sys::parent_of(script))) == snapshot_.directory) sys::remove_file(script);
    sys::make_directories(place_of(snapshot_.working_directory));
    find_logs("/", is_second_try);
  }

  /// A filler that was killed may have left any part of the frozen files and the data.
  void find_logs(const std::string& directory, bool is_second_try) {
    for (const std::string& name : sys::names_in(place_of(directory))) {
      const std::string path = path_in(directory, name);
      if (sys::file_facts(place_of(path)).kind == sys::FileKind::directory) {
        log_directories_.insert(path);
        find_logs(path, is_second_try);
      } else if (is_second_try && (files_.contains(path) || sys::file_facts(path).kind != sys::FileKind::none)) {
        sys::remove_file(place_of(path));
      }
    }
  }

  /// The job goes on from what those runs wrote, so their version of a file wins over the frozen one.
  void take_results_of_chain() {
    Words earlier = chain_;
    earlier.push_back(snapshot_.directory);  // An attempt that the scheduler has requeued unasked.
    for (const std::string& other : earlier) {
      for (const auto& [path, place] : read_results(other).places) {
        const bool is_hidden =
            files_.contains(path) || data_.contains(path) || (path != place && !has_files_below(files_, path));
        if (!is_hidden || !sys::exists(place)) continue;
        files_.erase(path);
        data_[path] = place;
      }
    }
  }

  /// One that git has only for its .gitkeep may hold a million files.
  void take_directories_for_data() {
    std::set<std::string> for_data;
    for (const auto& [path, file] : files_) {
      if (is_placeholder(base_name(path))) for_data.emplace(directory_part(path));
    }
    for (const std::string& directory : for_data) {
      const auto first = files_.lower_bound(directory + "/");
      const auto last = files_.lower_bound(directory + "0");  // "0" follows "/".
      const auto holds_place = [&](const auto& entry) { return is_placeholder(path_below(entry.first, directory)); };
      const bool has_results = data_.lower_bound(directory + "/") != data_.lower_bound(directory + "0");
      if (is_within(snapshot_.working_directory, directory) || has_results || log_directories_.contains(directory))
        continue;
      if (!std::all_of(first, last, holds_place) || !sys::is_directory(directory)) continue;
      files_.erase(first, last);
      data_[directory] = directory;
    }
  }

  void write_files() {
    const Store store = snapshot_.store();
    for (const auto& [path, file] : files_) {
      try {
        if (file.kind == FrozenFile::link) {
          write_frozen_link(snapshot_, path, file);
        } else {
          store.write_out(file, place_of(path), modified_in_workspace(path, file, modified_ns_));
        }
      } catch (const Error&) {
        // What a batch script's scheduler needed is there already.
        if (log_directories_.empty() || sys::file_facts(place_of(path)).kind == sys::FileKind::none) throw;
      }
      claim_.renew();
    }
  }

  const Snapshot& snapshot_;
  bool has_waited_;
  Words chain_;
  sys::Claim& claim_;
  FrozenFiles files_;
  LiveData data_;
  std::set<std::string> log_directories_;  ///< Those that a batch script's workspace had before.
  std::int64_t modified_ns_ = 1000 * sys::now_microseconds();
};

}  // namespace

void fill_workspace(const std::string& snapshot_directory, const AwaitedRuns& awaited, const std::string& script) {
  if (has_filled_workspace(snapshot_directory)) return;
  const Snapshot snapshot = read_snapshot(snapshot_directory);
  sys::Claim claim(snapshot.file(snapshot_file::claim));
  if (!has_filled_workspace(snapshot_directory)) Filler(snapshot, awaited, claim).fill(script);
}

}  // namespace launch
