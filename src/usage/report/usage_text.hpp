#pragma once

#include "usage/report/run_usage.hpp"
#include "usage/summary.hpp"

namespace launch {

/// The tables, charts and findings of `launch usage`.
std::string usage_report_text(const UsageSummary& summary, const RunUsage& usage);

}  // namespace launch
