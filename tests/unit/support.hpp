#pragma once

#include <functional>
#include <random>
#include <string>

#include "base/error.hpp"

namespace launch {

/// The message and the way out of the Error that `action` throws; empty where it throws none.
inline std::string refusal(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return std::string(error.what()) + "; " + error.way_out();
  }
  return "";
}

/// The same numbers on every run and every standard library.
class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}
  int between(int least, int most) {
    return least + static_cast<int>(engine_() % static_cast<unsigned>(most - least + 1));
  }
  bool one_in(int times) { return between(1, times) == 1; }

 private:
  std::mt19937 engine_;
};

}  // namespace launch
