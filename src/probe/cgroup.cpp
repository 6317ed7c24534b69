#include <algorithm>

#include "launch/probe/probe.hpp"
#include "launch/sys/files.hpp"

namespace launch {
namespace {

/// cgroup v1 spells "no limit" as a number just under 2^63.
constexpr std::int64_t unlimited_bytes = std::int64_t{1} << 60;

/// The least limit from the cgroup at `path` up to its hierarchy's mount point. A container mounts its own cgroup
/// there, while `path` may still be the host's name for it: then only the top exists.
std::int64_t least_limit(const std::string& mount_point, std::string path, const char* file) {
  std::int64_t least = unlimited_bytes;
  while (true) {
    least = std::min(least, decimal(sys::read_line(mount_point + path + "/" + file)).value_or(least));
    if (!contains(path, "/")) return least;
    path.erase(path.rfind('/'));
  }
}

}  // namespace

std::int64_t cgroup_memory_limit_mib(const std::string& root) {
  std::int64_t least = unlimited_bytes;
  for (const auto& line : split(sys::try_read(root + "/proc/self/cgroup").value_or(""), '\n')) {
    const auto [controllers, path] = split_once(split_once(line, ':').second, ':');
    if (line.starts_with("0::")) {
      least = std::min(least, least_limit(root + "/sys/fs/cgroup", path, "memory.max"));
    } else if (contains(split(controllers, ','), "memory")) {
      least = std::min(least, least_limit(root + "/sys/fs/cgroup/" + controllers, path, "memory.limit_in_bytes"));
    }
  }
  return least == unlimited_bytes ? 0 : std::max<std::int64_t>(1, least >> 20);
}

std::string cgroup_oom_file(const std::string& root) {
  std::string unified;
  for (const auto& line : split(sys::try_read(root + "/proc/self/cgroup").value_or(""), '\n')) {
    const auto [controllers, path] = split_once(split_once(line, ':').second, ':');
    if (line.starts_with("0::")) unified = path;
    if (contains(split(controllers, ','), "memory"))
      return root + "/sys/fs/cgroup/" + controllers + path + "/memory.oom_control";
  }
  // The memory controller may be on only further up.
  for (;; unified.erase(unified.rfind('/'))) {
    std::string file = root + "/sys/fs/cgroup" + unified + "/memory.events";
    if (!contains(unified, "/") || sys::exists(file)) return file;
  }
}

std::int64_t oom_kills(const std::string& file) {
  const Words words = split_on_space(sys::try_read(file).value_or(""));
  const auto key = std::find(words.begin(), words.end(), "oom_kill");
  return words.end() - key > 1 ? decimal(key[1]).value_or(0) : 0;
}

}  // namespace launch
