#include "work/tune/tuning_job.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/units.hpp"
#include "model/grid.hpp"
#include "model/tokens.hpp"

namespace launch {
namespace {

constexpr int spare_minutes = 2;  ///< For the set-up, and to end the last trial.

}  // namespace

Words thread_warnings(const JobRequest& request, const Environment& environment) {
  const std::string threads = users_thread_count(job_environment(request, environment));
  if (threads.empty() || contains(threads, "%%")) return {};
  return {fmt::format("OMP_NUM_THREADS is {}, so every candidate gets that many threads; unset it to tune them too",
                      threads)};
}

Words check_tunable(const JobRequest& request, const TuneRequest& tune, const Environment& environment) {
  if (request.around.runtime == no_runtime().traits.name) {
    throw Error(request.origin_of("runtime") + " cannot be used with launch tune", "name a program that runs as ranks");
  }
  Words names;
  for (const auto& text : tune.grid) {
    const std::string name = Axis(text).name();
    if (contains(names, name))
      throw Error(fmt::format("{}: the name {} is given twice", request.origin_of("grid"), name),
                  "put all its values in one list");
    names.push_back(name);
    // A value that cannot be quoted where its token stands is refused now, and not in the job.
    for (const auto& value : Axis(text).sample_values()) request_for(request, {.values = {{name, value}}});
    const JobRequest filled = request_for(request, {.values = {{name, "0"}}});
    const auto words_of = [](const JobRequest& one) {
      const JobRequest::Around& around = one.around;
      return std::tie(one.program, around.env, around.wrapper, around.legate_args, around.container.image,
                      around.container.mounts);
    };
    if (words_of(filled) == words_of(request))
      throw Error(fmt::format("{}: no argument has {}, so its values would make no difference",
                              request.origin_of("grid"), token_for(name)),
                  "put that in the program's arguments, or in an --env");
  }
  Words warnings = thread_warnings(request, environment);
  if (const int limit = 60 * request.asks.minutes; request.was_typed("time") && tune.budget_seconds > limit)
    warnings.push_back(fmt::format("--time ends the job after {}, before its --budget of {} is spent",
                                   format_duration(limit), format_duration(tune.budget_seconds)));
  return warnings;
}

JobRequest tuning_request(const Target& usual, const TuneRequest& tune, const Words& trials_arguments) {
  const JobRequest& own = usual.request;
  JobRequest request{
      .spec = own.spec,
      .program = own.program,
      .work = tune_word,
      .traits = {.own_words = trials_arguments, .starts_steps = true, .input = InputUse::repeated},
      .where = own.where,
      .asks = own.asks,
      .shape = {.gpu = own.shape.gpus_per_rank ? std::optional(own.shape.gpus_per_rank > 0) : own.shape.gpu},
      .around = {.setup = own.around.setup,
                 .input = own.around.input,
                 .runtime = std::string(no_runtime().traits.name),
                 .withheld_variables = own.around.withheld_variables},
      .output = own.output,
      .origins = own.origins};
  Words counts;
  for (const int nodes : tune.nodes) counts.push_back(std::to_string(nodes));
  request.spec.text = fmt::format("{} {}", tune_word, join(counts, ","));
  request.origins.erase("gpus-per-rank");
  request.where.spares = 0;
  // Inside an allocation, each trial leaves them out.
  if (!usual.submits()) request.where.excluded.clear();
  request.asks.idle_seconds = 0;
  request.output.label = request.output.measures = false;
  if (!own.was_typed("time")) {
    request.asks.minutes = usual.submits() ? (tune.budget_seconds + 59) / 60 + spare_minutes : 0;
    request.origins["time"] = {Source::flag, fmt::format("--budget, with {} minutes to spare,", spare_minutes)};
  }
  return request;
}

JobRequest trials_request(JobRequest request) {
  request.where.new_job = request.where.interactive = false;
  request.asks = {.queue = request.asks.queue,
                  .constraint = request.asks.constraint,
                  .gpu_type = request.asks.gpu_type,
                  .idle_seconds = request.asks.idle_seconds};
  request.retry = {};
  request.where.spares = 0;
  request.where.node_checks.clear();
  request.around.setup.clear();
  request.around.input.clear();
  request.output.label = request.output.measures = request.output.no_wait = false;
  return request;
}

std::string node_type_key(const Target& target) {
  if (!target.site.machine.node_types.empty()) return target.type.name;
  if (target.is_here()) {
    const Node& node = target.site.node.value();
    return count_of(size_of(node.cores), "core") +
           (node.gpus.empty() ? "" : ", " + count_of(size_of(node.gpus), "GPU"));
  }
  if (target.place.scheduler() == nullptr) return target.place.hosts().front().name;
  const auto& allocation = target.site.allocation;
  const JobRequest::Asks& asks = target.request.asks;
  Words traits = {allocation                  ? allocation->partition
                  : target.type.queue.empty() ? asks.queue
                                              : target.type.queue,
                  asks.constraint, asks.gpu_type};
  std::erase(traits, "");
  return traits.empty() ? "default" : join(traits, ", ");
}

int tuned_cpus(const Target& target) {
  return target.site.allocation ? allocated_cpus(*target.site.allocation, target.request.spec) : 0;
}

bool has_like_cpus(const Target& target, const Tuning& tuning) {
  const int cpus = tuning.key.cpus;
  const int own =
      target.site.allocation ? tuned_cpus(target) : size_of(target.type.node.cores) * target.type.threads_per_core;
  if (own == 0) return true;
  // A site may withhold a few of each node's.
  if (cpus > 0) return 8 * std::abs(own - cpus) <= own;
  // An allocation does not say how large its nodes are, but whole ones had room for every candidate.
  return !target.site.allocation || std::all_of(tuning.candidates.begin(), tuning.candidates.end(),
                                                [&](const Candidate& one) { return one.ranks <= own; });
}

}  // namespace launch
