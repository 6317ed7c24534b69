#include "adapters/scheduler/json_records.hpp"

#include <nlohmann/json.hpp>

namespace launch {
namespace {

using Json = nlohmann::ordered_json;

void flatten(const Json& object, const std::string& prefix, bool nested, Environment& fields) {
  for (const auto& [name, value] : object.items()) {
    if (value.is_object() && !nested) flatten(value, name + ".", true, fields);
    if (value.is_primitive()) fields[prefix + name] = value.is_string() ? value.get<std::string>() : value.dump();
  }
}

}  // namespace

std::optional<std::vector<Environment>> json_records(std::string_view reply, const std::string& key) {
  // A site's wrapper may print a banner first.
  const Json json = Json::parse(reply.substr(std::min(reply.size(), reply.find('{'))), nullptr, false);
  if (!json.is_object()) return std::nullopt;
  std::vector<Environment> records;
  if (!json.contains(key)) return records;
  for (const auto& [name, object] : json.at(key).items()) {
    records.push_back({{"", name}});
    if (object.is_object()) flatten(object, "", false, records.back());
  }
  return records;
}

}  // namespace launch
