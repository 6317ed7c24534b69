// The list of the files in a snapshot.

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include "base/text.hpp"
#include "sys/file_tree.hpp"

namespace launch {

struct FrozenFile {
  enum Kind : char {
    file = 'f',
    link = 'l',   ///< Its bytes are its target.
    built = 'b',  ///< A program that git ignores.
  };

  Kind kind = file;
  unsigned mode = 0644;
  std::int64_t size = 0;
  std::string id;

  sys::FileKind kind_on_disk() const { return kind == link ? sys::FileKind::link : sys::FileKind::file; }
  bool is_executable() const { return kind != link && (mode & 0100U) != 0; }
  /// Its name in a store. A program has one of its own, so that a hard link to it is executable too.
  std::string object() const { return is_executable() ? id + "x" : id; }

  friend bool operator==(const FrozenFile&, const FrozenFile&) = default;
};

/// By path.
using FrozenFiles = std::map<std::string, FrozenFile, std::less<>>;

/// Whether a file lies below `directory`.
bool has_files_below(const FrozenFiles& files, std::string_view directory);

/// The list in pages of about a hundred files. Its path alone decides whether a file ends a page, so a change to one
/// file leaves the other pages as they were, and they are stored and sent once.
Words pages_of(const FrozenFiles& files);
/// Adds the files of a page. False where it is damaged, or has a path that could leave the project.
/// Each path is put in `directory`.
bool read_page(std::string_view page, FrozenFiles& files, std::string_view directory = "");

/// The fields of a file, without its path, and back.
Words words_of_frozen(const FrozenFile& file);
std::optional<FrozenFile> frozen_from_words(const Words& words);

}  // namespace launch
