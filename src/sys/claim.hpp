#pragma once

#include <string>

namespace launch::sys {

/// One process at a time, on any host that shares the file system. It is a file made with O_EXCL, since flock is not
/// shared everywhere. A holder that has died is found out at once on its own host, and elsewhere by a minute of
/// silence.
class Claim {
 public:
  /// Waits for its turn. Throws where the file cannot be made, or a signal asks us to stop waiting.
  explicit Claim(std::string path);
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;
  ~Claim();

  /// Shows that we are still at work. It costs little, so call it for each file or block.
  void renew();

 private:
  std::string path_;
  double renewed_at_;
};

}  // namespace launch::sys
