#include <algorithm>

#include "base/limits.hpp"
#include "sys/files.hpp"
#include "sys/hardware/probe.hpp"

namespace launch {
namespace {

/// cgroup v1 spells "no limit" as a number just under 2^63.
constexpr std::int64_t unlimited = std::int64_t{1} << 60;

/// The least limit from the cgroup at `path` up to its hierarchy's mount point. A container mounts its own cgroup
/// there, while `path` may still be the host's name for it: then only the top exists.
template <typename Read>
std::int64_t least_along(const std::string& mount_point, std::string path, Read read) {
  std::int64_t least = unlimited;
  while (true) {
    least = std::min(least, read(mount_point + path + "/").value_or(least));
    if (!contains(path, "/")) return least;
    path.erase(path.rfind('/'));
  }
}

/// `read` gets a cgroup's directory, and whether it is of version 2.
template <typename Read>
std::int64_t least_limit(const std::string& root, const char* controller, Read read) {
  std::int64_t least = unlimited;
  for (const auto& line : split(sys::try_read(root + "/proc/self/cgroup").value_or(""), '\n')) {
    const auto [controllers, path] = split_once(split_once(line, ':').second, ':');
    const bool is_unified = line.starts_with("0::");
    if (!is_unified && !contains(split(controllers, ','), controller)) continue;
    // Version 1 links each controller's name to the mount point that it shares.
    least = std::min(least, least_along(root + "/sys/fs/cgroup/" + (is_unified ? "" : controller), path,
                                        [&](const std::string& directory) { return read(directory, is_unified); }));
  }
  return least;
}

}  // namespace

std::int64_t cgroup_memory_limit_mib(const std::string& root) {
  const std::int64_t bytes = least_limit(root, "memory", [](const std::string& directory, bool is_unified) {
    return decimal(sys::read_line(directory + (is_unified ? "memory.max" : "memory.limit_in_bytes")));
  });
  return bytes == unlimited ? 0 : std::max<std::int64_t>(1, bytes >> 20);
}

int cgroup_cpu_quota(const std::string& root) {
  const std::int64_t cpus = least_limit(root, "cpu", [](const std::string& directory, bool is_unified) {
    const auto [first, second] =
        split_once(sys::read_line(directory + (is_unified ? "cpu.max" : "cpu.cfs_quota_us")), ' ');
    const auto quota = decimal(first);
    const auto period =
        quota ? decimal(is_unified ? second : sys::read_line(directory + "cpu.cfs_period_us")) : std::nullopt;
    // Rounded down: threads that meet at barriers all wait for one that is throttled.
    return quota && period && *period > 0 ? std::optional(*quota / *period) : std::nullopt;
  });
  return cpus == unlimited ? 0 : static_cast<int>(std::clamp<std::int64_t>(cpus, 1, limits::os_id));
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
