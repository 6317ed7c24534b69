#include "settings/parts.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "plan/gpu_mask.hpp"
#include "settings/options.hpp"
#include "settings/settings.hpp"

namespace launch {
namespace {

constexpr const char* parts_form = "write: launch together SPEC PROGRAM... : SPEC PROGRAM...";

JobRequest read_part(const JobRequest& job, const Words& words) {
  static const Words own = {"cores-per-rank", "gpus-per-rank",  "gpu",         "gpu-visibility",
                            "openmp",         "reserved-cores", "pin-threads", "strict-memory",
                            "oversubscribe",  "no-bind",        "env",         "threads-per-core"};
  if (!words.empty() && (words[0] == "-n" || words[0] == "-np" || words[0].starts_with("-n ")))
    throw Error("-n cannot stand for the SPEC of a part", "give NODES:RANKS");
  std::vector<Option> options;
  for (const auto& setting : all_settings()) options.push_back(setting.option);
  const ParsedWords parsed =
      parse_words(options, words, [](const Words& before, const std::string& /*word*/) { return !before.empty(); });
  if (parsed.positionals.size() != 1 || parsed.positionals[0].starts_with("-n "))
    throw Error("it has no SPEC of the form NODES:RANKS", parts_form);
  JobRequest part{
      .spec = parse_spec(parsed.positionals[0]), .program = parsed.rest, .shape = job.shape, .origins = job.origins};
  if (part.program.empty()) throw Error("no program follows SPEC " + part.spec.text, parts_form);
  for (const auto& option : parsed.options) {
    if (!contains(own, option.name))
      throw Error(option.origin + " is for the whole job", "put it before the first SPEC");
    from_origin(option.origin, [&] { find_setting(option.name)->apply(part, option.values[0]); });
    part.origins[option.name] = {Source::flag, option.origin};
  }
  for (const auto& name : gpu_mask_variables()) {
    if (part.around.env.contains(name))
      throw Error("--env: " + name + " would hide GPUs that the parts divide", "give --gpus-per-rank or --no-gpu");
  }
  return part;
}

}  // namespace

void read_parts(JobRequest& request, const Words& words) {
  std::vector<Words> groups(1);
  for (const auto& word : words) word == ":" ? void(groups.emplace_back()) : groups.back().push_back(word);
  if (groups.size() < 2) throw Error("launch together needs at least two parts, with a : between them", parts_form);
  const bool same_nodes = request.where.same_nodes;
  std::vector<JobRequest> parts;
  Spec all{.nodes = 0, .ranks = 0, .text = together_word};
  for (const auto& group : groups) {
    const std::string name = fmt::format("part {}", parts.size() + 1);
    const JobRequest& part = parts.emplace_back(from_origin(name, [&] { return read_part(request, group); }));
    const Spec& spec = part.spec;
    if (same_nodes && all.nodes > 0 && spec.nodes != all.nodes)
      throw Error(
          fmt::format("--same-nodes: {} has {}, and part 1 has {}", name, count_of(spec.nodes, "node"), all.nodes),
          "give every part the same NODES");
    all.nodes = same_nodes ? spec.nodes : all.nodes + spec.nodes;
    all.ranks = same_nodes ? all.ranks + spec.ranks : std::max(all.ranks, spec.ranks);
    if (all.nodes > limits::hosts || all.ranks > limits::ranks_per_node)
      throw Error(name + " makes the job too large", "docs/limits.md has the limits");
    // These decide which nodes suit the job.
    if (spec.per != RanksPer::number && all.per != RanksPer::gpu) all.per = spec.per;
  }
  const auto wants_gpus = [](const JobRequest& part) { return asks_for_gpus(part.spec, part.shape); };
  if (std::any_of(parts.begin(), parts.end(), wants_gpus)) request.shape.gpu = true;
  request.origins.try_emplace("gpu", Origin{Source::profile, "a part"});
  request.spec = all;
  request.program = parts.front().program;
  request.parts = std::move(parts);
}

}  // namespace launch
