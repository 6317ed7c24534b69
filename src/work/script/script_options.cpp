#include "work/script/script_options.hpp"
#include <fmt/core.h>
#include "base/error.hpp"
#include "settings/rules.hpp"
#include "settings/settings.hpp"

namespace launch {

namespace {

/// They are about launch itself, and change nothing in the job.
bool is_about_launch(const std::string& setting) {
  static const Words names = {"platform",      "dry-run",    "json",      "no-wait",    "new-job",    "output-dir",
                              "output-shared", "keep-files", "file-wait", "quiet",      "verbose",    "metric",
                              "maximize",      "snapshot",   "on",        "remote-dir", "node-binary"};
  return contains(names, setting);
}

bool can_replace_directive(const std::string& setting) {
  static const Words names = {"account",   "queue", "qos",      "constraint", "cluster",     "reservation",
                              "mail",      "time",  "job-name", "mem",        "mem-per-cpu", "after",
                              "after-any", "array", "output",   "error",      "env",         "scheduler-arg"};
  return contains(names, setting);
}

Error not_for_scripts(const SettingText& text) {
  return {text.origin + " cannot be used with a batch script, which says itself what it needs and how it starts",
          "change the script, or give sbatch's own option with --scheduler-arg; launch lines in it take all options"};
}

void take(const Request& request, const std::string& name, const SettingText& text, ScriptOptions& options) {
  const Setting& setting = *find_setting(name);
  const Words values = setting.kind == Setting::list ? text.values : Words{request.value(name)};
  for (const std::string& value : values) setting.apply(options.job, value);
  options.job.origins[name] = {text.source, text.origin};
  options.settings.push_back(text);
}

}  // namespace

ScriptOptions script_options_of(const Request& request) {
  ScriptOptions options{.job = {.spec = {.text = "script"}, .program = request.job.program}};
  Words unused;
  for (const auto& [name, texts] : request.given) {
    for (const SettingText& text : texts) {
      const bool is_explicit = text.source == Source::flag || text.source == Source::variable;
      if (is_about_launch(name) || (is_explicit && can_replace_directive(name))) {
        take(request, name, text, options);
      } else if (text.source == Source::flag && has_effect(request, name)) {
        throw not_for_scripts(text);
      } else if (text.source != Source::profile && (can_replace_directive(name) || name == "setup")) {
        unused.push_back(text.origin);
      }
    }
  }
  if (options.job.origins.contains("array")) options.job.asks.array = TaskArray::parse(request.value("array"));
  if (!unused.empty())
    options.notes.push_back("a batch script gets no defaults, so it runs without " + join(unused, ", "));
  for (const SettingText& count : request.invocation.verb_flags) {
    const bool is_count = contains(Words{"nodes", "ntasks", "ntasks-per-node"}, count.name);
    if (is_count) options.counts.push_back(fmt::format("--{}={}", count.name, count.values.back()));
  }
  return options;
}

}  // namespace launch
