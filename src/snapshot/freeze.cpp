#include "snapshot/freeze.hpp"
#include <fmt/core.h>
#include <unordered_map>
#include "base/lines.hpp"
#include "base/paths.hpp"
#include "record/recipe.hpp"
#include "snapshot/content_id.hpp"
#include "sys/children.hpp"
#include "sys/host.hpp"
#include "sys/process.hpp"
#include "sys/streams.hpp"

namespace launch {
namespace {

/// The ids that a project's files had at its last snapshot, so that unchanged ones are not read. It may be lost.
class KnownIds {
 public:
  KnownIds(const Store& store, const std::string& root)
      : path_(fmt::format("{}/ids-{}", store.directory(), id_of_bytes(root))),
        text_(sys::try_read(path_).value_or("")) {
    for (std::string_view rest = text_; !rest.empty();) {
      std::string_view entry = take_until(rest, '\0');
      const std::string_view id = take_until(entry, ' ');
      if (is_content_id(id)) ids_.emplace(entry, id);
    }
  }

  /// Reads the file only where it is not known.
  std::string id_of(const std::string& path, const sys::FileFacts& facts) const {
    const auto found = ids_.find(key(path, facts));
    return found == ids_.end() ? id_of_file(path, facts.kind) : std::string(found->second);
  }

  void remember(const std::string& path, const sys::FileFacts& facts, const std::string& id) {
    // Some file systems count whole seconds, so a further edit might leave a recent time as it is.
    constexpr std::int64_t settled_ns = 2'000'000'000;
    if (facts.changed_ns > began_ns_ - settled_ns) return;
    new_text_.append(id).append(" ").append(key(path, facts)).push_back('\0');
  }

  void save() const {
    if (new_text_ != text_) sys::write_atomically(path_, new_text_);
  }

 private:
  static std::string key(const std::string& path, const sys::FileFacts& facts) {
    return fmt::format("{} {} {} {} {}", facts.inode, facts.size, facts.modified_ns, facts.changed_ns, path);
  }

  std::string path_;
  std::string text_;
  std::unordered_map<std::string_view, std::string_view> ids_;
  std::string new_text_;
  std::int64_t began_ns_ = 1000 * sys::now_microseconds();
};

FrozenFile without_id(const sys::FileFacts& facts, bool is_built) {
  if (facts.kind == sys::FileKind::link) return {FrozenFile::link, 0777, facts.size};
  return {is_built ? FrozenFile::built : FrozenFile::file, facts.mode | 0400U, facts.size};
}

class Freezer {
 public:
  Freezer(const Project& project, const Store& store)
      : store_(store), claim_(store.claim()), known_(store, project.root) {}

  FrozenFile freeze_file(const std::string& path, const sys::FileFacts& facts, bool is_built) {
    FrozenFile file = without_id(facts, is_built);
    file.id = known_.id_of(path, facts);
    if (!store_.has(file)) file = store_.add(file, [&](const sys::TakeBlock& take) { copy(path, facts.kind, take); });
    known_.remember(path, facts, file.id);
    claim_.renew();
    return file;
  }

  void finish() const { known_.save(); }

 private:
  void copy(const std::string& path, sys::FileKind kind, const sys::TakeBlock& take) {
    sys::each_block(path, kind, [&](std::string_view block) {
      take(block);
      claim_.renew();
    });
  }

  const Store& store_;
  sys::Claim claim_;
  KnownIds known_;
};

/// Git looks at every file for this, so it does so beside us.
class RevisionQuery {
 public:
  explicit RevisionQuery(const Project& project) {
    if (!project.is_checkout || !answer_) return;
    const sys::Descriptor nothing = sys::open_to_write("/dev/null");
    pid_ = children_.spawn(revision_query(project.root), {.output = answer_.get(), .errors = nothing.get()});
  }
  RevisionQuery(const RevisionQuery&) = delete;
  RevisionQuery& operator=(const RevisionQuery&) = delete;
  ~RevisionQuery() { children_.kill(); }

  /// For revision_file; empty where it is not known.
  std::string text() {
    constexpr double patience_seconds = 10;
    if (pid_ == 0) return "";
    children_.end(0, patience_seconds);
    if (children_.await(pid_).status() != 0) return "";
    const std::optional<Revision> revision =
        parse_revision(sys::try_read(fmt::format("/proc/self/fd/{}", answer_.get())).value_or(""));
    return revision ? revision_text(*revision) : "";
  }

 private:
  sys::Descriptor answer_ = sys::open_memory_file();
  sys::Children children_{sys::Children::Reach::children};
  int pid_ = 0;
};

}  // namespace

Snapshot freeze(const Project& project, const Store& store, const std::string& name) {
  RevisionQuery revision(project);
  Snapshot snapshot{.root = project.root,
                    .working_directory = project.working_directory,
                    .ignored = ignored_in(project),
                    .taken = sys::now_seconds(),
                    .is_checkout = project.is_checkout};
  Freezer freezer(project, store);
  FrozenFiles files;
  for (const auto& [path, facts] : project.files) {
    files.emplace_hint(files.end(), path,
                       freezer.freeze_file(project.source_of(path), facts, project.built.contains(path)));
  }
  for (const auto& [path, facts] : project.outside) snapshot.outside[path] = freezer.freeze_file(path, facts, true);
  snapshot.tree = store.add_tree(files);
  freezer.finish();
  snapshot.revision = revision.text();
  save_snapshot(snapshot, store, name);
  return snapshot;
}

FrozenFiles identify_files(const Project& project, const Store& store) {
  const KnownIds known(store, project.root);
  FrozenFiles files;
  for (const auto& [name, facts] : project.files) {
    const std::string path = project.source_of(name);
    FrozenFile file = without_id(facts, project.built.contains(name));
    file.id = known.id_of(path, facts);
    files.emplace_hint(files.end(), name, std::move(file));
  }
  return files;
}

Snapshot freeze_again(Snapshot earlier, const Store& store, const std::string& name) {
  const Store from = earlier.store();
  const sys::Claim claim = store.claim();
  const FrozenFiles files = from.read_tree(earlier.tree);
  store.take_over(files, from);
  store.take_over(earlier.outside, from);
  store.add_tree(files);
  save_snapshot(earlier, store, name);
  return earlier;
}

}  // namespace launch
