#include "bind/bind.hpp"
#include "cli/elsewhere.hpp"
#include "cli/verbs.hpp"
#include "compose/setup_traps.hpp"
#include "drive/drive.hpp"
#include "runs/enter.hpp"
#include "sys/host.hpp"
#include "sys/log.hpp"
#include "work/work.hpp"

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
  if (verb == serve_word) return sys::is_terminal(0) && words.empty();
  return verb == "drive" && words.empty();
}

}  // namespace

std::optional<int> run_helper(const std::string& verb, const Words& words) {
  if (is_typed_by_mistake(verb, words)) return std::nullopt;
  if (verb == "bind") return bind_verb(words, run_rank);
  if (verb == "watch") return bind_verb(words, run_watched);
  if (verb == "drive") return drive_verb(words);
  if (verb == serve_word) return serve_verb(words);
  if (verb == enter_word) return enter_job_here(words);
  return run_verb_of_kind(verb, words);
}

}  // namespace launch
