// The verbs that start work.

#include <fmt/core.h>

#include "cli/subject.hpp"
#include "cli/verbs.hpp"
#include "runs/rerun.hpp"
#include "settings/slurm_counts.hpp"
#include "sys/files.hpp"
#include "sys/host.hpp"
#include "work/work.hpp"

namespace launch {

int run_work(const Invocation& invocation) {
  const Request request = request_for_work(invocation);
  announce(request);
  return show(make_work(request)->run(terminal_observer()));
}

int rerun(const Invocation& invocation, const Words& words, bool only_failed) {
  if (words.size() > 2) {
    throw Error("launch rerun does not take " + in_quotes(words[2]), "write: launch rerun [RUN] [SPEC] [OPTIONS]");
  }
  if (!words.empty() && trim(words[0]).empty()) {
    throw Error("launch rerun was given an empty word", "check the variable that should hold it");
  }
  if (words.size() == 2 && trim(words[1]).empty()) {
    throw Error("launch rerun was given an empty SPEC", "check the variable that should hold it");
  }
  const bool is_spec_alone =
      words.size() == 1 && (contains(words[0], ":") || words[0].starts_with("-n ")) && !sys::is_directory(words[0]);
  const bool has_spec = is_spec_alone || words.size() == 2;

  Words warnings;
  const RunIndex index(sys::current_environment());
  const Record record = index.find(words.empty() || is_spec_alone ? "" : words[0], warnings);
  log::warnings(warnings);
  const Changes changes{has_spec ? words.back() : "", invocation.flags, only_failed,
                        count_flags(invocation.verb_flags)};
  if (const auto again = prepare_rerun(index, record, changes, terminal_observer())) return run_work(*again);
  log::note(fmt::format("nothing to run: all of {} has succeeded", run_name(record)));
  return 0;
}

}  // namespace launch
