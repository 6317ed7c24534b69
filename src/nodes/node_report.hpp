#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace launch {

/// What a node has, as far as the job uses it. A figure is 0 where it is not to be compared.
struct Hardware {
  std::int64_t online_cpus = 0;
  std::int64_t granted_cpus = 0;
  std::int64_t memory_mib = 0;
  std::int64_t gpus = 0;  ///< That the ranks can open.
  // What it was meant to have differs where these do.
  std::int64_t named_gpus = 0;  ///< In the mask that the ranks were given.
  std::int64_t local_ranks = 0;
  std::int64_t part = 0;  ///< Of launch together.

  friend bool operator==(const Hardware&, const Hardware&) = default;
};

/// What a watcher tells the driver of its node, as the program starts or fails to.
struct NodeReport {
  /// Of several reports from one node, the one that is last in this order counts.
  enum State {
    waiting,  ///< It has waited long for what `fault` names, and still does.
    started,  ///< With a `fault`, the node lacks something that the program may not need.
    refused,  ///< The rank cannot be started, which need not be the node's fault.
    unfit     ///< The node has that `fault`, so the program was not started.
  };

  int rank = 0;
  std::string host;
  State state = started;
  Hardware hardware;
  std::string fault;  ///< Follows the host's name in a sentence.

  bool has_passed() const { return state == started && fault.empty(); }
  friend bool operator==(const NodeReport&, const NodeReport&) = default;
};

/// One line, with its line end. It travels as a rank's report does.
std::string node_report_line(const NodeReport& report);
/// Nothing for any other line.
std::optional<NodeReport> parse_node_report(std::string_view line);

/// The file in a step's report directory that has the result of --node-check on `host`: a line with its fault, or an
/// empty one. The rank that makes the file runs the check.
std::string node_check_file(std::string_view host);

}  // namespace launch
