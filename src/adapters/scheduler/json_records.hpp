#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/command.hpp"

namespace launch {

/// The objects under the top-level `key` of a scheduler's JSON reply, each as its scalar fields in text. Where they are
/// members of an object, the field "" holds their name. Nothing where the reply is not JSON.
std::optional<std::vector<Environment>> json_records(std::string_view reply, const std::string& key);

}  // namespace launch
