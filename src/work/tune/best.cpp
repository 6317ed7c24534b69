#include "work/tune/best.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/units.hpp"
#include "model/program_word.hpp"
#include "model/snapshot_paths.hpp"
#include "settings/settings.hpp"
#include "site/site.hpp"
#include "sys/files.hpp"
#include "sys/host.hpp"
#include "sys/log.hpp"
#include "work/tune/ranking.hpp"
#include "work/tune/tuning_job.hpp"
#include "work/tune/tuning_store.hpp"

namespace launch {
namespace {

std::string age_text(std::int64_t seconds) {
  constexpr std::int64_t day = std::int64_t{24} * 3600;
  return seconds < 2 * day ? format_duration(std::max<std::int64_t>(0, seconds)) : count_of(seconds / day, "day");
}

std::string place_text(const TuningKey& key) {
  return fmt::format("{} ({}{})", key.platform, key.node_type,
                     key.cpus > 0 ? ", with " + count_of(key.cpus, "CPU") + " of each node" : "");
}

Tuning stored_result(const Target& target, const Request& request, const std::string& spec) {
  const TuningKey key = tuning_key(target, request.job);
  Words warnings;
  std::vector<Tuning> all = TuningStore(request.environment).all(warnings);
  log::warnings(warnings);
  std::string elsewhere;
  for (auto& tuning : all) {
    const TuningKey& own = tuning.key;
    if (own.program != key.program) continue;
    if (own.platform == key.platform && own.node_type == key.node_type && has_like_cpus(target, tuning) &&
        rank_candidates(tuning).fastest)
      return std::move(tuning);
    if (elsewhere.empty()) elsewhere = "; there is one for " + place_text(own);
  }
  throw Error(fmt::format("SPEC {}: there is no tuning result for {} on {}{}", spec, in_quotes(key.program),
                          place_text(key), elsewhere),
              fmt::format("tune it first, with a short input: launch tune {} {}", request.job.spec.nodes,
                          shell_words(request.job.program)));
}

/// The pick for the node count that is nearest by ratio.
int nearest_pick(const Tuning& tuning, int nodes) {
  const std::vector<Scaling> rows = rank_candidates(tuning).scaling;
  const auto distance = [&](const Scaling& row) {
    return std::abs(std::log(1.0 * tuning.candidates[row.candidate].nodes / nodes));
  };
  return std::min_element(rows.rbegin(), rows.rend(),
                          [&](const auto& a, const auto& b) { return distance(a) < distance(b); })
      ->candidate;
}

/// Adds those of a result's options that the user has not typed, and returns their words.
Words add_options(const Words& stored, std::vector<SettingText>& flags) {
  std::vector<Option> options;
  for (const auto& setting : all_settings()) options.push_back(setting.option);
  Words added;
  for (SettingText text : parse_words(options, stored).options) {
    const auto is_namesake = [&](const SettingText& flag) { return flag.name == text.name; };
    if (std::any_of(flags.begin(), flags.end(), is_namesake)) continue;
    text.origin = fmt::format("--{} of the tuning result", text.name);
    append(added, flag_words(text));
    flags.push_back(std::move(text));
  }
  return added;
}

}  // namespace

TuningKey tuning_key(const Target& target, const JobRequest& typed) {
  const Words& program = typed.program;
  const auto is_on_path = [&](const std::string& word) { return !sys::on_path(word, target.site.environment).empty(); };
  std::string word =
      program_word(program, [&](const std::string& one) { return sys::is_regular_file(one) || is_on_path(one); });
  const bool is_command = !contains(word, "/") && word == program[0] && !is_python(program) && is_on_path(word);
  if (!is_command && sys::is_regular_file(word)) {
    word = live_path(sys::real_path(word));
  } else if (contains(word, "/") && !contains(word, " ")) {
    word = live_path(sys::absolute_path(word));  // The set-up may build it.
  }
  if (const std::string& image = typed.around.container.image; !image.empty())
    word += " in " + (sys::exists(image) ? sys::real_path(image) : image);
  return {word, target.machine.name, node_type_key(target), tuned_cpus(target)};
}

Invocation with_best(Invocation invocation) {
  const std::string typed = invocation.spec;
  const auto [nodes, ranks] = split_once(typed, ':');
  if (lower_case(trim(ranks)) != "best") return invocation;

  invocation.spec = nodes;
  const Request request = make_request(invocation);
  if (request.job.spec.node_divisor > 1) {
    throw Error(fmt::format("SPEC {}: a tuning result is for whole nodes", typed),
                "give whole nodes, or a number of ranks");
  }
  if (invocation.program.empty()) {
    throw Error(fmt::format("SPEC {} depends on the program, and none follows it", typed),
                "name the program that was tuned");
  }
  const Site site = gather_site(request.job, request.machine, request.environment, Purpose::plan);
  const Tuning tuning = stored_result(choose_target(request.job, site), request, typed);
  const int pick = nearest_pick(tuning, request.job.spec.nodes);
  const Candidate& candidate = tuning.candidates[pick];

  invocation.spec = fmt::format("{}:{}", trim(nodes), candidate.ranks);
  Words shown = {invocation.spec};
  append(shown, add_options(placement_options(tuning, pick), invocation.flags));
  invocation.notes.push_back(fmt::format("{} is {}, tuned {} ago on {} with: {}", typed, join(shown, " "),
                                         age_text(sys::now_seconds() - tuning.began_microseconds / 1'000'000),
                                         count_of(candidate.nodes, "node"), shell_words(tuning.program)));
  if (tuning.end != TuningEnd::settled) {
    invocation.notes.emplace_back(
        "that search ended before its answer was clear; launch tune with a larger --budget may find better");
  }
  return invocation;
}

}  // namespace launch
