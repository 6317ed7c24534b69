#include "sys/host.hpp"

#include <fmt/core.h>
#include <link.h>
#include <netinet/in.h>
#include <sys/auxv.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <ctime>
#include <random>

#include "sys/files.hpp"
#include "sys/terminal.hpp"

namespace launch::sys {
namespace {

utsname system_names() {
  utsname names{};
  uname(&names);
  return names;
}

/// Looks through the notes of the first loaded object, which is the program itself.
int read_build_id(dl_phdr_info* object, std::size_t /*size*/, void* result) {
  const auto padded = [](std::size_t size) { return (size + 3) / 4 * 4; };
  for (int i = 0; i < object->dlpi_phnum; ++i) {
    const auto& segment = object->dlpi_phdr[i];
    if (segment.p_type != PT_NOTE) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as integers
    const auto* bytes = reinterpret_cast<const unsigned char*>(object->dlpi_addr + segment.p_vaddr);
    ElfW(Nhdr) note{};
    for (std::size_t at = 0; at + sizeof note <= segment.p_memsz; at += padded(note.n_descsz)) {
      std::memcpy(&note, bytes + at, sizeof note);
      at += sizeof note + padded(note.n_namesz);
      if (note.n_type != NT_GNU_BUILD_ID) continue;
      for (std::size_t k = 0; k < note.n_descsz; ++k)
        *static_cast<std::string*>(result) += fmt::format("{:02x}", bytes[at + k]);
      return 1;
    }
  }
  return 1;
}

}  // namespace

Environment current_environment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) environment.insert(split_once(*entry, '='));
  return environment;
}

void change_environment(const EnvironmentChanges& changes) {
  for (const auto& pattern : changes.unset) {
    unsetenv(pattern.c_str());
    for (const auto& [name, value] : pattern.ends_with('*') ? current_environment() : Environment{}) {
      if (matches_any({pattern}, name)) unsetenv(name.c_str());
    }
  }
  for (const auto& [name, value] : changes.set) setenv(name.c_str(), value.c_str(), 1);
}

ChangingVariables::~ChangingVariables() {
  for (const auto& [name, entry] : entries_) unsetenv(name.c_str());
}

void ChangingVariables::set(const std::string& name, std::string_view value) {
  const std::string text = fmt::format("{}={}", name, value);
  std::vector<char> entry(text.c_str(), text.c_str() + text.size() + 1);
  putenv(entry.data());
  entries_[name] = std::move(entry);
}

std::string host_name() { return system_names().nodename; }

std::string domain_name() {
  const auto [host, domain] = split_once(host_name(), '.');
  if (!domain.empty()) return domain;
  for (const auto& line : split(try_read("/etc/hosts").value_or(""), '\n')) {
    if (!contains(line, host + ".")) continue;
    for (const auto& name : split_on_space(split_once(line, '#').first)) {
      if (name.starts_with(host + ".")) return name.substr(host.size() + 1);
    }
  }
  return "";
}

std::string architecture() { return system_names().machine; }

std::string boot_id() { return read_line("/proc/sys/kernel/random/boot_id"); }

bool is_root() { return user_id() == 0; }

std::string user_name() {
  for (const char* variable : {"SLURM_JOB_USER", "USER", "LOGNAME"}) {
    const char* name = std::getenv(variable);
    if (name != nullptr && *name != '\0') return name;
  }
  return std::to_string(user_id());
}

int user_id() { return static_cast<int>(geteuid()); }

int free_port() {
  const Descriptor listener(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{.sin_family = AF_INET};
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (bind(listener.get(), generic, size) != 0 || getsockname(listener.get(), generic, &size) != 0) {
    throw system_error("find a free port", "set MASTER_PORT", exit_status::failed);
  }
  return ntohs(address.sin_port);
}

std::string random_name() {
  std::random_device device("/dev/urandom");
  return fmt::format("{:08x}{:04x}", device(), device() & 0xffffU);
}

bool is_terminal(int fd) { return isatty(fd) != 0; }

int output_width() { return is_terminal(1) ? std::max(40, terminal_columns(1)) : 0; }

int terminal_columns(int fd) {
  const int columns = terminal_size(fd).columns;
  return columns > 0 ? columns : 80;
}

std::string own_path() {
  std::string path = real_path("/proc/self/exe");
  // NOLINTNEXTLINE(performance-no-int-to-ptr): without /proc, the kernel still tells what it was asked to run
  if (path.empty()) path = real_path(reinterpret_cast<const char*>(getauxval(AT_EXECFN)));
  if (path.empty())
    throw system_error("find the launch binary through /proc/self/exe", "mount /proc", exit_status::failed);
  return path;
}

std::string build_id() {
  std::string id;
  dl_iterate_phdr(read_build_id, &id);
  return id;
}

std::int64_t now_microseconds() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  return std::int64_t{now.tv_sec} * 1'000'000 + now.tv_nsec / 1000;
}

double steady_seconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) / 1e9;
}

std::string format_time(std::int64_t seconds, const char* format) {
  const std::time_t time = seconds;
  std::tm parts{};
  localtime_r(&time, &parts);
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), format, &parts)};
}

}  // namespace launch::sys
