#include "runs/pipe_mirror.hpp"

#include "sys/process.hpp"
#include "sys/streams.hpp"

namespace launch {
namespace {

/// Returns at the end of our input, or once `mirror` has no reader.
void copy_input_to(int mirror) {
  constexpr double pause_seconds = 0.02;
  std::size_t shown = 0;
  bool has_ended = false;
  while (!sys::is_pipe_full(0)) {
    if (has_ended || sys::await_last_reader(mirror, sys::unread_bytes(0) == 0)) return;
    has_ended = sys::await_last_writer(0, pause_seconds);
    if (static_cast<std::size_t>(sys::unread_bytes(0)) <= shown) continue;
    const std::string bytes = sys::peek_input(0);
    if (bytes.size() < shown || !sys::write_all(mirror, std::string_view(bytes).substr(shown))) return;
    shown = bytes.size();
  }
  for (std::string buffer; !sys::await_last_reader(mirror, true);) {
    const std::string_view bytes = sys::read_some(0, buffer);
    const std::size_t known = std::min(shown, bytes.size());
    shown -= known;
    if (bytes.empty() || !sys::write_all(mirror, bytes.substr(known))) return;
  }
}

}  // namespace

void mirror_input() {
  sys::Channel mirror = sys::open_channel();
  sys::set_blocking(mirror.reader.get(), true);
  // Were a signal for our process group to end the copying, the job would take its input for whole.
  sys::run_detached([&] {
    sys::redirect({.output = mirror.writer.get(), .errors = mirror.writer.get()});
    sys::close_other_descriptors();
    copy_input_to(1);
  });
  sys::redirect({.input = mirror.reader.get()});
}

}  // namespace launch
