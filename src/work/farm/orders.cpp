#include "work/farm/orders.hpp"
#include <climits>
#include "base/limits.hpp"
#include "base/lines.hpp"

namespace launch {

namespace {

/// `fields` are those after the order's kind.
void add_order(Orders& orders, std::string_view kind, LineReader& fields) {
  if (kind == "stop") orders.must_stop = true;
  if (kind == "hold") orders.is_held = true;
  if (kind == "stop" || kind == "clear") {
    orders.is_held = false;
    orders.repeat.reset();
  }
  const auto number = fields.number();
  if (!number) return;
  if (kind == "void") orders.void_tries.insert(*number);
  if (kind == "uphold") orders.upheld.insert(*number);
  if (kind == "test" && *number <= limits::total_ranks) ++orders.tests[static_cast<int>(*number)];
  if (kind == "repeat" && *number <= limits::total_ranks) {
    const int task = fields.number_up_to(limits::tasks).value_or(0);
    if (task > 0) orders.repeat = {static_cast<int>(*number), task};
  }
  if (kind == "clear") {
    orders.cleared_at = *number;
    orders.failure_limit = fields.number_up_to(INT_MAX).value_or(orders.failure_limit);
  }
  if (kind != "fence") return;
  orders.fence = *number;
  while (const auto task = fields.number_up_to(limits::tasks)) orders.abandoned.push_back(*task);
}

}  // namespace

Orders parse_orders(std::string_view text) {
  Orders orders;
  while (const auto line = take_whole_line(text)) {
    std::optional<LineReader> fields = LineReader::closed(*line);
    if (!fields) continue;
    const std::string_view kind = fields->word();
    add_order(orders, kind, *fields);
  }
  return orders;
}

std::string orders_path(const std::string& journal) { return journal + ".orders"; }

namespace order {

std::string void_try(std::int64_t offset) { return LineWriter().word("void").number(offset).closed_line(); }

std::string uphold(std::int64_t offset) { return LineWriter().word("uphold").number(offset).closed_line(); }

std::string fence(std::int64_t offset, const std::vector<int>& abandoned) {
  LineWriter fields;
  fields.word("fence").number(offset);
  for (const int task : abandoned) fields.number(task);
  return fields.closed_line();
}

std::string stop() { return LineWriter().word("stop").closed_line(); }

std::string hold() { return LineWriter().word("hold").closed_line(); }

std::string clear(std::int64_t offset, int failure_limit) {
  return LineWriter().word("clear").number(offset).number(failure_limit).closed_line();
}

std::string test(int slot) { return LineWriter().word("test").number(slot).closed_line(); }

std::string repeat(const Orders::Repeat& repeat) {
  return LineWriter().word("repeat").number(repeat.local_slot).number(repeat.task).closed_line();
}

}  // namespace order

}  // namespace launch
