// Takes the tasks of one round through the real queues, guards and journals of many nodes, all played by this process,
// for bench.py to count its system calls. On one node in 100 every task fails. usage: bench_farm DIRECTORY NODES
#include <fmt/core.h>

#include <list>

#include "sys/process.hpp"
#include "work/farm/slot_guard.hpp"

namespace launch {
namespace {

constexpr int slots_each = 4;
constexpr int tasks_each = 24;

struct Slot {
  Slot(const std::string& directory, const Round& round, int number)
      : host(fmt::format("node{}", number / slots_each)),
        journal(journal_path(directory, host, round.queues), number),
        queue(directory, number, round.ranks, round.queues, host),
        guard(round, {number, number % slots_each, slots_each}, journal, queue),
        is_slow(number < round.ranks / 10),
        is_broken(number / slots_each % 100 == 50) {}

  /// False once it has left.
  bool run_task() {
    const auto turn = guard.next([](double /*seconds*/) { return false; });
    if (!turn) {
      guard.leave();
      return false;
    }
    const int task = turn->task != 0 ? turn->task : turn->position + 1;
    journal.add({TaskEvent::started, task});
    const TaskEvent end{is_broken ? TaskEvent::retried : TaskEvent::ended, task, journal.add_output(0, 1, "output\n"),
                        is_broken ? 1 : 0};
    journal.add(end);
    guard.note(end);
    if (is_broken) guard.hand_over(task, 1);
    return true;
  }

  std::string host;
  JournalWriter journal;
  TaskQueue queue;
  SlotGuard guard;
  bool is_slow;
  bool is_broken;
};

bool play_round(const std::string& directory, int nodes) {
  constexpr int heartbeat_seconds = 3600;
  sys::allow_open_files(2 * std::int64_t{nodes} * slots_each + 64);
  create_queues(directory, nodes * tasks_each, nodes, 0);
  std::list<Slot> slots;
  for (int slot = 0; slot < nodes * slots_each; ++slot)
    slots.emplace_back(directory, Round{1, nodes * slots_each, nodes, heartbeat_seconds}, slot);
  // A tenth of the nodes are ten times slower, so that the others take their work.
  for (int turn = 0; !slots.empty(); ++turn)
    slots.remove_if([&](Slot& slot) { return (!slot.is_slow || turn % 10 == 0) && !slot.run_task(); });
  Ledger ledger(nodes * tasks_each, 1);
  JournalReader(directory).read([&](const TaskEvent& event, const std::string& /*journal*/) { ledger.add(event); });
  return ledger.counts().unfinished() == 0;
}

}  // namespace
}  // namespace launch

int main(int argc, char** argv) {
  return argc == 3 && launch::play_round(argv[1], static_cast<int>(launch::decimal(argv[2]).value_or(1))) ? 0 : 1;
}
