#include <gtest/gtest.h>

#include "adapters/scheduler/scheduler.hpp"
#include "sys/files.hpp"

namespace launch {
namespace {

Reply recorded(const std::string& name) {
  const std::string text = sys::try_read(FIXTURES "/replies/" + name + ".txt").value();
  const auto status = text.find("--- status ") + 11;
  const auto output = text.find("--- stdout\n") + 11;
  const auto errors = text.rfind("--- stderr");
  return {std::stoi(text.substr(status)), text.substr(output, errors - output), text.substr(errors + 10)};
}

const Scheduler& author_of(const std::string& name) { return scheduler_named(split_once(name, '/').first); }

/// "no answer", or each report's task, state and status.
std::string summary(const std::optional<JobReports>& reports) {
  Words parts;
  for (const auto& report : reports.value_or(JobReports{})) {
    parts.push_back((report.tasks.empty() ? "" : report.tasks + ":") + name_of(report.state));
    if (report.state == State::failed && report.status) parts.back() += " " + std::to_string(*report.status);
  }
  return reports ? join(parts, ", ") : "no answer";
}

TEST(RealReplies, GiveTheJobsState) {
  std::vector<std::pair<std::string, std::string>> cases = {
      {"flux/node-lost", "node lost"},
      {"flux/unsatisfiable", "not started"},
      {"pbs/suspended", "running"},
      {"pbs/awkward-environment", "succeeded"},
      {"pbs/history-off-running", "no answer"},
      {"pbs/history-off-gone", "no answer"},
      {"pbs/history-off-running-without-x", "running"},
      {"pbs/history-off-gone-without-x", ""},
      {"pbs/array-running", "1:succeeded, 2:running, 3:running, 4:pending"},
      {"pbs/array-finished", "1:succeeded, 2:failed 37, 3:succeeded"},
      {"pbs/array-dependency-failed", "1:not started, 2:not started"}};
  for (const std::string scheduler : {"flux/", "pbs/"}) {
    for (const auto& [name, expected] :
         std::vector<std::pair<std::string, std::string>>{{"queued", "pending"},
                                                          {"held-by-dependency", "pending"},
                                                          {"running", "running"},
                                                          {"done", "succeeded"},
                                                          {"failed", "failed 37"},
                                                          {"timed-out", "time limit"},
                                                          {"cancelled-queued", "cancelled"},
                                                          {"cancelled-running", "cancelled"},
                                                          {"cancelled-while-held", "cancelled"},
                                                          {"dependency-failed", "not started"},
                                                          {"dependency-failed-second-hand", "not started"},
                                                          {"known-and-unknown", "succeeded"},
                                                          {"unknown-id", ""},
                                                          {"unreachable", "no answer"}})
      cases.emplace_back(scheduler + name, expected);
  }
  for (const auto& [name, expected] : cases)
    EXPECT_EQ(summary(author_of(name).parse_query(recorded(name))), expected) << name;
}

TEST(RealReplies, TellAnOutageFromARefusal) {
  for (const std::string name : {"flux/unreachable", "pbs/unreachable", "flux/submit-refused", "pbs/submit-refused",
                                 "pbs/submit-unknown-resource", "pbs/history-off-running"})
    EXPECT_EQ(author_of(name).is_outage(recorded(name)), name.ends_with("unreachable")) << name;
  EXPECT_FALSE(slurm_scheduler().is_outage(
      {1, "",
       "sbatch: error: try again with less memory\nsbatch: error: Batch job submission failed: Unspecified error"}));
}

TEST(RealReplies, NameTheSubmittedJob) {
  for (const auto& [name, id] : std::vector<std::pair<std::string, std::string>>{{"flux/submit", "f6X9sudy"},
                                                                                 {"flux/submit-c-locale", "f8AUHjVq"},
                                                                                 {"pbs/submit", "0.login"},
                                                                                 {"pbs/submit-array", "1[].login"}})
    EXPECT_EQ(author_of(name).parse_submitted(recorded(name).output).value().id, id);
}

TEST(PlainerReplies, AreReadToo) {
  const std::vector<std::tuple<std::string, std::string, std::string>> cases = {
      {"slurm", "7|N/A|FAILED|768|None|N/A|/r/job.sh\n", "failed 3"},
      {"slurm", "7|N/A|FAILED|3:0|None|N/A|/r/job.sh\n", "failed 3"},
      {"slurm", "7|N/A|FAILED|0:9|None|N/A|/r/job.sh\n", "failed 137"},
      {"slurm", "7|1|EXPEDITING|/r\n7|2|SPECIAL_EXIT|/r\n7|3|RESV_DEL_HOLD|/r\n", "1:pending, 2:pending, 3:pending"},
      {"slurm", "JOBID PARTITION NAME USER ST TIME\n 7_[2-9%2] p my job me PD 0:00\n 7_1 p x me CG 1:00\n",
       "2-9:pending, 1:running"},
      {"lsf", "JOBID USER STAT QUEUE\n7 me PEND normal h a[2] Dec 1\n", "2:pending"},
      {"pbs", "Job Id: 7.s\n    job_state = F\n    Variable_List = A=1,\n\tB=2\n    Exit_status = 4\n", "failed 4"}};
  for (const auto& [name, output, expected] : cases)
    EXPECT_EQ(summary(scheduler_named(name).parse_query({0, output})), expected) << output;
}

}  // namespace
}  // namespace launch
