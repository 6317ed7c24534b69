#include "remote/pulled_files.hpp"
#include <fmt/core.h>
#include "base/lines.hpp"

namespace launch {
namespace {

constexpr const char* pulled_format = "launch-pulled-1";

std::string pulled_stamp(const sys::FileFacts& facts) { return fmt::format("{},{}", facts.size, facts.modified_ns); }

}  // namespace

PulledFiles::PulledFiles(std::string path) : path_(std::move(path)) {
  const std::string text = sys::try_read(path_).value_or("");
  std::string_view rest = text;
  if (take_until(rest, '\0') != pulled_format) return;
  while (!rest.empty()) {
    std::string_view fields = take_until(rest, '\0');
    const Entry entry{std::string(take_until(fields, ' ')), std::string(take_until(fields, ' ')),
                      take_until(fields, ' ') == "1"};
    entries_[std::string(fields)] = entry;
  }
}

void PulledFiles::add(const std::string& name, const std::string& id, const sys::FileFacts& facts, bool is_there) {
  entries_[name] = {id, pulled_stamp(facts), is_there};
}

bool PulledFiles::has(const std::string& name, const std::string& id) const {
  const auto found = entries_.find(name);
  return found != entries_.end() && found->second.id == id;
}

bool PulledFiles::is_untouched(const std::string& name, const sys::FileFacts& facts) const {
  const auto found = entries_.find(name);
  return found != entries_.end() && found->second.stamp == pulled_stamp(facts);
}

Words PulledFiles::names() const {
  Words names;
  for (const auto& [name, entry] : entries_) names.push_back(name);
  return names;
}

void PulledFiles::save() const {
  std::string text = std::string(pulled_format) + '\0';
  for (const auto& [name, entry] : entries_)
    text += fmt::format("{} {} {:d} {}", entry.id, entry.stamp, entry.is_there, name) + '\0';
  sys::write_atomically(path_, text, 0600);
}

}  // namespace launch
