#include "cli/sending.hpp"
#include <fmt/core.h>
#include "base/hosts.hpp"
#include "base/paths.hpp"
#include "base/units.hpp"
#include "cli/elsewhere.hpp"
#include "cli/reporting.hpp"
#include "record/json.hpp"
#include "runs/frozen_run.hpp"
#include "runs/named_code.hpp"
#include "settings/settings.hpp"
#include "snapshot/freeze.hpp"
#include "sys/host.hpp"
#include "sys/log.hpp"
#include "sys/process.hpp"

namespace launch {
namespace {

/// A variable of ours is part of the request, unless it describes this machine.
bool goes_along(const SettingText& text) {
  static const Words about_launch = {"dry-run", "no-wait", "json", "quiet", "verbose"};
  static const Words about_this_machine = {"platform",      "node-type", "node-binary", "topology",
                                           "hosts",         "hostfile",  "starter",     "output-dir",
                                           "output-shared", "on",        "remote-dir",  "snapshot"};
  if (text.source == Source::flag) return false;  // It is in the words, or in the named job.
  return contains(about_launch, text.name) ||
         (text.source == Source::variable && !contains(about_this_machine, text.name));
}

std::vector<SettingText> settings_in(const Request& request) {
  std::vector<SettingText> settings;
  for (const auto& [name, texts] : request.given) settings.insert(settings.end(), texts.begin(), texts.end());
  return settings;
}

void note_settings_that_stay(const Request& request) {
  Words names;
  for (const SettingText& text : settings_in(request)) {
    const bool is_of_home = text.source == Source::config_file && !contains(text.origin, ".launch.toml");
    const bool is_acted_on =
        goes_along(text) || contains(Words{"on", "remote-dir", "snapshot", "node-binary"}, text.name);
    if ((is_of_home || text.source == Source::old_variable) && !is_acted_on && !contains(names, text.name))
      names.push_back(text.name);
  }
  if (!names.empty())
    log::note(fmt::format("your own config and variables stay here, so it runs without their {}", join(names, ", ")));
}

void refuse_what_cannot_travel(const Request& request, const std::string& host) {
  const JobRequest& job = request.job;
  if (request.invocation.typed.empty()) {
    throw Error(fmt::format("{} cannot run on {}", request.invocation.script, host),
                "use launch itself, or set LAUNCH_ON=local");
  }
  if (job.was_typed("snapshot") && !job.where.snapshot) {
    throw Error(fmt::format("--no-snapshot cannot be used for a run on {}, which is sent as a snapshot", host),
                "leave it out, or give --on local to run here");
  }
  if (job.where.interactive) {
    throw Error(fmt::format("{} needs a terminal, and a run on {} has none", job.origin_of("interactive"), host),
                "log in there, or leave it out");
  }
}

int show_what_would_be_sent(const Request& request, const Errand& errand, const std::string& root,
                            const std::map<std::string, std::int64_t>& sizes) {
  if (!request.job.output.json) {
    const std::string heading =
        fmt::format("{} would get, unless it has them already, from {}", errand.host, shell_word(root));
    log::result(frozen_list_text(heading, sizes));
  } else {
    log::result(with_frozen_json(json_text({{"schema", 1}, {"host", errand.host}}), root, sizes));
  }
  log::note(fmt::format("a dry run does not connect; launch plan --on {} shows the placement there", errand.host));
  return 0;
}

/// Results that were pulled from that host stay out, or they would hide the newer ones there.
Project project_to_send(const Request& request, Errand& errand) {
  return project_for(request, RunsOn::another_machine, [&](Project& project) {
    const PulledFiles pulled = SentRuns(request.environment).pulled_files(project.root, errand.host);
    Words results = pulled.names();
    std::erase_if(results, [&](const std::string& name) {
      return !project.files.contains(name) || !pulled.is_untouched(name, project.files.at(name));
    });
    const std::set<std::string> tracked = results.empty() ? std::set<std::string>{} : tracked_in(project);
    for (const std::string& name : results) {
      if (tracked.contains(name)) continue;
      project.files.erase(name);
      if (pulled.is_there(name)) errand.expected_there.push_back(name);
    }
  });
}

/// On a full disk, what was stored so far would take the room that is left.
Snapshot freeze_to_send(const Project& project, const Store& store) {
  try {
    return freeze(project, store, new_snapshot_name());
  } catch (const Error&) {
    sweep_store(store);
    throw;
  }
}

}  // namespace

std::string typed_host(const Invocation& invocation) {
  std::string host;
  for (const SettingText& flag : invocation.flags) {
    if (flag.name != "on") continue;
    host = trim(flag.values.back());
    from_origin(flag.origin, [&] { check_ssh_host(host); });
  }
  return host == own_machine_word ? "" : host;
}

Errand errand_for(const Request& request, const std::string& host) {
  Errand errand{.host = host};
  for (const SettingText& text : settings_in(request)) {
    if (goes_along(text))
      errand.command.variables.push_back(find_setting(text.name)->variable() + "=" + text.values.back());
  }
  errand.command.words = request.invocation.typed;
  // One that is not here may be a file of that machine, for its nodes.
  const std::string& node_binary = request.job.where.node_binary;
  if (sys::is_regular_file(node_binary)) errand.node_binary = sys::absolute_path(node_binary);
  if (const std::string* svg = request.invocation.verb_flag("svg")) errand.drawing_file = sys::absolute_path(*svg);
  return errand;
}

int send_errand(Errand errand) {
  log::always_note("connecting to " + errand.host);
  return run_errand(std::move(errand), SentRuns(sys::current_environment()));
}

int run_on_other_machine(const Request& request, bool takes_input) {
  const std::string host = request.value("on");
  refuse_what_cannot_travel(request, host);
  Errand errand = errand_for(request, host);
  const Project project = project_to_send(request, errand);
  note_settings_that_stay(request);
  if (request.job.output.dry_run) {
    std::map<std::string, std::int64_t> sizes = sizes_in(project);
    for (const char* setting : input_settings) {
      const std::string path = request.value(setting);
      if (is_sent_along(setting, path)) sizes.emplace(path, sys::size_of_file(path));
    }
    return show_what_would_be_sent(request, errand, project.root, sizes);
  }

  const std::string& typed_in = request.invocation.typed_in;
  const bool is_in_project = !typed_in.empty() && is_within(typed_in, project.root);
  errand.command.directory = path_below(is_in_project ? typed_in : project.working_directory, project.root);
  errand.remote_directory = request.value("remote-dir");
  errand.program = request.job.program;
  errand.input = gather_input(settings_in(request), takes_input, [&](const std::string& path) {
    const bool is_relative = !path.starts_with('/');
    const std::string real = sys::real_path(path);
    return is_relative && is_within(real, project.root) && project.files.contains(path_below(real, project.root));
  });
  errand.snapshot = freeze_to_send(project, SentRuns(request.environment).store());
  return send_errand(std::move(errand));
}

int rerun_sent(const VerbCall& call, const SentRun& run, const Words& verb_words) {
  Invocation invocation = call.invocation;
  invocation.program = run.program;
  invocation.recorded.emplace();  // A rerun reads no variables of ours.
  const Request request = read_request(invocation, false);
  refuse_what_cannot_travel(request, run.host);
  Errand errand = errand_for(request, run.host);
  if (errand.node_binary.empty()) errand.node_binary = run.node_binary;
  errand.runs = {run};
  errand.command.verb_words = verb_words;
  errand.command.directory = path_below(run.working_directory, run.root);
  errand.remote_directory = run.remote_root;
  errand.program = run.program;
  const bool is_dry_run = request.job.output.dry_run;
  if (!is_dry_run)
    errand.input = gather_input(invocation.flags, false, [](const std::string& /*path*/) { return false; });

  const SentRuns sent(request.environment);
  if (request.job.where.snapshot) {
    sys::change_directory(run.working_directory);
    const Project project = project_to_send(request, errand);
    if (is_dry_run) return show_what_would_be_sent(request, errand, project.root, sizes_in(project));
    errand.snapshot = freeze_to_send(project, sent.store());
  } else {
    const Snapshot earlier = read_snapshot(sent.snapshot_directory(run));
    if (is_dry_run) return show_what_would_be_sent(request, errand, earlier.root, sizes_in(earlier));
    errand.snapshot = freeze_again(earlier, sent.store(), new_snapshot_name());
  }
  return send_errand(std::move(errand));
}

}  // namespace launch
