#include "snapshot/store.hpp"
#include <fmt/core.h>
#include "base/paths.hpp"
#include "model/own_files.hpp"
#include "model/snapshot_paths.hpp"
#include "snapshot/content_id.hpp"
#include "sys/host.hpp"

namespace launch {

Store Store::in(const std::string& output_directory) {
  return Store(path_in(output_directory, fmt::format("{}{}", snapshot_store_prefix, sys::user_id())));
}

Store Store::of_snapshot(const std::string& snapshot_directory) {
  return Store(sys::parent_of(sys::parent_of(snapshot_directory)));
}

sys::Claim Store::claim() const {
  // The last run that is removed takes the store along, and may do so between any two of these steps.
  for (int tries = 1;; ++tries) {
    try {
      sys::make_directories(sys::parent_of(directory_));
      if (!sys::make_new_directory(directory_, 0700) && !sys::only_we_can_change(directory_)) {
        throw Error(directory_ + " can be changed by another user, and jobs would run the code in it",
                    "choose another --output-dir");
      }
      sys::create_exclusively(path_in(directory_, ignore_file), std::string(ignore_file_header) + "*\n");
      return sys::Claim(directory_ + "/claim");
    } catch (const Error&) {
      if (tries == 3) throw;
    }
  }
}

std::string Store::object_path(std::string_view object) const {
  return fmt::format("{}/objects/{}/{}", directory_, object.substr(0, 2), object.substr(2));
}

bool Store::has(const FrozenFile& file) const {
  const sys::FileFacts facts = sys::file_facts(object_path(file.object()));
  return facts.kind == sys::FileKind::file && facts.size == file.size;
}

bool Store::has_bytes(const std::string& id) const {
  return id_of_bytes(sys::try_read(object_path(id)).value_or("")) == id;
}

FrozenFile Store::add(FrozenFile file, const Bytes& bytes) const {
  sys::NewFile draft = sys::NewFile::draft_in(directory_, file.is_executable() ? 0500 : 0400);
  ContentId id;
  file.size = 0;
  bytes([&](std::string_view block) {
    draft.write(block);
    id.add(block);
    file.size += size_of(block);
  });
  file.id = id.text();
  const std::string path = object_path(file.object());
  sys::make_directories(sys::parent_of(path));
  draft.finish_as(path);
  return file;
}

std::string Store::add_bytes(std::string_view bytes) const {
  const FrozenFile file{.size = size_of(bytes), .id = id_of_bytes(bytes)};
  if (!has(file)) add(file, [&](const sys::TakeBlock& take) { take(bytes); });
  return file.id;
}

std::string Store::add_tree(const FrozenFiles& files) const {
  std::string tree = "tree\n";
  for (const std::string& page : pages_of(files)) tree += add_bytes(page) + "\n";
  return add_bytes(tree);
}

void Store::take_over(const FrozenFiles& files, const Store& from) const {
  for (const auto& entry : files) {
    const FrozenFile& file = entry.second;
    if (!has(file)) add(file, [&](const sys::TakeBlock& take) { from.read(file, take); });
  }
}

Error Store::damage() const {
  return {fmt::format("a file of the snapshot is gone from {}, or damaged; the site may purge old files", directory_),
          "take a new snapshot, as with launch rerun --snapshot", exit_status::failed};
}

void Store::read(const FrozenFile& file, const sys::TakeBlock& take) const {
  const std::string path = object_path(file.object());
  ContentId id;
  try {
    sys::each_block(path, sys::FileKind::file, [&](std::string_view block) {
      id.add(block);
      take(block);
    });
  } catch (const Error&) {
    if (sys::exists(path)) throw;
    throw damage();
  }
  if (id.text() == file.id) return;
  sys::remove_file(path);  // So that the next snapshot stores it anew.
  throw damage();
}

std::string Store::read_bytes(const std::string& id) const {
  std::string bytes;
  read({.id = id}, [&](std::string_view block) { bytes += block; });
  return bytes;
}

Words Store::pages_in(const std::string& tree) const {
  Words pages = split_on_space(read_bytes(tree));
  if (pages.empty() || !std::all_of(pages.begin() + 1, pages.end(), is_content_id)) throw damage();
  pages.erase(pages.begin());
  return pages;
}

FrozenFiles Store::read_tree(const std::string& tree, std::string_view directory) const {
  FrozenFiles files;
  for (const std::string& page : pages_in(tree)) {
    if (!read_page(read_bytes(page), files, directory)) throw damage();
  }
  return files;
}

void Store::write_out(const FrozenFile& file, const std::string& path, std::int64_t modified_ns) const {
  if (file.kind == FrozenFile::link) return sys::make_link(read_bytes(file.id), path);
  sys::NewFile copy(path, file.mode);
  read(file, [&](std::string_view block) { copy.write(block); });
  copy.set_modified(modified_ns);
  copy.finish();
}

Words Store::snapshots() const {
  const std::string place = path_in(directory_, snapshots_in_store);
  Words paths = sys::list_directory(place);
  for (std::string& name : paths) name = path_in(place, name);
  return paths;
}

void Store::keep_only(const std::set<std::string>& trees, sys::Claim& claim) const {
  std::set<std::string> pages;
  std::set<std::string> kept = trees;
  for (const std::string& tree : trees) {
    if (!has_bytes(tree)) continue;
    for (std::string& page : pages_in(tree)) pages.insert(std::move(page));
  }
  for (const std::string& page : pages) {
    FrozenFiles files;
    if (has_bytes(page)) read_page(read_bytes(page), files);
    kept.insert(page);
    for (const auto& [path, file] : files) kept.insert(file.object());
    claim.renew();
  }

  const std::string objects = directory_ + "/objects";
  for (const std::string& start : sys::list_directory(objects)) {
    for (const std::string& rest : sys::list_directory(path_in(objects, start))) {
      if (!kept.contains(start + rest)) sys::remove_file(object_path(start + rest));
      claim.renew();
    }
    sys::remove_if_empty(path_in(objects, start));
  }
  sys::remove_if_empty(objects);
}

}  // namespace launch
