#include "runs/shell.hpp"
#include <fmt/core.h>
#include <algorithm>
#include "adapters/starter/starter.hpp"
#include "base/hosts.hpp"
#include "base/lines.hpp"
#include "drive/run_files.hpp"
#include "model/job_file.hpp"
#include "plan/gpu_mask.hpp"
#include "runs/enter.hpp"
#include "runs/history.hpp"
#include "runs/inquiry.hpp"
#include "runs/provenance.hpp"
#include "runs/run_text.hpp"
#include "site/queries.hpp"
#include "sys/files.hpp"
#include "sys/host.hpp"
#include "sys/process.hpp"
#include "sys/signals.hpp"

namespace launch {

namespace {

bool is_same_host(const std::string& a, const std::string& b) { return short_host_name(a) == short_host_name(b); }

/// The way to the nodes of one running job or task.
class ShellRoute {
 public:
  ShellRoute(const RunView& view, const ShellChoice& choice)
      : view_(view),
        record_(view.record),
        choice_(choice),
        scheduler_(scheduler_or_none(record_.scheduler)),
        task_(running_task()) {}

  Command run(const RunObserver& observer) {
    await_setup(observer);
    find_places();
    const JobPlace& place = place_of(choice_.host);
    const std::string host = host_in(place, choice_.host);
    Words command = choice_.command;
    const bool has_terminal = sys::is_terminal(0) && sys::is_terminal(1);
    if (command.empty()) {
      const std::string shell = value_of(environment_, "SHELL");
      command = {shell.empty() ? "/bin/sh" : shell};
      if (has_terminal) command.emplace_back("-i");
    }

    // The set-up ran on the first node, and the job may have no process on this one.
    const std::string& first = places_.front().hosts.front();
    const Environment given = host == first || access() == nullptr ? Environment{} : variables_on(first);
    Command whole = reach(place, host, enter(given.empty() ? Entry::run : Entry::run_as_given, command), has_terminal);
    for (const auto& [name, value] : given) {
      // FLUX_URI would send the command to the job's own instance.
      if (!is_about_a_job(name) && !contains(scheduler_->traits.config_variables, name))
        whole.env.set.emplace(name, value);
    }
    return whole;
  }

 private:
  const NodeAccess* access() const { return scheduler_ != nullptr ? scheduler_->node_access() : nullptr; }
  bool has_driver() const { return history_of(record_).has_own_account(); }
  StatusFile account() const { return read_status_file(record_.directory + "/" + task_); }

  /// Empty outside an array.
  std::string running_task() const {
    if (record_.array.empty() && !choice_.task) return "";
    for (const auto& [outcome, tasks] : view_.task_groups) {
      const int task = choice_.task.value_or(tasks.front());
      if (outcome.state == State::running && std::count(tasks.begin(), tasks.end(), task) > 0)
        return std::to_string(task);
    }
    throw Error(fmt::format("{} has no such task that is running", run_name(record_)), "launch status shows its tasks");
  }

  void await_setup(const RunObserver& observer) const {
    constexpr double patience_seconds = 30;
    const double began = sys::steady_seconds();
    for (StatusFile file = account(); has_driver() && !file.is_set_up && !file.status; file = account()) {
      if (sys::steady_seconds() > began + patience_seconds) return observer.warn("the job's set-up has not ended yet");
      sys::wait_to_read({}, 0.2);
    }
  }

  JobId held_job() const {
    if (record_.batch) return job_from_here(record_);
    return {record_.allocation.empty() ? account().job_id : record_.allocation};
  }

  void find_places() {
    if (access() != nullptr) places_ = ask_for_places(*scheduler_, held_job(), false);
    const auto is_other = [&](const JobPlace& place) {
      return place.hosts.empty() ||
             (record_.batch ? place.task != task_ : !place.task.empty() && place.id != held_job().id);
    };
    std::erase_if(places_, is_other);
    if (!places_.empty()) return;

    std::string hosts = account().hosts;
    if (hosts.empty()) hosts = facts_of(view_).nodes;
    if (hosts.empty()) hosts = choice_.host;
    if (hosts.empty()) throw Error("the nodes of " + run_name(record_) + " are not known", "name one with --node");
    JobPlace& place = places_.emplace_back(JobPlace{task_, held_job().id});
    for (const Host& host : parse_host_list(hosts)) place.hosts.push_back(host.name);
  }

  /// Empty where it has none of that name.
  static std::string host_in(const JobPlace& place, const std::string& wanted) {
    for (const std::string& host : place.hosts) {
      if (wanted.empty() || is_same_host(host, wanted)) return host;
    }
    return "";
  }

  /// A heterogeneous job has several.
  const JobPlace& place_of(const std::string& host) const {
    Words all;
    for (const JobPlace& place : places_) {
      if (!host_in(place, host).empty()) return place;
      append(all, place.hosts);
    }
    throw Error(fmt::format("--node: {} is no node of {}", in_quotes(host), run_name(record_)),
                "its nodes are " + brief_host_names(all));
  }

  /// The nodes may not see this binary, or not be able to run it.
  std::string binary_for_nodes() const {
    std::string own = sys::own_path();
    try {
      const auto text = sys::try_read(fmt::format("{}/{}", record_.directory, job_file_name));
      const Job job = parse_job_file(text.value_or(""), record_.directory);
      if (!job.node_binary.empty()) return job.node_binary;
      const Words& wrapper = job.layouts.front().starts.front().wrapper;
      // A copy of another release may not know how to enter a job.
      return !wrapper.empty() && sys::size_of_file(wrapper.front()) == sys::size_of_file(own) ? wrapper.front() : own;
    } catch (const Error&) {
      return own;  // A batch script has no job file.
    }
  }

  Words enter(Entry entry, const Words& command) const {
    const JobMarks marks{has_driver() ? record_.directory : "", record_.scheduler, record_.job.id, task_,
                         record_.working_directory};
    Words words = {binary_for_nodes(), enter_word};
    append(words, enter_words(entry, marks, command));
    return words;
  }

  /// Such a variable would describe another job, or another node.
  bool is_about_a_job(const std::string& name) const {
    const bool is_schedulers = scheduler_ != nullptr && scheduler_->describes_job(name, true);
    return is_schedulers || misleads_starter(name) || contains(gpu_mask_variables(), name);
  }

  /// With PBS's own command for that, the node counts it as a part of the job, and ends it with the job.
  Words attached(Words words) const {
    const Words attach = scheduler_ != nullptr ? scheduler_->traits.attach_words : Words{};
    const std::string program = attach.empty() ? "" : sys::on_path(attach.front(), environment_);
    if (program.empty()) return words;
    Words before = attach;
    before.front() = program;
    before.push_back(replace_all(held_job().id, "[]", "[" + task_ + "]"));
    append(before, words);
    return before;
  }

  Command reach(const JobPlace& place, const std::string& host, const Words& words, bool has_terminal) const {
    Command command;
    if (access() != nullptr) {
      command = access()->reach(held_job(), place, host, has_terminal);
      command.append(words);
      command = scheduler_->addressed(command, environment_);
    } else if (is_same_host(host, sys::host_name()) || host == "localhost") {
      command.argv = words;
    } else {
      command.argv = {"ssh", has_terminal ? "-t" : "-T", "--", host, shell_words(attached(words))};
    }
    command.env.set[shell_variable] = "1";
    for (const auto& [name, value] : environment_) {
      if (is_about_a_job(name)) command.env.unset.push_back(name);
    }
    if (sys::is_directory(record_.working_directory)) command.directory = record_.working_directory;
    return command;
  }

  Environment variables_on(const std::string& first_host) const {
    constexpr double patience_seconds = 60;
    const Command command = reach(places_.front(), first_host, enter(Entry::print, {"-"}), false);
    const Reply reply = sys::capture(command, patience_seconds);
    if (reply.status != 0) {
      throw Error(fmt::format("cannot reach {}: {}", run_name(record_), complaint_of(command, reply)),
                  "launch status says whether it has ended", exit_status::failed);
    }
    Environment variables;
    const auto lines =
        read_quoted_lines(reply.output.substr(std::min(reply.output.size(), reply.output.find(variables_mark))));
    const Words words = lines.empty() ? Words{} : lines.front().words;
    for (std::size_t at = 0; at + 1 < words.size(); at += 2) variables.emplace(words[at], words[at + 1]);
    return variables;
  }

  const RunView& view_;
  const Record& record_;
  const ShellChoice& choice_;
  const Environment environment_ = sys::current_environment();
  const Scheduler* scheduler_;
  std::string task_;
  std::vector<JobPlace> places_;  ///< Each has hosts.
};

}  // namespace

Command shell_command(const RunIndex& index, const Record& record, const ShellChoice& choice,
                      const RunObserver& observer) {
  const RunView view = inquire(index, record);
  if (view.outcome) {
    throw Error(fmt::format("{} has ended: it {}", run_name(record), outcome_text(*view.outcome)),
                "for a shell in a new job: launch --interactive 1 bash");
  }
  if (view.state != State::running) {
    throw Error(fmt::format("{} has no nodes yet: it is {}", run_name(record), progress_text(view)),
                "try again once launch status says that it is running");
  }
  Command command = ShellRoute(view, choice).run(observer);
  if (!history_of(record).has_own_account()) sys::create_exclusively(record.directory + "/" + entered_file, "");
  return command;
}

}  // namespace launch
