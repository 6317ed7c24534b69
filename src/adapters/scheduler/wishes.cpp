#include "adapters/scheduler/wishes.hpp"

#include "base/error.hpp"
#include "base/units.hpp"

namespace launch {

void Wishes::limit_time(std::string_view text) {
  left_out.insert(Extra::time);
  try {
    settings["time"] = {std::to_string(parse_minutes(text))};
    seconds = parse_seconds(text);
  } catch (const Error&) {
    settings["time"] = {"0"};
  }
}

JobRequest with_wishes(JobRequest request, const Wishes& wishes, bool queue_is_qos) {
  JobRequest::Asks& asks = request.asks;
  const std::map<std::string, std::string*> texts = {
      {"account", &asks.account},        {"queue", &asks.queue},       {"qos", &asks.qos},
      {"constraint", &asks.constraint},  {"job-name", &asks.job_name}, {"cluster", &asks.cluster},
      {"reservation", &asks.reservation}};
  for (const auto& [name, value] : wishes.settings) {
    const bool is_flag = value.variable.empty();
    if ((!is_flag && request.was_asked(name)) || (name == "queue" && queue_is_qos)) continue;
    if (name == "time") {
      asks.minutes = static_cast<int>(decimal(value.text).value_or(0));
    } else {
      *texts.at(name) = value.text;
    }
    request.origins[name] = is_flag ? Origin{Source::flag, "--scheduler-arg"}
                                    : Origin{Source::variable, value.variable + " in the environment"};
  }
  asks.left_out.insert(wishes.left_out.begin(), wishes.left_out.end());
  return request;
}

}  // namespace launch
