#include "drive/input_replay.hpp"

#include "base/limits.hpp"
#include "sys/host.hpp"
#include "sys/signals.hpp"
#include "sys/streams.hpp"

namespace launch {

InputReplay::InputReplay() : source_(sys::adopt_descriptor(sys::keep_across_exec(0))), kept_(sys::open_memory_file()) {
  start();
}

bool InputReplay::rewind() {
  if (!stop() || !kept_ || sys::file_size(kept_.get()) > limits::copied_input_bytes) return false;
  start();
  return true;
}

void InputReplay::start() {
  const sys::Channel input = sys::open_channel();
  sys::set_blocking(input.reader.get(), true);
  sys::set_blocking(input.writer.get(), false);
  order_ = sys::open_channel();
  done_ = sys::open_channel();
  if (sys::fork_process() == 0) {
    // A signal for the whole job must not cut the input short.
    const sys::SignalQueue held(sys::job_signals());
    order_.writer = {};
    feed(input.writer.get());
    sys::leave(0);
  }
  done_.writer = {};
  sys::redirect({.input = input.reader.get()});
}

bool InputReplay::stop() {
  constexpr double patience_seconds = 30;
  order_.writer = {};
  const double end = sys::steady_seconds() + patience_seconds;
  while (done_.reader && sys::wait_to_read({done_.reader.get()}, 1).empty()) {
    if (sys::steady_seconds() > end) return false;
  }
  done_ = {};
  return true;
}

void InputReplay::feed(int to) const {
  const auto is_wanted = [this] { return sys::wait_to_read({order_.reader.get()}, 0).empty(); };
  std::string buffer;
  sys::seek(kept_.get(), 0);
  for (std::string_view bytes; !(bytes = sys::read_some(kept_.get(), buffer)).empty();) {
    if (!sys::write_all(to, bytes, is_wanted)) return;
  }
  while (true) {
    if (sys::wait_to_read({source_.get(), order_.reader.get()}, -1).empty()) continue;
    if (!is_wanted()) return;
    const std::string_view bytes = sys::read_some(source_.get(), buffer);
    if (sys::file_size(kept_.get()) <= limits::copied_input_bytes) sys::write_all(kept_.get(), bytes);
    if (bytes.empty() || !sys::write_all(to, bytes, is_wanted)) return;
  }
}

}  // namespace launch
