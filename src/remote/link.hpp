#pragma once

#include <functional>
#include <optional>
#include <string>
#include "base/error.hpp"
#include "sys/files.hpp"

namespace launch {

struct Message {
  std::string kind;
  Words words;

  /// These throw Error where the other side has not kept to the protocol.
  const std::string& word(int position) const;
  std::int64_t number(int position) const;
};

/// The other side is gone, or we have stopped waiting for it.
class LinkLost : public Error {
 public:
  LinkLost() : Error("the connection was lost", "run the command again", exit_status::failed) {}
};

Error protocol_error(const Message& message);

/// A message starts with bytes that no login script prints, so chatter between two does no harm.
std::string encoded_message(const std::string& kind, const Words& words);
/// Removes the first whole message from `bytes`, with whatever stands before it. Throws Error for a damaged one.
std::optional<Message> take_message(std::string_view& bytes);

/// Messages both ways, over ssh's standard input and output. Each call that waits may throw LinkLost.
class Link {
 public:
  Link(sys::Descriptor input, sys::Descriptor output);

  /// Asked a few times a second in any wait, with the seconds since a byte last went either way. False ends the wait.
  std::function<bool(double)> keep_waiting;

  /// It may be held back until the next `flush` or `receive`.
  void send(const std::string& kind, const Words& words = {});
  void send_error(const Error& error);
  void flush();

  /// Waits for one. Where the other side has sent an error, it throws that.
  Message receive();
  Message expect(std::string_view kind);
  /// As `receive`, but does not wait.
  std::optional<Message> next();

  /// After a loss: the error that the other side had sent before, if any.
  std::optional<Error> last_words();

  /// For the shell that runs before the other launch does.
  void send_bytes(std::string_view bytes);
  /// The words after `mark` on the next line that has it.
  Words await_line(const std::string& mark);

  int input_fd() const { return input_.get(); }
  double silent_seconds() const;
  void close();

 private:
  bool read_more();
  void wait();

  sys::Descriptor input_;
  sys::Descriptor output_;
  std::string unsent_;
  std::string received_;
  std::size_t taken_ = 0;  ///< Of `received_`.
  std::string buffer_;
  bool has_ended_ = false;
  double active_at_;
};

}  // namespace launch
