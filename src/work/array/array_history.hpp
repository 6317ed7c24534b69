#pragma once

#include "runs/history.hpp"

namespace launch {

const History& array_history();

}  // namespace launch
