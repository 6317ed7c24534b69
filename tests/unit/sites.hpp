#pragma once

#include <functional>

#include "compose/compose.hpp"
#include "compose/layout.hpp"
#include "profile/profile.hpp"

namespace launch {

using Change = std::function<void(JobRequest&, Site&)>;

/// A login node of a built-in platform. Any other name is a scheduler's, or "local" for a laptop of eight cores.
inline Site made_up_site(const std::string& platform) {
  Site site{.machine = {.name = platform, .scheduler = platform == "local" ? "" : platform},
            .node = estimated_node(1, 8, 1, 0, 16000),
            .program = {.path = "./app", .is_executable = true},
            .mpi = {MpiFamily::open_mpi},
            .working_directory = "/work",
            .own_binary = "/bin/launch",
            .bash = "/bin/bash",
            .output = {.path = "/out", .binary_copy = "/out/.launch/copy"}};
  for (const auto& profile : built_in_profiles()) {
    if (profile.name == platform) site.machine = parse_profile(profile.text, platform, "built in");
  }
  return site;
}

/// The job that runs ./app, after `change` has had its way with the request and the site.
inline Composition composed(const std::string& platform, const std::string& spec, const Change& change = {},
                            const Compose& compose = compose_job) {
  Site site = made_up_site(platform);
  JobRequest request{.spec = parse_spec(spec), .program = {"./app"}, .asks = {.account = "x"}};
  for (const auto& setting : site.machine.settings) {
    if (setting.name == "queue") request.asks.queue = setting.values.back();
  }
  if (change) change(request, site);
  const Target target = choose_target(request, site);
  return compose(target, lay_out(target), {"/out/run"});
}

inline std::string submit_text(const Composition& made) { return join(made.submit.argv, " "); }

inline std::string step_text(const Composition& made) {
  const StepLayout& layout = made.job.layouts.at(0);
  return join(step_words(layout, layout.starts.at(0), made.job.steps.at(0)), " ");
}

}  // namespace launch
