// A probe is a job whose program is ours, and says what its node or its binding really is.

#include <fmt/core.h>

#include "compose/layout.hpp"
#include "record/plan_json.hpp"
#include "runs/run_directory.hpp"
#include "runs/run_text.hpp"
#include "settings/parts.hpp"
#include "site/site.hpp"
#include "sys/files.hpp"
#include "sys/host.hpp"
#include "sys/log.hpp"
#include "work/kind.hpp"
#include "work/probe/capture.hpp"
#include "work/probe/probe_job.hpp"

namespace launch {
namespace {

constexpr const char* check_word = "check";
constexpr const char* capture_word = "capture";

/// `launch check`: each rank reports where it is, and that is held against the plan.
class Check : public Work {
 public:
  using Work::Work;

  bool runs_users_code() const override { return false; }

  RunResult run(const RunObserver& observer) const override {
    const JobRequest probe = job();
    const Site site = site_for(request(), probe);
    const Target target = choose_target(probe, site);
    const Layout layout = lay_out(target);

    ReportFolder folder(expectation_of(target, layout));
    std::optional<double> deadline;
    bool ran_out = false;
    RunObserver listening = observer;
    listening.take_output = [&](std::string_view bytes) { log::aside(folder.add(bytes)); };
    listening.has_seen_enough = [&] {
      if (!deadline) deadline = sys::steady_seconds() + probe.output.check_seconds;
      return ran_out = sys::steady_seconds() >= *deadline;
    };
    RunResult result = launch_job({target, layout}, listening);
    if (!result.followed) return result;
    const RunView& view = result.followed->view;
    const bool was_interrupted = !view.outcome || (view.outcome->state == State::cancelled && !ran_out);
    return was_interrupted ? result : verdict(folder.finish(), view, ran_out);
  }

 protected:
  void shape(JobRequest& job) const override { run_report_instead(job, {}); }

 private:
  RunResult verdict(CheckResult found, const RunView& view, bool ran_out) const {
    const JobRequest::Output& output = request().job.output;
    if (found.problems.empty() || output.keep_files == KeepFiles::never) tidy_up(view.record);
    if (ran_out) {
      found.problems.push_back(fmt::format("the probe job was ended at its --deadline of {} s", output.check_seconds));
    } else if (view.outcome->status != 0) {
      found.problems.push_back("the probe job " + outcome_text(*view.outcome));
    }
    return {.output = output.json ? check_json(found) : check_text(found),
            .status = found.problems.empty() ? 0 : exit_status::check_failed};
  }
};

/// `launch platform capture`: prints a profile of the node that a small job is given.
class Capture : public Work {
 public:
  using Work::Work;

  bool runs_users_code() const override { return false; }

  RunResult run(const RunObserver& observer) const override {
    const JobRequest probe = job();
    const Site site = site_for(request(), probe);
    const Target target = choose_target(probe, site);

    std::string report;
    RunObserver listening = observer;
    listening.take_output = [&](std::string_view bytes) { report += bytes; };
    RunResult result = launch_job({target, lay_out(target)}, listening);
    const bool has_succeeded =
        result.followed && result.followed->view.outcome && result.followed->view.outcome->status == 0;
    if (!has_succeeded) return result;
    try {
      result.output = profile_of(target, report);
    } catch (const Error& error) {
      result.status = error.status();
      result.fault = error;
    }
    return result;
  }

 protected:
  void shape(JobRequest& job) const override { run_report_instead(job, {"--node"}); }

 private:
  static std::string profile_of(const Target& target, std::string_view report) {
    const JobRequest::Asks& asks = target.request.asks;
    NodeType type = target.type;
    if (type.queue.empty()) type.queue = asks.queue;
    if (!asks.constraint.empty()) type.constraint = asks.constraint;
    Machine machine = target.machine;
    machine.description = "Captured from " + sys::host_name();
    machine.rules.needs_account = machine.rules.needs_account || !asks.account.empty();
    return captured_profile(machine, type, report);
  }
};

bool is_probe_verb(const std::string& verb) { return verb == check_word || verb == capture_word; }

std::string probe_asked_by(const Request& request) {
  return is_probe_verb(request.invocation.verb) ? "launch " + request.invocation.verb : "";
}

std::unique_ptr<Work> build_probe(const Request& request) {
  return request.invocation.verb == check_word ? build_work<Check>(request) : build_work<Capture>(request);
}

Invocation with_probe_defaults(Invocation invocation) {
  if (!is_probe_verb(invocation.verb)) return invocation;
  invocation.defaults = {{"job-name", {"launch-" + invocation.verb}, "launch"}, {"time", {"5"}, "launch"}};
  if (invocation.spec != together_word) invocation.program.clear();
  if (invocation.verb == capture_word) {
    invocation.spec = "1";
    invocation.flags.push_back({"no-bind", {"true"}, "launch platform capture"});
  }
  return invocation;
}

std::vector<Verb> probe_verbs() {
  return {{.name = check_word,
           .group = VerbGroup::starting,
           .usage = "SPEC [OPTIONS] [PROGRAM [ARG...]]",
           .summary = "Run a probe job, and compare the kernel with the plan",
           .description = "Each rank reports where it really is. The exit status is 1 if that differs from\n"
                          "the plan. It takes the options of a run, but does not run PROGRAM.\n",
           .example = "launch check 2:4 --account m1234 --time 5m",
           .settings = {{"account"}, {"queue"}, {"time"}, {"deadline"}, {"json", "Print it as JSON"}},
           .takes = Takes::spec_then_program,
           .needs = "a SPEC, such as 2:4"}};
}

std::optional<int> report_verb(const Words& words) {
  if (words == Words{"--domains"}) {
    log::result(std::to_string(count_own_domains()) + "\n");
  } else {
    log::result(contains(words, "--node") ? node_report() : rank_report());
  }
  return 0;
}

}  // namespace

const Kind& probe_kind() {
  static const Kind kind{.name = "probe",
                         .asked_by = probe_asked_by,
                         .build = build_probe,
                         .verbs = probe_verbs,
                         .complete = with_probe_defaults,
                         .scope = Scope::placement,
                         .own_verb = report_word,
                         .run_own_verb = report_verb};
  return kind;
}

}  // namespace launch
