#pragma once

#include <nlohmann/json.hpp>

#include "work/tune/ranking.hpp"

// Only for the files of this part that read or write JSON.
namespace launch {

using Json = nlohmann::ordered_json;

inline std::string json_line(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }
inline std::string json_text(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

void add_tuning(Json& json, const TuningReport& report);

}  // namespace launch
