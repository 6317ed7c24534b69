#pragma once

#include "launch/usage/summary.hpp"
#include "run_usage.hpp"

namespace launch {

/// The tables, charts and findings of `launch usage`.
std::string usage_report_text(const UsageSummary& summary, const RunUsage& usage);

}  // namespace launch
