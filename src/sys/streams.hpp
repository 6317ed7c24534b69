#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "base/input_stream.hpp"
#include "sys/files.hpp"

/// Descriptors that we were handed, and that may lead to anything.
namespace launch::sys {

/// One of our own outputs, written so that a stalled pipe, terminal or socket cannot make us deaf to signals.
class Outlet {
 public:
  explicit Outlet(int fd);

  /// False, with errno set, where not all could be written. `keep_waiting` is asked a few times a second in a stall.
  bool write(std::string_view bytes, const std::function<bool()>& keep_waiting) const;
  /// Whether it is /dev/null.
  bool discards() const { return discards_; }

 private:
  int fd_;
  Descriptor reopened_;  ///< The same pipe or terminal, without blocking. The first is shared with other processes.
  bool is_socket_ = false;
  bool discards_ = false;
};

InputStream describe_input(int fd);
/// Opens no pipe, since its writer would notice. Throws for a directory, or what cannot be read.
InputStream describe_input(const std::string& path);
/// Whether the pipe that `fd` writes to has no reader left. With `waits_for_input`, it first waits for that, or for
/// something to happen on our standard input.
bool await_last_reader(int fd, bool waits_for_input);

/// Whether a writer to the pipe that `fd` reads would have to wait.
bool is_pipe_full(int fd);

/// What could be read now from a pipe or a socket.
int unread_bytes(int fd);
/// Waits up to `seconds` until a pipe or a socket has no writer left, and says whether that is so. A pipe is first made
/// as large as it can be, so that its writer can finish.
bool await_last_writer(int fd, double seconds);

/// What could be read now from a pipe or a socket, where it stays for the next reader.
std::string peek_input(int fd);

/// Also a pipe that has no writer left. Empty where it cannot be opened.
Descriptor open_input(const std::string& path);
/// Copies the rest of `fd` to a new file that only we can read. A file's offset stays where it is.
void copy_input(int fd, const std::string& path);
/// Lets `fd` stay open in the programs that this process becomes, under a number that scripts do not use.
int keep_across_exec(int fd);
/// A copy of `fd` under a number that few processes ever reach. Empty where the limit on open files forbids that.
Descriptor far_descriptor(int fd, bool keeps_across_exec);

/// Two joined sockets; the first does not block. Empty where there are none to be had.
std::pair<Descriptor, Descriptor> open_socket_pair();

/// Makes a pipe hold one page at most, so that its writer has to wait for its reader.
void shrink_pipe(int fd);

void set_blocking(int fd, bool blocks);

/// A file without a name. Empty where there is none to be had.
Descriptor open_memory_file();

/// For such a file: whether any process has read it since `forget_reads`, even at its end.
void forget_reads(int fd);
bool was_read(int fd);

/// Whether both lead to one file, pipe or terminal.
bool is_same_stream(int first, int second);

/// Whether a pipe has no writer left.
bool has_hung_up(int fd);

/// Takes over a descriptor that was kept so.
Descriptor adopt_descriptor(int fd);

}  // namespace launch::sys
