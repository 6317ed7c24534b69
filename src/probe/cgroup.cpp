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

}  // namespace launch
