#pragma once

#include <optional>
#include "base/error.hpp"
#include "bind/driver_link.hpp"
#include "bind/hang_watch.hpp"
#include "model/rank_setup.hpp"
#include "nodes/node_report.hpp"

namespace launch {

/// A watcher's check of its node before the program starts. Each rank looks for itself, and the node's first tells the
/// driver, which compares the nodes. It does nothing in a step of one node without --node-check.
class NodeCheck {
 public:
  NodeCheck(const RankSetup& setup, const RankIdentity& identity, const DriverLink& link);

  /// Throws Error where the program must not start here.
  void run();
  /// The rank is bound, and `program` is about to start...
  void expect(const Words& program);
  /// ...and has.
  void confirm_start();

  /// Tells the driver that the rank cannot start. Returns how many seconds the watcher is to stay, so that the starter
  /// does not end the other nodes' watchers before they have reported.
  int report_failure(const Error& error);

 private:
  void watch_for_hangs();
  void await(const std::string& what) const;
  void check_directory(const std::string& role, const std::string& path, bool is_written);
  void run_users_checks();
  std::string fault_by_users_checks() const;
  [[noreturn]] void fail(const std::string& fault, int status = exit_status::failed);

  const RankSetup& setup_;
  const CheckSetup& check_;
  const DriverLink& link_;
  bool speaks_;  ///< For its node.
  int local_ranks_;
  NodeReport report_;
  std::string program_;  ///< Where all ranks run the same, so that a node which cannot start it is at fault.
  bool has_started_ = false;
  std::optional<HangWatch> hang_watch_;
};

}  // namespace launch
