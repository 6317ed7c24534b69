#pragma once

#include <bitset>
#include <climits>
#include <map>
#include <string>
#include "model/tasks.hpp"

namespace launch {

/// Keeps few of many values, so that a token's quoting can be tried with each character that will land there.
class ValueSamples {
 public:
  void add(const std::string& name, std::string_view value) {
    auto& seen = seen_[name];
    const auto before = seen;
    for (const char character : value) seen.set(static_cast<unsigned char>(character));
    // An = is special only at the start. No value has a NUL, so that bit is free for it.
    if (value.starts_with('=')) seen.set(0);
    if (seen != before) values_.emplace_back(name, value);
  }

  const TaskValues& values() const { return values_; }

 private:
  std::map<std::string, std::bitset<UCHAR_MAX + 1>> seen_;
  TaskValues values_;
};

}  // namespace launch
