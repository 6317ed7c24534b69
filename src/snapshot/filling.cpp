#include "snapshot/filling.hpp"
#include <fmt/core.h>
#include <charconv>
#include "base/lines.hpp"
#include "base/paths.hpp"
#include "model/snapshot_paths.hpp"
#include "snapshot/named_paths.hpp"

namespace launch {
namespace {

/// Starts the target of each link of ours, which no program would write.
constexpr std::string_view own_link_mark = "/.//";

std::string stamp_text(const FileStamp& stamp) {
  return fmt::format("{} {} {}", stamp.inode, stamp.size, stamp.modified_ns);
}

template <typename Number>
void take_number(std::string_view& text, Number& number) {
  const std::string_view word = take_until(text, ' ');
  std::from_chars(word.data(), word.data() + word.size(), number);
}

FileStamp take_stamp(std::string_view& text) {
  FileStamp stamp;
  take_number(text, stamp.inode);
  take_number(text, stamp.size);
  take_number(text, stamp.modified_ns);
  return stamp;
}

}  // namespace

bool Filling::is_behind_link(std::string_view path) const {
  for (path = directory_part(path); !path.empty(); path = directory_part(path)) {
    const auto found = shown.find(path);
    if (found != shown.end()) return found->second.how == ShownFile::link;
  }
  return false;
}

void save_filling(const Snapshot& snapshot, const Filling& filling) {
  std::string text = std::to_string(filling.modified_ns) + '\0';
  for (const auto& [path, file] : filling.shown) {
    text += fmt::format("{} {} {} {}", static_cast<char>(file.how), stamp_text(file.live), stamp_text(file.own), path) +
            '\0';
  }
  sys::write_atomically(snapshot.file(snapshot_file::filled), text);
}

Filling read_filling(const Snapshot& snapshot) {
  const std::string path = snapshot.file(snapshot_file::filled);
  std::string text;
  sys::each_block(path, sys::FileKind::file, [&](std::string_view block) { text += block; });
  std::string_view rest = text;
  Filling filling{decimal(take_until(rest, '\0')).value_or(0), sys::file_facts(path).modified_ns};
  while (!rest.empty()) {
    std::string_view entry = take_until(rest, '\0');
    const std::string how(take_until(entry, ' '));
    const ShownFile file{static_cast<ShownFile::How>(how[0]), take_stamp(entry), take_stamp(entry)};
    filling.shown.emplace(entry, file);
  }
  return filling;
}

void place_canary(const Snapshot& snapshot) {
  sys::write_atomically(snapshot.file(snapshot_file::canary), "");
  sys::set_modified(snapshot.file(snapshot_file::canary), 0);
}

bool has_been_purged(const Snapshot& snapshot) { return !sys::exists(snapshot.file(snapshot_file::canary)); }

void link_to_live(const std::string& live, const std::string& path) {
  sys::make_link(std::string(own_link_mark) + live.substr(1), path);
}

std::string linked_live_path(const std::string& target) {
  return target.starts_with(own_link_mark) ? target.substr(own_link_mark.size() - 1) : "";
}

std::string target_in_workspace(const Snapshot& snapshot, const std::string& path, const std::string& target) {
  const bool is_absolute = target.starts_with('/');
  const std::string reached = plain_path(is_absolute ? target : path_in(sys::parent_of(path), target));
  if (!is_within(reached, snapshot.root) && !snapshot.outside.contains(reached)) return is_absolute ? target : reached;
  return is_absolute ? workspace_path(snapshot.directory, reached) : target;
}

void write_frozen_link(const Snapshot& snapshot, const std::string& path, const FrozenFile& file) {
  const std::string target = target_in_workspace(snapshot, path, snapshot.store().read_bytes(file.id));
  sys::make_link(target, workspace_path(snapshot.directory, path));
}

std::int64_t modified_in_workspace(const std::string& path, const FrozenFile& file, std::int64_t modified_ns) {
  // A build product may be of other sources than these, so make has to find it older. They are all newer than any live
  // one.
  constexpr std::int64_t minute_ns = std::int64_t{60} * 1'000'000'000;
  if (is_object_name(path)) return modified_ns - minute_ns;
  const bool is_program = file.is_executable() && !is_source_name(path);
  return is_program ? modified_ns - 2 * minute_ns : modified_ns;
}

std::set<std::string, std::less<>> directories_for(const Snapshot& snapshot, const FrozenFiles& files) {
  std::set<std::string, std::less<>> directories = {"/"};
  const auto add_with_parents = [&](std::string_view directory) {
    while (!directory.empty() && !directories.contains(directory)) {
      directories.emplace(directory);
      directory = directory_part(directory);
    }
  };
  add_with_parents(snapshot.working_directory);
  for (const auto& [path, file] : files) add_with_parents(directory_part(path));
  return directories;
}

}  // namespace launch
