#include "runs/piped_input.hpp"

#include <fmt/core.h>

#include "model/job.hpp"
#include "model/own_files.hpp"
#include "sys/streams.hpp"

namespace launch {

void PipedInput::update(double seconds) {
  if (is_whole_) return;
  const bool has_ended = sys::await_last_writer(0, seconds);
  if (!has_ended && sys::unread_bytes(0) == copied_bytes_) return;
  const std::string bytes = sys::peek_input(0);
  copied_bytes_ = size_of(bytes);
  is_whole_ = has_ended && copied_bytes_ == sys::unread_bytes(0);
  sys::write_atomically(fmt::format("{}/{}", run_directory_, is_whole_ ? input_copy_file : open_input_file), bytes,
                        0600);
}

}  // namespace launch
