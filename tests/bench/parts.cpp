// Times the planner, the folding of check reports and the judging of a step by themselves. Prints JSON, for bench.py.
#include <fmt/core.h>

#include <algorithm>

#include "launch/inspect/check.hpp"
#include "launch/plan/planner.hpp"
#include "launch/record/reports.hpp"
#include "launch/sys/host.hpp"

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
    if (tally.judge(0, std::nullopt).status != 0) std::abort();
  });
}

}  // namespace
}  // namespace launch

int main(int argc, char** argv) {
  if (argc > 1) {
    fmt::print("{}\n", std::string_view(argv[1]) == "judge" ? launch::judge_ms() : launch::fold_ms());
  } else {
    fmt::print("[{}, {}]\n", launch::plan_ms(4), launch::plan_ms(40));
  }
}
