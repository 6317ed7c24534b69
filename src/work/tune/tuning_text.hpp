#pragma once

#include "work/tune/ranking.hpp"

/// What `launch tune` would try, and what it found, for people.
namespace launch {

std::string tuning_plan_text(const Tuning& tuning, const TuningCost& cost);
std::string tuning_report_text(const TuningReport& report);
void write_tuning_svg(const std::string& path, const TuningReport& report);

}  // namespace launch
