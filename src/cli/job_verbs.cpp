#include "bind/bind.hpp"
#include "cli/log.hpp"
#include "cli/verbs.hpp"
#include "compose/setup_traps.hpp"
#include "drive/drive.hpp"
#include "site/site.hpp"
#include "work/farm/worker.hpp"
#include "work/probe/capture.hpp"
#include "work/probe/check.hpp"

namespace launch {
namespace {

int drive_verb(const Words& words) {
  if (words.empty() || words.size() > 2) throw Error("launch drive is for job scripts", "see launch --help");
  if (words[0] == "--traps") {
    log::result(script_for_traps());
    return 0;
  }
  return drive_directory(words[0], words.size() == 2 ? words[1] : "",
                         {.warn = [](const std::string& text) { log::warning(text); }});
}

/// The verbs of our own processes are no verbs to a person, whose `launch watch` means something else.
bool is_typed_by_mistake(const std::string& verb, const Words& words) {
  if (verb == "watch") return words.empty() || !words[0].starts_with("--") || !contains(words, "--");
  if (verb == "drive") return words.empty();
  const bool is_for_jobs = contains(Words{"work", "trials"}, verb);
  return is_for_jobs && words.empty();
}

}  // namespace

std::optional<int> run_helper(const std::string& verb, const Words& words) {
  if (is_typed_by_mistake(verb, words)) return std::nullopt;
  if (verb == "bind") return bind_verb(words, run_rank);
  if (verb == "watch") return bind_verb(words, run_watched);
  if (verb == "work") return run_worker(words);
  if (verb == "trials") return trials_verb(words);
  if (verb == "drive") return drive_verb(words);
  if (verb != "report") return std::nullopt;
  if (words == Words{"--domains"}) {
    log::result(std::to_string(count_own_domains()) + "\n");
    return 0;
  }
  log::result(contains(words, "--node") ? node_report() : rank_report());
  return 0;
}

}  // namespace launch
