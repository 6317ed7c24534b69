// Times the planner, the folding of check reports and the judging of a step by themselves. Prints JSON, for bench.py.
// With "usage", prints the measurements of a simulated run instead.
#include <fmt/core.h>

#include <algorithm>

#include "plan/planner.hpp"
#include "record/judge.hpp"
#include "record/reports.hpp"
#include "sys/host.hpp"
#include "usage/measures.hpp"
#include "work/probe/check.hpp"

namespace launch {
namespace {

template <typename Work>
double median_ms(int times, Work work) {
  std::vector<double> taken;
  for (int i = 0; i < times; ++i) {
    const double began = sys::steady_seconds();
    work();
    taken.push_back(1000 * (sys::steady_seconds() - began));
  }
  std::sort(taken.begin(), taken.end());
  return taken[taken.size() / 2];
}

/// A rank on each core of `packages` Grace-like modules: 72 cores, a GPU and a NIC each.
double plan_ms(int packages) {
  Node node = estimated_node(packages, 72 * packages, 1, packages, 1000);
  for (int i = 0; i < packages; ++i) {
    node.gpus[i].near = IdSet::parse(fmt::format("{}-{}", 72 * i, 72 * i + 71));
    node.nics.push_back({.name = fmt::format("cxi{}", i), .near = node.gpus[i].near});
  }
  return median_ms(51, [&] { make_plan(node, {.ranks = 72 * packages}); });
}

double fold_ms() {
  std::string output;
  for (int rank = 0; rank < 72000; ++rank) {
    const std::string holdings = fmt::format("{}-{} prefer:{} ROCR_VISIBLE_DEVICES={} GASNET_OFI_DEVICE=cxi{}",
                                             rank % 8 * 8 + 1, rank % 8 * 8 + 7, rank % 8 / 2, rank % 8, rank % 8 / 2);
    output += fmt::format("launch-report-1 {0} {1} frontier{2:05} {3} {3} .\n", rank, rank % 8, rank / 8, holdings);
  }
  return median_ms(5, [&] {
    ReportFolder folder({.ranks = 72000, .ranks_per_node = 8});
    for (std::size_t at = 0; at < output.size(); at += 65536) folder.add(std::string_view(output).substr(at, 65536));
    if (!folder.finish().problems.empty()) std::abort();
  });
}

double judge_ms() {
  Words nodes(9000);
  for (int rank = 0; rank < 72000; ++rank)
    nodes[rank / 8] +=
        "\n" + report_line({.rank = rank, .size = 72000, .host = fmt::format("frontier{:05}", rank / 8)});
  return median_ms(5, [&] {
    Tally tally(72000, false);
    for (const auto& lines : nodes) tally.add(lines);
    if (judge_step(tally, {}).status != 0) std::abort();
  });
}

/// 72,000 ranks and as many GPUs, over 24 hours.
void print_usage() {
  constexpr double day = 86400;
  const auto series = [&](double top) {
    SeriesRecorder recorder;
    for (int hour = 0; hour < 24; ++hour) recorder.add(3600 * hour, 3600 * (hour + 1), top * (1 - hour % 3 / 20.0));
    return recorder.series();
  };
  fmt::print("{} 0\n", usage_format);
  for (int rank = 0; rank < 72000; ++rank) {
    const double busy = 6 + rank % 97 / 100.0;
    RankUse use{rank,     fmt::format("frontier{:05}", rank / 8),
                day,      true,
                7,        14,
                112,      1,
                512000,   128000,
                0,        7,
                0,        busy * day,
                1234.56,  9,
                14,       true,
                41234567, 40268,
                40268,    0.01,
                0,        0};
    use.cpu = series(busy), use.wait = series(0.0123), use.memory = series(40268);
    fmt::print("{}{}", use_line(use),
               use_line(GpuUse{rank / 8 * 8, rank % 8, std::to_string(rank % 8), day, 60123, 65520, 412, series(0.97),
                               series(60123)}));
  }
}

}  // namespace
}  // namespace launch

int main(int argc, char** argv) {
  if (argc > 1 && std::string_view(argv[1]) == "usage") {
    launch::print_usage();
  } else if (argc > 1) {
    fmt::print("{}\n", std::string_view(argv[1]) == "judge" ? launch::judge_ms() : launch::fold_ms());
  } else {
    fmt::print("[{}, {}]\n", launch::plan_ms(4), launch::plan_ms(40));
  }
}
