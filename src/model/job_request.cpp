#include "model/job_request.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/units.hpp"
#include "model/mpi.hpp"
#include "model/variables.hpp"

namespace launch {

Spec parse_spec(std::string_view text, std::string_view place) {
  const auto refusal = [&](const std::string& why) {
    return Error(fmt::format("SPEC {}{}: {}", in_quotes(text), place, why),
                 "SPEC is NODES[:RANKS] and comes before the program, as in 2:4, 1/2 or 4:gpu");
  };
  const auto count = [&](const std::string& word, std::string_view what, int most) {
    const auto value = decimal(trim(word));
    if (!value || *value < 1 || *value > most) {
      throw refusal(fmt::format("{} is {}, not a whole number from 1 to {}", what, in_quotes(word), most));
    }
    return static_cast<int>(*value);
  };

  Spec spec{.text = std::string(trim(text))};
  if (text.starts_with("-n ")) {
    spec.count = from_origin("-n", [&] { return parse_count(text.substr(3), 1, limits::total_ranks); });
    return spec;
  }
  const auto [nodes, ranks] = split_once(text, ':');
  if (contains(nodes, "/")) {
    const auto [one, divisor] = split_once(nodes, '/');
    if (decimal(trim(one)) != 1) throw refusal("part of a node is written 1/K");
    spec.node_divisor = count(divisor, "K", limits::ranks_per_node);
  } else {
    spec.nodes = count(nodes, "NODES", limits::hosts);
  }
  if (!contains(text, ":")) return spec;

  static const Words units = {"gpu", "numa", "socket", "core", "slot"};
  const std::string word = lower_case(trim(ranks));
  for (int i = 0; i < size_of(units); ++i) {
    if (word == units[i] || word == units[i] + "s") spec.per = static_cast<RanksPer>(i + 1);
  }
  if (spec.per == RanksPer::number) {
    spec.ranks = count(ranks, "RANKS (a number, or " + join(units, ", ") + ", best)", limits::ranks_per_node);
  }
  return spec;
}

const Words& names_of(Lookup /*unused*/) {
  static const Words names = {"port", "first-host", "host-addresses", "secret"};
  return names;
}

const Words& names_of(Transport /*unused*/) {
  static const Words names = {"auto", "ucx", "roce", "yalla"};
  return names;
}

const Words& names_of(Engine /*unused*/) {
  static const Words names = {"none", "apptainer", "shifter", "podman-hpc", "pyxis", "singularity"};
  return names;
}

const Words& names_of(KeepFiles /*unused*/) {
  static const Words names = {"always", "failed", "never"};
  return names;
}

const Words& names_of(Extra /*unused*/) {
  static const Words names = {"memory", "exclusive", "cpus", "time"};
  return names;
}

const Words& names_of(HcaPolicy /*unused*/) {
  static const Words names = {"latency", "bandwidth"};
  return names;
}

std::string JobRequest::origin_of(const std::string& setting) const {
  const auto found = origins.find(setting);
  return found == origins.end() ? "the default" : found->second.text;
}

bool JobRequest::was_asked(const std::string& setting) const {
  return origins.contains(setting) && origins.at(setting).source != Source::profile;
}

bool JobRequest::was_typed(const std::string& setting) const {
  return origins.contains(setting) && origins.at(setting).source == Source::flag;
}

Environment job_environment(const JobRequest& request, const Environment& callers) {
  Environment environment = request.around.env;
  environment.insert(callers.begin(), callers.end());
  return environment;
}

bool asks_for_gpus(const Spec& spec, const JobRequest::Shape& shape) {
  return shape.gpu == true || shape.gpus_per_rank > 0 || spec.per == RanksPer::gpu;
}

}  // namespace launch
