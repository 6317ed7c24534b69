#include "site/own_names.hpp"
#include "base/hosts.hpp"
#include "site/site.hpp"
#include "sys/files.hpp"
#include "sys/host.hpp"

namespace launch {
namespace {

std::string file_for_own_name(const std::string& host, const Environment& environment) {
  const std::string state = state_directory(environment);
  return state.empty() ? "" : state + "/launch-names/" + replace_all(host, "/", "%");
}

}  // namespace

void remember_own_name(const std::string& host, const std::string& sender, const Environment& environment) {
  const std::string path = file_for_own_name(host, environment);
  if (!path.empty() && sys::try_make_directories(sys::parent_of(path))) sys::create_exclusively(path, sender + "\n");
}

bool was_reached_as(const std::string& host, const Environment& environment) {
  // The two machines may share a home.
  const std::string sender = sys::read_line(file_for_own_name(host, environment));
  return !sender.empty() && sender != sys::host_name();
}

bool is_own_name(const std::string& host, const Environment& environment) {
  if (was_reached_as(host, environment)) return true;
  const std::string name = lower_case(short_host_name(split(host, '@').back()));
  if (name == lower_case(short_host_name(sys::host_name()))) return true;
  const PlatformSource platform = detect_platform(environment);
  return !platform.text.empty() && platform.name == name;
}

}  // namespace launch
