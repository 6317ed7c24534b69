#pragma once

#include <optional>
#include <string>

#include "model/job_request.hpp"
#include "model/plan.hpp"

namespace launch {

/// What `legate --info` says of its build. Both are taken as on where there is no legate to ask.
struct LegateBuild {
  bool cuda = true;
  bool openmp = true;
};
LegateBuild parse_legate_info(std::string_view text);

/// How one rank's share is divided among Legate's processors and memories.
struct LegateSplit {
  Words flags;
  Words notes;
  bool uses_numa_memory = false;
};

/// `measured` says that the plan's memory figures are the hardware's, and not budgets that already leave room.
LegateSplit split_for_legate(const JobRequest& request, const Plan& plan, const LegateBuild& build, bool measured);

/// The table by which Legate's driver binds the ranks itself...
BindingTable legate_table(const Plan& plan, const LegateSplit& split);
/// ...and the --*-bind flags that give it.
Words legate_binding_flags(const BindingTable& table);

/// The value of the last --gpus among flags for Legate, which the scheduler has to hear of too.
std::optional<int> gpus_in_legate_flags(const Words& flags);

}  // namespace launch
