#pragma once

#include <nlohmann/json.hpp>

#include "record/record.hpp"

// Only for the files that read or write JSON.
namespace launch {

using Json = nlohmann::ordered_json;

inline std::string json_line(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }
inline std::string json_text(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

/// What status_json prints, for a kind of work that adds to it.
Json status_document(const RunView& view, const RunFacts& facts);

}  // namespace launch
