#include "sys/file_tree.hpp"
#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>
#include <array>
#include <memory>
#include "sys/host.hpp"

namespace launch::sys {
namespace {

constexpr std::int64_t nanoseconds_in_second = 1'000'000'000;

FileKind kind_of_mode(mode_t mode) {
  if (S_ISREG(mode)) return FileKind::file;
  if (S_ISDIR(mode)) return FileKind::directory;
  return S_ISLNK(mode) ? FileKind::link : FileKind::other;
}

FileFacts facts_from(const struct stat& status) {
  static const uid_t own_user = geteuid();
  const auto nanoseconds = [](const timespec& time) { return time.tv_sec * nanoseconds_in_second + time.tv_nsec; };
  return {.kind = kind_of_mode(status.st_mode),
          .mode = status.st_mode & 0777U,
          .size = status.st_size,
          .modified_ns = nanoseconds(status.st_mtim),
          .changed_ns = nanoseconds(status.st_ctim),
          .inode = status.st_ino,
          .device = status.st_dev,
          .is_ours = status.st_uid == own_user};
}

std::array<timespec, 2> only_modified(std::int64_t nanoseconds) {
  return {{{0, UTIME_OMIT}, {nanoseconds / nanoseconds_in_second, nanoseconds % nanoseconds_in_second}}};
}

Error cannot_read_file(const std::string& path) { return system_error("read " + path, "check its permissions"); }

Error cannot_write_file(const std::string& path) {
  const bool is_full = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;
  return system_error("write " + path, is_full ? "free some space there" : "check the permissions of its directory");
}

std::string draft_path_in(const std::string& directory) {
  static const std::string own = random_name();
  static int count = 0;
  return fmt::format("{}/{}{}-{}-{}", directory, draft_prefix, own, getpid(), ++count);
}

void copy_link(const std::string& from, const std::string& to) {
  const std::string draft = draft_path_in(parent_of(to));
  make_link(link_target(from), draft);
  if (rename_file(draft, to)) return;
  const int reason = errno;
  remove_file(draft);
  errno = reason;
  throw cannot_write_file(to);
}

}  // namespace

FileFacts file_facts(const std::string& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) == 0) return facts_from(status);
  if (errno == ENOENT || errno == ENOTDIR || errno == ENAMETOOLONG || errno == ELOOP) return {};
  throw cannot_read_file(path);
}

FileFacts fresh_file_facts(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  struct stat status {};
  return file && fstat(file.get(), &status) == 0 ? facts_from(status) : file_facts(path);
}

Words names_in(const std::string& directory, int most) {
  const auto close_listing = [](DIR* open) { closedir(open); };
  const std::unique_ptr<DIR, decltype(close_listing)> listing(opendir(directory.c_str()), close_listing);
  if (!listing) throw cannot_read_file(directory);
  Words names;
  while (true) {
    errno = 0;
    const dirent* entry = readdir(listing.get());
    if (entry == nullptr && errno != 0) throw cannot_read_file(directory);
    if (entry == nullptr || size_of(names) == most) return names;
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
}

void each_block(const std::string& path, FileKind kind, const TakeBlock& take) {
  if (kind == FileKind::link) {
    const std::string target = link_target(path);
    if (target.empty()) throw cannot_read_file(path);
    return take(target);
  }
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw cannot_read_file(path);
  std::array<char, most_read_bytes> block;  // Not cleared, since that would cost more than reading a small file.
  while (true) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(file.get(), block.data(), block.size()));
    if (count < 0) throw cannot_read_file(path);
    if (count == 0) return;
    take({block.data(), static_cast<std::size_t>(count)});
  }
}

std::string first_bytes(const std::string& path, std::size_t count) {
  std::string bytes;
  read_at(open_to_read(path).get(), 0, count, bytes);
  return bytes;
}

NewFile::NewFile(std::string path, unsigned mode)
    : path_(std::move(path)), fd_(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode)) {
  if (fd_ < 0) throw cannot_write_file(path_);
}

NewFile NewFile::draft_in(const std::string& directory, unsigned mode) { return {draft_path_in(directory), mode}; }

NewFile::~NewFile() {
  if (fd_ >= 0) close(fd_);
  if (!is_finished_) unlink(path_.c_str());
}

void NewFile::write(std::string_view bytes) {
  if (!write_all(fd_, bytes)) throw cannot_write_file("in " + parent_of(path_));
}

void NewFile::set_modified(std::int64_t nanoseconds) const {
  if (futimens(fd_, only_modified(nanoseconds).data()) != 0) throw cannot_write_file(path_);
}

void NewFile::finish() {
  // A network file system may report a full disk only on closing.
  if (close(std::exchange(fd_, -1)) != 0) throw cannot_write_file("in " + parent_of(path_));
  is_finished_ = true;
}

void NewFile::finish_as(const std::string& path) {
  finish();
  is_finished_ = rename_file(path_, path);
  if (!is_finished_) throw cannot_write_file(path);
}

void move_file(const std::string& from, const std::string& to, const std::function<void()>& meanwhile) {
  if (rename_file(from, to)) return;
  if (errno != EXDEV) throw cannot_write_file(to);
  const FileFacts facts = file_facts(from);
  if (facts.kind == FileKind::link) {
    copy_link(from, to);
  } else {
    NewFile copy = NewFile::draft_in(parent_of(to), facts.mode);
    each_block(from, facts.kind, [&](std::string_view bytes) {
      copy.write(bytes);
      meanwhile();
    });
    copy.set_modified(facts.modified_ns);
    copy.finish_as(to);
  }
  remove_file(from);
}

bool make_hard_link(const std::string& existing, const std::string& path) {
  return link(existing.c_str(), path.c_str()) == 0;
}

void open_up_directory(const std::string& path, unsigned mode) {
  if ((mode & S_IRWXU) != S_IRWXU) chmod(path.c_str(), mode | S_IRWXU);
}

void limit_permissions(const std::string& path, unsigned mode) {
  struct stat status {};
  if (stat(path.c_str(), &status) == 0 && (status.st_mode & 0777U & ~mode) != 0)
    chmod(path.c_str(), status.st_mode & (mode | 07000U));
}

void set_modified(const std::string& path, std::int64_t nanoseconds) {
  utimensat(AT_FDCWD, path.c_str(), only_modified(nanoseconds).data(), AT_SYMLINK_NOFOLLOW);
}

void touch(const std::string& path) { utimensat(AT_FDCWD, path.c_str(), nullptr, 0); }

}  // namespace launch::sys
