#include "settings/configuration.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "adapters/runtime/runtime.hpp"
#include "base/limits.hpp"
#include "base/units.hpp"
#include "cli/log.hpp"
#include "settings/parts.hpp"
#include "settings/settings.hpp"
#include "sys/files.hpp"
#include "sys/host.hpp"
#include "work/farm/task_line.hpp"

namespace launch {
namespace {

using Layer = std::vector<SettingText>;

void apply(const Setting& setting, const SettingText& text, const Environment& environment, JobRequest& request) {
  for (const auto& raw : text.values) {
    std::string value = setting.kind == Setting::word ? std::string(trim(raw)) : raw;
    // An unset $FILE must not quietly mean "this machine".
    if (trim(value).empty() && (setting.kind == Setting::path || text.name == "hosts")) {
      throw Error(text.origin + " is empty", "give it a value, or leave it out");
    }
    if (setting.kind == Setting::path && value.starts_with("~/")) value.replace(0, 1, value_of(environment, "HOME"));
    from_origin(text.origin, [&] { setting.apply(request, value); });
  }
}

/// A file's mistakes are reported even where a stronger source hides them.
void check_file_layer(const Layer& layer, const Environment& environment) {
  for (const auto& text : layer) {
    const Setting* setting = find_setting(text.name);
    if (setting == nullptr) {
      Words names;
      for (const auto& known : all_settings()) names.emplace_back(known.option.name);
      throw Error(text.origin + " is not a setting", suggest(text.name, names, "launch config lists the settings"));
    }
    if ((text.is_list && setting->kind != Setting::list) || (text.is_switch && !setting->option.value.empty())) {
      throw Error(fmt::format("{} is {}", text.origin, text.is_list ? "a list" : "true or false"),
                  setting->option.value.empty() ? "write true or false"
                                                : fmt::format("write one {} in quotes", setting->option.value));
    }
    JobRequest scratch;
    if (text.name != "preload") apply(*setting, text, environment, scratch);
  }
}

/// The variables of one kind: ours, or the old scripts'.
Layer variable_layer(const Environment& environment, bool old) {
  Layer layer;
  for (const auto& setting : all_settings()) {
    const std::string name = old ? std::string(setting.old_variable) : setting.variable();
    std::string value = value_of(environment, name);
    if (trim(value).empty()) continue;
    const std::string origin = name + " in the environment";
    if (name == "NODRIVER") {
      if (!from_origin(origin, [&] { return parse_switch(value); })) continue;
      value = "none";
    }
    // Container builds set this name for their own ends.
    if (name == "PLATFORM" && contains(value, "/") && !value.ends_with(".toml")) {
      log::note(fmt::format("PLATFORM={} is ignored: it does not name a machine", value));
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
std::map<std::string, Layer> merge(const std::vector<const Layer*>& layers) {
  std::map<std::string, Layer> given;
  for (const Layer* layer : layers) {
    for (const auto& text : *layer) {
      if (find_setting(text.name)->kind != Setting::list) given[text.name].clear();
      given[text.name].push_back(text);
    }
  }
  return given;
}

bool is_old_variable(const SettingText& text) { return text.source == Source::old_variable; }

void mark(Layer& layer, Source source) {
  for (auto& text : layer) text.source = source;
}

/// Old variables with very common names count only where they can be meant for us.
void drop_unmeant(std::map<std::string, Layer>& given, const Invocation& invocation, const Environment& environment) {
  const auto value = [&](const char* name) {
    return given.contains(name) ? lower_case(trim(given[name].back().values.back())) : "";
  };
  const auto drop = [&](const Words& names) {
    for (const auto& name : names) {
      if (given.contains(name) && (std::erase_if(given[name], is_old_variable), given[name].empty())) given.erase(name);
    }
  };
  // A launch inside a job reads the same config files, and what those say to run was meant for the job.
  for (const char* name : {"input", "until", "tasks", "grid"}) {
    if (!environment.contains("LAUNCH_RUN_DIR") || !given.contains(name)) continue;
    std::erase_if(given[name], [](const SettingText& text) { return text.source == Source::config_file; });
    if (given[name].empty()) given.erase(name);
  }
  if (value("container").empty() || value("container") == "none") drop({"image", "mount"});
  const Runtime& chosen = choose_runtime(value("runtime"), invocation.program, [&](const std::string& tool) {
    return !sys::on_path(tool, environment).empty();
  });
  for (const Runtime* runtime : all_runtimes()) {
    if (runtime != &chosen) drop(runtime->traits.old_variables);
  }
}

/// --attempts counts only with --requeue or --until.
int attempts_of(const Configuration& config) {
  const auto value = [&](const char* name, const char* fallback) {
    return std::string(config.given.contains(name) ? trim(config.given.at(name).back().values.back()) : fallback);
  };
  const bool runs_again = parse_switch(value("requeue", "off")) || !config.request.retry.until.empty();
  return runs_again ? parse_count(value("attempts", "5"), 1, limits::attempts) : 0;
}

void load_machine(Configuration& config, const std::map<std::string, Layer>& given) {
  JobRequest request;
  const auto named = given.find("platform");
  if (named != given.end()) apply(*find_setting("platform"), named->second.back(), config.environment, request);
  PlatformSource source;
  if (trim(request.where.platform).empty()) {
    source = detect_platform(config.environment);
  } else {
    source = from_origin(named->second.back().origin,
                         [&] { return find_platform(request.where.platform, config.environment); });
    source.reason = "from " + named->second.back().origin;
  }
  config.machine = load_platform(source);
  config.platform_reason = source.reason;
  check_file_layer(config.machine.settings, config.environment);
  mark(config.machine.settings, Source::profile);
  for (auto& text : config.machine.settings) {
    if (source.is_built_in) text.origin = fmt::format("the {} profile", source.name);
  }
}

}  // namespace

Configuration configure(const Invocation& invocation, bool needs_platform) {
  Configuration config{.environment = sys::current_environment()};
  const Environment& environment = config.environment;
  Words warnings;
  std::vector<Config> files =
      needs_platform && !invocation.recorded ? read_configs(environment, warnings) : std::vector<Config>{};
  log::warnings(warnings);
  for (auto& file : files) {
    check_file_layer(file.settings, environment);
    mark(file.settings, Source::config_file);
    for (auto& [name, section] : file.by_platform) {
      check_file_layer(section, environment);
      mark(section, Source::config_file);
    }
  }
  Layer defaults = invocation.defaults;
  mark(defaults, Source::old_script);
  Layer old = needs_platform && !invocation.recorded ? variable_layer(environment, true) : Layer{};
  if (!invocation.script.empty() && invocation.script != "run.sh") {
    // Those that say what to run are run.sh's alone.
    take(old, {"runtime", "iterations", "extra-args", "gpu", "openmp", "reserved-cores", "image", "mount"});
    if (invocation.script != "run_mpi.sh") take(old, {"platform"});
  }
  const Layer scratch = take(old, {"output-dir"});  // Sites set SCRATCH for everyone.
  const Layer ours = invocation.recorded ? *invocation.recorded : variable_layer(environment, false);
  const auto merged = [&] {
    std::vector<const Layer*> layers = {&config.machine.settings, &scratch};
    for (auto& file : files) layers.insert(layers.end(), {&file.settings, &file.by_platform[config.machine.name]});
    layers.insert(layers.end(), {&defaults, &old, &ours, &invocation.flags});
    return merge(layers);
  };
  // The platform decides which sections apply, so it is settled without them.
  if (needs_platform) load_machine(config, merged());
  config.given = merged();
  if (const std::string& before = invocation.recorded_platform;
      !before.empty() && before != config.machine.name && !config.given.contains("platform")) {
    throw Error(fmt::format("that run was on the platform {}, and this is {}", before, config.machine.name),
                fmt::format("give --platform {} to run it here, or --platform {} to run it as before",
                            config.machine.name, before));
  }
  if (!invocation.recorded) drop_unmeant(config.given, invocation, environment);

  if (std::count_if(invocation.flags.begin(), invocation.flags.end(),
                    [](const SettingText& flag) { return flag.name == "sweep"; }) > 1)
    throw Error("--sweep is given twice", "put all the values in one list; --grid gives combinations");
  Words old_in_effect;
  for (const auto& [name, texts] : config.given) {
    for (const auto& text : texts) {
      apply(*find_setting(name), text, environment, config.request);
      config.request.origins[name] = {text.source, text.origin};
      const std::string variable = std::string(find_setting(name)->old_variable);
      if (is_old_variable(text) && !invocation.recorded)
        old_in_effect.push_back(variable + "=" + shell_word(value_of(environment, variable)));
    }
  }
  if (config.request.output.quiet) log::be_quiet();
  if (!old_in_effect.empty()) log::note("from the environment: " + join(old_in_effect, " "));
  config.request.retry.attempts = attempts_of(config);
  config.request.program = invocation.program;
  config.request.tasks.skipped = invocation.skipped_tasks;
  const Words for_lines = line_command(invocation.program);
  if (!for_lines.empty() && !config.request.tasks.file.empty() && config.request.tasks.grid.empty()) {
    config.request.tasks.is_shell = true;
    config.request.program = for_lines;
  }
  if (invocation.spec == together_word) {
    read_parts(config.request, invocation.program);
  } else if (!invocation.spec.empty()) {
    config.request.spec = parse_spec(invocation.spec);
  }
  if (config.request.was_typed("same-nodes") && config.request.parts.empty())
    throw Error("--same-nodes is for launch together", "leave it out");
  config.request.around.variables_runtime = invocation.variables_runtime;
  return config;
}

void override_setting(Configuration& config, const SettingText& text) {
  apply(*find_setting(text.name), text, config.environment, config.request);
  config.request.origins[text.name] = {text.source, text.origin};
  config.given[text.name] = {text};
}

Site site_for(const Configuration& config) {
  return gather_site(config.request, config.machine, config.environment,
                     config.request.output.dry_run ? Purpose::dry_run : Purpose::run);
}

}  // namespace launch
