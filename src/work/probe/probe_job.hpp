#pragma once

#include "compose/target.hpp"
#include "model/layout.hpp"
#include "work/probe/check.hpp"

namespace launch {

constexpr const char* report_word = "report";

/// Makes `job` run `launch report ARGUMENTS` where its program would have run, and as that would have been bound.
void run_report_instead(JobRequest& job, const Words& arguments);

Expectation expectation_of(const Target& target, const Layout& layout);

/// For people.
std::string check_text(const CheckResult& result);

}  // namespace launch
