#pragma once

#include <map>
#include <optional>
#include <string>

#include "model/job_request.hpp"

namespace launch {

/// What a user asks of a scheduler in its own terms: by its variables, or its flags in --scheduler-arg.
struct Wishes {
  struct Value {
    std::string text;
    std::string variable;  ///< That holds it; empty for a flag.
  };
  struct Gpus {
    enum Per { node, task, job, other } per = node;
    int count = 0;
    std::string variable;
  };

  std::map<std::string, Value> settings;  ///< By the name of our setting. A time is in minutes.
  Extras left_out;                        ///< The user has a wish of their own in place of these.
  std::optional<Gpus> gpus;
  Words other_resources;     ///< Those that are asked for by the same flag as GPUs.
  Words excluded;            ///< Lists of hosts, or files that have them.
  int seconds = 0;           ///< The time among `settings`, before it was rounded.
  int threads_per_core = 0;  ///< 0 for all.

  /// Takes a flag's time limit, written as --time takes it. One that cannot be read is left for the scheduler to judge.
  void limit_time(std::string_view text);
  bool has_time() const { return settings.contains("time"); }
};

/// `request` with the settings among `wishes`. A flag of the scheduler's wins over our settings, and a variable only
/// over a profile's. With `queue_is_qos` our queue is no partition, so the wish for one is left to the scheduler.
JobRequest with_wishes(JobRequest request, const Wishes& wishes, bool queue_is_qos);

}  // namespace launch
