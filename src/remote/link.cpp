#include "remote/link.hpp"
#include <fmt/core.h>
#include "sys/host.hpp"
#include "sys/signals.hpp"
#include "sys/streams.hpp"

namespace launch {
namespace {

constexpr std::string_view message_start = "\x01\xFFlaunch\x02";
constexpr std::string_view message_end = "\x03\xFF";
constexpr std::size_t length_bytes = 8;
constexpr std::size_t most_message_bytes = std::size_t{256} << 20;

void add_sized(std::string& bytes, std::string_view text) {
  bytes.append(fmt::format("{:08x}", text.size())).append(text);
}

Error damaged_message() {
  return {"what came over the connection is damaged", "see that no login script there prints in the background",
          exit_status::failed};
}

/// Nothing where it has not all come.
std::optional<std::string_view> take_sized(std::string_view& bytes) {
  if (bytes.size() < length_bytes) return std::nullopt;
  const std::string digits(bytes.substr(0, length_bytes));
  if (digits.find_first_not_of("0123456789abcdef") != std::string::npos) throw damaged_message();
  const std::size_t size = std::stoul(digits, nullptr, 16);
  if (size > most_message_bytes) throw damaged_message();
  if (bytes.size() < length_bytes + size) return std::nullopt;
  const std::string_view text = bytes.substr(length_bytes, size);
  bytes.remove_prefix(length_bytes + size);
  return text;
}

}  // namespace

Error protocol_error(const Message& message) {
  return {fmt::format("the launch on the other machine sent {}, which does not fit here", in_quotes(message.kind)),
          "if you gave --node-binary, build it from the same release", exit_status::failed};
}

const std::string& Message::word(int position) const {
  if (position >= size_of(words)) throw protocol_error(*this);
  return words[position];
}

std::int64_t Message::number(int position) const {
  if (const auto value = decimal(word(position))) return *value;
  throw protocol_error(*this);
}

std::string encoded_message(const std::string& kind, const Words& words) {
  std::string body;
  add_sized(body, kind);
  for (const std::string& word : words) add_sized(body, word);
  std::string bytes(message_start);
  add_sized(bytes, body);
  return bytes.append(message_end);
}

std::optional<Message> take_message(std::string_view& bytes) {
  const std::size_t start = bytes.find(message_start);
  if (start == std::string_view::npos) {
    bytes.remove_prefix(bytes.size() - std::min(bytes.size(), message_start.size()));
    return std::nullopt;
  }
  bytes.remove_prefix(start);
  std::string_view rest = bytes.substr(message_start.size());
  std::optional<std::string_view> body = take_sized(rest);
  if (!body || rest.size() < message_end.size()) return std::nullopt;
  // Chatter inside a message has moved its end.
  if (!rest.starts_with(message_end)) throw damaged_message();

  Words words;
  while (const auto word = take_sized(*body)) words.emplace_back(*word);
  if (words.empty() || !body->empty()) throw damaged_message();
  bytes = rest.substr(message_end.size());
  Message message{std::move(words.front())};
  message.words.assign(std::make_move_iterator(words.begin() + 1), std::make_move_iterator(words.end()));
  return message;
}

Link::Link(sys::Descriptor input, sys::Descriptor output)
    : input_(std::move(input)), output_(std::move(output)), active_at_(sys::steady_seconds()) {
  sys::set_blocking(input_.get(), false);
  sys::set_blocking(output_.get(), false);
}

void Link::send(const std::string& kind, const Words& words) { send_bytes(encoded_message(kind, words)); }

void Link::send_bytes(std::string_view bytes) {
  unsent_ += bytes;
  if (unsent_.size() >= sys::most_read_bytes) flush();
}

void Link::send_error(const Error& error) {
  send("error", {error.what(), error.way_out(), std::to_string(error.status())});
  flush();
}

void Link::flush() {
  constexpr std::size_t piece_bytes = 16384;
  const std::string bytes = std::exchange(unsent_, "");
  // Reading on keeps two sides that both write from waiting for each other.
  const auto goes_on = [&] {
    return (read_more() || !has_ended_) && (!keep_waiting || keep_waiting(silent_seconds()));
  };
  for (std::size_t at = 0; at < bytes.size(); at += piece_bytes) {
    if (!sys::write_all(output_.get(), std::string_view(bytes).substr(at, piece_bytes), goes_on)) throw LinkLost();
    active_at_ = sys::steady_seconds();
  }
}

bool Link::read_more() {
  if (has_ended_) return false;
  errno = 0;
  const std::string_view bytes = sys::read_some(input_.get(), buffer_);
  has_ended_ = bytes.empty() && errno != EAGAIN;
  if (bytes.empty()) return false;
  received_.erase(0, std::exchange(taken_, 0));
  received_ += bytes;
  active_at_ = sys::steady_seconds();
  return true;
}

void Link::wait() {
  if (has_ended_ || (keep_waiting && !keep_waiting(silent_seconds()))) throw LinkLost();
  sys::wait_to_read({input_.get()}, 0.2);
}

std::optional<Message> Link::next() {
  do {
    std::string_view rest = std::string_view(received_).substr(taken_);
    std::optional<Message> message = take_message(rest);
    taken_ = received_.size() - rest.size();
    if (!message) continue;
    if (message->kind != "error") return message;
    // Whatever it says, a failure must not end as a success.
    const int status = static_cast<int>(std::clamp<std::int64_t>(message->number(2), 1, 255));
    throw Error(message->word(0), message->word(1), status);
  } while (read_more());
  if (has_ended_) throw LinkLost();
  return std::nullopt;
}

Message Link::receive() {
  flush();
  active_at_ = sys::steady_seconds();
  while (true) {
    if (std::optional<Message> message = next()) return std::move(*message);
    wait();
  }
}

Message Link::expect(std::string_view kind) {
  Message message = receive();
  if (message.kind != kind) throw protocol_error(message);
  return message;
}

std::optional<Error> Link::last_words() {
  constexpr double patience_seconds = 2;
  try {
    for (const double end = sys::steady_seconds() + patience_seconds; sys::steady_seconds() < end;) {
      if (!next()) wait();
    }
  } catch (const LinkLost&) {
    return std::nullopt;
  } catch (const Error& error) {
    return error;
  }
  return std::nullopt;
}

Words Link::await_line(const std::string& mark) {
  flush();
  while (true) {
    const std::size_t start = received_.find(mark, taken_);
    const std::size_t end = received_.find('\n', start);
    if (end != std::string::npos) {
      taken_ = end + 1;
      return split_on_space(received_.substr(start + mark.size(), end - start - mark.size()));
    }
    if (!read_more()) wait();
  }
}

double Link::silent_seconds() const { return sys::steady_seconds() - active_at_; }

void Link::close() {
  input_ = {};
  output_ = {};
  has_ended_ = true;
}

}  // namespace launch
