#include "work/series/series.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/command.hpp"
#include "base/limits.hpp"
#include "base/units.hpp"
#include "work/kind.hpp"
#include "work/series/series_history.hpp"

namespace launch {
namespace {

void check_run_count(std::int64_t runs) {
  if (runs <= limits::runs) return;
  throw Error(fmt::format("that makes more than {} runs in one job", limits::runs),
              "use fewer values or iterations, or --array");
}

/// Other tools read 1-8 as a range. Among others of its kind it is meant as one value, as in a sweep over lists of
/// CPUs.
void check_dashes(const Words& sweep, JobRequest& job) {
  const auto looks_like_range = [](const std::string& value) {
    const auto [first, last] = split_once(value, '-');
    return decimal(first) && decimal(last) && decimal(first) < decimal(last);
  };
  const auto range = std::find_if(sweep.begin(), sweep.end(), looks_like_range);
  if (range == sweep.end()) return;
  const std::string fact = fmt::format("{}: {} is one value, and not a range", job.origin_of("sweep"), *range);
  const std::string way_out = fmt::format("--array {} runs each number", *range);
  const auto is_number = [](const std::string& other) { return decimal(other).has_value(); };
  if (sweep.size() == 1 || std::any_of(sweep.begin(), sweep.end(), is_number)) throw Error(fact, way_out);
  job.warnings.push_back(fact + "; " + way_out);
}

Words sweep_of(const Request& request) {
  const std::vector<SettingText>& flags = request.invocation.flags;
  if (std::count_if(flags.begin(), flags.end(), [](const SettingText& flag) { return flag.name == "sweep"; }) > 1) {
    throw Error("--sweep is given twice", "put all the values in one list; --grid gives combinations");
  }
  return request.given.contains("sweep") ? parse_sweep(request.value("sweep")) : Words{};
}

int parse_iterations(const std::string& text) { return parse_count(text, 1, limits::runs); }

/// The arguments of each iteration.
std::vector<Words> iterations_of(const Request& request) {
  std::vector<Words> groups = split_shell_groups(request.value("extra-args"));
  int iterations = std::max(1, size_of(groups));
  if (request.given.contains("iterations")) iterations = parse_iterations(request.value("iterations"));
  if (size_of(groups) > iterations) {
    throw Error(fmt::format("{} has {} of arguments, but {} asks for {}", request.job.origin_of("extra-args"),
                            count_of(size_of(groups), "group"), request.job.origin_of("iterations"),
                            count_of(iterations, "run")),
                "leave the number of iterations unset, to run each group once");
  }
  groups.resize(iterations);
  return groups;
}

std::vector<Setting> series_settings() {
  return {
      {"workflow", {"sweep", "LIST", "One step for each %%VALUE%%: 8,64 or 32..4096"}, "", "", only_check<parse_sweep>},
      {"workflow",
       {"iterations", "N", "Run the program this many times in one job"},
       "ITERATIONS",
       "1, or one per group",
       only_check<parse_iterations>},
      {"workflow",
       {"extra-args", "GROUPS", "Arguments for each iteration, joined by ;"},
       "EXTRA_ARGS",
       "",
       only_check<split_shell_groups>},
      {"workflow",
       {"keep-going", "", "Go on with the next step after a failure"},
       "",
       "off",
       only_check<parse_switch>}};
}

std::string series_asked_by(const Request& request) {
  return origin_of_first(request, {"sweep", "iterations", "extra-args"});
}

class Series : public Work {
 public:
  using Work::Work;

 protected:
  void shape(JobRequest& job) const override { add_series(request(), job); }
};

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

void add_series(const Request& request, JobRequest& job) {
  const Words sweep = sweep_of(request);
  check_dashes(sweep, job);
  const Words values = sweep.empty() ? Words{""} : sweep;
  const std::vector<Words> iterations = iterations_of(request);
  from_origin(job.origin_of(sweep.empty() ? "extra-args" : "sweep"),
              [&] { check_run_count(std::int64_t{size_of(values)} * size_of(iterations)); });

  job.runs.clear();
  for (const auto& value : values) {
    for (const Words& arguments : iterations) job.runs.push_back({value, arguments});
  }
  job.keep_going = parse_switch(request.value("keep-going", "off"));
  if (!sweep.empty()) job.traits.tokens.emplace_back("VALUE");
}

const Kind& series_kind() {
  static const Kind kind{.name = "series",
                         .asked_by = series_asked_by,
                         .build = build_work<Series>,
                         .settings = series_settings,
                         .history = &series_history()};
  return kind;
}

}  // namespace launch
