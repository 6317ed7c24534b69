#pragma once

#include <string>
#include <vector>
#include "base/command.hpp"
#include "nodes/bad_node.hpp"

namespace launch {

/// How long a blamed node is left out.
constexpr std::int64_t blame_seconds = std::int64_t{24} * 60 * 60;

struct RememberedNode {
  std::string cluster;
  BadNode node;
  std::string run;  ///< As in "job 4711".
};

/// The nodes that failed this user lately. Each has a file, which is replaced whole, so that no lock is needed.
class NodeMemory {
 public:
  explicit NodeMemory(const Environment& environment);

  /// Whether any was ever remembered. It costs one system call.
  bool may_have_any() const;
  /// Oldest first. A file that cannot be read adds to `warnings`.
  std::vector<RememberedNode> all(Words& warnings) const;
  /// Newest first.
  Words hosts_of(const std::string& cluster) const;

  /// Does nothing for a node that is not blamed, or where there is later news of it, or no home to write to.
  void remember(const RememberedNode& entry) const;
  /// Throws Error where it cannot.
  void forget(const RememberedNode& entry) const;

 private:
  std::string path_of(const RememberedNode& entry) const;

  std::string directory_;  ///< Empty where the user has no home.
};

/// The name under which a cluster's nodes are kept. `named` is the cluster's own, where the caller knows it.
std::string memory_name(const std::string& scheduler, const std::string& named);

}  // namespace launch
