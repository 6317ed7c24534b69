#include "work/tune/tune_words.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/limits.hpp"
#include "base/units.hpp"
#include "compose/token_check.hpp"
#include "model/grid.hpp"
#include "model/tokens.hpp"
#include "runs/launching.hpp"
#include "settings/settings.hpp"
#include "usage/metric.hpp"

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
void refuse_misplaced_tokens(const Request& request, const Words& grid) {
  for (const auto& [name, texts] : request.given) {
    if (contains(Words{"grid", "metric", "env", "wrapper", "legate-arg", "image", "mount"}, name)) continue;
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

int budget_seconds(const Request& request) {
  if (const std::string* budget = request.invocation.verb_flag("budget")) {
    return from_origin("--budget", [&] { return parse_seconds(*budget); });
  }
  // The last tenth of a time limit is for the set-up.
  return request.job.was_typed("time") ? request.job.asks.minutes * 54 : default_budget_seconds;
}

}  // namespace

const std::vector<Option>& tune_options() {
  static const std::vector<Option> options = {{"budget", "TIME", "The most that all trials may take (20m)"},
                                              {"ranks", "LIST", "Try only these ranks for each node, as in 4,8,numa"}};
  return options;
}

TuneRequest read_tune(const Request& request) {
  const Invocation& invocation = request.invocation;
  if (invocation.verb_words.empty()) throw Error("launch tune needs NODES and a program", tune_form);
  TuneRequest tune{.nodes = node_counts(invocation.verb_words[0]),
                   .metric = request.job.output.metric,
                   .maximize = request.job.output.maximize};
  if (invocation.program.empty()) throw Error("no program follows NODES " + invocation.verb_words[0], tune_form);
  if (const std::string* ranks = invocation.verb_flag("ranks")) tune.ranks = rank_words(*ranks);
  if (tune.maximize && tune.metric.empty()) {
    throw Error("--maximize would look for the slowest way, since the figure is the time",
                "give --metric with a pattern for a rate that the program prints");
  }
  for (const auto& axis : request.list("grid")) tune.grid.push_back(Axis(axis).text());
  refuse_misplaced_tokens(request, tune.grid);
  tune.budget_seconds = budget_seconds(request);
  return tune;
}

JobRequest tuned_job(const Request& request, const TuneRequest& tune) {
  JobRequest job = request.job;
  job.output.logs = {};
  for (const auto& axis : tune.grid) job.traits.tokens.push_back(Axis(axis).name());
  return with_checked_tokens(std::move(job));
}

Words given_placement(const Request& request) {
  Words words;
  for (const char* name : {"cores-per-rank", "gpus-per-rank", "gpu", "gpu-visibility", "openmp", "reserved-cores",
                           "pin-threads", "threads-per-core", "strict-memory", "oversubscribe", "distribution"}) {
    if (request.job.was_asked(name)) append(words, flag_words(request.given.at(name).back()));
  }
  return words;
}

Recipe tune_recipe(const Request& request) {
  const Invocation& invocation = request.invocation;
  Recipe recipe = recipe_of(request);
  recipe.spec = tune_word;
  recipe.program = invocation.verb_words;
  for (const Option& option : tune_options()) {
    const std::string* value = invocation.verb_flag(option.name);
    if (value != nullptr) append(recipe.program, {fmt::format("--{}", option.name), *value});
  }
  // Among the settings they would be a part of the command that is recommended.
  std::erase_if(recipe.settings,
                [](const SettingText& text) { return text.name == "metric" || text.name == "maximize"; });
  const JobRequest::Output& output = request.job.output;
  if (!output.metric.empty()) append(recipe.program, {"--metric", output.metric});
  if (output.maximize) recipe.program.emplace_back("--maximize");
  recipe.program.emplace_back("--");
  append(recipe.program, invocation.program);
  return recipe;
}

Invocation tune_invocation(const Recipe& recipe) {
  const Words& words = recipe.program;
  std::vector<Option> options = tune_options();
  options.insert(options.end(), {find_setting("metric")->option, find_setting("maximize")->option});
  const ParsedWords parsed = parse_words(options, {words.begin() + 1, words.end()});
  Invocation invocation{.verb = tune_word, .verb_words = {words.front()}, .program = parsed.program()};
  for (const SettingText& flag : parsed.options) {
    (find_setting(flag.name) != nullptr ? invocation.flags : invocation.verb_flags).push_back(flag);
  }
  return invocation;
}

}  // namespace launch
