#include "work/tune/tuning_store.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runs/index.hpp"
#include "sys/files.hpp"
#include "work/tune/ranking.hpp"

namespace launch {

TuningStore::TuningStore(const Environment& environment) : directory_(RunIndex(environment).directory()) {
  if (!directory_.empty()) directory_ += "-tuned";
}

std::string TuningStore::keep(const Tuning& tuning) const {
  const Ranking ranking = rank_candidates(tuning);
  if (!ranking.fastest || ranking.untried > 0) return "";
  if (directory_.empty()) return "HOME is not set";
  const auto path_of = [&](const Tuning& one) { return fmt::format("{}/{}", directory_, one.began_microseconds); };
  Words unread;
  std::vector<Tuning> others = all(unread);
  std::erase_if(others, [&](const Tuning& other) { return other.key != tuning.key; });
  if (!others.empty() && (others.front() == tuning || others.front().began_microseconds > tuning.began_microseconds))
    return "";
  try {
    sys::make_directories(directory_);
    sys::write_atomically(path_of(tuning), tuning_text(tuning), 0600);
  } catch (const Error& error) {
    return error.what();
  }
  for (const auto& older : others) {
    if (older.began_microseconds < tuning.began_microseconds) sys::remove_file(path_of(older));
  }
  return "";
}

std::vector<Tuning> TuningStore::all(Words& warnings) const {
  std::vector<Tuning> tunings;
  for (const auto& name : sys::list_directory(directory_)) {
    const std::string path = fmt::format("{}/{}", directory_, name);
    try {
      if (const auto text = decimal(name) ? sys::try_read(path) : std::nullopt) tunings.push_back(parse_tuning(*text));
    } catch (const Error& error) {
      warnings.push_back(fmt::format("the tuning result {} is left out: {}; {}", path, error.what(), error.way_out()));
    }
  }
  std::reverse(tunings.begin(), tunings.end());
  return tunings;
}

}  // namespace launch
