// The jobs that a config file names, for launch run.

#pragma once

#include <string>
#include <vector>
#include "profile/config.hpp"
#include "settings/request.hpp"

namespace launch {

/// Those of the config files, in their order. The project's replaces the user's of the same name.
std::vector<NamedJob> named_jobs(const std::vector<Config>& files);

/// Throws Error, with the nearest name, where there is none.
const NamedJob& job_named(const std::vector<NamedJob>& jobs, const std::string& name);

/// Its keys, with those of its section for `platform` over them.
JobKeys keys_on(const NamedJob& job, const std::string& platform);

/// The job's settings, and after them the `typed` ones. Those that a typed one replaces are left out.
std::vector<SettingText> settings_of_job(const NamedJob& job, const JobKeys& keys,
                                         const std::vector<SettingText>& typed);

}  // namespace launch
