#include "work/probe/check.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/hosts.hpp"
#include "base/lines.hpp"
#include "bind/bind.hpp"
#include "sys/affinity.hpp"
#include "sys/files.hpp"
#include "sys/host.hpp"

namespace launch {
namespace {

constexpr std::string_view marker = "launch-report-1 ";
// A report is the rank, local rank and host, then the planned holdings, and then those that were found.
constexpr std::size_t holding_count = 4;
constexpr std::size_t first_fact = 3 + holding_count;
constexpr int most_problems = 40;

IdSet ids_or_none(const std::string& text) {
  try {
    return IdSet::parse(text);
  } catch (const Error&) {
    return {};
  }
}

std::string shortened(const std::string& list) {
  constexpr std::size_t longest = 120;
  return list.size() <= longest ? list : list.substr(0, list.rfind(',', longest)) + ",...";
}

/// For each rank, the first earlier one that has some of its `items`.
template <typename Items, typename Say>
void find_overlaps(const std::vector<CheckedRank>& ranks, Items items_of, Say say) {
  std::map<std::string, int> holder;
  for (const auto& rank : ranks) {
    bool said = false;
    for (const auto& item : items_of(rank)) {
      const auto [earlier, is_new] = holder.try_emplace(item, rank.local_rank);
      if (!is_new && !std::exchange(said, true)) say(earlier->second, rank.local_rank, item);
    }
  }
}

Words gpus_of(const CheckedRank& rank) {
  return split_on_space(replace_all(split_once(rank.found.gpus, '=').second, ",", " "));
}

}  // namespace

std::string rank_report() {
  const Environment environment = sys::current_environment();
  Words planned = split(value_of(environment, intent_variable), '\n');
  planned.resize(holding_count);
  const auto variable = [&](const std::string& intent) {
    const std::string name = split_once(intent, '=').first;
    return intent == "-"                ? intent
           : environment.contains(name) ? name + "=" + value_of(environment, name)
                                        : name + "-unset";
  };
  Words fields = {value_of(environment, "LAUNCH_RANK"), value_of(environment, "LAUNCH_LOCAL_RANK"), sys::host_name()};
  append(fields, planned);
  append(fields, {sys::allowed_cpus().to_string(), sys::memory_policy().to_string(), variable(planned[2]),
                  variable(planned[3])});
  for (auto& field : fields) field = field.empty() ? "?" : join(split_on_space(field), "_");
  // srun cuts lines at 1024 bytes, so a fact that is as planned is not spelt out again.
  for (std::size_t i = first_fact; i < fields.size(); ++i) {
    if (fields[i] == fields[i - holding_count]) fields[i] = "=";
  }
  return std::string(marker) + LineWriter().words(fields).closed_line();
}

ReportFolder::ReportFolder(Expectation expectation) : expectation_(std::move(expectation)), seen_(expectation_.ranks) {
  result_.expected_ranks = expectation_.ranks;
}

std::string ReportFolder::add(std::string_view bytes) {
  std::string other;
  for (std::string_view rest = lines_.add(bytes); !rest.empty();) {
    const std::string_view line = rest.substr(0, std::min(rest.find('\n'), rest.size() - 1) + 1);
    rest.remove_prefix(line.size());
    // A starter may put a label first.
    if (const auto at = line.find(marker); at != std::string_view::npos) {
      add_report(trim(line.substr(at + marker.size())));
    } else {
      other += line;
    }
  }
  return other;
}

void ReportFolder::add_report(std::string_view line) {
  std::optional<LineReader> fields = LineReader::closed(line, ' ');
  if (!fields) return;
  Words f = fields->words();
  const auto rank = decimal(f[0]);
  if (f.size() != 11 || !rank || decimal(f[1]).value_or(expectation_.ranks) >= expectation_.ranks) return;
  if (*rank >= expectation_.ranks || seen_[*rank]) {
    if (repeated_.size() < most_problems) repeated_.insert(static_cast<int>(std::min<std::int64_t>(*rank, INT32_MAX)));
    return;
  }
  seen_[*rank] = true;
  ++result_.reported_ranks;
  for (std::size_t i = first_fact; i < first_fact + holding_count; ++i) {
    if (f[i] == "=") f[i] = f[i - holding_count];
  }
  auto& ranks = open_[f[2]];
  ranks.push_back({static_cast<int>(*decimal(f[1])), {f[3], f[4], f[5], f[6]}, {f[7], f[8], f[9], f[10]}});
  if (size_of(ranks) < expectation_.ranks_per_node) return;
  fold(f[2], std::move(ranks));
  open_.erase(f[2]);
}

void ReportFolder::fold(const std::string& host, std::vector<CheckedRank> ranks) {
  std::stable_sort(ranks.begin(), ranks.end(),
                   [](const auto& a, const auto& b) { return a.local_rank < b.local_rank; });
  std::string key;
  for (const auto& rank : ranks) {
    key += std::to_string(rank.local_rank);
    for (const Holdings* h : {&rank.planned, &rank.found}) {
      for (const std::string* field : {&h->cpus, &h->memory, &h->gpus, &h->nics}) key.append(" ").append(*field);
    }
    key += '\n';
  }
  const auto [group, is_new] = group_of_.try_emplace(std::move(key), result_.groups.size());
  if (is_new) result_.groups.push_back({{}, std::move(ranks)});
  result_.groups[group->second].hosts.push_back(host);
  if (++times_folded_[host] == 2) {
    result_.problems.push_back(
        fmt::format("{} has more than the {} planned for a node", host, count_of(expectation_.ranks_per_node, "rank")));
  }
}

bool ReportFolder::was_planned_anew(CheckedRank& rank) const {
  const bool lacks_gpus = size_of(gpus_of(rank)) < expectation_.gpus;
  const bool has_other_gpus = lacks_gpus && !expectation_.exact && !expectation_.needs_gpus;
  if (rank.local_rank >= size_of(expectation_.cpus)) return has_other_gpus;

  const IdSet& submitted = expectation_.cpus[rank.local_rank];
  const IdSet settled = ids_or_none(rank.planned.cpus);
  const bool has_other_cpus = expectation_.same_numbers ? settled != submitted : settled.size() != submitted.size();
  if (has_other_cpus && expectation_.exact) rank.planned.cpus = submitted.to_string();
  return has_other_gpus || (has_other_cpus && !expectation_.exact);
}

Words ReportFolder::mismatches_of(const CheckedRank& rank) const {
  Words found;
  const int gpus = size_of(gpus_of(rank));
  if (gpus < expectation_.gpus && (expectation_.exact || expectation_.needs_gpus)) {
    found.push_back(fmt::format("{}, not the planned {}", count_of(gpus, "GPU"), expectation_.gpus));
  }
  for (const auto& [what, field] : {std::pair{"CPUs", &Holdings::cpus}, std::pair{"memory", &Holdings::memory},
                                    std::pair{"GPUs", &Holdings::gpus}, std::pair{"NICs", &Holdings::nics}}) {
    if (rank.planned.*field == rank.found.*field) continue;
    found.push_back(fmt::format("{} {}, not the planned {}", what, rank.found.*field, rank.planned.*field));
  }
  return found;
}

void ReportFolder::find_problems(CheckedNodes& nodes) {
  const std::string hosts = shortened(fold_host_names(nodes.hosts));
  const auto say = [&](const std::string& text) { result_.problems.push_back(fmt::format("{}: {}", hosts, text)); };
  for (auto& rank : nodes.ranks) {
    if (was_planned_anew(rank)) nodes.differs_from_submission = true;
    for (const auto& text : mismatches_of(rank))
      say(fmt::format("mismatch: local rank {} has {}", rank.local_rank, text));
  }
  const auto overlap = [&](const char* what) {
    return [&say, what](int a, int b, const std::string& item) {
      say(fmt::format("overlap: local ranks {} and {} both have {} {}", a, b, what, item));
    };
  };
  const auto cpus_of = [](const CheckedRank& rank) {
    Words cpus;
    for (const int cpu : ids_or_none(rank.found.cpus)) cpus.push_back(std::to_string(cpu));
    return cpus;
  };
  if (!expectation_.may_share_cpus) find_overlaps(nodes.ranks, cpus_of, overlap("CPU"));
  if (!expectation_.may_share_gpus) find_overlaps(nodes.ranks, gpus_of, overlap("GPU"));
}

CheckResult ReportFolder::finish() {
  for (auto& [host, ranks] : std::map<std::string, std::vector<CheckedRank>>(open_.begin(), open_.end()))
    fold(host, std::move(ranks));
  std::vector<int> missing;
  for (int rank = 0; rank < expectation_.ranks; ++rank) {
    if (!seen_[rank]) missing.push_back(rank);
  }
  const auto ranks_named = [](const IdSet& ranks) {
    return fmt::format("rank{} {}", ranks.size() == 1 ? "" : "s", shortened(ranks.to_string()));
  };
  if (!missing.empty()) result_.problems.push_back("missing: no report from " + ranks_named(IdSet(std::move(missing))));
  if (!repeated_.empty()) result_.problems.push_back("unplanned: an extra report from " + ranks_named(repeated_));
  for (auto& nodes : result_.groups) find_problems(nodes);
  if (const int extra = size_of(result_.problems) - most_problems; extra > 0) {
    result_.problems.resize(most_problems);
    result_.problems.push_back(fmt::format("and {} more", extra));
  }
  return std::move(result_);
}

}  // namespace launch
