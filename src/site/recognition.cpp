#include <fmt/core.h>

#include <algorithm>

#include "site/lookups.hpp"
#include "site/queries.hpp"
#include "site/site.hpp"
#include "sys/files.hpp"
#include "sys/host.hpp"
#include "sys/process.hpp"

namespace launch {
namespace {

std::string first_existing(const Words& paths) {
  const auto found = std::find_if(paths.begin(), paths.end(), sys::exists);
  return found == paths.end() ? "" : *found;
}

std::string config_file_of(const SchedulerTraits& signs, const std::string& command) {
  Words files = signs.config_files;
  files.push_back(fmt::format("{}/etc/{}.conf", sys::parent_of(sys::parent_of(sys::real_path(command))), signs.name));
  return first_existing(files);
}

/// Hosts share a home, so each has a file of its own.
std::string answer_file(const SchedulerTraits& signs, const Environment& environment) {
  std::string cache = value_of(environment, "XDG_CACHE_HOME");
  if (!cache.starts_with('/')) cache = value_of(environment, "HOME") + "/.cache";
  return fmt::format("{}/launch/{}.{}", cache, signs.name, sys::host_name());
}

/// Asks a client that has no config file whether it finds a configuration. An answer is kept until the next boot, and
/// a "no" for an hour at most: a name server that was down gives that answer too.
bool finds_configuration(const SchedulerTraits& signs, const std::string& command, const Environment& environment) {
  constexpr std::int64_t no_lasts_seconds = 3600;
  constexpr double patience_seconds = 5;
  const std::string file = answer_file(signs, environment);
  const std::string subject = sys::boot_id() + " " + command;
  const Words kept = split(sys::try_read(file).value_or(""), '\n');
  if (kept.size() > 2 && kept[0] == subject && (kept[1] == "yes" || decimal(kept[2]) > sys::now_seconds()))
    return kept[1] == "yes";

  const Command probe{signs.probe, {{{"RES_OPTIONS", "timeout:1 attempts:1"}}}};
  const Reply reply = sys::capture(as_client(probe), patience_seconds);
  if (reply.status != 0 && !contains(lower_case(reply.errors), signs.unconfigured_text)) {
    throw Error(fmt::format("cannot tell whether this is a {} login node: {}", signs.title, complaint_of(probe, reply)),
                fmt::format("give --platform {} to submit, or --platform local to run on this machine", signs.name),
                exit_status::failed);
  }
  sys::try_make_directories(sys::parent_of(file));
  sys::remove_tree(file);
  sys::create_exclusively(file, fmt::format("{}\n{}\n{}\n", subject, reply.status == 0 ? "yes" : "no",
                                            sys::now_seconds() + no_lasts_seconds));
  return reply.status == 0;
}

}  // namespace

std::string evidence_of(const SchedulerTraits& signs, const Environment& environment) {
  const std::string command = sys::on_path(std::string(signs.command), environment);
  if (command.empty()) return "";
  const bool has_other_signs = !signs.config_variables.empty() || !signs.config_files.empty() || !signs.sockets.empty();
  if (!has_other_signs) return fmt::format("{} is on PATH", signs.command);
  for (const auto& variable : signs.config_variables) {
    if (!value_of(environment, variable).empty())
      return fmt::format("{} is on PATH and {} is set", signs.command, variable);
  }
  if (const std::string file = config_file_of(signs, command); !file.empty())
    return fmt::format("{} is on PATH and {} exists", signs.command, file);
  // Without a configuration such a client asks DNS, which a machine that merely has it installed is spared.
  if (first_existing(signs.sockets).empty() || !finds_configuration(signs, command, environment)) return "";
  return fmt::format("{} answers", shell_words(signs.probe));
}

std::string foreign_scheduler(const Environment& environment) {
  struct Signs {
    const char* title;
    const char* variable;
    Words files;
  };
  static const std::vector<Signs> known = {
      {"Torque",
       "PBS_DEFAULT",
       {"/var/spool/torque/server_name", "/var/lib/torque/server_name", "/etc/torque/server_name"}},
      {"Grid Engine", "SGE_ROOT", {"/var/lib/gridengine/default/common/act_qmaster"}}};
  if (sys::on_path("qsub", environment).empty()) return "";
  for (const auto& signs : known) {
    if (!value_of(environment, signs.variable).empty() || !first_existing(signs.files).empty()) return signs.title;
  }
  return "";
}

std::string cluster_name(const Scheduler& scheduler, bool may_ask) {
  const SchedulerTraits& signs = scheduler.traits;
  const Environment environment = sys::current_environment();
  std::string path;
  if (!signs.config_variables.empty()) path = value_of(environment, signs.config_variables.front());
  if (path.empty()) path = config_file_of(signs, sys::on_path(std::string(signs.command), environment));
  std::string name = scheduler.cluster_named_in(sys::try_read(path).value_or(""), sys::list_directory(path));
  const ClusterQueries* queries = scheduler.cluster_queries();
  if (!name.empty() || !may_ask || queries == nullptr) return name;
  if (path.empty() && first_existing(signs.sockets).empty()) return name;
  return scheduler.cluster_named_in(tell_scheduler(scheduler, queries->config_query()).output, {});
}

}  // namespace launch
