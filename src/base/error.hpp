#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace launch {

/// The exit statuses that are ours rather than the program's.
namespace exit_status {
constexpr int check_failed = 1;
constexpr int refused = 2;
constexpr int still_running = 75;  ///< EX_TEMPFAIL.
constexpr int time_limit = 124;
constexpr int failed = 125;  ///< The scheduler, a node or the launcher failed, or the outcome is unknown.
constexpr int not_executable = 126;
constexpr int not_found = 127;
constexpr int signal_base = 128;
constexpr int cancelled = 143;
}  // namespace exit_status

/// What failed, with the values involved, and a way out. `main` prints it and exits with its status.
class Error : public std::runtime_error {
 public:
  Error(const std::string& what, std::string way_out, int status = exit_status::refused)
      : std::runtime_error(what), way_out_(std::move(way_out)), status_(status) {}

  const std::string& way_out() const { return way_out_; }
  int status() const { return status_; }

 private:
  std::string way_out_;
  int status_;
};

/// Throws the refusal of an option that `tool`, a scheduler or a starter, has no way to express.
[[noreturn]] inline void refuse_option(std::string_view tool, std::string_view option, std::string way_out) {
  throw Error(std::string(option) + " cannot be used with " + std::string(tool), std::move(way_out));
}

/// Calls `read`, and puts `origin` before the message of any Error that it throws.
template <typename Read>
auto from_origin(const std::string& origin, Read read) {
  try {
    return read();
  } catch (const Error& error) {
    throw Error(origin + ": " + error.what(), error.way_out(), error.status());
  }
}

}  // namespace launch
