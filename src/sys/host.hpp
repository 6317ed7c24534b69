#pragma once

#include <cstdint>
#include <string>

#include "base/command.hpp"

/// Facts about this machine and this process.
namespace launch::sys {

Environment current_environment();
void change_environment(const EnvironmentChanges& changes);

/// Variables that get new values millions of times. setenv would keep every old one.
class ChangingVariables {
 public:
  ChangingVariables() = default;
  ChangingVariables(const ChangingVariables&) = delete;
  ChangingVariables& operator=(const ChangingVariables&) = delete;
  ~ChangingVariables();

  void set(const std::string& name, std::string_view value);

 private:
  std::map<std::string, std::vector<char>> entries_;
};

/// As the kernel has it, with or without a domain.
std::string host_name();
/// The host name's domain, or failing that the one in /etc/hosts. DNS is never asked: it can hang.
std::string domain_name();
std::string architecture();
std::string boot_id();
bool is_root();
int user_id();
/// From the environment, since a static binary cannot ask the name service. Failing that, the number.
std::string user_name();

/// A TCP port that nothing on this host is using now.
int free_port();

/// Twelve hexadecimal digits.
std::string random_name();

bool is_terminal(int fd);
/// 80 where `fd` is no terminal.
int terminal_columns(int fd);
/// The width to draw for: the terminal's, or 0 where standard output is none.
int output_width();

/// The absolute path of the running binary.
std::string own_path();
/// The linker's hash of the running binary, in hexadecimal.
std::string build_id();

/// Since the epoch.
std::int64_t now_microseconds();
inline std::int64_t now_seconds() { return now_microseconds() / 1'000'000; }
inline double epoch_seconds() { return static_cast<double>(now_microseconds()) / 1e6; }
/// From a clock that never jumps.
double steady_seconds();
/// strftime in the local time zone.
std::string format_time(std::int64_t seconds, const char* format);

}  // namespace launch::sys
