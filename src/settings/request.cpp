#include "settings/request.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "adapters/runtime/runtime.hpp"
#include "adapters/scheduler/scheduler.hpp"
#include "base/limits.hpp"
#include "base/units.hpp"
#include "model/snapshot_paths.hpp"
#include "settings/parts.hpp"
#include "settings/settings.hpp"
#include "site/own_names.hpp"
#include "site/site.hpp"
#include "sys/files.hpp"
#include "sys/host.hpp"

namespace launch {
namespace {

using Layer = std::vector<SettingText>;
using Given = std::map<std::string, Layer>;

/// Returns the values as it has applied them.
Words apply(const Setting& setting, const SettingText& text, const Environment& environment, JobRequest& request) {
  Words values;
  for (const auto& raw : text.values) {
    std::string& value = values.emplace_back(setting.kind == Setting::word ? trim(raw) : raw);
    // An unset $FILE must not quietly mean "this machine".
    if (trim(value).empty() && (setting.kind == Setting::path || text.name == "hosts")) {
      throw Error(text.origin + " is empty", "give it a value, or leave it out");
    }
    if (setting.kind == Setting::path && value.starts_with("~/")) value.replace(0, 1, value_of(environment, "HOME"));
    from_origin(text.origin, [&] { setting.apply(request, value); });
  }
  return values;
}

/// `other_keys` may stand beside the settings.
const Setting& setting_in_file(const SettingText& text, Words other_keys) {
  const Setting* setting = find_setting(text.name);
  if (setting == nullptr) {
    std::string way_out = "launch config lists the settings";
    for (const auto& known : all_settings()) {
      other_keys.emplace_back(known.option.name);
      if (known.option.alias == text.name) way_out = fmt::format("did you mean {}?", known.option.name);
    }
    throw Error(text.origin + " is not a setting", suggest(text.name, other_keys, way_out));
  }
  const bool is_switch = setting->option.value.empty();
  const std::string way_out =
      is_switch ? "write true or false" : fmt::format("write one {} in quotes", setting->option.value);
  if (text.is_list && setting->kind != Setting::list) throw Error(text.origin + " is a list", way_out);
  if (text.is_switch && !is_switch) throw Error(text.origin + " is true or false", way_out);
  return *setting;
}

void mark(Layer& layer, Source source) {
  for (auto& text : layer) text.source = source;
}

/// A file's mistakes are reported even where a stronger source hides them.
void take_file_layer(Layer& layer, Source source, const Environment& environment, const Words& other_keys = {}) {
  for (const auto& text : layer) {
    const Setting& setting = setting_in_file(text, other_keys);
    JobRequest scratch;
    if (text.name != "preload") apply(setting, text, environment, scratch);
  }
  mark(layer, source);
}

/// A job's settings count as if they were typed.
void take_job_keys(JobKeys& keys, const Environment& environment) {
  take_file_layer(keys.settings, Source::flag, environment, {"spec", "command", "description"});
}

/// The variables of one kind: ours, or the old scripts'.
Layer variable_layer(const Environment& environment, bool old, Words& notes) {
  Layer layer;
  const auto first_of_ours = environment.lower_bound(variable_prefix);
  const bool has_ours = first_of_ours != environment.end() && first_of_ours->first.starts_with(variable_prefix);
  if (!old && !has_ours) return layer;

  for (const auto& setting : all_settings()) {
    const std::string name = old ? std::string(setting.old_variable) : setting.variable();
    if (name.empty()) continue;
    std::string value = value_of(environment, name);
    if (trim(value).empty()) continue;
    const std::string origin = name + " in the environment";
    if (name == "NODRIVER") {
      if (!from_origin(origin, [&] { return parse_switch(value); })) continue;
      value = "none";
    }
    // Container builds set this name for their own ends.
    if (name == "PLATFORM" && contains(value, "/") && !value.ends_with(".toml")) {
      notes.push_back(fmt::format("PLATFORM={} is ignored: it does not name a machine", value));
      continue;
    }
    layer.push_back({.name = std::string(setting.option.name),
                     .values = {value},
                     .origin = origin,
                     .source = old ? Source::old_variable : Source::variable});
  }
  return layer;
}

Layer take(Layer& layer, const Words& names) {
  const auto rest =
      std::stable_partition(layer.begin(), layer.end(), [&](const auto& text) { return !contains(names, text.name); });
  Layer taken(rest, layer.end());
  layer.erase(rest, layer.end());
  return taken;
}

/// Later layers win.
Given merge(const std::vector<const Layer*>& layers) {
  Given given;
  for (const Layer* layer : layers) {
    for (const auto& text : *layer) {
      if (find_setting(text.name)->kind != Setting::list) given[text.name].clear();
      given[text.name].push_back(text);
    }
  }
  return given;
}

void drop(Given& given, const std::string& name, Source source) {
  const auto found = given.find(name);
  if (found == given.end()) return;
  std::erase_if(found->second, [source](const SettingText& text) { return text.source == source; });
  if (found->second.empty()) given.erase(found);
}

/// Gathers the sources of settings, lets the strongest win, and applies them.
class RequestMaker {
 public:
  RequestMaker(const Invocation& invocation, bool needs_platform)
      : request_{.invocation = invocation, .environment = sys::current_environment()},
        needs_platform_(needs_platform) {}

  Request run() {
    read_sources();
    // The platform decides which sections apply, so it is settled without them.
    if (needs_platform_) load_machine(merged());
    read_q_as_the_scheduler_does();
    request_.given = merged();
    check_recorded_platform();
    drop_needless_host();
    return finish();
  }

  std::optional<Request> run_for_other_machine() {
    read_sources();
    request_.given = merged();
    drop_needless_host();
    if (!request_.given.contains("on")) return std::nullopt;
    request_.given.erase("preload");  // Only that machine can tell whether it has the file.
    return finish();
  }

 private:
  Request finish() {
    if (!invocation_.recorded) {
      drop_those_of_outer_job();
      drop_unmeant_variables();
    }
    apply_given();
    describe_job();
    append(request_.notes, invocation_.notes);
    return std::move(request_);
  }

  void read_sources() {
    defaults_ = invocation_.defaults;
    mark(defaults_, Source::old_script);
    if (needs_platform_ && !invocation_.recorded) {
      files_ = checked_configs(environment_, request_.warnings);
      read_old_variables();
    }
    variables_ = invocation_.recorded ? *invocation_.recorded : variable_layer(environment_, false, request_.notes);
  }

  void read_old_variables() {
    old_variables_ = variable_layer(environment_, true, request_.notes);
    const std::string& script = invocation_.script;
    if (!script.empty() && script != "run.sh") {
      // Those that say what to run are run.sh's alone.
      take(old_variables_,
           {"runtime", "iterations", "extra-args", "gpu", "openmp", "reserved-cores", "image", "mount"});
      if (script != "run_mpi.sh") take(old_variables_, {"platform"});
    }
    scratch_ = take(old_variables_, {"output-dir"});
  }

  Given merged() {
    const Machine& machine = request_.machine;
    std::vector<const Layer*> layers = {&machine.settings, &scratch_};
    for (auto& file : files_) layers.insert(layers.end(), {&file.settings, &file.by_platform[machine.name]});
    layers.insert(layers.end(), {&defaults_, &old_variables_, &variables_, &flags_});
    return merge(layers);
  }

  PlatformSource choose_platform(const Given& given) const {
    if (!given.contains("platform")) return detect_platform(environment_);
    const SettingText& text = given.at("platform").back();
    JobRequest scratch;
    apply(*find_setting("platform"), text, environment_, scratch);
    if (trim(scratch.where.platform).empty()) return detect_platform(environment_);
    PlatformSource source =
        from_origin(text.origin, [&] { return find_platform(scratch.where.platform, environment_); });
    source.reason = "from " + text.origin;
    return source;
  }

  void load_machine(const Given& given) {
    const PlatformSource source = choose_platform(given);
    request_.machine = load_platform(source);
    request_.platform_reason = source.reason;
    take_file_layer(request_.machine.settings, Source::profile, environment_);
    if (!source.is_built_in) return;
    for (auto& text : request_.machine.settings) text.origin = fmt::format("the {} profile", source.name);
  }

  void read_q_as_the_scheduler_does() {
    const Scheduler* scheduler = scheduler_or_none(request_.machine.scheduler);
    if (scheduler == nullptr || scheduler->traits.has_qos) return;
    for (SettingText& flag : flags_) {
      if (flag.spelling == "-q") flag = {"queue", flag.values, "-q"};
    }
  }

  void check_recorded_platform() const {
    const std::string& before = invocation_.recorded_platform;
    const std::string& now = request_.machine.name;
    if (before.empty() || before == now || request_.given.contains("platform")) return;
    throw Error(fmt::format("that run was on the platform {}, and this is {}", before, now),
                fmt::format("give --platform {} to run it here, or --platform {} to run it as before", now, before));
  }

  bool is_inside_job() const {
    const auto holds_us = [&](const std::string& name) { return !scheduler_named(name).own_id(environment_).empty(); };
    const Words schedulers = scheduler_names();
    return environment_.contains("LAUNCH_RUN_DIR") || !snapshot_holding(sys::real_path(".")).empty() ||
           std::any_of(schedulers.begin(), schedulers.end(), holds_us);
  }

  /// Only a typed --on is obeyed inside a job, or on the machine that it names.
  void drop_needless_host() {
    if (!request_.given.contains("on")) return;
    const SettingText text = request_.given["on"].back();
    const std::string host(trim(text.values.back()));
    const bool was_typed = !text.spelling.empty();
    if (host == own_machine_word || invocation_.recorded || (!was_typed && is_inside_job())) {
      request_.given.erase("on");
    } else if (!was_typed && is_own_name(host, environment_)) {
      request_.given.erase("on");
      request_.notes.push_back(fmt::format("{} names {}, which is this machine", text.origin, host));
    }
  }

  /// A launch inside a job reads the same config files, and what those say to run was meant for the job.
  void drop_those_of_outer_job() {
    if (!environment_.contains("LAUNCH_RUN_DIR")) return;
    for (const Setting& setting : all_settings()) {
      if (setting.says_what_to_run) drop(request_.given, std::string(setting.option.name), Source::config_file);
    }
  }

  /// Old variables with very common names count only where they can be meant for us.
  void drop_unmeant_variables() {
    Given& given = request_.given;
    const auto value = [&](const char* name) {
      return given.contains(name) ? lower_case(trim(given[name].back().values.back())) : "";
    };
    Words unmeant;
    if (value("container").empty() || value("container") == "none") unmeant = {"image", "mount"};
    const auto is_on_path = [&](const std::string& tool) { return !sys::on_path(tool, environment_).empty(); };
    const Runtime& chosen = choose_runtime(value("runtime"), invocation_.program, is_on_path);
    for (const Runtime* runtime : all_runtimes()) {
      if (runtime != &chosen) append(unmeant, runtime->traits.old_variables);
    }
    for (const auto& name : unmeant) drop(given, name, Source::old_variable);
  }

  void apply_given() {
    Words old_in_effect;
    for (const auto& [name, texts] : request_.given) {
      const Setting& setting = *find_setting(name);
      for (const auto& text : texts) {
        append(request_.values[name], apply(setting, text, environment_, request_.job));
        request_.job.origins[name] = {text.source, text.origin};
        if (text.source != Source::old_variable || invocation_.recorded) continue;
        const std::string variable(setting.old_variable);
        old_in_effect.push_back(variable + "=" + shell_word(value_of(environment_, variable)));
      }
    }
    if (!old_in_effect.empty()) request_.notes.push_back("from the environment: " + join(old_in_effect, " "));
  }

  void describe_job() {
    JobRequest& job = request_.job;
    // --attempts counts only with --requeue or --until.
    if (parse_switch(request_.value("requeue", "off")) || !job.retry.until.empty()) {
      job.retry.attempts = parse_count(request_.value("attempts", "5"), 1, limits::attempts);
    }
    job.program = invocation_.program;
    if (invocation_.spec == together_word) {
      read_parts(job, invocation_.program);
    } else if (request_.given.contains("on") && lower_case(invocation_.spec).ends_with("best")) {
      job.spec = parse_spec(split_once(invocation_.spec, ':').first);  // That machine has the tuning.
    } else if (!invocation_.spec.empty()) {
      job.spec = parse_spec(invocation_.spec);
    }
    job.around.variables_runtime = invocation_.variables_runtime;
    for (const Setting& setting : all_settings()) {
      if (setting.says_what_to_run && environment_.contains(setting.variable())) {
        job.around.withheld_variables.push_back(setting.variable());
      }
    }
  }

  Request request_;
  const Invocation& invocation_ = request_.invocation;
  const Environment& environment_ = request_.environment;
  bool needs_platform_;
  std::vector<Config> files_;
  Layer scratch_;  ///< Sites set SCRATCH for everyone, so it is weaker than a config file.
  Layer defaults_;
  Layer old_variables_;
  Layer variables_;
  Layer flags_ = invocation_.flags;
};

}  // namespace

const std::string* Invocation::verb_flag(std::string_view name) const {
  const auto found = std::find_if(verb_flags.rbegin(), verb_flags.rend(),
                                  [name](const SettingText& flag) { return flag.name == name; });
  return found == verb_flags.rend() ? nullptr : &found->values.back();
}

std::string Request::value(const std::string& setting, const std::string& fallback) const {
  const auto found = values.find(setting);
  return found == values.end() || found->second.empty() ? fallback : found->second.back();
}

Words Request::list(const std::string& setting) const {
  const auto found = values.find(setting);
  return found == values.end() ? Words{} : found->second;
}

std::vector<Config> checked_configs(const Environment& environment, Words& warnings) {
  std::vector<Config> files = read_configs(environment, warnings);
  for (Config& file : files) {
    take_file_layer(file.settings, Source::config_file, environment);
    for (auto& [name, section] : file.by_platform) take_file_layer(section, Source::config_file, environment);
    for (NamedJob& job : file.jobs) {
      take_job_keys(job.keys, environment);
      for (auto& [name, section] : job.by_platform) take_job_keys(section, environment);
    }
  }
  return files;
}

Request make_request(const Invocation& invocation, bool needs_platform) {
  return RequestMaker(invocation, needs_platform).run();
}

std::optional<Request> request_for_other_machine(const Invocation& invocation) {
  return RequestMaker(invocation, true).run_for_other_machine();
}

}  // namespace launch
