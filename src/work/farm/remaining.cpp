#include "work/farm/remaining.hpp"
#include <fmt/core.h>
#include <algorithm>
#include <climits>
#include <set>
#include "compose/layout.hpp"
#include "compose/token_check.hpp"
#include "model/tokens.hpp"
#include "runs/run_directory.hpp"
#include "runs/start.hpp"
#include "work/farm/journal.hpp"

namespace launch {

namespace {

/// Two hashes, so that a million tasks need little memory, and none is taken for another.
using TaskKey = std::pair<std::size_t, std::size_t>;

TaskKey key_of_task(TaskValues values, const Words& ignored) {
  std::sort(values.begin(), values.end());
  std::string text;
  for (const auto& [name, value] : values) {
    if (!contains(ignored, name)) text.append(name).append(1, '\0').append(value).append(1, '\0');
  }
  const std::hash<std::string> hash;
  return {hash(text), hash({text.rbegin(), text.rend()})};
}

Farm farm_of(const FarmTasks& tasks) {
  Farm farm{.lines = tasks.file.lines, .sheet = tasks.file.sheet};
  for (const std::string& axis : tasks.options.grid) farm.grid.emplace_back(axis);
  return farm;
}

Words columns_lacking(const Farm& farm, const Farm& other) {
  Words names = farm.sheet.columns;
  std::erase_if(names, [&](const std::string& name) { return contains(other.sheet.columns, name); });
  return names;
}

int nodes_to_fill(int tasks, int ranks_per_task, int slots_per_node) {
  const std::int64_t nodes_each = (ranks_per_task + slots_per_node - 1) / slots_per_node;
  const int on_one_node = std::max(1, slots_per_node / ranks_per_task);
  return static_cast<int>(std::min<std::int64_t>(INT_MAX, (tasks + on_one_node - 1) / on_one_node * nodes_each));
}

JobRequest on_nodes(JobRequest job, Spec spec, int nodes) {
  const std::string ranks =
      spec.text.starts_with("-n ") ? std::to_string(spec.ranks) : split_once(spec.text, ':').second;
  spec.nodes = nodes;
  spec.count = 0;
  spec.text = ranks.empty() ? std::to_string(nodes) : fmt::format("{}:{}", nodes, ranks);
  job.spec = spec;
  job.shape.total_ranks = 0;
  job.origins.erase("total-ranks");
  return job;
}

/// The smallest target of at least `least` nodes that can be composed, since a queue may have a minimum. Nothing where
/// that is `whole`.
std::optional<Target> smaller_target(const JobRequest& job, const Target& whole, int least, const Compose& compose) {
  std::set<int> counts = {least};
  for (const Queue& queue : whole.machine.queues) counts.insert(std::max(least, queue.min_nodes));
  for (const int nodes : counts) {
    if (nodes >= whole.request.spec.nodes) break;
    try {
      Target target = choose_target(on_nodes(job, whole.request.spec, nodes), whole.site);
      compose(target, lay_out(target), {proposed_run_directory(whole.site.output.path)});
      return target;
    } catch (const Error&) {
      continue;
    }
  }
  return std::nullopt;
}

}  // namespace

std::string tasks_done_before(const std::string& directory, const FarmTasks& tasks, const std::string& command) {
  const Farm before = read_farm(directory);
  const Farm now = farm_of(tasks);
  Words ignored = columns_lacking(now, before);
  const auto is_used = [&](const std::string& name) { return contains(command, token_for(name)); };
  if (before.has_table() != now.has_table() || std::any_of(ignored.begin(), ignored.end(), is_used)) return "";
  append(ignored, columns_lacking(before, now));

  const Ledger ledger = read_ledger(directory, before, false);
  std::vector<TaskKey> done;
  each_task(directory, before, [&](int task, std::string_view line, std::int64_t /*offset*/) {
    if (ledger.is_finished(task)) done.push_back(key_of_task(before.values(task, line), ignored));
  });
  std::sort(done.begin(), done.end());

  // At the first of several equal keys: how many of them are spent.
  std::vector<int> spent(done.size());
  Ledger matched(now.count());
  each_task_in(tasks.file.path, now, [&](int task, std::string_view line, std::int64_t /*offset*/) {
    const auto [first, end] = std::equal_range(done.begin(), done.end(), key_of_task(now.values(task, line), ignored));
    if (first == end || spent[first - done.begin()]++ >= end - first) return;
    matched.add({.kind = TaskEvent::ended, .task = task});
  });
  return matched.finished_ranges();
}

int count_remaining(const FarmTasks& tasks) {
  Ledger ledger(farm_of(tasks).count());
  ledger.skip(tasks.options.earlier.skipped);
  return ledger.counts().total;
}

RunResult run_on_fewest_nodes(const Request& request, const JobRequest& job, const FarmTasks& tasks,
                              const RunObserver& observer, const Compose& compose) {
  const JobRequest checked = with_checked_tokens(job);
  const Site site = site_for(request, checked);
  const Target whole = choose_target(checked, site);
  if (!whole.submits()) return run_job(request, job, observer, compose);

  const Layout layout = lay_out(whole);
  const int remaining = count_remaining(tasks);
  const int needed = nodes_to_fill(remaining, tasks.options.ranks, layout.resources.ranks_per_node);
  if (const std::optional<Target> smaller = smaller_target(checked, whole, needed, compose)) {
    observer.note(fmt::format("{} left, so this asks for {} and not {}",
                              count_of(remaining, "task") + (remaining == 1 ? " is" : " are"),
                              count_of(smaller->request.spec.nodes, "node"), whole.request.spec.nodes));
    try {
      return launch_job({*smaller, lay_out(*smaller), recipe_of(request), compose}, observer);
    } catch (const JobRefused& refusal) {
      observer.warn(fmt::format("{}; asking for all the nodes again", refusal.what()));
    }
  }
  return launch_job({whole, layout, recipe_of(request), compose}, observer);
}

}  // namespace launch
