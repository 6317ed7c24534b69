#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/command.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace launch::sys {

/// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept;
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

/// A file's bytes, however many. Throws where it cannot be read.
class MappedFile {
 public:
  explicit MappedFile(const std::string& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return {static_cast<const char*>(start_), size_}; }

 private:
  void* start_ = nullptr;
  std::size_t size_ = 0;
};

/// "cannot `action`: " and the system's reason for `errno`.
Error system_error(std::string_view action, std::string way_out, int status = exit_status::refused);

/// Empty where the file cannot be opened.
Descriptor open_to_read(const std::string& path);
Descriptor open_to_append(const std::string& path);
/// A file that exists, such as another process's end of a pipe. Empty where it cannot be opened.
Descriptor open_to_write(const std::string& path);
/// Creates it, or empties it. Empty where it cannot be opened.
Descriptor open_anew(const std::string& path);
/// Opens a file that exists, writes at that place and closes. False, with errno set, where that failed.
bool write_at(const std::string& path, std::int64_t offset, std::string_view bytes);
/// As append_to_file, but says where the bytes went.
std::optional<std::int64_t> append_at(const std::string& path, std::string_view bytes);
/// Opens, writes and closes, so that other nodes see it at once. False, with errno set, where that failed.
bool append_to_file(const std::string& path, std::string_view bytes);
/// Has a network file system take what was written, which is when it reports a full disk. False where it did not.
bool flush(int fd);
std::int64_t file_size(int fd);
/// 0 where it cannot be opened. Opening it makes NFS ask its server.
std::int64_t size_of_file(const std::string& path);
bool is_deleted(int fd);
/// False, with errno set, where not all of it could be written. While a descriptor that does not block is full,
/// `keep_waiting` is asked a few times a second.
bool write_all(int fd, std::string_view bytes, const std::function<bool()>& keep_waiting = {});
/// One write; returns how much it took.
std::size_t write_some(int fd, std::string_view bytes);
void seek(int fd, std::int64_t offset);
std::int64_t offset_of(int fd);
/// Puts exactly `count` bytes in `bytes`, or returns false.
bool read_at(int fd, std::int64_t offset, std::size_t count, std::string& bytes);
constexpr std::size_t most_read_bytes = std::size_t{1} << 17;
/// Up to that many, in `buffer`. Empty at the end, on an error, or where a non-blocking descriptor has nothing.
std::string_view read_some(int fd, std::string& buffer);
/// Adds up to a page of the same to `text`.
void read_little(int fd, std::string& text);

/// Nothing where it cannot be read. For the kernel's files, and ours.
std::optional<std::string> try_read(const std::string& path);
/// Its first line without surrounding space; empty where it cannot be read.
std::string read_line(const std::string& path);
/// Passes on each whole line without its end, and never holds the whole file.
void each_line(const std::string& path, const std::function<void(std::string_view)>& take);
/// A file that the user named. Refuses one that is missing or over the size limit.
std::string read_input(const std::string& path, std::string_view what);
/// Likewise. It may be a device, such as /dev/stdout.
void write_output(const std::string& path, std::string_view content);

/// Readers see the old content or all of the new.
void write_atomically(const std::string& path, std::string_view content, unsigned mode = 0666);
void copy_atomically(const std::string& from, const std::string& to);
/// False where the file is there already. Of many processes that try, one succeeds.
bool create_exclusively(const std::string& path, std::string_view content);

void make_link(const std::string& target, const std::string& path);
bool try_make_directories(const std::string& path);
void make_directories(const std::string& path);
/// False where it is there already.
bool make_new_directory(const std::string& path, unsigned mode = 0777);
/// These three say whether they worked.
bool remove_tree(const std::string& path);
bool remove_if_empty(const std::string& path);
bool rename_file(const std::string& from, const std::string& to);

bool remove_file(const std::string& path);  ///< Never a directory.

/// Since the epoch; 0 where there is no such file.
std::int64_t modified_seconds(const std::string& path);

/// Changes whenever the file is written or replaced; empty where there is none.
std::string file_stamp(const std::string& path);
/// Never holds a whole file.
bool have_same_bytes(const std::string& a, const std::string& b);
bool is_link(const std::string& path);
bool exists(const std::string& path);
bool is_directory(const std::string& path);
bool is_regular_file(const std::string& path);
bool is_executable(const std::string& path);
/// False, with errno set, where it is not.
bool is_writable(const std::string& path);
/// Whether we may read and write it, which for a device includes the verdict of its cgroup.
bool is_accessible(const std::string& path);
/// Whether the file is ours, and cannot be written by everyone.
bool is_private(const std::string& path);
/// Whether it is ours, is no link, and cannot be written even by its group.
bool only_we_can_change(const std::string& path);
/// The names in a directory, shortest first and then in order, so that numbers ascend. None where it cannot be read.
Words list_directory(const std::string& path);
/// Just those that are numbers, in ascending order. It is much faster.
std::vector<int> numbered_entries(const std::string& path);
/// Empty where it is no link.
std::string link_target(const std::string& path);

std::string current_directory();
/// Absolute and without "." parts; links are kept.
std::string absolute_path(const std::string& path);
/// With links resolved; empty where there is no such file.
std::string real_path(const std::string& path);
std::string parent_of(const std::string& path);
/// The first executable of that name in the directories of `path`; empty for none.
std::string find_program(const std::string& name, const std::string& path);
/// The same, on the PATH of `environment`.
std::string on_path(const std::string& name, const Environment& environment);

/// Of the file system that holds `path`, or would hold it.
struct FileSystem {
  bool allows_programs = true;
  bool is_node_local = false;
};
FileSystem file_system_of(std::string path);

/// The beginning of a text file; empty for anything else.
std::string head_of_text(const std::string& path);

}  // namespace launch::sys
