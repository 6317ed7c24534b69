#include "adapters/runtime/runs.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "model/tokens.hpp"

namespace launch {
namespace {

void check_run_count(std::int64_t runs) {
  if (runs <= limits::runs) return;
  throw Error(fmt::format("that makes more than {} runs in one job", limits::runs),
              "use fewer values or iterations, or --array");
}

}  // namespace

Words parse_sweep(std::string_view text) {
  check_run_count(std::count(text.begin(), text.end(), ',') + 1);
  Words values;
  for (const auto& field : split(text, ',')) {
    const std::string_view item = trim(field);
    if (item.empty()) throw Error(fmt::format("{} has an empty value", in_quotes(text)), "write a list like 8,64,512");
    const auto dots = item.find("..");
    // A path such as ../data is a value, not a range.
    if (dots == std::string_view::npos || contains(item, "/")) {
      values.emplace_back(item);
      continue;
    }
    const auto low = decimal(trim(item.substr(0, dots)));
    const auto high = decimal(trim(item.substr(dots + 2)));
    if (!low || !high || *low < 1 || *low > *high) {
      throw Error(fmt::format("{} is not a doubling range", in_quotes(item)),
                  "write LOW..HIGH with 1 <= LOW <= HIGH, as in 32..4096");
    }
    for (auto value = *low;; value *= 2) {
      values.push_back(std::to_string(value));
      if (value > *high / 2) break;
    }
    check_run_count(size_of(values));
  }
  check_run_count(size_of(values));
  return values;
}

std::vector<Run> runs_of(const JobRequest& request) {
  const int groups = size_of(request.around.extra_args);
  const int iterations = request.around.iterations > 0 ? request.around.iterations : std::max(1, groups);
  if (groups > iterations) {
    throw Error(fmt::format("{} has {} of arguments, but {} asks for {}", request.origin_of("extra-args"),
                            count_of(groups, "group"), request.origin_of("iterations"), count_of(iterations, "run")),
                "leave the number of iterations unset, to run each group once");
  }
  const Words values = request.around.sweep.empty() ? Words{""} : request.around.sweep;
  from_origin(request.origin_of(request.around.sweep.empty() ? "extra-args" : "sweep"),
              [&] { check_run_count(std::int64_t{size_of(values)} * iterations); });
  std::vector<Run> runs;
  for (const auto& value : values) {
    for (int i = 0; i < iterations; ++i) runs.push_back({value, i < groups ? request.around.extra_args[i] : Words{}});
  }
  return runs;
}

Words with_value(Words words, const std::string& value) {
  if (value.empty()) return words;
  return command_with_values(std::move(words), {{"VALUE", value}});
}

Words valgrind_words(const Words& suppressions, const Words& extra) {
  Words words = {"valgrind", "--fair-sched=try", "--track-origins=yes", "--leak-check=yes"};
  for (const auto& file : suppressions) words.push_back("--suppressions=" + file);
  append(words, extra);
  return words;
}

}  // namespace launch
