#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/command.hpp"
#include "base/task_range.hpp"
#include "model/log_names.hpp"
#include "model/mpi.hpp"
#include "model/origin.hpp"
#include "model/retry.hpp"

namespace launch {

/// What RANKS in SPEC counts, where it is not a number.
enum class RanksPer { number, gpu, numa, socket, core, slot };

/// NODES[:RANKS], or "-n N".
struct Spec {
  int nodes = 1;
  int node_divisor = 1;  ///< The K of 1/K.
  int ranks = 1;
  RanksPer per = RanksPer::number;
  std::string text = "1";
  int count = 0;  ///< The N of "-n N", until choose_target has made nodes and ranks of it.
};

/// `place` follows the text in a refusal.
Spec parse_spec(std::string_view text, std::string_view place = " on the command line");

enum class Transport { automatic, ucx, roce, yalla };
enum class Engine { none, apptainer, shifter, podman_hpc, pyxis, singularity };
enum class HcaPolicy { latency, bandwidth };
enum class KeepFiles { always, failed, never };

/// What we ask a scheduler for although the user did not: all of a node's memory, the node to ourselves, a count of
/// CPUs, and a time limit.
enum class Extra { memory, exclusive, cpus, time };
using Extras = std::set<Extra>;

/// The names that users type, in the enumerators' order.
const Words& names_of(Transport);
const Words& names_of(Engine);
const Words& names_of(HcaPolicy);
const Words& names_of(Extra);
const Words& names_of(KeepFiles);

template <typename Enum>
const std::string& name_of(Enum value) {
  return names_of(value).at(static_cast<std::size_t>(value));
}

struct MpiOptions {
  std::optional<MpiFamily> family;  ///< Nothing to find out.
  Transport transport = Transport::automatic;
  std::optional<int> log_level;
  bool freeze = false;
  bool unbuffered = false;
  bool cyclic = false;
  Words parameters;  ///< MCA parameters, as NAME=VALUE.
};

struct UpcxxOptions {
  bool by_socket = false;
  int sets_per_node = 0;  ///< These three override the resource sets that `by_socket` picks.
  int cores_per_set = 0;
  std::optional<int> gpus_per_set;
  int hcas = 1;
  HcaPolicy policy = HcaPolicy::latency;
  bool odp = false;
  std::string shared_heap;
};

struct Container {
  Engine engine = Engine::none;
  std::string image;
  Words mounts;
};

/// In a program's arguments: the value of a sweep, or the index of an array's task.
constexpr std::string_view value_token = "%%VALUE%%";

/// The kind of work of a job that runs its program once.
constexpr const char* plain_work = "once";

/// One time that a job starts its program.
struct Run {
  std::string value;  ///< For value_token; empty where the runs have none.
  Words extra_args;
};

/// What becomes of our standard input, or of --input.
enum class InputUse {
  passed,    ///< Rank 0 gets it.
  repeated,  ///< The program needs all of it several times.
  refused,   ///< Nothing gets it, so data there would be lost.
  ignored    ///< It is not looked at.
};

/// What a kind of work needs of its job. The defaults are those of a plain run of the user's program.
struct JobTraits {
  Words own_words;  ///< Where not empty, the job runs `launch` with these words in place of the program.
  Words runner;     ///< Where not empty, each rank runs `launch` with these words before the program, which it starts.
  bool reports_binding = false;  ///< The program says how it was bound, so it starts even where something is missing.
  bool starts_steps = false;     ///< The program starts the user's ranks, as steps of this job.
  bool starts_worlds = false;    ///< The runners start MPI worlds of their own.
  bool resumes = false;          ///< Another attempt goes on where this one stopped.
  bool outlives_nodes = false;   ///< The ranks do not depend on each other, so they go on when a node is gone.
  bool is_inner = false;         ///< It runs beside others of its kind, inside a job of ours.
  InputUse input = InputUse::passed;
  std::string hostfile = "hosts";  ///< Where the driver lists its hosts, in the run's directory.
  std::string name_source;         ///< The job is named after this file, and not after the program.
  Words tokens;                    ///< The names of those that the work fills in.
  bool has_own_tokens = false;     ///< The work has written the program's words.

  /// The ranks are the user's program, and all that the job holds is theirs.
  bool is_plain() const { return own_words.empty() && runner.empty() && !is_inner; }
};

/// What one job is to be. It starts from the user's settings, and the Work adds what its kind needs.
/// 0 and empty mean "not asked".
struct JobRequest {
  /// Where the job goes, and what starts its ranks.
  struct Where {
    std::string platform, node_type, topology, node_binary;
    std::string hosts, hostfile;
    std::string starter;  ///< Empty for the site's.
    Words starter_args;
    bool interactive = false, new_job = false;
    bool snapshot = false;
    bool same_nodes = false;  ///< For `parts`.
    int spares = 0;
    Words excluded;            ///< Hosts.
    Words node_checks;         ///< Shell text.
    bool checks_nodes = true;  ///< In our own ways.
  };

  /// What the scheduler is asked for.
  struct Asks {
    std::string account, queue, qos, constraint, job_name;
    std::string cluster, reservation, mail;
    int minutes = 0;
    std::int64_t memory_mib = 0, memory_per_cpu_mib = 0;
    std::string gpu_type;
    Words scheduler_args;
    Extras left_out;
    TaskArray array;
    Words after, after_any;
    int idle_seconds = 0;
  };

  /// How a node is divided, beyond what SPEC says.
  struct Shape {
    int total_ranks = 0;
    std::optional<bool> gpu, openmp;
    std::optional<int> reserved_cores, gpus_per_rank;
    int cores_per_rank = 0, threads_per_core = 0;
    bool oversubscribe = false, bind = true, strict_memory = false, pin_threads = false;
    std::optional<bool> all_gpus_visible;
  };

  /// What runs around the program.
  struct Around {
    Words setup;
    std::string input;  ///< A file for rank 0 to read, or "-" for our standard input.
    Environment env;
    std::string runtime;            ///< Empty to go by the program.
    std::string variables_runtime;  ///< One more runtime whose variables are set, as run.sh sets Legate's.
    Words legate_args;
    Words wrapper;
    bool valgrind = false;
    Words valgrind_args, preload;
    MpiOptions mpi;
    UpcxxOptions upcxx;
    Container container;
    Words withheld_variables;  ///< Ours that say what to run. A launch inside the job would take them for its own.
  };

  /// What is shown, and where it is kept.
  struct Output {
    bool dry_run = false, json = false, no_wait = false, verbose = false, quiet = false;
    std::string directory = ".";
    NamedLogs logs;
    std::string metric;
    bool maximize = false;
    bool label = false, picture = false, debug = false;
    KeepFiles keep_files = KeepFiles::always;
    bool measures = true;
    int findings_seconds = 30;
    int check_seconds = 60;
    int file_wait_seconds = 35;
    bool is_shared = false;  ///< The user knows that the nodes see `directory`.
  };

  Spec spec;
  Words program;
  /// Of `launch together`, each with its own SPEC, program, shape and --env. `spec` then holds them all, and `program`
  /// is the first one's.
  std::vector<JobRequest> parts;
  std::string work = plain_work;  ///< The name of its kind.
  JobTraits traits;
  std::vector<Run> runs = {Run{}};  ///< A step for each.
  bool keep_going = false;          ///< After a step that failed.
  Where where;
  Asks asks;
  Shape shape;
  Around around;
  Retry retry;
  Output output;
  std::map<std::string, Origin> origins;  ///< For each setting that was given.
  Words warnings;

  bool has_run_values() const { return !runs.front().value.empty(); }
  bool waits_for_others() const { return !asks.after.empty() || !asks.after_any.empty(); }
  /// Whether the driver may pick other nodes for the ranks than the job's first.
  bool may_move() const { return where.spares > 0 || !where.excluded.empty(); }
  bool names_hosts() const { return !where.hosts.empty() || !where.hostfile.empty(); }

  /// For messages: "--time", "TIMELIMIT in the environment" or "the default".
  std::string origin_of(const std::string& setting) const;
  /// Whether the user gave the setting, in whatever way. A profile's value is not the user's.
  bool was_asked(const std::string& setting) const;
  /// Whether it was given on the command line.
  bool was_typed(const std::string& setting) const;
};

/// The caller's environment, with --env over it.
Environment job_environment(const JobRequest& request, const Environment& callers);

/// Whether the user insists on GPUs.
bool asks_for_gpus(const Spec& spec, const JobRequest::Shape& shape);

}  // namespace launch
