#include "usage/stages.hpp"

#include <algorithm>

namespace launch {
namespace {

/// When a rank's or GPU's two stages ran, in seconds since the first began.
struct StageTimes {
  double first_end = 0;
  double second_start = 0;
  double second_end = 0;
};

void replay_series(SeriesRecorder& recorder, const Series& series, double start, double end) {
  for (int point = 0; point < series.size(); ++point) {
    const double from = start + point * series.point_seconds();
    if (from < end) recorder.add(from, std::min(end, from + series.point_seconds()), series[point]);
  }
  // Series that end together must have points of one length.
  recorder.add(end, end, unknown_figure);
}

Series joined_series(const Series& first, const Series& second, const StageTimes& times, SeriesRecorder::Kind kind) {
  if (first.size() == 0 && second.size() == 0) return {};
  SeriesRecorder recorder(kind);
  replay_series(recorder, first, 0, times.first_end);
  replay_series(recorder, second, times.second_start, times.second_end);
  return recorder.series();
}

/// A stage that ended before the first reading has no such figure, and adds little.
double sum_of_known(double first, double second) {
  if (!is_known(first)) return second;
  return first + known_or(second, 0);
}

RankUse joined_rank(const RankUse& first, const RankUse& second, double second_start) {
  const StageTimes times{first.seconds, second_start, second_start + second.seconds};
  // What a rank was given is read only once it has run for a moment.
  const bool is_second_too_short = !is_known(second.cpus) && is_known(first.cpus);
  RankUse both = is_second_too_short ? first : second;
  both.seconds = times.second_end;
  both.has_ended = second.has_ended;
  both.has_mpi = first.has_mpi || second.has_mpi;
  both.cpu_seconds = first.cpu_seconds + second.cpu_seconds;
  both.wait_seconds = sum_of_known(first.wait_seconds, second.wait_seconds);
  for (const auto peak :
       {&RankUse::threads, &RankUse::busy_cpus, &RankUse::largest_process_kib, &RankUse::memory_mib,
        &RankUse::most_memory_mib, &RankUse::remote_share, &RankUse::forced_share, &RankUse::lopsided_share}) {
    both.*peak = std::fmax(first.*peak, second.*peak);
  }
  both.cpu = joined_series(first.cpu, second.cpu, times, SeriesRecorder::mean);
  both.wait = joined_series(first.wait, second.wait, times, SeriesRecorder::mean);
  both.memory = joined_series(first.memory, second.memory, times, SeriesRecorder::peak);
  return both;
}

double mean_watts(const GpuUse& first, const GpuUse& second) {
  if (!is_known(first.watts)) return second.watts;
  if (!is_known(second.watts)) return first.watts;
  return (first.watts * first.seconds + second.watts * second.seconds) / (first.seconds + second.seconds);
}

GpuUse joined_gpu(const GpuUse& first, const GpuUse& second, double second_start) {
  const StageTimes times{first.seconds, second_start, second_start + second.seconds};
  GpuUse both = second;
  both.seconds = times.second_end;
  both.memory_mib = std::fmax(first.memory_mib, second.memory_mib);
  both.total_mib = std::fmax(first.total_mib, second.total_mib);
  both.watts = mean_watts(first, second);
  both.busy = joined_series(first.busy, second.busy, times, SeriesRecorder::mean);
  both.memory = joined_series(first.memory, second.memory, times, SeriesRecorder::peak);
  return both;
}

}  // namespace

void append_stage(StepUse& whole, const StepUse& next) {
  if (whole.ranks.empty()) {
    whole = next;
    return;
  }
  const double start = whole.seconds();
  for (auto& [number, rank] : whole.ranks) rank.has_ended = true;
  for (const auto& [number, rank] : next.ranks) {
    RankUse& kept = whole.ranks.try_emplace(number, RankUse{.cpu_seconds = 0}).first->second;
    kept = joined_rank(kept, rank, start);
  }
  for (const auto& [place, gpu] : next.gpus) {
    GpuUse& kept = whole.gpus[place];
    kept = joined_gpu(kept, gpu, start);
  }
}

}  // namespace launch
