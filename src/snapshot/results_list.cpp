#include "snapshot/results_list.hpp"
#include <fmt/core.h>
#include "base/lines.hpp"
#include "base/paths.hpp"
#include "model/own_files.hpp"
#include "model/snapshot_paths.hpp"
#include "snapshot/snapshot.hpp"
#include "sys/shared_files.hpp"

namespace launch {
namespace {

constexpr const char* results_format = "launch-results-1";

template <typename List, typename Field>
void path_sets(List& results, Field field) {
  field("removed", results.removed);
  field("linked", results.linked);
  field("copied-link", results.copied_links);
  field("former", results.former);
}

/// "a", or "a and 2 more".
template <typename Paths>
std::string first_and_count(const Paths& paths, const std::string& root) {
  const std::string& first = *paths.begin();
  const std::string text = shell_word(is_within(first, root) ? path_below(first, root) : first);
  return paths.size() == 1 ? text : fmt::format("{} and {} more", text, paths.size() - 1);
}

std::string kept_remark(const ResultsList& results, const std::string& root) {
  const Words kept = results.kept();
  if (kept.empty()) return "";
  std::string place = results.places.at(kept.front());
  if (kept.size() > 1)
    place = path_in(place.substr(0, place.find(fmt::format("/{}/", kept_results_directory))), kept_results_directory);
  const char* reason =
      sys::file_facts(kept.front()).kind != sys::FileKind::none ? "has another version" : "cannot take that";
  return fmt::format("; its {} {} in {}, since the project {}", first_and_count(kept, root),
                     kept.size() == 1 ? "is" : "are", place, reason);
}

}  // namespace

Words ResultsList::kept() const {
  Words paths;
  for (const auto& [path, place] : places) {
    if (path != place) paths.push_back(path);
  }
  return paths;
}

std::string results_text(const ResultsList& results) {
  std::string text = LineWriter().word(results_format).line();
  text += LineWriter().word("began").number(results.began_ns).line();
  for (const auto& [path, place] : results.places) {
    text += LineWriter().word("wrote").quoted(path == place ? Words{path} : Words{path, place}).line();
  }
  path_sets(results, [&](const char* kind, const std::set<std::string>& paths) {
    for (const std::string& path : paths) text += LineWriter().word(kind).quoted({path}).line();
  });
  return text;
}

ResultsList parse_results(std::string_view text) {
  ResultsList results;
  try {
    const std::vector<QuotedLine> lines = read_quoted_lines(text);
    if (lines.empty() || !lines.front().is_just(results_format)) return {};
    for (const QuotedLine& line : lines) {
      if (line.words.empty()) continue;
      if (line.kind == "wrote") results.places[line.words.front()] = line.words.back();
      if (line.kind == "began") results.began_ns = decimal(line.words.front()).value_or(0);
      path_sets(results, [&](const char* kind, std::set<std::string>& paths) {
        if (line.kind == kind) paths.insert(line.words.front());
      });
    }
  } catch (const Error&) {
    return {};
  }
  return results;
}

ResultsList read_results(const std::string& snapshot_directory) {
  return parse_results(sys::try_read_now(path_in(snapshot_directory, snapshot_file::results)).value_or(""));
}

std::string place_of_result(const std::string& path) {
  const std::string snapshot = snapshot_holding(path);
  if (snapshot.empty() || sys::exists_now(workspace_path(snapshot, ""))) return path;
  const std::string live = plain_path(live_path(path));
  const ResultsList results = read_results(snapshot);
  const auto found = results.places.find(live);
  return found == results.places.end() ? live : found->second;
}

std::string results_remark(const std::string& snapshot_directory) {
  const Snapshot snapshot = snapshot_description(snapshot_directory).value_or(Snapshot{.root = "/"});
  if (has_filled_workspace(snapshot_directory)) {
    return "; its results are still in " + workspace_path(snapshot_directory, snapshot.working_directory);
  }
  const ResultsList results = read_results(snapshot_directory);
  std::string text = kept_remark(results, snapshot.root);
  const auto add = [&](const std::set<std::string>& paths, const char* format) {
    if (!paths.empty()) text += fmt::format(fmt::runtime(format), first_and_count(paths, snapshot.root));
  };
  add(results.removed, "; it removed {} in its workspace, but yours is still there");
  add(results.copied_links,
      "; it meant to copy data to {}, but copied a link, so any write there has changed the original");
  add(results.former, "; it replaced a link or a file, and what was there before is now {}");
  return text;
}

}  // namespace launch
