#pragma once

#include <map>
#include <set>
#include <string>
#include "base/text.hpp"

namespace launch {

/// What a job with a snapshot did to its workspace, by live paths.
struct ResultsList {
  std::map<std::string, std::string>
      places;                          ///< Where each file that it wrote is now: at that path, unless it was kept.
  std::set<std::string> removed;       ///< Data that it removed, and that is still there.
  std::int64_t began_ns = 0;           ///< When its workspace was first filled, by the file system's clock.
  std::set<std::string> linked;        ///< Directories that it reached by a link. What it wrote there is not listed.
  std::set<std::string> copied_links;  ///< It meant to copy data there, and copied our link.
  std::set<std::string> former;        ///< Data that it replaced while it had only a link to it, under a new name.

  /// The paths that did not get their result.
  Words kept() const;
};

/// The format launch-results-1.
std::string results_text(const ResultsList& results);
/// Empty for a text that is not of that format.
ResultsList parse_results(std::string_view text);

/// Empty where the snapshot has none yet.
ResultsList read_results(const std::string& snapshot_directory);

/// Where the file is now that a job wrote at `path`, which may lie in a workspace that has been emptied.
std::string place_of_result(const std::string& path);

/// For the closing line: what is not as it would be without a snapshot. Each remark starts with "; ".
std::string results_remark(const std::string& snapshot_directory);

}  // namespace launch
