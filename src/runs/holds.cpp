#include "runs/holds.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/lines.hpp"
#include "runs/index.hpp"
#include "sys/host.hpp"
#include "sys/process.hpp"
#include "sys/process_facts.hpp"
#include "sys/signals.hpp"

namespace launch {
namespace {

/// No later process has the same.
std::string holder_name(int pid) { return fmt::format("{}.{}.{}", pid, sys::start_ticks(pid), sys::boot_id()); }

/// Two lines: the CPUs, and the GPUs.
std::string hold_text(const Hold& hold) {
  return LineWriter().word(hold.cpus.to_string()).line() + LineWriter().words(hold.gpus).line();
}

Hold parse_hold(std::string_view text) {
  const std::string_view cpus = take_until(text, '\n');
  return {IdSet::parse(cpus), LineReader(text).words()};
}

/// By the holder's name. Removes the files of runs that were killed.
std::map<std::string, std::string> read_holds(const std::string& directory) {
  std::map<std::string, std::string> texts;
  for (const auto& name : sys::list_directory(directory)) {
    const std::string path = fmt::format("{}/{}", directory, name);
    const auto pid = decimal(split_once(name, '.').first);
    if (!pid || *pid == sys::own_pid()) continue;
    if (name != holder_name(static_cast<int>(*pid))) {
      sys::remove_file(path);
    } else if (const auto text = sys::try_read(path); text && !sys::is_ancestor(static_cast<int>(*pid))) {
      texts[name] = *text;
    }
  }
  return texts;
}

}  // namespace

HeldPart::HeldPart(const Environment& environment, const std::function<Hold(const std::vector<Hold>&)>& choose) {
  const std::string index = RunIndex(environment).directory();
  const std::string directory = fmt::format("{}-held/{}", index, replace_all(sys::host_name(), "/", "_"));
  if (index.empty() || !sys::try_make_directories(directory)) return;
  path_ = fmt::format("{}/{}", directory, holder_name(sys::own_pid()));
  constexpr int most_tries = 30;
  for (int tries = 1;; ++tries) {
    const auto before = read_holds(directory);
    try {
      std::vector<Hold> others;
      others.reserve(before.size());
      for (const auto& [name, text] : before) others.push_back(parse_hold(text));
      sys::write_atomically(path_, hold_text(choose(others)), 0600);
    } catch (const Error&) {
      return;  // Sharing cores is slower, but no reason to refuse the run.
    }
    // Of two runs that choose at once, at least one sees the other's file here.
    const auto after = read_holds(directory);
    if (tries == most_tries || std::includes(before.begin(), before.end(), after.begin(), after.end())) return;
    sys::remove_file(path_);
    sys::wait_to_read({}, 0.001 * static_cast<double>(1 + sys::now_microseconds() % (std::int64_t{5} * tries)));
  }
}

HeldPart::~HeldPart() {
  if (!path_.empty()) sys::remove_file(path_);
}

}  // namespace launch
