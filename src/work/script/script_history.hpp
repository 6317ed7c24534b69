#pragma once

#include "runs/history.hpp"

namespace launch {

const History& script_history();

}  // namespace launch
