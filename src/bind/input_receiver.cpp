#include "bind/input_receiver.hpp"

#include <algorithm>

#include "base/lines.hpp"
#include "record/input_receipts.hpp"
#include "sys/host.hpp"
#include "sys/signals.hpp"
#include "sys/streams.hpp"

namespace launch {

InputReceiver::InputReceiver(std::string mark)
    : mark_(std::move(mark)), source_(sys::adopt_descriptor(sys::keep_across_exec(0))), pipe_(sys::open_channel()) {
  sys::set_blocking(pipe_.reader.get(), true);
  sys::set_blocking(pipe_.writer.get(), false);
}

bool InputReceiver::owes_receipt() const { return !has_ended_ && handed_bytes_ > told_bytes_; }

void InputReceiver::pump() {
  if (!has_ended_ && !sys::wait_to_read({source_.get()}, 0).empty()) {
    const std::string_view bytes = sys::read_some(source_.get(), buffer_);
    held_ += bytes;
    has_ended_ = bytes.empty();
  }

  const std::size_t taken = held_.empty() ? 0 : sys::write_some(pipe_.writer.get(), held_);
  held_.erase(0, taken);
  handed_bytes_ += static_cast<std::int64_t>(taken);
  if (has_ended_ && held_.empty()) pipe_.writer = {};

  constexpr double shortest_pause_seconds = 0.001;
  constexpr double longest_pause_seconds = 0.1;
  pause_seconds_ = std::clamp(taken > 0 ? 0 : 2 * pause_seconds_, shortest_pause_seconds, longest_pause_seconds);

  // A starter forwards blocks. Behind the program's own output, a receipt could be cut in two.
  if (!owes_receipt() || sys::unread_bytes(2) > 0) return;
  sys::write_all(2, mark_ + LineWriter().word(input_receipt_kind).number(handed_bytes_).line());
  told_bytes_ = handed_bytes_;
}

void InputReceiver::finish(const std::function<bool(double)>& pause) {
  constexpr double patience_seconds = 5;
  const double end = sys::steady_seconds() + patience_seconds;
  bool has_told = false;
  while (!has_ended_ && sys::steady_seconds() < end) {
    if (!has_told && sys::unread_bytes(2) == 0) {
      sys::write_all(2, mark_ + std::string(input_unwanted_line));
      has_told = true;
    }
    if (!pause(0.01)) return;
  }
}

}  // namespace launch
