#pragma once

#include "cli/reporting.hpp"
#include "runs/index.hpp"
#include "settings/request.hpp"
#include "sys/log.hpp"

namespace launch {

/// What every verb about one run starts from.
struct Subject {
  Subject(const Invocation& invocation, const std::string& run)
      : request(read_request(invocation, false)), index(request.environment) {
    Words warnings;
    record = index.find(run, warnings);
    log::warnings(warnings);
  }

  const Request request;
  RunIndex index;
  Record record;
};

}  // namespace launch
