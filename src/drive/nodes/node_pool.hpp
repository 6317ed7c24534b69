#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include "adapters/scheduler/scheduler.hpp"
#include "base/hosts.hpp"
#include "drive/nodes/roll_call.hpp"
#include "model/job.hpp"
#include "nodes/bad_node.hpp"
#include "nodes/blame.hpp"

namespace launch {

/// The nodes of one attempt: those that its steps run on, what is known against them, and the spares.
class NodePool {
 public:
  struct Member {
    Host host;             ///< As the starter names it, with its ranks as slots.
    std::string hostname;  ///< As it names itself; empty until it has been heard.
    NodeEvidence evidence;
    Ruling ruling;  ///< The latest.
    std::optional<BadNode> bad;

    /// Its processes may never end, so the starter may not either.
    bool is_stuck() const;
  };

  /// `record` takes lines for the status file. Make it before the job's variables are set.
  NodePool(const Job& job, std::function<void(const std::string&)> record);

  /// References stay valid until `replace_bad_nodes`. Where the starter picks the nodes, it has only those that have
  /// been heard.
  std::deque<Member>& members() { return members_; }
  /// The one on which `rank` of the current start has called itself `hostname`.
  Member& member_of(const std::string& hostname, int rank);
  bool knows_all_hosts() const { return size_of(members_) == job_.nodes.nodes; }

  /// The hosts that are not set aside.
  std::vector<Host> working_hosts() const;
  /// Whether the starter can be told its hosts.
  bool can_move() const { return can_move_; }
  /// Whether the next start must be told of `working_hosts`.
  bool has_moved() const;
  /// How many nodes and ranks the next start has.
  int nodes() const { return job_.nodes.nodes - (has_moved() ? count_bad() : 0); }
  int ranks() const;
  /// Forgets what the last start has reported.
  void begin_start();
  /// Whether the current start has left it out.
  bool is_left_out(const Member& member) const;

  void count_tries(int succeeded, int failed, bool is_round_over);
  /// Gives each member its ruling, and records those that are set aside.
  void judge();
  /// Records the member's BadNode again, after its cost has changed.
  void record(const Member& member) const;
  /// In the whole attempt.
  int nodes_set_aside() const { return nodes_set_aside_; }
  int count_bad() const;
  bool can_do_without_bad_nodes() const;

  /// That of the current start; null where there is none.
  RollCall* roll_call() const { return roll_call_; }
  void set_roll_call(RollCall* roll_call) { roll_call_ = roll_call; }

  /// Asks the scheduler which nodes the job still has.
  void find_lost_nodes();
  int spares() const { return size_of(spares_); }
  /// Puts spares in the place of bad nodes, as far as they go. Returns their names.
  Words replace_bad_nodes(const std::string& cost);

 private:
  void choose_hosts();
  /// The last node has what is left.
  void deal_ranks();
  /// Says which nodes are meant to be alike, once their hardware is found to differ.
  void sort_into_kinds();
  int position_of_rank(int rank) const;
  /// Starters number ranks in the allocation's order of nodes, whatever order they are given.
  bool is_earlier(const Host& a, const Host& b) const;

  const Job& job_;
  std::function<void(const std::string&)> record_;
  bool can_move_;
  std::deque<Member> members_;
  std::map<std::string, Member*, std::less<>> by_name_;
  std::vector<Member*> started_;  ///< In the order of their ranks.
  std::vector<Host> spares_;
  struct Allocated {
    int position = 0;
    int cpus = 0;
  };
  std::map<std::string, Allocated> allocated_;
  std::map<std::string, NodeState> states_;
  RollCall* roll_call_ = nullptr;
  BlameFacts facts_;
  int nodes_set_aside_ = 0;
};

}  // namespace launch
