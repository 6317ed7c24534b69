#pragma once

#include "usage/measures.hpp"

/// The measurements of a job whose ranks start more than once: for each step, round or attempt.
namespace launch {

/// Makes `whole` cover `next` too, as if each rank had gone on where the last stage ended. Times add up, peaks are the
/// highest, and the figures over time follow each other.
void append_stage(StepUse& whole, const StepUse& next);

}  // namespace launch
