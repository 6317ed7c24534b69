#include "sys/session.hpp"
#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
#include <csignal>
#include "base/lines.hpp"
#include "sys/host.hpp"

namespace launch::sys {
namespace {

constexpr std::string_view session_end = "end of session";

void take_limits(const Words& numbers) {
  for (int resource = 0; resource < RLIM_NLIMITS && resource < size_of(numbers); ++resource) {
    const auto kind = static_cast<__rlimit_resource>(resource);
    rlimit limit{};
    if (getrlimit(kind, &limit) != 0) continue;
    const std::optional<std::int64_t> wanted = decimal(numbers[resource]);
    limit.rlim_cur = std::min(limit.rlim_max, wanted ? static_cast<rlim_t>(*wanted) : RLIM_INFINITY);
    setrlimit(kind, &limit);
  }
}

}  // namespace

std::string session_text() {
  const mode_t mask = umask(0);
  umask(mask);
  std::string text = std::to_string(mask) + '\0';
  for (int resource = 0; resource < RLIM_NLIMITS; ++resource) {
    rlimit limit{};
    getrlimit(static_cast<__rlimit_resource>(resource), &limit);
    text += limit.rlim_cur == RLIM_INFINITY ? "none " : fmt::format("{} ", limit.rlim_cur);
  }
  text.push_back('\0');
  for (const auto& [name, value] : current_environment()) text.append(name).append("=").append(value).push_back('\0');
  return text.append(session_end).append(1, '\0');
}

bool adopt_session(std::string_view text) {
  const std::optional<std::int64_t> mask = decimal(take_until(text, '\0'));
  const Words limits = split_on_space(take_until(text, '\0'));
  EnvironmentChanges changes;
  for (std::string_view entry; (entry = take_until(text, '\0')) != session_end;) {
    if (text.empty()) return false;
    changes.set.insert(split_once(entry, '='));
  }
  for (const auto& [name, value] : current_environment()) {
    if (!changes.set.contains(name)) changes.unset.push_back(name);
  }
  change_environment(changes);
  if (mask) umask(static_cast<mode_t>(*mask));
  take_limits(limits);
  return true;
}

void start_own_session() { setsid(); }

int spawn_for_prompts(const Command& command, const Streams& streams) {
  const int pid = fork_process();
  if (pid != 0) return pid;
  // Held, and not ignored: at a prompt, ssh catches even an ignored one, and then sends an empty password.
  sigset_t held;
  sigemptyset(&held);
  for (const int number : {SIGINT, SIGQUIT, SIGTERM}) sigaddset(&held, number);
  sigprocmask(SIG_BLOCK, &held, nullptr);
  try {
    redirect(streams);
    exec(command);
  } catch (const Error& error) {
    write_all(STDERR_FILENO, fmt::format("launch: {}\n", error.what()));
    leave(error.status());
  }
}

}  // namespace launch::sys
