#include "settings/named_jobs.hpp"
#include <fmt/core.h>
#include <algorithm>
#include "base/error.hpp"
#include "settings/rules.hpp"
#include "settings/settings.hpp"

namespace launch {

namespace {

/// A list of the weaker ones may be replaced item by item, so each item becomes a setting of its own.
std::vector<SettingText> overlaid(const std::vector<SettingText>& weaker, const std::vector<SettingText>& stronger) {
  std::vector<SettingText> all;
  for (const SettingText& text : weaker) {
    for (const std::string& value : text.values) {
      const SettingText item{text.name, {value}, text.origin};
      const auto hides_it = [&](const SettingText& other) {
        if (other.name == item.name && find_setting(item.name)->kind != Setting::list) return true;
        return std::any_of(other.values.begin(), other.values.end(), [&](const std::string& one) {
          return replaces({other.name, {one}}, item);
        });
      };
      if (std::none_of(stronger.begin(), stronger.end(), hides_it)) all.push_back(item);
    }
  }
  all.insert(all.end(), stronger.begin(), stronger.end());
  return all;
}

}  // namespace

std::vector<NamedJob> named_jobs(const std::vector<Config>& files) {
  std::vector<NamedJob> jobs;
  for (const Config& file : files) {
    for (const NamedJob& job : file.jobs) {
      std::erase_if(jobs, [&](const NamedJob& earlier) { return earlier.name == job.name; });
      jobs.push_back(job);
    }
  }
  return jobs;
}

const NamedJob& job_named(const std::vector<NamedJob>& jobs, const std::string& name) {
  Words names;
  Words files;
  for (const NamedJob& job : jobs) {
    if (job.name == name) return job;
    names.push_back(lower_case(job.name));
    const std::string file = job.origin.substr(0, job.origin.rfind(':'));
    if (!contains(files, file)) files.push_back(file);
  }
  const std::string what =
      fmt::format("{} names no job {}", files.empty() ? "the config here" : join(files, " or "), in_quotes(name));
  if (const std::string* nearest = nearest_choice(name, names)) {
    const NamedJob& meant = jobs[nearest - names.data()];
    throw Error(what, fmt::format("did you mean {}, at {}?", meant.name, meant.origin));
  }
  const char* how = jobs.empty() ? "write [jobs.NAME] in .launch.toml" : "launch run lists the jobs";
  throw Error(what, fmt::format("{}\n  any other job needs no verb: put NODES[:RANKS] before the program, as in: "
                                "launch 2:4 prog.py",
                                how));
}

JobKeys keys_on(const NamedJob& job, const std::string& platform) {
  JobKeys keys = job.keys;
  const auto section = job.by_platform.find(platform);
  if (section == job.by_platform.end()) return keys;
  const JobKeys& own = section->second;
  if (own.spec) keys.spec = own.spec;
  if (own.command) {
    keys.command = own.command;
    keys.command_text = own.command_text;
  }
  if (!own.description.empty()) keys.description = own.description;
  keys.settings = overlaid(keys.settings, own.settings);
  return keys;
}

std::vector<SettingText> settings_of_job(const NamedJob& job, const JobKeys& keys,
                                         const std::vector<SettingText>& typed) {
  const std::vector<SettingText> name = {{"job-name", {job.name}, job.origin + ": the job's name"}};
  return overlaid(overlaid(name, keys.settings), typed);
}

}  // namespace launch
