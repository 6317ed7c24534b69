#pragma once

#include <functional>
#include <string>
#include "sys/process.hpp"

namespace launch {

/// Tells of a system call of ours that does not return, as on a lost mount. Only another process can do that.
class HangWatch {
 public:
  /// `tell` is called in that process, with what we have waited `seconds` for.
  HangWatch(double seconds, const std::function<void(const std::string&)>& tell);
  HangWatch(const HangWatch&) = delete;
  HangWatch& operator=(const HangWatch&) = delete;
  ~HangWatch();

  /// Names what we wait for from now on.
  void expect(const std::string& what) const;

 private:
  sys::Channel names_ = sys::open_channel();
  int pid_;
};

}  // namespace launch
