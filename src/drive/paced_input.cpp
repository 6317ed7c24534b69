#include "drive/paced_input.hpp"

#include "base/lines.hpp"
#include "record/input_receipts.hpp"
#include "sys/streams.hpp"

namespace launch {

PacedInput::PacedInput(std::int64_t window_bytes) : pipe_(sys::open_channel()), window_bytes_(window_bytes) {
  sys::set_blocking(pipe_.reader.get(), true);
}

int PacedInput::fd() const {
  constexpr std::int64_t piece_bytes = 4096;  // What read_little takes.
  const bool has_room = sent_bytes_ - received_bytes_ + piece_bytes <= window_bytes_;
  return pipe_.writer && has_room ? 0 : -1;
}

void PacedInput::copy() {
  if (!pipe_.writer) return;
  std::string piece;
  sys::read_little(0, piece);
  sent_bytes_ += size_of(piece);
  if (piece.empty() || !sys::write_all(pipe_.writer.get(), piece)) pipe_.writer = {};
}

bool PacedInput::take_receipt(std::string_view line) {
  LineReader fields(line, ' ');
  if (fields.word() != input_receipt_kind || fields.at_end()) return false;
  if (line == input_unwanted_line) pipe_.writer = {};
  received_bytes_ = decimal(trim(fields.rest())).value_or(received_bytes_);
  return true;
}

}  // namespace launch
