#include "usage/measures.hpp"

#include <algorithm>

#include "base/limits.hpp"
#include "base/lines.hpp"
#include "usage/figures.hpp"

namespace launch {
namespace {

constexpr std::string_view rank_kind = "r ";
constexpr std::string_view gpu_kind = "g ";

// These lists serve both writing and reading. A reader ignores words after the last that it knows.
template <typename Use, typename Fields>
void each_use_field(Use& use, Fields fields) {
  if constexpr (std::is_same_v<std::remove_const_t<Use>, RankUse>) {
    fields(use.rank, use.host, use.seconds, use.has_ended, use.cores, use.cpus, use.node_cpus, use.gpus, use.limit_mib,
           use.domain_mib, use.thread_variable, use.thread_setting, use.excess_variables, use.cpu_seconds,
           use.wait_seconds, use.threads, use.busy_cpus, use.has_mpi, use.largest_process_kib, use.memory_mib,
           use.most_memory_mib, use.remote_share, use.forced_share, use.lopsided_share, use.cpu, use.wait, use.memory);
  } else {
    fields(use.rank, use.position, use.name, use.seconds, use.memory_mib, use.total_mib, use.watts, use.busy,
           use.memory);
  }
}

void write_use_word(LineWriter& fields, int count) { fields.number(count); }
void write_use_word(LineWriter& fields, double figure) { fields.word(figure_text(std::round(figure * 100) / 100)); }
void write_use_word(LineWriter& fields, const Series& series) { fields.word(series.text()); }
void write_use_word(LineWriter& fields, const std::string& text) { fields.name(text); }

template <typename Value>
bool read_use_word(Value& value, std::string_view word) {
  if constexpr (std::is_same_v<Value, std::string>) {
    value = word;
    return !word.empty();
  } else if constexpr (std::is_same_v<Value, Series>) {
    auto series = Series::parse(word);
    if (series) value = std::move(*series);
    return series.has_value();
  } else if constexpr (std::is_same_v<Value, double>) {
    const auto figure = parse_figure(word);
    value = figure.value_or(0);
    return figure.has_value();
  } else {
    const std::int64_t count = decimal(word).value_or(-1);
    value = static_cast<Value>(count);
    return count >= 0 && count <= limits::total_ranks;
  }
}

template <typename Use>
std::string line_of(std::string_view kind, const Use& use) {
  LineWriter fields;
  fields.word(trim(kind));
  each_use_field(use, [&](const auto&... values) { (write_use_word(fields, values), ...); });
  return fields.sealed_line();
}

template <typename Use>
std::optional<Use> parse_use(std::string_view kind, std::string_view line) {
  auto fields = line.starts_with(kind) ? LineReader::sealed(line, ' ') : std::nullopt;
  if (!fields) return std::nullopt;
  fields->skip();
  Use use;
  bool is_valid = false;
  each_use_field(use, [&](auto&... values) { is_valid = (read_use_word(values, fields->word()) && ...); });
  return is_valid && is_known(use.seconds) ? std::optional(std::move(use)) : std::nullopt;
}

}  // namespace

const Words& thread_variables() {
  static const Words names = {"OMP_NUM_THREADS",   "MKL_NUM_THREADS",   "OPENBLAS_NUM_THREADS",
                              "NUMBA_NUM_THREADS", "JULIA_NUM_THREADS", "RAYON_NUM_THREADS",
                              "GOMAXPROCS"};
  return names;
}

std::string use_line(const RankUse& use) { return line_of(rank_kind, use); }

std::string use_line(const GpuUse& use) { return line_of(gpu_kind, use); }

std::string_view use_subject(std::string_view line) {
  if (!line.starts_with(rank_kind) && !line.starts_with(gpu_kind)) return {};
  std::string_view rest = line;
  for (int word = 0; word < 3; ++word) take_until(rest, ' ');
  return line.substr(0, line.size() - rest.size());
}

void StepUse::add(std::string_view lines) {
  while (!lines.empty()) {
    // Its checksum shows that a line is whole, even without a line end.
    const std::string_view line = take_until(lines, '\n');
    if (auto use = parse_use<RankUse>(rank_kind, line); use && use->thread_variable < size_of(thread_variables())) {
      RankUse& kept = ranks[use->rank];
      if (!kept.has_ended && use->seconds >= kept.seconds) kept = std::move(*use);
    } else if (auto gpu = parse_use<GpuUse>(gpu_kind, line)) {
      GpuUse& kept = gpus[{gpu->rank, gpu->position}];
      if (gpu->seconds >= kept.seconds) kept = std::move(*gpu);
    }
  }
}

std::string StepUse::text() const {
  std::string lines;
  for (const auto& [rank, use] : ranks) lines += use_line(use);
  for (const auto& [place, use] : gpus) lines += use_line(use);
  return lines;
}

double StepUse::seconds() const {
  double longest = 0;
  for (const auto& [rank, use] : ranks) longest = std::max(longest, use.seconds);
  return longest;
}

std::string StepUse::host_of(const GpuUse& gpu) const {
  const auto reader = ranks.find(gpu.rank);
  return reader == ranks.end() ? "" : reader->second.host;
}

}  // namespace launch
