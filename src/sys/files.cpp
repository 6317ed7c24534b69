#include "sys/files.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <linux/magic.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>
#include <filesystem>
#include <memory>

#include "base/limits.hpp"
#include "sys/host.hpp"

namespace launch::sys {
namespace {

namespace fs = std::filesystem;

constexpr const char* unwritable = "free some space, or choose another place with --output-dir";

/// Stops a little past `limit`. False on an error.
bool read_up_to(int fd, std::size_t limit, std::string& content) {
  char block[4096];  // NOLINT(modernize-avoid-c-arrays): not zeroed, since every rank reads small files through here
  while (content.size() <= limit) {
    const ssize_t count = read(fd, block, sizeof block);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) content.append(block, count);
  }
  return true;
}

}  // namespace

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  std::swap(fd_, other.fd_);
  return *this;
}

Descriptor::~Descriptor() {
  const int reason = errno;
  if (fd_ >= 0) close(fd_);
  errno = reason;
}

MappedFile::MappedFile(const std::string& path) {
  const Descriptor file = open_to_read(path);
  if (file) size_ = file_size(file.get());
  if (size_ > 0) start_ = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (!file || start_ == MAP_FAILED) throw system_error("read " + path, "check its permissions", exit_status::failed);
}

MappedFile::~MappedFile() {
  if (size_ > 0) munmap(start_, size_);
}

Error system_error(std::string_view action, std::string way_out, int status) {
  return {fmt::format("cannot {}: {}", action, std::strerror(errno)), std::move(way_out), status};
}

Descriptor open_to_read(const std::string& path) { return Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC)); }

Descriptor open_to_append(const std::string& path) {
  return Descriptor(open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666));
}

Descriptor open_to_write(const std::string& path) {
  return Descriptor(open(path.c_str(), O_WRONLY | O_NOCTTY | O_CLOEXEC));
}

Descriptor open_anew(const std::string& path) {
  return Descriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
}

bool write_at(const std::string& path, std::int64_t offset, std::string_view bytes) {
  const Descriptor file = open_to_write(path);
  return file && lseek(file.get(), offset, SEEK_SET) == offset && write_all(file.get(), bytes);
}

std::optional<std::int64_t> append_at(const std::string& path, std::string_view bytes) {
  const int fd = open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
  if (fd < 0) return std::nullopt;
  const bool written = write_all(fd, bytes);
  const std::int64_t end = offset_of(fd);
  return close(fd) == 0 && written ? std::optional(end - size_of(bytes)) : std::nullopt;
}

bool append_to_file(const std::string& path, std::string_view bytes) { return append_at(path, bytes).has_value(); }

bool flush(int fd) { return close(dup(fd)) == 0; }

std::int64_t file_size(int fd) {
  struct stat status {};
  return fstat(fd, &status) == 0 ? status.st_size : 0;
}

std::int64_t size_of_file(const std::string& path) { return file_size(open_to_read(path).get()); }

bool is_deleted(int fd) {
  struct stat status {};
  return fstat(fd, &status) == 0 ? status.st_nlink == 0 : errno == ESTALE;
}

std::size_t write_some(int fd, std::string_view bytes) {
  return std::max<ssize_t>(0, write(fd, bytes.data(), bytes.size()));
}

void seek(int fd, std::int64_t offset) { lseek(fd, offset, SEEK_SET); }

bool write_all(int fd, std::string_view bytes, const std::function<bool()>& keep_waiting) {
  while (!bytes.empty()) {
    const ssize_t count = write(fd, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(count);
    } else if (errno == EAGAIN) {
      pollfd writable{fd, POLLOUT, 0};
      poll(&writable, 1, 200);
      if (keep_waiting && !keep_waiting()) return false;
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

std::int64_t offset_of(int fd) { return lseek(fd, 0, SEEK_CUR); }

bool read_at(int fd, std::int64_t offset, std::size_t count, std::string& bytes) {
  bytes.resize(count);
  return count == 0 || TEMP_FAILURE_RETRY(pread(fd, bytes.data(), count, offset)) == static_cast<ssize_t>(count);
}

std::string_view read_some(int fd, std::string& buffer) {
  // Most reads are short. Making each caller's buffer this large would touch 32 new pages, and cost more than the read.
  static std::array<char, most_read_bytes> block;
  const ssize_t count = TEMP_FAILURE_RETRY(read(fd, block.data(), block.size()));
  return buffer.assign(block.data(), std::max<ssize_t>(count, 0));
}

void read_little(int fd, std::string& text) {
  std::array<char, 4096> block{};
  text.append(block.data(), std::max<ssize_t>(0, TEMP_FAILURE_RETRY(read(fd, block.data(), block.size()))));
}

void each_line(const std::string& path, const std::function<void(std::string_view)>& take) {
  const Descriptor file = open_to_read(path);
  std::string text;
  for (std::size_t held = 0; read_little(file.get(), text), text.size() > held; held = text.size()) {
    std::size_t start = 0;
    for (auto end = text.find('\n', held); end != std::string::npos; end = text.find('\n', start))
      take(std::string_view(text).substr(start, end - start)), start = end + 1;
    text.erase(0, start);
  }
}

std::optional<std::string> try_read(const std::string& path) {
  const Descriptor file = open_to_read(path);
  std::string content;
  if (!file || !read_up_to(file.get(), 16 * limits::file_bytes, content)) return std::nullopt;
  return content;
}

std::string read_line(const std::string& path) {
  return std::string(trim(split_once(try_read(path).value_or(""), '\n').first));
}

std::string read_input(const std::string& path, std::string_view what) {
  const Descriptor file = open_to_read(path);
  std::string content;
  if (!file || !read_up_to(file.get(), limits::file_bytes, content)) {
    throw system_error(fmt::format("read the {} {}", what, in_quotes(path)), "check its name and permissions");
  }
  if (content.size() > limits::file_bytes) {
    throw Error(fmt::format("the {} {} is larger than {} MiB", what, in_quotes(path), limits::file_bytes >> 20),
                "check that it is the file that you meant");
  }
  return content;
}

void write_output(const std::string& path, std::string_view content) {
  const Descriptor file = open_anew(path);
  if (!file || !write_all(file.get(), content) || !flush(file.get()))
    throw system_error("write " + in_quotes(path), "name a file that you can write");
}

void write_atomically(const std::string& path, std::string_view content, unsigned mode) {
  const std::string draft = fmt::format("{}/.{}.{}.{}", parent_of(path), base_name(path), host_name(), getpid());
  const int fd = open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, mode);
  const bool written = fd >= 0 && write_all(fd, content);
  // A network file system may report a full disk only on closing.
  if (fd >= 0 && close(fd) == 0 && written && rename_file(draft, path)) return;
  const int reason = errno;
  unlink(draft.c_str());
  errno = reason;
  throw system_error("write " + path, unwritable);
}

void copy_atomically(const std::string& from, const std::string& to) {
  const auto content = try_read(from);
  if (!content) throw system_error("read " + from, "install launch where you can read it");
  write_atomically(to, *content, 0755);
}

bool create_exclusively(const std::string& path, std::string_view content) {
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file) return errno != EEXIST;
  write_all(file.get(), content);
  return true;
}

void make_link(const std::string& target, const std::string& path) {
  if (symlink(target.c_str(), path.c_str()) != 0)
    throw system_error("make the link " + path, "choose a directory that you can write");
}

bool try_make_directories(const std::string& path) {
  std::error_code error;
  fs::create_directories(path, error);
  errno = error.value();
  return !error;
}

void make_directories(const std::string& path) {
  if (!try_make_directories(path)) throw system_error("create the directory " + path, unwritable);
}

bool make_new_directory(const std::string& path, unsigned mode) {
  if (mkdir(path.c_str(), mode) == 0) return true;
  if (errno == EEXIST || errno == ENOENT) return false;
  throw system_error("create the directory " + path, unwritable);
}

bool remove_tree(const std::string& path) {
  std::error_code error;
  fs::remove_all(path, error);
  return !error;
}

bool remove_file(const std::string& path) { return unlink(path.c_str()) == 0; }

std::int64_t modified_seconds(const std::string& path) {
  struct stat facts {};
  return stat(path.c_str(), &facts) == 0 ? facts.st_mtime : 0;
}

std::string file_stamp(const std::string& path) {
  struct stat facts {};
  if (stat(path.c_str(), &facts) != 0) return "";
  return fmt::format("{} {} {}.{}", facts.st_ino, facts.st_size, facts.st_mtim.tv_sec, facts.st_mtim.tv_nsec);
}

bool have_same_bytes(const std::string& a, const std::string& b) {
  const Descriptor first = open_to_read(a);
  const Descriptor second = open_to_read(b);
  if (file_size(first.get()) != file_size(second.get())) return false;
  std::string buffer;
  std::string other;
  for (std::int64_t offset = 0;; offset += size_of(other)) {
    const std::string_view bytes = read_some(first.get(), buffer);
    if (bytes.empty()) return true;
    if (!read_at(second.get(), offset, bytes.size(), other) || other != bytes) return false;
  }
}

bool is_link(const std::string& path) {
  std::error_code error;
  return fs::is_symlink(path, error);
}

bool remove_if_empty(const std::string& path) { return rmdir(path.c_str()) == 0; }

bool rename_file(const std::string& from, const std::string& to) { return rename(from.c_str(), to.c_str()) == 0; }

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

bool is_directory(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

bool is_regular_file(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
}

bool is_executable(const std::string& path) { return access(path.c_str(), X_OK) == 0 && is_regular_file(path); }

bool is_writable(const std::string& path) { return access(path.c_str(), W_OK) == 0; }

bool is_accessible(const std::string& path) { return access(path.c_str(), R_OK | W_OK) == 0; }

bool is_private(const std::string& path) {
  struct stat link {};
  struct stat status {};
  return lstat(path.c_str(), &link) == 0 && link.st_uid == geteuid() && stat(path.c_str(), &status) == 0 &&
         status.st_uid == geteuid() && (status.st_mode & S_IWOTH) == 0;
}

bool only_we_can_change(const std::string& path) {
  struct stat status {};
  return lstat(path.c_str(), &status) == 0 && !S_ISLNK(status.st_mode) && status.st_uid == geteuid() &&
         (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

Words list_directory(const std::string& path) {
  Words names;
  std::error_code error;
  for (fs::directory_iterator entry(path, error), end; entry != end; entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  std::sort(names.begin(), names.end(),
            [](const auto& a, const auto& b) { return a.size() != b.size() ? a.size() < b.size() : a < b; });
  return names;
}

std::vector<int> numbered_entries(const std::string& path) {
  std::vector<int> numbers;
  const std::unique_ptr<DIR, int (*)(DIR*)> directory(opendir(path.c_str()), closedir);
  while (const dirent* entry = directory ? readdir(directory.get()) : nullptr) {
    if (const auto number = decimal(entry->d_name); number && *number <= INT_MAX)
      numbers.push_back(static_cast<int>(*number));
  }
  std::sort(numbers.begin(), numbers.end());
  return numbers;
}

std::string link_target(const std::string& path) {
  std::error_code error;
  return fs::read_symlink(path, error);
}

std::string current_directory() {
  std::error_code error;
  std::string path = fs::current_path(error);
  errno = error.value();
  if (error) throw system_error("find the working directory", "change to a directory that exists");
  return path;
}

std::string absolute_path(const std::string& path) {
  Words parts = split(path.starts_with('/') ? path : current_directory() + "/" + path, '/');
  std::erase_if(parts, [](const std::string& part) { return part.empty() || part == "."; });
  return "/" + join(parts, "/");
}

std::string real_path(const std::string& path) {
  std::error_code error;
  return fs::canonical(path, error);
}

std::string parent_of(const std::string& path) { return contains(path, "/") ? fs::path(path).parent_path() : "."; }

std::string find_program(const std::string& name, const std::string& path) {
  if (contains(name, "/")) return is_executable(name) ? name : "";
  for (const auto& directory : split(path, ':')) {
    std::string candidate = (directory.empty() ? "." : directory) + "/" + name;
    if (is_executable(candidate)) return candidate;
  }
  return "";
}

std::string on_path(const std::string& name, const Environment& environment) {
  return find_program(name, value_of(environment, "PATH"));
}

FileSystem file_system_of(std::string path) {
  while (!exists(path) && path != parent_of(path)) path = parent_of(path);
  struct statfs status {};
  if (statfs(path.c_str(), &status) != 0) return {};
  // A local disk may well be exported to the nodes, so only memory and the usual scratch places count as local.
  const bool on_disk =
      status.f_type == EXT4_SUPER_MAGIC || status.f_type == XFS_SUPER_MAGIC || status.f_type == BTRFS_SUPER_MAGIC;
  const std::string place = real_path(path) + "/";
  return {.allows_programs = (status.f_flags & ST_NOEXEC) == 0,
          .is_node_local = status.f_type == TMPFS_MAGIC ||
                           (on_disk && (place.starts_with("/tmp/") || place.starts_with("/var/tmp/")))};
}

std::string head_of_text(const std::string& path) {
  if (!is_regular_file(path)) return "";
  std::string buffer;
  const std::string_view head = read_some(open_to_read(path).get(), buffer);
  return std::string(head.find('\0') == std::string_view::npos ? head : "");
}

}  // namespace launch::sys
