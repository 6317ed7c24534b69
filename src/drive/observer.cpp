#include "drive/observer.hpp"

#include <cerrno>

namespace launch {

sys::SignalQueue hold_signals() { return sys::SignalQueue(sys::job_signals()); }

bool Relay::write(int stream, std::string_view bytes) {
  int& failure = failures_.at(stream - 1);
  if (bytes.empty() || failure != 0) return bytes.empty();
  if (stream == 1 && observer_.take_output) return observer_.take_output(bytes), true;
  if (observer_.before_output) observer_.before_output(bytes);
  const sys::Outlet& outlet = outlets_.at(stream - 1);
  if (!outlet.write(bytes, keep_waiting_)) failure = errno != 0 ? errno : EIO;
  return failure == 0 && !outlet.discards();
}

}  // namespace launch
