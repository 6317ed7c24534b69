#include "cli/old_jobs.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/limits.hpp"
#include "base/units.hpp"
#include "bind/bind.hpp"
#include "cli/log.hpp"
#include "drive/lookups.hpp"
#include "drive/step_processes.hpp"
#include "model/wrapper_flags.hpp"
#include "settings/options.hpp"
#include "sys/host.hpp"

namespace launch {
namespace {

int answer(const Words& words) {
  static const Words questions = {"port", "first-host", "srun-plugin", "mpi"};  // First those of Lookup, in its order.
  const int question =
      from_origin("launch ask", [&] { return parse_choice(words.empty() ? "" : words[0], questions); });
  const Environment environment = sys::current_environment();
  if (question <= static_cast<int>(Lookup::first_host))
    return log::result(look_up(static_cast<Lookup>(question), environment)), 0;
  const MpiEvidence evidence =
      mpi_of({words.begin() + std::min(2, size_of(words)), words.end()}, environment, std::nullopt);
  if (questions[question] != "mpi") return log::result(mpi_plugin(srun_starter(), evidence, environment)), 0;
  Mpi mpi = late_mpi(evidence, environment);
  if (uses_hydra(mpi.family)) mpi.family = MpiFamily::mpich;
  log::result(fmt::format("{} {}\n", name_of(mpi.family), mpi.mpirun));
  return 0;
}

int fork_or_gather(bool forks, const Words& words) {
  const ParsedWords parsed = parse_words({{"ranks", "N"}, {"label"}, {"log", "FILE"}}, words);
  const int ranks = parsed.has("ranks") ? parse_count(*parsed.find("ranks"), 0, limits::ranks_per_node) : 0;
  StepSignals signals;
  return run_processes({.command = {parsed.program()},
                        .copies = forks ? ranks : 0,
                        .local_ranks = ranks,
                        .label = parsed.has("label"),
                        .log = parsed.has("log") ? *parsed.find("log") : ""},
                       signals)
      .status;
}

/// The script looks for the file that --watch names, which the first rank to fail creates.
int watch_for_script(bool binds, const Words& words) {
  RankSetup setup = parse_wrapper_words(words);
  // `launch ask` no longer reads scripts, as the job may expect. It then fails, and does not run as worlds of one.
  setup.watch.one_world = true;
  const std::string& file = setup.watch.reports;
  const Delivery delivery = [&](const RankReport& report) {
    if (report.warned) sys::create_exclusively(sys::parent_of(file) + "/failed.warned", "");
    if (!report.failed_by_itself()) return true;
    const std::string rank = binds || setup.launcher != "local" ? std::to_string(report.rank) : "-";
    sys::create_exclusively(file, fmt::format("{} {} {} {}\n", report.status, rank, report.host,
                                              report.signal.empty() ? "-" : replace_all(report.signal, " ", "-")));
    return !sys::read_line(file).empty();
  };
  return binds ? run_rank(setup, delivery) : run_watched(setup, delivery);
}

}  // namespace

std::optional<int> run_for_old_job(const std::string& verb, const Words& words) {
  if (verb == "ask") return answer(words);
  if (verb == "fork" || verb == "gather") return fork_or_gather(verb == "fork", words);
  const auto dashes = std::find(words.begin(), words.end(), "--");
  const auto flag = std::find(words.begin(), dashes, "--watch");
  if ((verb != "bind" && verb != "watch") || flag == dashes || dashes == words.end()) return std::nullopt;
  Words renamed = words;
  renamed[flag - words.begin()] = "--reports";
  return watch_for_script(verb == "bind", renamed);
}

}  // namespace launch
