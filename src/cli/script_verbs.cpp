#include <fmt/core.h>

#include <algorithm>

#include "launch/base/limits.hpp"
#include "launch/base/units.hpp"
#include "launch/bind/bind.hpp"
#include "launch/drive/local_ranks.hpp"
#include "launch/inspect/capture.hpp"
#include "launch/inspect/check.hpp"
#include "launch/sys/host.hpp"
#include "log.hpp"
#include "options.hpp"
#include "verbs.hpp"

namespace launch {
namespace {

int ranks_in(const ParsedWords& words) {
  return words.has("ranks") ? parse_count(*words.find("ranks"), 0, limits::ranks_per_node) : 0;
}

/// What a job script cannot know until its set-up has run, or its nodes are known.
int answer(const Words& arguments) {
  const Environment environment = sys::current_environment();
  const std::string question = arguments.empty() ? "" : arguments.front();
  const Words program(arguments.begin() + std::min(2, size_of(arguments)), arguments.end());
  if (question == "mpi") {
    const Mpi mpi = find_mpi(program, environment);
    if (mpi.family == MpiFamily::none && mpi.linked != MpiFamily::none) {
      throw Error(fmt::format("{} is linked with {}, whose mpirun is not on PATH", program.at(0), name_of(mpi.linked)),
                  "load it in --setup");
    }
    log::result(fmt::format("{} {}\n", name_of(mpi.family), mpi.mpirun));
  } else if (question == "srun-plugin") {
    log::result(srun_plugin_for(program, environment));
  } else if (question == "port") {
    log::result(std::to_string(sys::free_port()));
  } else if (question == "first-host") {
    const auto job = current_allocation("", environment);
    log::result(job && !job->hosts.empty() ? job->hosts.front().name : sys::host_name());
  } else {
    throw Error("launch ask is for job scripts", "see launch --help");
  }
  return 0;
}

}  // namespace

std::optional<int> run_helper(const std::string& verb, const Words& words) {
  if (verb == "bind") return bind_verb(words, run_rank);
  if (verb == "watch") return bind_verb(words, run_watched);
  if (verb == "ask") return answer(words);
  if (verb == "fork") {
    const ParsedWords parsed = parse_words({{"ranks", "N"}}, words);
    return fork_ranks(ranks_in(parsed), parsed.program());
  }
  if (verb == "gather") {
    const ParsedWords parsed = parse_words({{"ranks", "N"}, {"label"}, {"log", "FILE"}}, words);
    return gather_output({ranks_in(parsed), parsed.has("label"),
                          parsed.find("log") == nullptr ? "" : *parsed.find("log"), collector_variable},
                         parsed.program());
  }
  if (verb != "report") return std::nullopt;
  log::result(parse_words({{"node"}}, words).has("node") ? node_report() : rank_report());
  return 0;
}

}  // namespace launch
