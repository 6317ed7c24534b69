#include "remote/sent_input.hpp"
#include "base/limits.hpp"
#include "sys/caller.hpp"
#include "sys/host.hpp"
#include "sys/log.hpp"
#include "sys/signals.hpp"
#include "sys/streams.hpp"

namespace launch {
namespace {

void keep_input(const sys::Descriptor& file, std::string_view bytes) {
  if (!sys::write_all(file.get(), bytes)) throw sys::system_error("keep the input", "put it in a file");
}

sys::Descriptor file_of_bytes(std::string_view bytes) {
  sys::Descriptor file = sys::open_memory_file();
  keep_input(file, bytes);
  return file;
}

/// A pipe is read to its end first, so that the other side has all of it or nothing.
sys::Descriptor whole_input(sys::Descriptor input) {
  if (sys::describe_input(input.get()).kind == InputStream::file) return input;
  sys::Descriptor copy = file_of_bytes("");
  std::string buffer;
  do {
    sys::await_input(input.get());
    keep_input(copy, sys::read_some(input.get(), buffer));
  } while (!buffer.empty());
  sys::seek(copy.get(), 0);
  return copy;
}

sys::Descriptor own_input() { return sys::adopt_descriptor(sys::keep_across_exec(0)); }

void give_as_input(sys::Descriptor file, SentInput& sent) {
  sent.attachments.push_back({"stdin", "input", std::move(file)});
  sent.input = RemoteCommand::Input::file;
}

/// What a `while read` loop around us has yet to read stays where it is.
void look_at_standard_input(bool reads_input, SentInput& sent) {
  const InputStream stream = sys::describe_input(0);
  if (stream.kind == InputStream::other) return;
  const bool is_shared = sys::parent_shares_input();
  if (stream.kind == InputStream::file) {
    if (stream.bytes_left > 0 && (reads_input || stream.offset == 0)) give_as_input(own_input(), sent);
    return;
  }
  if (is_shared && !reads_input) return;

  const bool has_data = sys::unread_bytes(0) > 0;
  const bool has_ended = sys::await_last_writer(0, has_data ? limits::pipe_wait_seconds : 0);
  if (has_ended && sys::unread_bytes(0) == 0) return;
  if (has_ended) {
    sys::Descriptor copy = is_shared ? file_of_bytes(sys::peek_input(0)) : whole_input(own_input());
    sys::seek(copy.get(), 0);
    return give_as_input(std::move(copy), sent);
  }
  sent.input = RemoteCommand::Input::pipe;
  sent.streams = !is_shared;
  if (is_shared && has_data) {
    log::warning(
        "standard input is a pipe that our caller reads too, so the job gets none of it; --input - sends all of it");
  }
}

}  // namespace

bool is_sent_along(const std::string& setting, const std::string& path) {
  const bool is_large_data =
      setting == "input" && sys::file_facts(sys::real_path(path)).size > limits::copied_input_bytes;
  return sys::exists(path) && !sys::is_directory(path) && !is_large_data;
}

SentInput gather_input(const std::vector<SettingText>& flags, bool reads_input,
                       const std::function<bool(const std::string&)>& is_frozen) {
  std::map<std::string, std::string> named;
  for (const SettingText& flag : flags) {
    if (contains(Words(input_settings.begin(), input_settings.end()), flag.name)) named[flag.name] = flag.values.back();
  }
  SentInput sent;
  bool has_taken_input = named.contains("input");
  for (auto& [setting, path] : named) {
    if (path.starts_with("~/")) path.replace(0, 1, value_of(sys::current_environment(), "HOME"));
    if (path == "-") {
      if (sys::is_terminal(0))
        throw Error("--" + setting + " -: standard input is a terminal", "pipe it in, or name a file");
      give_as_input(whole_input(own_input()), sent);
      has_taken_input = true;
      continue;
    }
    if (!is_sent_along(setting, path) || is_frozen(path)) continue;
    sys::Descriptor file = sys::open_input(path);
    if (!file) throw sys::system_error("read " + in_quotes(path), "check its name and permissions");
    sent.attachments.push_back({setting, base_name(path), whole_input(std::move(file))});
    has_taken_input = has_taken_input || path == "/dev/stdin";
  }
  if (!has_taken_input) look_at_standard_input(reads_input, sent);
  return sent;
}

void send_attachments(Link& link, const SentInput& input) {
  for (const Attachment& attachment : input.attachments) {
    const int fd = attachment.file.get();
    link.send("attach", {attachment.setting, attachment.name});
    send_blocks(link, [&](const sys::TakeBlock& take) {
      const std::int64_t size = sys::file_size(fd);
      std::string block;
      for (std::int64_t at = sys::offset_of(fd); at < size; at += size_of(block)) {
        if (!sys::read_at(fd, at, std::min<std::size_t>(size - at, sys::most_read_bytes), block)) {
          throw sys::system_error("read " + attachment.name, "see that nothing changes it meanwhile");
        }
        take(block);
      }
    });
  }
}

}  // namespace launch
