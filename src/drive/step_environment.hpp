#pragma once

#include "model/job.hpp"

namespace launch {

/// Gives this process the directory and the variables that all of the job's steps inherit.
void enter_job(const Job& job, const Blanks& blanks);

/// The variables that are looked up for a job, such as the port at which its ranks meet.
class LookedUpVariables {
 public:
  /// Call it after enter_job. It leaves alone those that the caller or the set-up has set. `group` is the job's seat.
  LookedUpVariables(const Job& job, int group);
  /// Gives them new values. `first_host` is that of the ranks, where the driver has picked it.
  void set(const std::string& first_host) const;

 private:
  const Job& job_;
  int group_;
  std::map<std::string, Lookup> ours_;
};

}  // namespace launch
