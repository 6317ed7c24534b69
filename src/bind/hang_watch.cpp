#include "bind/hang_watch.hpp"
#include <csignal>
#include "base/text.hpp"
#include "sys/signals.hpp"

namespace launch {

HangWatch::HangWatch(double seconds, const std::function<void(const std::string&)>& tell) : pid_(sys::fork_process()) {
  if (pid_ != 0) return;
  names_.writer = {};
  std::string buffer;
  std::string what;
  while (true) {
    if (sys::wait_to_read({names_.reader.get()}, what.empty() ? -1 : seconds).empty()) {
      if (!what.empty()) tell(std::exchange(what, ""));
      continue;
    }
    const std::string_view names = sys::read_some(names_.reader.get(), buffer);
    if (names.empty()) sys::leave(0);
    what = split(trim(names), '\n').back();
  }
}

HangWatch::~HangWatch() {
  sys::send_signal(pid_, SIGKILL);
  sys::wait_for(pid_);
}

void HangWatch::expect(const std::string& what) const { sys::write_all(names_.writer.get(), what + "\n"); }

}  // namespace launch
