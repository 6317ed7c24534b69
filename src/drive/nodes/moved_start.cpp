#include "drive/nodes/moved_start.hpp"
#include "adapters/starter/starter.hpp"
#include "sys/files.hpp"

namespace launch {

void move_start(StartCommand& start, const std::vector<Host>& hosts, const std::string& hostfile, bool overlaps,
                EnvironmentChanges& changes) {
  const Starter& starter = *find_starter(start.starter);
  Start moved{.resources = {.ranks_per_node = hosts.front().slots},
              .hosts = hosts,
              .hostfile = hostfile,
              .hosts_come_later = true,
              .blocks = parse_blocks(start.blocks),
              .first_node = "0",
              .overlap = overlaps,
              .mpi = {start.mpi},
              .extra_args = start.words};
  if (!moved.blocks.empty()) moved.hosts = hosts_of_blocks(hosts, moved.blocks);
  if (starter.move_to_hosts(start.words, moved)) sys::write_atomically(hostfile, starter.hostfile_text(moved));
  start.hostfile.clear();
  // An mpirun starts its daemons with the scheduler's own starter.
  for (const Starter* other : overlaps&& starter.traits.comes_with_mpi ? all_starters() : std::vector<const Starter*>{})
    changes.set.insert(other->traits.inside_step.begin(), other->traits.inside_step.end());
}

}  // namespace launch
