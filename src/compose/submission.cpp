#include "compose/submission.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/units.hpp"

namespace launch {
namespace {

constexpr int default_minutes = 60;

Queue choose_queue(const Target& target, const Layout& layout) {
  const JobRequest& request = target.request;
  const SiteRules& rules = target.machine.rules;
  std::string name = request.asks.queue;
  const bool is_default = name.empty() || !request.was_asked("queue");
  if ((is_default || target.type.knowledge == Knowledge::counted) && !target.type.queue.empty())
    name = target.type.queue;
  if (is_default && layout.in_shared_queue) name = rules.shared_queue;
  if (is_default && request.where.interactive && !rules.interactive_queue.empty()) name = rules.interactive_queue;

  Queue queue{.name = name};
  (rules.queue_is_qos ? queue.qos : queue.partition) = name;
  if (const Queue* known = find_queue(target.machine, name)) queue = *known;
  const Queue* larger = find_queue(target.machine, queue.larger);
  if (larger != nullptr && request.spec.nodes + request.where.spares > queue.max_nodes && request.asks.qos.empty())
    queue = *larger;
  if (!request.asks.qos.empty()) {
    // The limits that we know are those of the queue's own QOS.
    const auto has_it = [&](const Queue& known) {
      return known.qos == request.asks.qos && known.partition == queue.partition;
    };
    const auto known = std::find_if(target.machine.queues.begin(), target.machine.queues.end(), has_it);
    queue = known != target.machine.queues.end() ? *known : Queue{queue.name, queue.partition, request.asks.qos};
  }
  return queue;
}

int minutes_in(const Queue& queue, const JobRequest& request) {
  if (request.asks.minutes > 0) return request.asks.minutes;
  return std::max(queue.min_minutes,
                  queue.max_minutes > 0 ? std::min(default_minutes, queue.max_minutes) : default_minutes);
}

/// Why `queue` cannot take the job; empty where it can.
std::string objection(const Queue& queue, const JobRequest& request) {
  const int spares = request.where.spares;
  const int nodes = request.spec.nodes + spares;
  const std::string spec = request.spec.text + (spares > 0 ? " with " + count_of(spares, "spare") : "");
  const auto in_words = [](int minutes) { return format_duration(std::int64_t{minutes} * 60); };
  const std::string time = fmt::format("{} asks for {}", request.origin_of("time"), in_words(request.asks.minutes));
  if (nodes < queue.min_nodes)
    return fmt::format("at least {}, and SPEC {} has {}", count_of(queue.min_nodes, "node"), spec, nodes);
  if (queue.max_nodes > 0 && nodes > queue.max_nodes)
    return fmt::format("at most {}, and SPEC {} has {}", count_of(queue.max_nodes, "node"), spec, nodes);
  if (minutes_in(queue, request) < queue.min_minutes)
    return fmt::format("at least {}, and {}", in_words(queue.min_minutes), time);
  for (const auto& limit : queue.time_limits) {
    if (nodes <= limit.max_nodes && request.asks.minutes > limit.max_minutes)
      return fmt::format("at most {} on up to {}, and {}", in_words(limit.max_minutes),
                         count_of(limit.max_nodes, "node"), time);
  }
  if (queue.max_minutes > 0 && minutes_in(queue, request) > queue.max_minutes)
    return fmt::format("at most {}, and {}", in_words(queue.max_minutes), time);
  return "";
}

Queue queue_that_fits(const Target& target, const Layout& layout, Words& warnings) {
  const JobRequest& request = target.request;
  Queue queue = choose_queue(target, layout);
  const bool is_open = queue.name.empty() && !target.machine.queues.empty();
  const std::string why = objection(queue, request);
  if (why.empty() && !is_open) return queue;
  Words others;
  for (const auto& other : target.machine.queues) {
    const bool is_special = (other.name == target.machine.rules.shared_queue && other.max_nodes <= 1) ||
                            other.name == target.machine.rules.interactive_queue;
    const bool has_other_nodes =
        other.is_undescribed || (!other.node_type.empty() && other.node_type != target.type.name);
    if (is_special || has_other_nodes || !objection(other, request).empty()) continue;
    // A profile that names no default lists its queues in order of preference.
    if (is_open) return request.asks.qos.empty() ? other : Queue{other.name, other.partition, request.asks.qos};
    if (others.size() < 4) others.push_back(other.name);
  }
  if (is_open) {
    throw Error(fmt::format("no queue of {} takes SPEC {} for that time", target.machine.name, request.spec.text),
                "launch platform show lists their limits; --queue names any other");
  }
  if (target.leaves_queue_open && !others.empty()) {
    warnings.push_back(fmt::format("partition {} takes {}; unless the site picks another, use --queue {}", queue.name,
                                   why, join(others, " or ")));
    return queue;
  }
  throw Error(fmt::format("queue {} takes {}", queue.name, why),
              others.empty() ? "no queue that we know of takes that; launch platform show lists their limits"
                             : "use --queue " + join(others, " or "));
}

/// Each is asked for as a full node of the job, since it may take the place of any.
void add_spares(Resources& resources, int spares) {
  if (spares == 0) return;
  resources.nodes += spares;
  resources.total_ranks = resources.nodes * resources.ranks_per_node;
}

/// What the request gets that the user neither asked for nor has a wish of their own about.
Extras extras_of(const Target& target, const Resources& resources) {
  const JobRequest& request = target.request;
  Extras extras;
  const bool asks_for_memory = request.asks.memory_mib + request.asks.memory_per_cpu_mib > 0;
  if (!asks_for_memory && target.machine.rules.schedules_memory == true &&
      (resources.whole_nodes || resources.memory_mib > 0))
    extras.insert(Extra::memory);
  if (resources.whole_nodes) extras.insert(Extra::exclusive);
  if (resources.whole_nodes && resources.cpus_per_rank > 0 && request.shape.cores_per_rank == 0)
    extras.insert(Extra::cpus);
  if (request.asks.minutes == 0 && request.retry.checkpoint.signal.empty() && request.retry.until.empty())
    extras.insert(Extra::time);
  std::erase_if(extras, [&](Extra extra) { return request.asks.left_out.contains(extra); });
  return extras;
}

}  // namespace

std::string job_name_of(const JobRequest& request) {
  if (!request.asks.job_name.empty()) return request.asks.job_name;
  std::string program = request.traits.name_source;
  if (program.empty()) program = request.program.at(is_module(request.program) ? 1 : 0);
  std::string name = program.substr(program.rfind('/') + 1, 64);
  for (char& c : name) c = is_variable_name(std::string("_") + c) || c == '.' || c == '-' ? c : '_';
  return is_variable_name(name.substr(0, 1)) ? name : "job" + name;
}

Submission submission_for(const Target& target, const Layout& layout, Words& warnings) {
  const JobRequest& request = target.request;
  const SiteRules& rules = target.machine.rules;
  Submission submission{
      .name = job_name_of(request),
      .account = request.asks.account,
      .constraint = request.asks.constraint.empty() ? target.type.constraint : request.asks.constraint,
      .cluster = request.asks.cluster,
      .reservation = request.asks.reservation,
      .mail = request.asks.mail,
      .queue = queue_that_fits(target, layout, warnings),
      .resources = layout.resources,
      .extras = extras_of(target, layout.resources),
      .wishes = target.wishes,
      .rules = rules,
      .extra_args = request.asks.scheduler_args,
      .interactive = request.where.interactive,
      .array = request.asks.array,

      .requeue = request.retry.runs_again(),
      .excluded = request.where.excluded};
  add_spares(submission.resources, request.where.spares);
  if (request.asks.minutes > 0 || !request.asks.left_out.contains(Extra::time))
    submission.minutes = minutes_in(submission.queue, request);
  for (const auto& [variable, unless, args] : rules.conditional_args) {
    const bool is_dealt_with =
        !unless.empty() && contains("\n" + join(request.asks.scheduler_args, "\n"), "\n" + unless);
    if (!value_of(target.site.environment, variable).empty() && !is_dealt_with)
      append(submission.rules.submit_args, args);
  }
  if (target.leaves_queue_open) submission.queue = {.qos = request.asks.qos};

  if (submission.account.empty() && rules.needs_account) {
    const Error missing(fmt::format("{} needs an account to charge, and none is set", target.machine.name),
                        "give --account NAME, set ACCOUNT, or put account = \"NAME\" in ~/.config/launch/config.toml");
    if (!request.output.dry_run) throw Error(missing);
    warnings.push_back(fmt::format("{}; {}", missing.what(), missing.way_out()));
    submission.account = "YOUR_ACCOUNT";
  }
  return submission;
}

std::string describe(const Submission& submission, const Target& target) {
  const Resources& resources = submission.resources;
  Words each = {count_of(resources.ranks_per_node, "rank")};
  if (!resources.whole_nodes && resources.cpus_per_rank > 0)
    each.push_back(count_of(
        std::int64_t{resources.ranks_per_node} * std::max(1, resources.cpus_per_rank / target.type.threads_per_core),
        "core"));
  if (resources.gpus_per_node > 0) each.push_back(count_of(resources.gpus_per_node, "GPU"));
  if (resources.memory_mib > 0) each.push_back(fmt::format("{} MiB", resources.memory_mib));

  // Sites bill part of a node by the resource of which it has most.
  double share = 1;
  const Node& node = target.type.node;
  if (!resources.whole_nodes && target.type.knowledge != Knowledge::guessed) {
    const auto part = [](std::int64_t used, std::int64_t all) {
      return all > 0 ? static_cast<double>(used) / static_cast<double>(all) : 0;
    };
    share = std::min(
        1.0, std::max({part(std::int64_t{resources.ranks_per_node} * resources.cpus_per_rank, resources.node_cpus),
                       part(resources.gpus_per_node, size_of(node.gpus) + target.type.other_gpus),
                       part(resources.memory_mib, memory_mib_of(node))}));
  }
  const int tasks = std::max(1, submission.array.count());
  const int attempts = std::max(1, target.request.retry.attempts);
  const double node_hours = share * resources.nodes * submission.minutes / 60 * tasks * attempts;
  const std::string cost = node_hours < 100 ? fmt::format(": at most {:.3g} node-hours", node_hours)
                                            : fmt::format(": at most {:.0f} node-hours", node_hours);
  const int spares = target.request.where.spares;
  return fmt::format("{}{} ({}{}{}){}{}{}{}", tasks > 1 ? fmt::format("{} tasks, each ", tasks) : "",
                     count_of(resources.nodes, resources.whole_nodes ? "whole node" : "shared node"), join(each, ", "),
                     resources.nodes > 1 ? " each" : "", spares > 0 ? fmt::format("; {} of them spare", spares) : "",
                     submission.minutes > 0 ? " for " + format_duration(std::int64_t{submission.minutes} * 60) : "",
                     submission.queue.name.empty() ? "" : " in " + submission.queue.name,
                     attempts > 1 ? fmt::format(", up to {} times", attempts) : "", submission.minutes > 0 ? cost : "");
}

}  // namespace launch
