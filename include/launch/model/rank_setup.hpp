#pragma once

#include <optional>
#include <string>

#include "launch/model/plan.hpp"
#include "launch/model/request.hpp"

namespace launch {

/// What a rank's watcher does. Starters disagree on whose status to report, so the ranks record it themselves.
struct WatchSetup {
  std::string failure_file;  ///< Created by the first rank to fail. Empty for no watcher.
  std::string signal;        ///< Sent to the program `lead_seconds` before `deadline`.
  int lead_seconds = 0;
  std::string deadline;           ///< Seconds since the epoch, which only the job script knows.
  bool stop_at_deadline = false;  ///< End the program just before it, leaving the job time to requeue itself.
};

/// All that `launch bind` is told. It travels as the wrapper's arguments, so ranks read no file of ours.
struct RankSetup {
  std::string launcher = "auto";  ///< Whose variables give the rank.
  BindingTable table;

  /// The job's ranks. 0 means binding by hand: the table is applied as it stands, and what follows is unused.
  int size = 0;
  /// Its `ranks` is 0 where the launcher says. With `interleave`, a rank also sees the other ranks' GPUs.
  Placement placement{.ranks = 0};
  int set_size = 0;  ///< Where not 0, the grant is one of several resource sets on the node, each with this many ranks.
  std::string fingerprint;  ///< The node that the table was made for; empty where there is no table.
  IdSet reserved_cpus;
  int planned_cores = 0;  ///< In use on a node; 0 where that was not known.
  int planned_gpus = 0;
  int threads = 0;  ///< Each rank's cores in the table.
  std::optional<GpuVendor> gpu_vendor;
  int hcas = 0;  ///< Where not 0, NICs are chosen for GASNet, by `hca_policy`.
  HcaPolicy hca_policy = HcaPolicy::latency;

  bool unbound = false;
  bool strict_memory = false;
  bool pin_threads = false;
  bool single_thread = false;
  bool torch = false;
  bool cyclic = false;  ///< Ranks are dealt round the nodes; only torch needs to know.
  int reserved_cores = 0;
  Words preload;
  Engine engine = Engine::none;

  WatchSetup watch;
  bool report = false;  ///< Tell the program, which is `launch report`, what was meant.
  bool debug = false;
  Words program;
};

/// Who a process is among the job's ranks. Sizes are 0 where unknown.
struct RankIdentity {
  int rank = 0;
  int local_rank = 0;
  int size = 0;
  int local_size = 0;
  std::string first_host;  ///< Of its step, where the starter says and the runtime needs to know.
};

/// Some starters take words such as ":" for their own, wherever they stand. This marks such words...
Words shield_words(Words words);
/// ...and the wrapper restores them.
Words unshield_words(Words words);

}  // namespace launch
