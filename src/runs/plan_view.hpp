#pragma once

#include "compose/layout.hpp"
#include "record/plan_json.hpp"
#include "work/probe/check.hpp"

/// A layout, as it is shown and as it is checked.
namespace launch {

/// The result refers to `layout`.
PlanView view_of(const Target& target, const Layout& layout);

PlanView view_of_part(Target target, const Layout& layout, int part);

/// `request` as a job whose program is `launch report ARGUMENTS`. What it says of how to run a real program is dropped.
JobRequest probe_request(JobRequest request, const Words& arguments);

Expectation expectation_of(const Target& target, const Layout& layout);

}  // namespace launch
