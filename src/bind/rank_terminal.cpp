#include "bind/rank_terminal.hpp"

#include "sys/signals.hpp"
#include "sys/terminal.hpp"

namespace launch {

RankTerminal::RankTerminal(const std::string& description, int output)
    : streams_(split_once(description, ':').first),
      output_(output >= 0               ? output
              : contains(streams_, "1") ? 1
                                        : 2) {
  const auto [rows, columns] = split_once(split_once(description, ':').second, 'x');
  auto channel = sys::open_program_terminal(
      {static_cast<int>(decimal(rows).value_or(0)), static_cast<int>(decimal(columns).value_or(0))});
  if (!channel)
    throw sys::system_error("open a terminal for rank 0", "run it with its input from /dev/null", exit_status::failed);
  channel_ = std::move(*channel);
}

void RankTerminal::attach(sys::Streams& streams) const {
  streams.terminal = streams.input = channel_.writer.get();
  if (contains(streams_, "1")) streams.output = streams.terminal;
  if (contains(streams_, "2")) streams.errors = streams.terminal;
}

std::vector<int> RankTerminal::fds() const { return {channel_.reader.get(), has_input_ && typed_.empty() ? 0 : -1}; }

void RankTerminal::pump() {
  if (fds()[1] == 0 && !sys::wait_to_read({0}, 0).empty()) {
    typed_ = sys::read_some(0, buffer_);
    has_input_ = !typed_.empty();
    if (!has_input_) typed_ = "\x04";  // Ctrl-D
  }
  typed_.erase(0, sys::write_some(channel_.reader.get(), typed_));
  // A program may write for ever, and Ctrl-C must still get through.
  for (int block = 0; block < 64; ++block) {
    const std::string_view shown = sys::read_some(channel_.reader.get(), buffer_);
    if (shown.empty() || !sys::write_all(output_, shown)) break;
  }
}

}  // namespace launch
