#include "sys/streams.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>
#include <array>

#include "base/limits.hpp"
#include "sys/signals.hpp"

namespace launch::sys {
namespace {

std::string path_of_descriptor(int fd) { return fmt::format("/proc/self/fd/{}", fd); }

}  // namespace

Outlet::Outlet(int fd) : fd_(fd) {
  struct stat status {};
  if (fstat(fd, &status) != 0) return;
  is_socket_ = S_ISSOCK(status.st_mode);
  discards_ = S_ISCHR(status.st_mode) && status.st_rdev == makedev(1, 3);
  // Opening the master's side of a terminal again would make a new terminal.
  if (!S_ISFIFO(status.st_mode) && (isatty(fd) == 0 || status.st_rdev == makedev(5, 2))) return;
  constexpr int flags = O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
  reopened_ = Descriptor(open(path_of_descriptor(fd).c_str(), flags));
  // After su the terminal belongs to another user, but it is still the one that controls us.
  if (!reopened_ && tcgetpgrp(fd) >= 0) reopened_ = Descriptor(open("/dev/tty", flags));
}

bool Outlet::write(std::string_view bytes, const std::function<bool()>& keep_waiting) const {
  if (!is_socket_) return write_all(reopened_ ? reopened_.get() : fd_, bytes, keep_waiting);
  while (!bytes.empty()) {
    const ssize_t count = send(fd_, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count < 0 && errno != EAGAIN && errno != EINTR) return false;
    bytes.remove_prefix(std::max<ssize_t>(count, 0));
    pollfd writable{fd_, POLLOUT, 0};
    if (count < 0 && poll(&writable, 1, 200) >= 0 && keep_waiting && !keep_waiting()) return false;
  }
  return true;
}

InputStream describe_input(int fd) {
  struct stat status {};
  if (fstat(fd, &status) != 0 || (fcntl(fd, F_GETFL) & O_ACCMODE) == O_WRONLY) return {};
  if (S_ISFIFO(status.st_mode)) return {InputStream::pipe};
  if (S_ISSOCK(status.st_mode)) return {InputStream::socket};
  if (!S_ISREG(status.st_mode)) return {};
  const std::int64_t offset = lseek(fd, 0, SEEK_CUR);
  return {InputStream::file, status.st_nlink > 0 ? real_path(path_of_descriptor(fd)) : "", offset,
          std::max<std::int64_t>(0, status.st_size - offset)};
}

InputStream describe_input(const std::string& path) {
  struct stat status {};
  const bool is_readable = access(path.c_str(), R_OK) == 0 && stat(path.c_str(), &status) == 0;
  if (S_ISDIR(status.st_mode)) errno = EISDIR;
  if (!is_readable || S_ISDIR(status.st_mode))
    throw system_error("read " + in_quotes(path), "name a file that you can read, or - for standard input");
  if (S_ISREG(status.st_mode)) return describe_input(open_to_read(path).get());
  return {S_ISFIFO(status.st_mode) ? InputStream::pipe : InputStream::other};
}

int unread_bytes(int fd) {
  int bytes = 0;
  ioctl(fd, FIONREAD, &bytes);
  return bytes;
}

bool await_last_writer(int fd, double seconds) {
  if (fcntl(fd, F_GETPIPE_SZ) < limits::peeked_input_bytes) fcntl(fd, F_SETPIPE_SZ, limits::peeked_input_bytes);
  pollfd state{fd, POLLRDHUP, 0};
  return poll(&state, 1, static_cast<int>(1000 * seconds)) > 0;
}

bool await_last_reader(int fd, bool waits_for_input) {
  std::array<pollfd, 2> states{{{fd, 0, 0}, {STDIN_FILENO, POLLIN, 0}}};
  poll(states.data(), states.size(), waits_for_input ? -1 : 0);
  return states[0].revents != 0;
}

bool is_pipe_full(int fd) {
  // Only a writing end can tell. A pipe of another user's has none for us, and counts as full.
  const Descriptor writer(open(path_of_descriptor(fd).c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC));
  pollfd state{writer.get(), POLLOUT, 0};
  return poll(&state, 1, 0) == 0;
}

std::string peek_input(int fd) {
  std::string bytes(unread_bytes(fd), '\0');
  std::array ends{-1, -1};
  ssize_t count = 0;
  if (describe_input(fd).kind == InputStream::socket) {
    count = recv(fd, bytes.data(), bytes.size(), MSG_PEEK | MSG_DONTWAIT);
  } else if (pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) == 0) {
    const Descriptor reader(ends[0]);
    const Descriptor writer(ends[1]);
    fcntl(writer.get(), F_SETPIPE_SZ, fcntl(fd, F_GETPIPE_SZ));
    tee(fd, writer.get(), bytes.size(), SPLICE_F_NONBLOCK);
    count = read(reader.get(), bytes.data(), bytes.size());
  }
  bytes.resize(std::max<ssize_t>(0, count));
  return bytes;
}

Descriptor open_input(const std::string& path) {
  Descriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  if (file) fcntl(file.get(), F_SETFL, 0);
  return file;
}

void copy_input(int fd, const std::string& path) {
  const char* way_out = "free some space, or choose another place with --output-dir";
  const Descriptor copy(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  std::string block(std::size_t{1} << 17, '\0');
  for (off_t offset = lseek(fd, 0, SEEK_CUR); copy;) {
    await_input(fd);
    const ssize_t count =
        offset < 0 ? read(fd, block.data(), block.size()) : pread(fd, block.data(), block.size(), offset);
    if (count < 0 && errno == EAGAIN) continue;
    if (count < 0) throw system_error("read the input", "check where it comes from");
    if (count == 0 && flush(copy.get())) return;
    if (count == 0 || !write_all(copy.get(), {block.data(), static_cast<std::size_t>(count)})) break;
    if (offset >= 0) offset += count;
  }
  throw system_error("copy the input to " + path, way_out);
}

int keep_across_exec(int fd) {
  const int high = fcntl(fd, F_DUPFD, 187);
  return high >= 0 ? high : dup(fd);
}

Descriptor far_descriptor(int fd, bool keeps_across_exec) {
  return Descriptor(fcntl(fd, keeps_across_exec ? F_DUPFD : F_DUPFD_CLOEXEC, 900));
}

std::pair<Descriptor, Descriptor> open_socket_pair() {
  std::array ends{-1, -1};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0) fcntl(ends[0], F_SETFL, O_NONBLOCK);
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

void shrink_pipe(int fd) { fcntl(fd, F_SETPIPE_SZ, 1); }

void set_blocking(int fd, bool blocks) { fcntl(fd, F_SETFL, blocks ? 0 : O_NONBLOCK); }

Descriptor open_memory_file() { return Descriptor(memfd_create("launch", MFD_CLOEXEC)); }

void forget_reads(int fd) {
  const std::array<timespec, 2> times{{{0, 0}, {0, UTIME_OMIT}}};
  futimens(fd, times.data());
}

bool was_read(int fd) {
  struct stat status {};
  return fstat(fd, &status) != 0 || status.st_atime != 0;
}

bool has_hung_up(int fd) {
  pollfd state{fd, POLLIN, 0};
  return poll(&state, 1, 0) > 0 && (state.revents & POLLHUP) != 0;
}

bool is_same_stream(int first, int second) {
  struct stat a {};
  struct stat b {};
  return fstat(first, &a) == 0 && fstat(second, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

Descriptor adopt_descriptor(int fd) { return fcntl(fd, F_SETFD, FD_CLOEXEC) == 0 ? Descriptor(fd) : Descriptor(); }

}  // namespace launch::sys
