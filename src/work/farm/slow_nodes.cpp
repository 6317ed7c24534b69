#include "work/farm/slow_nodes.hpp"
#include <algorithm>
#include <set>
#include "base/text.hpp"

namespace launch {

namespace {

/// So many tasks on either side are a task's neighbours.
constexpr int reach = 8;
constexpr int fewest_tasks = 5;
constexpr double least_factor = 1.5;
/// Starting a process varies by as much.
constexpr double least_seconds = 0.05;

/// The times of tasks near the ends of a node's stretches of the list.
struct Comparison {
  std::set<int> own, others;
};

/// `quarter` is 1 for the lower quartile, and so on.
double quartile(const std::set<int>& positions, const std::vector<TimedTask>& tasks, int quarter) {
  std::vector<float> seconds;
  seconds.reserve(positions.size());
  for (const int position : positions) seconds.push_back(tasks[position].seconds);
  std::sort(seconds.begin(), seconds.end());
  return seconds[seconds.size() * quarter / 4];
}

}  // namespace

std::vector<SlowNode> find_slow_nodes(std::vector<TimedTask> tasks, const std::vector<std::string>& hosts) {
  std::sort(tasks.begin(), tasks.end(), [](const TimedTask& a, const TimedTask& b) { return a.task < b.task; });
  std::vector<Comparison> comparisons(hosts.size());
  for (int at = 0; at < size_of(tasks); ++at) {
    Comparison& comparison = comparisons[tasks[at].host];
    for (int near = std::max(0, at - reach); near < std::min(size_of(tasks), at + reach + 1); ++near) {
      if (tasks[near].host == tasks[at].host) continue;
      comparison.own.insert(at);
      comparison.others.insert(near);
    }
  }

  std::vector<SlowNode> slow;
  for (int host = 0; host < size_of(hosts); ++host) {
    const auto& [own, others] = comparisons[host];
    if (std::min(size_of(own), size_of(others)) < fewest_tasks) continue;
    // Even its quick tasks are slower than the slow ones of its peers.
    if (quartile(own, tasks, 1) < least_factor * quartile(others, tasks, 3) + least_seconds) continue;
    slow.push_back({hosts[host], quartile(own, tasks, 2), quartile(others, tasks, 2)});
  }
  return slow;
}

}  // namespace launch
