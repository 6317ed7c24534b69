#include "model/machine.hpp"

#include <utility>

namespace launch {

const Queue* find_queue(const Machine& machine, const std::string& name) {
  const Queue* found = nullptr;
  for (const auto& queue : machine.queues) {
    if (queue.name == name || (found == nullptr && lower_case(queue.name) == lower_case(name))) found = &queue;
  }
  return found;
}

void drop_launch_node(Allocation& job) {
  if (!std::exchange(job.may_list_launch_node, false)) return;
  job.hosts.erase(job.hosts.begin());
  job.cpus.erase(job.cpus.begin());
  job.nodes = size_of(job.hosts);
  job.may_be_off_its_nodes = true;
}

}  // namespace launch
