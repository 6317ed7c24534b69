#pragma once

#include <fmt/core.h>

#include "model/run_shape.hpp"
#include "usage/measures.hpp"

namespace launch {

constexpr double sample_seconds = 7200;

inline Series steady(double value) { return {sample_seconds / 40, std::vector<double>(40, value)}; }

/// A healthy run of two hours, on two whole nodes of 64 cores and 256 GiB, for tests to spoil.
struct SampleRun {
  RunShape shape{.takes_advice = true,
                 .nodes = 2,
                 .ranks_per_node = 4,
                 .ranks = 8,
                 .most_nodes = 100,
                 .node_cores = 64,
                 .node_memory_mib = 256 << 10,
                 .can_ask_memory = true};
  StepUse use;

  SampleRun() {
    for (int rank = 0; rank < shape.ranks; ++rank) {
      use.ranks[rank] = {.rank = rank,
                         .host = fmt::format("n{}", 1 + rank / 4),
                         .seconds = sample_seconds,
                         .has_ended = true,
                         .cores = 16,
                         .cpus = 16,
                         .node_cpus = 64,
                         .limit_mib = 256 << 10,
                         .domain_mib = 64 << 10,
                         .threads = 16,
                         .busy_cpus = 16,
                         .remote_share = 0,
                         .forced_share = 0,
                         .lopsided_share = 0};
    }
    work(15.5).hold(8 << 10);
  }

  template <typename Value, typename Given>
  SampleRun& each(Value RankUse::*field, Given value) {
    for (auto& [number, rank] : use.ranks) rank.*field = value;
    return *this;
  }

  /// For the ranks from `first` on.
  SampleRun& work(double busy, double waiting = 0, int first = 0) {
    for (auto& [number, rank] : use.ranks) {
      if (number < first) continue;
      rank.cpu = steady(busy);
      rank.wait = steady(waiting);
      rank.cpu_seconds = busy * sample_seconds;
    }
    return *this;
  }

  SampleRun& hold(double mib) {
    return each(&RankUse::memory, steady(mib)).each(&RankUse::memory_mib, mib).each(&RankUse::most_memory_mib, mib);
  }

  /// The same GPUs on each node.
  SampleRun& gpus(const std::vector<double>& busy) {
    for (const int reader : {0, 4}) {
      for (int i = 0; i < size_of(busy); ++i)
        use.gpus[{reader, i}] = {reader, i,  std::to_string(i), sample_seconds, 900,
                                 40960,  70, steady(busy[i]),   steady(900)};
    }
    return each(&RankUse::gpus, std::max(1, size_of(busy) / 4));
  }

  SampleRun& share(int memory_mib) {
    shape.is_shared = shape.can_share = shape.asks_memory = true;
    shape.memory_mib = memory_mib;
    return *this;
  }

  template <typename Value>
  SampleRun& with(Value RunShape::*field, Value value) {
    shape.*field = value;
    return *this;
  }
};

}  // namespace launch
