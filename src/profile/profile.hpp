#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/command.hpp"
#include "model/machine.hpp"

namespace launch {

struct BuiltInProfile {
  std::string_view name;
  std::string_view text;
};

/// The files in platforms/, by name.
const std::vector<BuiltInProfile>& built_in_profiles();

/// Reads a profile, which may extend a built-in one. Errors name `origin` and the line.
Machine parse_profile(std::string_view text, const std::string& name, const std::string& origin);
/// Just its detection rules, which is much less work.
std::vector<DetectionRule> parse_detection_rules(std::string_view text, const std::string& name,
                                                 const std::string& origin);

/// A profile's text up to and including the heading of its one node type...
std::string site_text(const Machine& machine, const NodeType& type);
/// ...and the hardware that follows it.
std::string node_text(const Node& node);

/// What detection rules look at.
struct HostFacts {
  std::string host;    ///< Up to the first dot.
  std::string domain;  ///< The rest.
  const Environment& environment;
  std::function<std::optional<std::string>(const std::string& path)> first_line_of;
};

bool matches(const DetectionRule& rule, const HostFacts& here);
/// The rule in words.
std::string describe(const DetectionRule& rule);

}  // namespace launch
