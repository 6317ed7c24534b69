#include <fmt/core.h>
#include <fnmatch.h>

#include "profile/profile.hpp"

namespace launch {
namespace {

bool fits(const std::string& pattern, const std::string& text) {
  return fnmatch(pattern.c_str(), text.c_str(), FNM_CASEFOLD) == 0;
}

}  // namespace

bool matches(const DetectionRule& rule, const HostFacts& here) {
  if (!rule.host.empty() && !fits(rule.host, here.host)) return false;
  if (!rule.not_host.empty() && fits(rule.not_host, here.host)) return false;
  if (!rule.domain.empty() && !fits(rule.domain, here.domain)) return false;
  if (!rule.variable.empty()) {
    const auto [name, pattern] = split_once(rule.variable, '=');
    if (!here.environment.contains(name) || !fits(pattern.empty() ? "*" : pattern, value_of(here.environment, name))) {
      return false;
    }
  }
  if (rule.file.empty()) return true;
  const auto [path, pattern] = split_once(rule.file, '=');
  const auto line = here.first_line_of(path);
  return line && (pattern.empty() || fits(pattern, *line));
}

std::string describe(const DetectionRule& rule) {
  Words parts;
  const auto add = [&](std::string_view what, const std::string& pattern) {
    if (!pattern.empty()) parts.push_back(fmt::format("{} {}", what, pattern));
  };
  add("host name", rule.host);
  add("host name not", rule.not_host);
  add("domain", rule.domain);
  add("variable", rule.variable);
  add("file", rule.file);
  return join(parts, " and ");
}

}  // namespace launch
