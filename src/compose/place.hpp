#pragma once

#include <variant>
#include <vector>

#include "adapters/scheduler/scheduler.hpp"
#include "model/job.hpp"
#include "model/site.hpp"

namespace launch {

/// Where a job runs. It is settled once, against the Site.
class Place {
 public:
  /// On this machine.
  struct Here {};
  /// On machines that the user has named, with no scheduler.
  struct Hosts {
    std::vector<Host> hosts;
  };
  /// As a step of the job that we are inside.
  struct Inside {
    const Scheduler* scheduler = nullptr;
    std::vector<Host> hosts;  ///< None where the scheduler does not name them.
  };
  /// As a new job.
  struct Submit {
    const Scheduler* scheduler = nullptr;
    bool is_interactive = false;
  };
  using Any = std::variant<Here, Hosts, Inside, Submit>;

  Place() = default;
  explicit Place(Any place) : place_(std::move(place)) {}

  bool is_here() const { return std::holds_alternative<Here>(place_); }
  bool submits() const { return std::holds_alternative<Submit>(place_); }
  JobMode mode() const;
  /// Null where there is none.
  const Scheduler* scheduler() const;
  /// Those that the job uses, where they are known.
  const std::vector<Host>& hosts() const;
  /// The same place with other hosts. One that has no list of hosts stays as it is.
  Place with_hosts(std::vector<Host> hosts) const;

 private:
  Any place_;
};

/// Throws Error where the request needs more nodes than the place has, or would run on a login node by mistake.
Place choose_place(const JobRequest& request, const Site& site);

}  // namespace launch
