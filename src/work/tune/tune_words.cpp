#include "work/tune/tune_words.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/limits.hpp"
#include "base/units.hpp"
#include "compose/token_check.hpp"
#include "work/farm/farm.hpp"
#include "work/farm/grid.hpp"
#include "work/tune/metric.hpp"

namespace launch {
namespace {

constexpr int default_budget_seconds = 20 * 60;
constexpr const char* tune_form = "write: launch tune NODES [OPTIONS] PROGRAM..., as in: launch tune 1,2,4 ./app";

/// The items of "1,2,4", "1 2 4" or "1-4".
Words list_items(const std::string& text) {
  const bool has_commas = contains(text, ",");
  const Axis axis("n=" + (has_commas ? text : join(split_on_space(text), ",")));
  if (axis.size() > limits::candidates) throw Error("", "");
  Words items;
  for (int i = 0; i < axis.size(); ++i) items.push_back(axis.value(i));
  return items;
}

std::vector<int> node_counts(const std::string& text) {
  std::set<int> counts;
  try {
    for (const auto& item : list_items(text)) counts.insert(parse_count(item, 1, limits::hosts));
  } catch (const Error&) {
    const bool names_ranks = contains(text, ":") || text.starts_with("-n ");
    throw Error(fmt::format("NODES is {}, and not a short list of whole numbers of nodes", in_quotes(text)),
                names_ranks ? "give the nodes alone, and the ranks to try on each with --ranks LIST" : tune_form);
  }
  return {counts.begin(), counts.end()};
}

Words rank_words(const std::string& text) {
  try {
    Words items = list_items(text);
    for (const auto& item : items) {
      if (parse_spec("1:" + item).per == RanksPer::slot) throw Error("", "");
    }
    return items;
  } catch (const Error&) {
    throw Error(fmt::format("--ranks: {} is not a short list of ranks for each node", in_quotes(text)),
                fmt::format("write one such as 4,8,numa: numbers up to {}, or gpu, numa, socket or core",
                            limits::ranks_per_node));
  }
}

/// The other settings are for the job around the trials, or are read before any value is known.
void refuse_misplaced_tokens(const Configuration& config, const Words& grid) {
  for (const auto& [name, texts] : config.given) {
    if (contains(Words{"grid", "env", "wrapper", "legate-arg", "image", "mount"}, name)) continue;
    for (const auto& axis : grid) {
      const std::string token = token_for(Axis(axis).name());
      for (const auto& text : texts) {
        if (contains(join(text.values, " "), token))
          throw Error(fmt::format("{} is the same for all candidates, so it cannot have {}", text.origin, token),
                      "put that in the program's arguments, or in --env, --wrapper or --image");
      }
    }
  }
}

}  // namespace

const std::vector<Option>& tune_options() {
  static const std::vector<Option> options = {
      {"budget", "TIME", "The most that all trials may take (20m)"},
      {"ranks", "LIST", "Try only these ranks for each node, as in 4,8,numa"},
      {"metric", "PATTERN", "Compare the number in the last match, not the time"},
      {"maximize", "", "A larger --metric is better"}};
  return options;
}

Words tune_words(const ParsedWords& parsed, const Words& words) {
  if (words.empty()) throw Error("launch tune needs NODES and a program", tune_form);
  node_counts(words[0]);
  if (words.size() < 2) throw Error("no program follows NODES " + words[0], tune_form);
  Words own = {words[0]};
  for (const auto& option : tune_options()) {
    const std::string flag = fmt::format("--{}", option.name);
    if (const std::string* value = parsed.find(option.name); value != nullptr && !option.value.empty()) {
      append(own, {flag, *value});
    } else if (parsed.has(option.name)) {
      own.push_back(flag);
    }
  }
  own.emplace_back("--");
  own.insert(own.end(), words.begin() + 1, words.end());
  return own;
}

Words tuned_program(const Words& words) {
  return parse_words(tune_options(), {words.begin() + 1, words.end()}).program();
}

TuneCommand configure_tuning(Invocation invocation) {
  const ParsedWords parsed = parse_words(tune_options(), {invocation.program.begin() + 1, invocation.program.end()});
  TuneRequest tune{.nodes = node_counts(invocation.program[0]), .maximize = parsed.has("maximize")};
  if (const std::string* ranks = parsed.find("ranks")) tune.ranks = rank_words(*ranks);
  if (const std::string* metric = parsed.find("metric")) {
    tune.metric = *metric;
    from_origin("--metric", [&] { return Metric(*metric); });
  }
  if (tune.maximize && tune.metric.empty())
    throw Error("--maximize would look for the slowest way, since the figure is the time",
                "give --metric with a pattern for a rate that the program prints");
  invocation.spec.clear();
  invocation.program = parsed.program();
  Configuration config = configure(invocation);
  tune.grid = std::exchange(config.request.tasks.grid, {});
  refuse_misplaced_tokens(config, tune.grid);
  config.request = with_checked_tokens(config.request, tune.grid);
  const std::string* budget = parsed.find("budget");
  // The rest of a time limit is for the set-up.
  tune.budget_seconds = budget != nullptr ? from_origin("--budget", [&] { return parse_seconds(*budget); })
                        : config.request.was_typed("time") ? config.request.asks.minutes * 54
                                                           : default_budget_seconds;
  return {std::move(config), std::move(tune)};
}

}  // namespace launch
