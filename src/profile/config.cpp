#include "profile/config.hpp"

#include <fmt/core.h>

#include "profile/document.hpp"

namespace launch {

Config parse_config(std::string_view text, const std::string& file_name) {
  using document::Value;
  const Value root = document::parse(text, file_name);
  document::check_schema(root);
  Config config;
  for (const auto& entry : root.items) {
    if (entry.key == "schema") continue;
    if (entry.key == "platforms") {
      document::expect_kind(entry, Value::Kind::table);
      for (const auto& section : entry.items) {
        document::expect_kind(section, Value::Kind::table);
        auto& settings = config.by_platform[lower_case(section.key)];
        for (const auto& setting : section.items) settings.push_back(document::setting_of(setting));
      }
    } else if (entry.kind == Value::Kind::table && entry.key != "env") {
      throw Error(fmt::format("{}: unknown section {}", entry.origin, in_quotes(entry.key)),
                  "the sections are [env] and [platforms.NAME]; other settings stand at the top of the file");
    } else {
      config.settings.push_back(document::setting_of(entry));
    }
  }
  return config;
}

}  // namespace launch
