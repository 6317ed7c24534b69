#pragma once

#include <memory>

#include "runs/launching.hpp"
#include "settings/rules.hpp"

namespace launch {

/// What is run, and how often. Each kind of work is a class that holds just its own settings.
/// By default it runs the program once.
class Work {
 public:
  /// It refers to `request`. Making it starts nothing and reads no file.
  explicit Work(const Request& request) : request_(request) {}
  virtual ~Work() = default;

  /// The job that holds this work.
  JobRequest job() const;
  /// Does all of it, or shows how under --dry-run.
  virtual RunResult run(const RunObserver& observer) const;
  /// Otherwise it needs no snapshot.
  virtual bool runs_users_code() const { return true; }

 protected:
  const Request& request() const { return request_; }
  /// Adds what this work needs to the job that the other settings describe.
  virtual void shape(JobRequest& /*job*/) const {}

 private:
  friend std::unique_ptr<const Work> make_work(const Request& request, Scope scope);

  const Request& request_;
  std::string_view kind_;
};

/// As make_request, once the kinds of work have had their say on the words.
Request request_for_work(Invocation invocation);

/// The one function that asks what kind of work a request is. Throws Error for settings that do not go together.
std::unique_ptr<const Work> make_work(const Request& request, Scope scope = Scope::all);

/// Runs a verb that only the jobs of some kind call, such as `launch work`. Nothing for any other word.
std::optional<int> run_verb_of_kind(const std::string& verb, const Words& words);

}  // namespace launch
