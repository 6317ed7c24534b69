#include <fmt/core.h>

#include <algorithm>

#include "profile/profile.hpp"
#include "site/lookups.hpp"
#include "site/site.hpp"
#include "sys/files.hpp"
#include "sys/host.hpp"

namespace launch {
namespace {

std::string config_home(const Environment& environment) {
  const std::string home = value_of(environment, "XDG_CONFIG_HOME");
  if (home.starts_with('/')) return home + "/launch";
  return value_of(environment, "HOME").empty() ? "" : value_of(environment, "HOME") + "/.config/launch";
}

PlatformSource from_file(const std::string& path) {
  std::string name = lower_case(base_name(path));
  if (name.ends_with(".toml")) name.erase(name.size() - 5);
  // A file that is empty is a profile all the same, and is refused as one.
  return {name, path, sys::read_input(path, "profile") + "\n", "", false};
}

}  // namespace

std::vector<Config> read_configs(const Environment& environment, Words& warnings) {
  std::vector<Config> configs;
  const auto read = [&](const std::string& path) {
    configs.push_back(parse_config(sys::read_input(path, "config file"), path));
  };
  const std::string home = config_home(environment);
  if (!home.empty() && sys::exists(home + "/config.toml")) read(home + "/config.toml");
  for (std::string directory = sys::current_directory();; directory = sys::parent_of(directory)) {
    const std::string path = (directory == "/" ? "" : directory) + "/.launch.toml";
    if (sys::exists(path) && sys::is_private(path)) {
      read(path);
      for (NamedJob& job : configs.back().jobs) job.directory = directory;
      break;
    }
    // Its set-up text would run as us.
    if (sys::exists(path)) warnings.push_back(path + " is ignored: another user owns it, or anyone can write it");
    if (directory == "/") break;
  }
  return configs;
}

std::vector<PlatformSource> known_platforms(const Environment& environment) {
  std::vector<PlatformSource> sources;
  const auto add = [&](PlatformSource source) {
    const auto is_namesake = [&](const PlatformSource& other) { return other.name == source.name; };
    if (std::none_of(sources.begin(), sources.end(), is_namesake)) sources.push_back(std::move(source));
  };
  Words directories = split(value_of(environment, "LAUNCH_PLATFORM_PATH"), ':');
  if (const std::string home = config_home(environment); !home.empty()) directories.push_back(home + "/platforms");
  for (const auto& directory : directories) {
    for (const auto& name : directory.empty() ? Words{} : sys::list_directory(directory)) {
      if (name.ends_with(".toml") && !name.starts_with('.')) add(from_file(directory + "/" + name));
    }
  }
  for (const auto& profile : built_in_profiles())
    add({std::string(profile.name), "built in", std::string(profile.text)});
  for (const auto& name : scheduler_names()) add({name, "built in"});
  add({"local", "built in"});
  return sources;
}

PlatformSource find_platform(const std::string& name, const Environment& environment) {
  if (contains(name, "/") || name.ends_with(".toml")) return from_file(name);
  std::string wanted = lower_case(trim(name));
  if (wanted == "other" || wanted == "generic") wanted = "local";
  Words names;
  for (auto& source : known_platforms(environment)) {
    if (source.name == wanted) return std::move(source);
    names.push_back(source.name);
  }
  throw Error(fmt::format("unknown platform {}", in_quotes(name)), suggest(wanted, names));
}

PlatformSource detect_platform(const Environment& environment) {
  const HostFacts here{
      split_once(sys::host_name(), '.').first, sys::domain_name(), environment,
      [](const std::string& path) { return sys::exists(path) ? std::optional(sys::read_line(path)) : std::nullopt; }};
  for (auto& source : known_platforms(environment)) {
    if (source.text.empty()) continue;
    for (const auto& rule : parse_detection_rules(source.text, source.name, source.origin)) {
      if (!matches(rule, here)) continue;
      source.reason = describe(rule);
      return std::move(source);
    }
  }
  const auto found = [&](const std::string& name, std::string reason) {
    PlatformSource source = find_platform(name, environment);
    source.reason = std::move(reason);
    return source;
  };
  if (const auto job = current_allocation("", environment))
    return found(job->scheduler, "we are inside its job " + job->id);
  for (const Scheduler* scheduler : all_schedulers()) {
    if (std::string evidence = evidence_of(scheduler->traits, environment); !evidence.empty())
      return found(std::string(scheduler->traits.name), std::move(evidence));
  }
  const std::string foreign = foreign_scheduler(environment);
  PlatformSource local = found("local", foreign.empty() ? "no profile matches, and no scheduler is configured"
                                                        : foreign + " is configured, which launch cannot drive");
  local.foreign_scheduler = foreign;
  return local;
}

Machine load_platform(const PlatformSource& source) {
  if (!source.text.empty()) return parse_profile(source.text, source.name, source.origin);
  if (source.name == "local")
    return {.name = "local",
            .description = "This machine, or a list of hosts",
            .origin = source.origin,
            .foreign_scheduler = source.foreign_scheduler};
  return {.name = source.name,
          .description = fmt::format("Any site that runs {}", scheduler_named(source.name).traits.title),
          .origin = source.origin,
          .scheduler = source.name};
}

std::string state_directory(const Environment& environment) {
  std::string state = value_of(environment, "XDG_STATE_HOME");
  if (state.starts_with('/')) return state;
  const std::string home = value_of(environment, "HOME");
  return home.empty() ? "" : home + "/.local/state";
}

}  // namespace launch
