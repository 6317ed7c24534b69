#pragma once

#include "runs/history.hpp"

namespace launch {

const History& farm_history();

}  // namespace launch
