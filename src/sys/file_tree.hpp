// Reading, copying and moving many of the user's files, where no failure may go unnoticed.

#pragma once

#include <climits>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include "sys/files.hpp"

namespace launch::sys {

enum class FileKind { none, file, directory, link, other };

/// Of the name itself: a link is not followed.
struct FileFacts {
  FileKind kind = FileKind::none;
  unsigned mode = 0;  ///< The nine permission bits.
  std::int64_t size = 0;
  std::int64_t modified_ns = 0;  ///< Since the epoch, like the next.
  std::int64_t changed_ns = 0;   ///< Unlike the other, no program can set it.
  std::uint64_t inode = 0;
  std::uint64_t device = 0;
  bool is_ours = false;

  bool is_same_file(const FileFacts& other) const {
    return kind != FileKind::none && inode == other.inode && device == other.device;
  }
};

/// Throws where it cannot be told whether there is such a file.
FileFacts file_facts(const std::string& path);
/// For a regular file that another host may have written. Opening it makes NFS ask its server.
FileFacts fresh_file_facts(const std::string& path);

/// In no order, and no more than `most`. Throws where it cannot be read.
Words names_in(const std::string& directory, int most = INT_MAX);

using TakeBlock = std::function<void(std::string_view)>;
/// Passes on all of a file's bytes, or the target of a link. Throws where they cannot be read.
void each_block(const std::string& path, FileKind kind, const TakeBlock& take);

/// Its first `count` bytes, with a NUL for each that cannot be read.
std::string first_bytes(const std::string& path, std::size_t count);

/// Starts the name of each file that NewFile::draft_in makes.
constexpr std::string_view draft_prefix = ".launch-part-";

/// A file that is being written. Unless it is finished, it is removed again. Each call throws where it fails.
class NewFile {
 public:
  /// There must be no such file yet.
  NewFile(std::string path, unsigned mode);
  /// Under a hidden name of its own, for `finish_as`.
  static NewFile draft_in(const std::string& directory, unsigned mode);
  NewFile(const NewFile&) = delete;
  NewFile& operator=(const NewFile&) = delete;
  ~NewFile();

  void write(std::string_view bytes);
  /// Call it after the last `write`.
  void set_modified(std::int64_t nanoseconds) const;
  void finish();
  /// Replaces any file of that name.
  void finish_as(const std::string& path);

 private:
  std::string path_;
  int fd_;
  bool is_finished_ = false;
};

/// Renames a file or a link. Between file systems it copies, and calls `meanwhile` now and then. Throws where it fails.
void move_file(const std::string& from, const std::string& to, const std::function<void()>& meanwhile);

/// False where the file system has none, or the name is taken.
bool make_hard_link(const std::string& existing, const std::string& path);
/// Lets us list the directory, and remove what is in it.
void open_up_directory(const std::string& path, unsigned mode);
/// Of the nine bits, keeps only these.
void limit_permissions(const std::string& path, unsigned mode);
void set_modified(const std::string& path, std::int64_t nanoseconds);
/// Sets its times to now.
void touch(const std::string& path);

}  // namespace launch::sys
