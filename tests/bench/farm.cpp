// Takes the tasks of one round through the real queues and journals of many nodes, all played by this process, for
// bench.py to count its system calls. usage: bench_farm DIRECTORY NODES
#include <fmt/core.h>

#include <list>

#include "sys/process.hpp"
#include "work/farm/journal.hpp"
#include "work/farm/queue.hpp"

namespace launch {
namespace {

constexpr int slots_each = 4;
constexpr int tasks_each = 24;

struct Slot {
  TaskQueue queue;
  JournalWriter& journal;
  bool is_slow;
};

bool play_round(const std::string& directory, int nodes) {
  sys::allow_open_files(2 * std::int64_t{nodes} + 64);
  create_queues(directory, nodes * tasks_each, nodes, 0);
  std::list<JournalWriter> journals;
  std::list<Slot> slots;
  for (int slot = 0; slot < nodes * slots_each; ++slot) {
    const std::string host = fmt::format("node{}", slot / slots_each);
    if (slot % slots_each == 0) journals.emplace_back(journal_path(directory, host, nodes), slot);
    slots.push_back(
        {TaskQueue(directory, slot, nodes * slots_each, nodes, host), journals.back(), slot < nodes * slots_each / 10});
  }
  // A tenth of the nodes are ten times slower, so that the others take their work.
  for (int turn = 0; !slots.empty(); ++turn) {
    slots.remove_if([&](Slot& slot) {
      if (slot.is_slow && turn % 10 != 0) return false;
      const auto position = slot.queue.next();
      if (!position) return true;
      slot.journal.add({TaskEvent::started, position->position + 1});
      slot.journal.add({TaskEvent::ended, position->position + 1, slot.journal.add_output(0, 1, "output\n")});
      return false;
    });
  }
  Ledger ledger(nodes * tasks_each);
  JournalReader(directory).read([&](const TaskEvent& event, const std::string& /*journal*/) { ledger.add(event); });
  return ledger.counts().unfinished() == 0;
}

}  // namespace
}  // namespace launch

int main(int argc, char** argv) {
  return argc == 3 && launch::play_round(argv[1], static_cast<int>(launch::decimal(argv[2]).value_or(1))) ? 0 : 1;
}
