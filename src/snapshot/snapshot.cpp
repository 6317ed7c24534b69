#include "snapshot/snapshot.hpp"
#include <fmt/core.h>
#include "base/lines.hpp"
#include "base/paths.hpp"
#include "model/snapshot_paths.hpp"
#include "snapshot/content_id.hpp"
#include "sys/host.hpp"
#include "sys/shared_files.hpp"

namespace launch {
namespace {

constexpr const char* snapshot_format = "launch-snapshot-1";

void read_snapshot_line(const QuotedLine& line, Snapshot& snapshot) {
  const std::string first = line.words.empty() ? "" : line.words.front();
  if (line.kind == "root") snapshot.root = first;
  if (line.kind == "directory") snapshot.working_directory = first;
  if (line.kind == "tree") snapshot.tree = first;
  if (line.kind == "taken") snapshot.taken = decimal(first).value_or(0);
  if (line.kind == "revision") snapshot.revision = first;
  if (line.kind == "checkout") snapshot.is_checkout = true;
  if (line.kind == "sent") snapshot.sent_from = line.words;
  if (line.kind == "ignored") snapshot.ignored.insert(first);
  if (line.kind != "outside" || line.words.size() != 5) return;
  if (const auto file = frozen_from_words(line.words)) snapshot.outside[line.words.back()] = *file;
}

/// Left by a launch that was killed before it made its run.
bool is_abandoned_snapshot(const std::string& directory) {
  constexpr std::int64_t day_seconds = std::int64_t{24} * 3600;
  return !sys::exists(path_in(directory, snapshot_file::owner)) && !has_filled_workspace(directory) &&
         sys::modified_seconds(directory) < sys::now_seconds() - day_seconds;
}

/// The trees that the store's snapshots need. Throws where that cannot be told.
std::set<std::string> trees_in_use(const Store& store) {
  const Words snapshots = store.snapshots();
  const auto has_workspace = [](const std::string& directory) { return sys::exists(workspace_path(directory, "")); };
  const bool may_have_jobs = std::any_of(snapshots.begin(), snapshots.end(), has_workspace);
  std::set<std::string> trees;
  for (const std::string& directory : snapshots) {
    if (is_abandoned_snapshot(directory)) remove_snapshot(directory);
    if (!sys::exists(path_in(directory, snapshot_file::description))) {
      if (!may_have_jobs) sys::remove_tree(directory);
      continue;
    }
    const Snapshot snapshot = read_snapshot(directory);
    trees.insert(snapshot.tree);
    FrozenFiles outside;
    for (const auto& [path, file] : snapshot.outside) outside[file.object()] = file;
    if (!outside.empty()) trees.insert(store.add_tree(outside));
  }
  return trees;
}

}  // namespace

FrozenFiles Snapshot::files() const {
  FrozenFiles all = store().read_tree(tree, root);
  all.insert(outside.begin(), outside.end());
  return all;
}

std::string with_own_root(const Snapshot& snapshot, std::string word) {
  for (std::size_t start = 0; start < word.size();) {
    const std::size_t end = std::min(word.size(), word.find_first_of("=:", start));
    const std::string_view part = std::string_view(word).substr(start, end - start);
    const auto holds_it = [&](const std::string& root) { return root != "/" && is_within(part, root); };
    const auto root = std::find_if(snapshot.sent_from.begin(), snapshot.sent_from.end(), holds_it);
    // The two may lie in each other, and this may be asked twice.
    if (root == snapshot.sent_from.end() || is_within(part, snapshot.root)) {
      start = end + 1;
      continue;
    }
    word.replace(start, root->size(), snapshot.root);
    start = end - root->size() + snapshot.root.size() + 1;
  }
  return word;
}

std::map<std::string, std::int64_t> sizes_in(const Snapshot& snapshot) {
  std::map<std::string, std::int64_t> sizes;
  for (const auto& [path, file] : snapshot.store().read_tree(snapshot.tree)) sizes[path] = file.size;
  for (const auto& [path, file] : snapshot.outside) sizes[path] = file.size;
  return sizes;
}

std::string snapshot_text(const Snapshot& snapshot) {
  std::string text = LineWriter().word(snapshot_format).line();
  const auto add = [&](const char* kind, const Words& words) { text += LineWriter().word(kind).quoted(words).line(); };
  add("root", {snapshot.root});
  add("directory", {snapshot.working_directory});
  add("tree", {snapshot.tree});
  add("taken", {std::to_string(snapshot.taken)});
  add("revision", {snapshot.revision});
  if (snapshot.is_checkout) text += "checkout\n";
  if (snapshot.was_sent()) add("sent", snapshot.sent_from);
  for (const auto& [path, file] : snapshot.outside) {
    Words words = words_of_frozen(file);
    words.push_back(path);
    add("outside", words);
  }
  for (const std::string& path : snapshot.ignored) add("ignored", {path});
  return text + "end\n";
}

std::optional<Snapshot> parse_snapshot(std::string_view text) {
  try {
    const std::vector<QuotedLine> lines = read_quoted_lines(text);
    if (lines.empty() || !lines.front().is_just(snapshot_format) || !lines.back().is_just("end")) return std::nullopt;
    Snapshot snapshot;
    for (const QuotedLine& line : lines) read_snapshot_line(line, snapshot);
    const bool has_places = snapshot.root.starts_with('/') && is_within(snapshot.working_directory, snapshot.root);
    if (!has_places || !is_content_id(snapshot.tree)) return std::nullopt;
    return snapshot;
  } catch (const Error&) {
    return std::nullopt;
  }
}

Snapshot read_snapshot(const std::string& directory) {
  const std::optional<std::string> text = sys::try_read_now(path_in(directory, snapshot_file::description));
  std::optional<Snapshot> snapshot = parse_snapshot(text.value_or(""));
  if (!snapshot) {
    throw Error(fmt::format("the snapshot {} {}", directory, text ? "is damaged, or of a later launch" : "is gone"),
                "take a new one, as with launch rerun --snapshot", exit_status::failed);
  }
  snapshot->directory = directory;
  return std::move(*snapshot);
}

std::optional<Snapshot> snapshot_description(const std::string& directory) {
  return parse_snapshot(sys::try_read(path_in(directory, snapshot_file::description)).value_or(""));
}

bool is_sent_snapshot(const std::string& directory) {
  if (directory.empty()) return false;
  const auto snapshot = snapshot_description(directory);
  return snapshot && snapshot->was_sent();
}

void save_snapshot(Snapshot& snapshot, const Store& store, const std::string& name) {
  const std::string place = path_in(store.directory(), snapshots_in_store);
  snapshot.directory = path_in(place, name);
  sys::make_directories(place);
  if (!sys::make_new_directory(snapshot.directory)) {
    throw Error(snapshot.directory + " exists already", "run the command again", exit_status::failed);
  }
  try {
    sys::write_atomically(snapshot.file(snapshot_file::description), snapshot_text(snapshot));
  } catch (const Error&) {
    sys::remove_tree(snapshot.directory);
    throw;
  }
}

std::string new_snapshot_name() { return sys::format_time(sys::now_seconds(), "%Y%m%d-%H%M%S-") + sys::random_name(); }

std::string snapshot_owner(const std::string& directory) {
  return sys::try_read_now(path_in(directory, snapshot_file::owner)).value_or("");
}

bool set_snapshot_owner(const std::string& directory, const std::string& run_directory) {
  if (!snapshot_owner(directory).empty()) return false;
  sys::write_atomically(path_in(directory, snapshot_file::owner), run_directory);
  return true;
}

bool has_filled_workspace(const std::string& directory) {
  return sys::exists_now(path_in(directory, snapshot_file::filled));
}

void remove_snapshot(const std::string& directory) {
  // A job that is still queued may need the lists of results and of earlier runs, so those go only with a sweep.
  for (const std::string& name : sys::list_directory(directory)) {
    if (name != snapshot_file::results && name != snapshot_file::awaited) sys::remove_tree(path_in(directory, name));
  }
  sys::remove_if_empty(directory);
}

void sweep_store(const Store& store) {
  if (!sys::is_directory(store.directory())) return;
  try {
    sys::Claim claim = store.claim();
    store.keep_only(trees_in_use(store), claim);
    const bool is_unused = store.snapshots().empty();
    for (const std::string& name : sys::list_directory(store.directory())) {
      const bool is_draft = name.starts_with(sys::draft_prefix);
      if (is_draft || (is_unused && name != "claim")) sys::remove_tree(path_in(store.directory(), name));
    }
  } catch (const Error&) {
    return;
  }
  sys::remove_if_empty(store.directory());
}

}  // namespace launch
