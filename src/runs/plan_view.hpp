#pragma once

#include "compose/layout.hpp"
#include "record/plan_json.hpp"
#include "settings/request.hpp"

/// A layout, as it is shown.
namespace launch {

/// The result refers to `layout`.
PlanView view_of(const Target& target, const Layout& layout);

PlanView view_of_part(Target target, const Layout& layout, int part);

/// A job as far as it can be settled without running anything.
struct Planned {
  Planned(const Request& request, const JobRequest& job);
  Planned(const Planned&) = delete;
  Planned& operator=(const Planned&) = delete;

  PlanView view() const;

  const Site site;
  const Target target;
  const Layout layout;
};

}  // namespace launch
