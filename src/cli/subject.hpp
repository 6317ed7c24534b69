#pragma once

#include "cli/log.hpp"
#include "runs/index.hpp"
#include "settings/configuration.hpp"

namespace launch {

/// What every verb about one run starts from.
struct Subject {
  Subject(const Invocation& invocation, const std::string& run)
      : config(configure(invocation, false)), index(config.environment) {
    Words warnings;
    record = index.find(run, warnings);
    log::warnings(warnings);
  }

  Configuration config;
  RunIndex index;
  Record record;
};

}  // namespace launch
