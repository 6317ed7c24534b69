#pragma once

#include <optional>
#include <string>

#include "model/job_request.hpp"
#include "model/plan.hpp"

namespace launch {

/// What a watcher checks on its node before the program starts.
struct CheckSetup {
  bool tells_driver = false;     ///< The step has several nodes, or a spare.
  bool is_off = false;           ///< It runs only `commands`.
  std::string directory;         ///< The working directory; empty where it is not known.
  std::string program;           ///< A file that holds it, where the submitting host has found one.
  bool needs_directory = false;  ///< Otherwise the program starts on a node that lacks `directory`.
  bool is_independent = false;   ///< It is a farm's worker: it needs the output directory, and its errors end no other.
  Words commands;                ///< --node-check.
  int seconds = 0;               ///< For each of those.
  int patience_seconds = 0;      ///< After so long, the driver is told what the watcher is waiting for.
};

/// What a rank's watcher does. A starter's status proves nothing, so each rank reports how it ended.
struct WatchSetup {
  std::string reports;  ///< The step's directory for reports. Empty for no watcher.
  std::string signal;   ///< Sent to the program `lead_seconds` before `deadline`.
  int lead_seconds = 0;
  std::string deadline;           ///< Seconds since the epoch.
  bool stop_at_deadline = false;  ///< End the program just before it, leaving the job time to requeue itself.
  std::string input;              ///< A file for rank 0 to read, from `input_offset` on.
  std::string input_offset;
  std::string input_size;       ///< What it must still have, where it is not our own copy.
  bool input_is_piped = false;  ///< It is the copy of a pipe, which may not have ended.
  bool starts_steps = false;    ///< The program is a script whose starters read their input, needed or not.
  std::string terminal;         ///< "012:24x80": these standard streams of rank 0 get a terminal of that size.
  bool one_world = false;       ///< A program whose MPI starts a world of its own is stopped.
  bool is_unmeasured = false;
  bool temporary_binary = false;  ///< A watcher that is stopped removes it, since the driver may not get to.
  CheckSetup check;
};

/// All that `launch bind` is told. It travels as the wrapper's arguments, so ranks read no file of ours.
struct RankSetup {
  std::string launcher = "auto";  ///< Whose variables give the rank.
  BindingTable table;

  /// The job's ranks. 0 means binding by hand: the table is applied as it stands, and what follows is unused.
  int size = 0;
  /// Its `ranks` is 0 where the launcher says. With `interleave`, a rank also sees the other ranks' GPUs.
  Placement placement{.ranks = 0};
  int slots =
      0;  ///< Where not 0, the plan is for this many on the node, and the step's ranks have those from `first_slot` on.
  int first_slot = 0;
  int set_size = 0;  ///< Where not 0, the grant is one of several resource sets on the node, each with this many ranks.
  std::string fingerprint;  ///< The node that the table was made for; empty where there is no table.
  IdSet reserved_cpus;
  int planned_cores = 0;  ///< In use on a node; 0 where that was not known.
  int planned_gpus = 0;
  int asked_gpus = 0;  ///< For each rank, where the user has named that number. A rank with fewer does not start.
  bool rank_per_gpu = false;  ///< The ranks were counted by the GPUs of the planned node.
  int share_cores = 0;        ///< Where not 0, other jobs or steps may be on the node, and this many cores are ours.
  int threads = 0;            ///< Plan::threads, for the table.
  std::optional<GpuVendor> gpu_vendor;
  int hcas = 0;  ///< Where not 0, NICs are chosen for GASNet, by `hca_policy`.
  HcaPolicy hca_policy = HcaPolicy::latency;

  bool leaves_ucx = false;  ///< A ucx.conf names its devices.
  bool observes = false;    ///< A runtime has applied the table, and the wrapper only says what it meant.
  bool unbound = false;
  bool strict_memory = false;
  bool pin_threads = false;
  bool single_thread = false;
  std::string runtime;  ///< One that has variables for each rank.
  bool cyclic = false;  ///< Ranks are dealt round the nodes; only torch needs to know.
  int reserved_cores = 0;
  Words sizing;  ///< A runtime's name, and what it needs to size itself again on a node that plans anew.
  Words preload;
  std::string rank_token;  ///< Where not empty, this alone stands for the rank in the program's words.
  Engine engine = Engine::none;
  Words container_variables;  ///< The names of those that the user gave, and that an image's own must not replace.

  WatchSetup watch;
  bool report = false;  ///< Tell the program, which is `launch report`, what was meant.
  bool debug = false;
  bool together =
      false;     ///< Each of `parts` starts with flags of its own, which take the place of all but the watcher's.
  int part = 0;  ///< In those flags: which part this is, from 1; else 0.
  int first_rank = 0;
  Words claims;  ///< Of every part, where they share their nodes.
  Words parts;   ///< For each program in `program` but the last, "RANKS:WORDS".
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
/// ...or, for a starter that takes few words, puts many in each...
Words pack_words(const Words& words);
/// ...and the wrapper restores them.
Words unshield_words(const Words& words);

/// The restored words of the program that `rank` runs.
Words program_of(const RankSetup& setup, int rank);

/// Before the name of each variable that is for one part alone.
inline std::string part_prefix(int part) { return "LAUNCH_PART" + std::to_string(part) + "_"; }

/// Tells local ranks the descriptors of their driver, which they open through /proc: "PID:REPORTS:OUT0,ERR0,OUT1,...".
constexpr const char* collector_variable = "LAUNCH_COLLECTOR";

}  // namespace launch
