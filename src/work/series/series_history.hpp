#pragma once

#include "runs/history.hpp"

namespace launch {

const History& series_history();

}  // namespace launch
