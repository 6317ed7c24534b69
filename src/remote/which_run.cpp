#include "remote/which_run.hpp"
#include <fmt/core.h>

namespace launch {
namespace {

bool has_id(const SentRun& run, const std::string& word) {
  const std::string& id = run.last.id;
  // PBS adds its server's name.
  const auto spells = [&](const std::string& start) {
    return word == start + id || word == start + split_once(id, '.').first;
  };
  return word == run.last.snapshot || (!id.empty() && (spells("") || spells(run.host + ":")));
}

}  // namespace

std::optional<SentRun> sent_run_meant(const std::string& word, const std::vector<SentRun>& runs,
                                      const std::optional<Record>& own) {
  // With a shared home, we have that machine's record of the run too.
  const auto is_own = [&](const SentRun& run) { return own && base_name(own->snapshot) == run.last.snapshot; };
  if (const auto same = std::find_if(runs.begin(), runs.end(), is_own); same != runs.end()) return *same;
  const bool is_own_by_id = own && !word.empty() && own->name != word;
  std::vector<const SentRun*> by_id;  // The latest of each host.
  for (const SentRun& run : runs) {
    const auto is_same_host = [&](const SentRun* other) { return other->host == run.host; };
    if (has_id(run, std::string(trim(word))) && std::none_of(by_id.begin(), by_id.end(), is_same_host))
      by_id.push_back(&run);
  }
  if (size_of(by_id) + int{is_own_by_id} > 1) {
    Words names;
    for (const SentRun* run : by_id) names.push_back(shell_word(run->host + ":" + run->last.id));
    if (is_own_by_id) names.push_back(shell_word(own->directory));
    throw Error(fmt::format("{} is the id of runs on {} machines", in_quotes(word), names.size()),
                "name one of: " + join(names, ", "));
  }
  if (!by_id.empty()) return *by_id.front();
  if (is_own_by_id) return std::nullopt;

  for (const SentRun& run : runs) {
    if (!word.empty() && run.last.name != word) continue;
    return own && own->key > run.key ? std::nullopt : std::optional(run);
  }
  return std::nullopt;
}

std::string word_among(const SentRun& run, const std::vector<SentRun>& runs) {
  const auto is_namesake = [&](const SentRun& other) { return other.host != run.host && other.last.id == run.last.id; };
  const bool is_ambiguous = !run.last.id.empty() && std::any_of(runs.begin(), runs.end(), is_namesake);
  return is_ambiguous ? shell_word(run.host + ":" + run.last.id) : run.word();
}

}  // namespace launch
