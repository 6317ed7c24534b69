#include "snapshot/live_data.hpp"
#include <algorithm>
#include <deque>
#include "base/paths.hpp"
#include "model/snapshot_paths.hpp"
#include "snapshot/named_paths.hpp"
#include "snapshot/project.hpp"
#include "snapshot/results_list.hpp"

namespace launch {
namespace {

/// How far above the project, or above a program outside it, the live files are linked: for ../data and ../lib.
constexpr int linked_levels = 2;
/// A directory with more, such as /home, is not gone through.
constexpr int most_entries_of_one = 1000;
constexpr int most_entries_in_data = 5000;
constexpr std::int64_t most_copied_bytes_of_one = 1 << 20;
constexpr std::int64_t most_copied_bytes = 64 << 20;

class DataChooser {
 public:
  DataChooser(const Snapshot& snapshot, const FrozenFiles& files, const std::set<std::string, std::less<>>& directories)
      : snapshot_(snapshot), files_(files), directories_(directories) {}

  Words run(const Words& awaited, bool has_waited) {
    add_above(snapshot_.root);
    for (const auto& [path, file] : snapshot_.outside) add_above(path);
    Words later;
    for (const std::string& directory : directories_) {
      if (!is_within(directory, snapshot_.root)) continue;
      for (std::string& path : lacking_in(directory)) {
        const bool is_data = snapshot_.was_sent() || snapshot_.ignored.contains(path_below(path, snapshot_.root));
        (is_data ? chosen_ : later).push_back(std::move(path));
      }
    }
    if (!later.empty()) add_later_data(later, later_results(awaited), has_waited);
    return std::move(chosen_);
  }

 private:
  Words lacking_in(const std::string& directory) const {
    Words paths;
    for (const std::string& name : sys::list_directory(directory)) {
      std::string path = path_in(directory, name);
      if (!files_.contains(path) && !directories_.contains(path) && !is_never_frozen(name))
        paths.push_back(std::move(path));
    }
    return paths;
  }

  void add_above(std::string directory) {
    for (int level = 0; level < linked_levels && directory != "/"; ++level) {
      directory = sys::parent_of(directory);
      const Words paths = lacking_in(directory);
      if (size_of(paths) <= most_entries_of_one) append(chosen_, paths);
    }
  }

  void add_later_data(const Words& paths, const std::set<std::string>& results, bool has_waited) {
    Words in_doubt;
    for (const std::string& path : paths) {
      const auto below = results.lower_bound(path + "/");
      const bool has_result = results.contains(path) || (below != results.end() && is_within(*below, path));
      // What a run without a snapshot wrote cannot be told from what the user added.
      const bool may_be_result = has_waited && !is_source_name(path) && !sys::exists(path + "/__init__.py");
      if (has_result || may_be_result) {
        chosen_.push_back(path);
      } else if (snapshot_.is_checkout) {
        in_doubt.push_back(path_below(path, snapshot_.root));
      }
    }
    if (in_doubt.empty()) return;
    for (const std::string& ignored : ignored_by_git(snapshot_.root, in_doubt))
      chosen_.push_back(path_in(snapshot_.root, ignored));
  }

  std::set<std::string> later_results(const Words& awaited) const {
    constexpr std::int64_t clock_slack_seconds = 60;
    Words snapshots = snapshot_.store().snapshots();
    append(snapshots, awaited);
    std::set<std::string> paths;
    for (const std::string& other : snapshots) {
      if (sys::modified_seconds(path_in(other, snapshot_file::results)) + clock_slack_seconds < snapshot_.taken)
        continue;
      for (const auto& [path, place] : read_results(other).places) {
        if (path == place) paths.insert(path);
      }
    }
    return paths;
  }

  const Snapshot& snapshot_;
  const FrozenFiles& files_;
  const std::set<std::string, std::less<>>& directories_;
  Words chosen_;
};

/// Software and our own runs are used where they are.
bool is_used_in_place(const std::string& directory, const Words& names) {
  const std::string name = base_name(directory);
  const auto is_month = [](const std::string& entry) { return entry.size() == 2 && decimal(entry); };
  const bool is_year =
      name.size() == 4 && decimal(name) && !names.empty() && std::all_of(names.begin(), names.end(), is_month);
  return name == ".git" || name == ".launch" || is_year || contains(names, "pyvenv.cfg") ||
         contains(names, "conda-meta");
}

class DataShower {
 public:
  DataShower(const Snapshot& snapshot, sys::Claim& claim) : snapshot_(snapshot), claim_(claim) {}

  /// Level by level, so that one large directory cannot use up the bound for all.
  ShownFiles run(const LiveData& data) {
    waiting_.assign(data.begin(), data.end());
    for (; !waiting_.empty(); waiting_.pop_front()) {
      show(waiting_.front().first, waiting_.front().second);
      claim_.renew();
    }
    return std::move(shown_);
  }

 private:
  void show(const std::string& path, const std::string& source) {
    const std::string place = workspace_path(snapshot_.directory, path);
    std::optional<ShownFile::How> how;
    sys::FileFacts facts;
    try {
      facts = sys::file_facts(source);
      if (facts.kind == sys::FileKind::none) return;
      if (sys::file_facts(place).kind != sys::FileKind::none) return take_log(path, facts, place);
      if (is_within(path, snapshot_.root)) how = show_closely(path, source, facts, place);
    } catch (const Error&) {
      how.reset();  // The job may not need it, and otherwise meets the same error.
    }
    // Through a link, make would find one that the user builds later to be up to date.
    if (!how && path.ends_with(".o")) return;
    if (!how && sys::file_facts(place).kind != sys::FileKind::none) return take_log(path, facts, place);
    if (!how) link_to_live(source, place);
    const bool is_copy = how == ShownFile::copy;
    shown_[path] = {how.value_or(ShownFile::link), FileStamp::of(facts),
                    FileStamp::of(is_copy ? sys::file_facts(place) : facts)};
  }

  /// A batch script's log, or our link to its directory, is there before the data. The log takes the live file's place.
  void take_log(const std::string& path, const sys::FileFacts& live, const std::string& place) {
    shown_[path] = {sys::is_link(place) ? ShownFile::link : ShownFile::copy, FileStamp::of(live)};
  }

  std::optional<ShownFile::How> show_closely(const std::string& path, const std::string& source,
                                             const sys::FileFacts& facts, const std::string& place) {
    if (facts.kind == sys::FileKind::directory) return show_directory(path, source, facts, place);
    if (facts.kind == sys::FileKind::link) {
      sys::make_link(target_in_workspace(snapshot_, path, sys::link_target(source)), place);
      return ShownFile::copy;
    }
    if (facts.kind != sys::FileKind::file) return std::nullopt;
    if (sys::make_hard_link(source, place)) return ShownFile::hard_link;
    // A copy of another user's file would be ours to write.
    if (!facts.is_ours || facts.size > std::min(most_copied_bytes_of_one, copied_bytes_left_)) return std::nullopt;
    copied_bytes_left_ -= facts.size;
    sys::NewFile copy(place, facts.mode);
    sys::each_block(source, facts.kind, [&](std::string_view block) { copy.write(block); });
    copy.set_modified(facts.modified_ns);
    copy.finish();
    return ShownFile::copy;
  }

  std::optional<ShownFile::How> show_directory(const std::string& path, const std::string& source,
                                               const sys::FileFacts& facts, const std::string& place) {
    if (entries_left_ <= 0) return std::nullopt;
    const int most = std::min(most_entries_of_one, entries_left_);
    const Words names = sys::names_in(source, most + 1);
    if (size_of(names) > most || is_used_in_place(source, names)) return std::nullopt;
    sys::make_new_directory(place, facts.mode | 0700U);
    entries_left_ -= size_of(names);
    for (const std::string& name : names) {
      if (!is_never_frozen(name)) waiting_.emplace_back(path_in(path, name), path_in(source, name));
    }
    return ShownFile::directory;
  }

  const Snapshot& snapshot_;
  sys::Claim& claim_;
  std::deque<std::pair<std::string, std::string>> waiting_;
  ShownFiles shown_;
  int entries_left_ = most_entries_in_data;
  std::int64_t copied_bytes_left_ = most_copied_bytes;
};

}  // namespace

Words choose_live_data(const Snapshot& snapshot, const FrozenFiles& files,
                       const std::set<std::string, std::less<>>& directories, const Words& awaited, bool has_waited) {
  return DataChooser(snapshot, files, directories).run(awaited, has_waited);
}

ShownFiles show_live_data(const Snapshot& snapshot, const LiveData& data, sys::Claim& claim) {
  return DataShower(snapshot, claim).run(data);
}

}  // namespace launch
