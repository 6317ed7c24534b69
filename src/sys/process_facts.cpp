#include "sys/process_facts.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "sys/files.hpp"
#include "sys/stat_fields.hpp"

namespace launch::sys {
namespace {

bool has_signal(int pid, std::size_t mask_field, int signal) {
  return (stat_number(stat_fields(std::to_string(pid)), mask_field) >> (signal - 1) & 1) != 0;
}

}  // namespace

Words stat_fields(const std::string& pid) {
  const std::string stat = try_read("/proc/" + pid + "/stat").value_or("");
  return split_on_space(std::string_view(stat).substr(stat.rfind(')') + 1));
}

std::int64_t stat_number(const Words& fields, std::size_t field) {
  return field < fields.size() ? decimal(fields[field]).value_or(0) : 0;
}

bool is_fork(const Words& fields) {
  constexpr std::int64_t forked_without_exec = 0x40;  // The kernel's PF_FORKNOEXEC.
  return (stat_number(fields, stat_field::flags) & forked_without_exec) != 0;
}

bool is_ready(const Words& fields) { return !fields.empty() && (fields[0] == "R" || fields[0] == "D"); }

bool is_newborn(const Words& fields) {
  constexpr std::int64_t most_ticks = 10;
  const std::int64_t ticks =
      stat_number(fields, stat_field::user_ticks) + stat_number(fields, stat_field::system_ticks);
  return is_ready(fields) && is_fork(fields) && ticks < most_ticks;
}

std::string process_name(int pid) {
  return std::string(trim(try_read(fmt::format("/proc/{}/comm", pid)).value_or("")));
}

int parent_of_process(int pid) {
  return static_cast<int>(stat_number(stat_fields(std::to_string(pid)), stat_field::parent));
}

bool catches_signal(int pid, int signal) { return has_signal(pid, stat_field::caught_signals, signal); }

bool blocks_signal(int pid, int signal) { return has_signal(pid, stat_field::blocked_signals, signal); }

bool is_alive(int pid) {
  const Words fields = stat_fields(std::to_string(pid));
  return !fields.empty() && fields[0] != "Z";
}

Words loaded_libraries(int pid) {
  Words paths;
  for (const auto& line : split(try_read(fmt::format("/proc/{}/maps", pid)).value_or(""), '\n')) {
    const std::string path = line.substr(std::min(line.size(), line.find('/')));
    if (contains(path, ".so") && (paths.empty() || paths.back() != path)) paths.push_back(path);
  }
  return paths;
}

Environment environment_of(int pid) {
  Environment environment;
  for (const auto& entry : split(try_read(fmt::format("/proc/{}/environ", pid)).value_or(""), '\0'))
    environment.insert(split_once(entry, '='));
  return environment;
}

Words arguments_of(int pid) {
  Words words = split(try_read(fmt::format("/proc/{}/cmdline", pid)).value_or(""), '\0');
  std::erase(words, "");
  return words;
}

bool is_ancestor(int pid) {
  for (int above = getppid(); above > 0; above = parent_of_process(above)) {
    if (above == pid) return true;
  }
  return false;
}

std::int64_t start_ticks(int pid) {
  const Words fields = stat_fields(std::to_string(pid));
  return !fields.empty() && fields[0] != "Z" ? stat_number(fields, stat_field::start_ticks) : 0;
}

}  // namespace launch::sys
