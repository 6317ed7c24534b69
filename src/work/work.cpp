#include "work/work.hpp"

namespace launch {

JobRequest Work::job() const {
  JobRequest job = request_.job;
  job.work = kind_;
  shape(job);
  return job;
}

RunResult Work::run(const RunObserver& observer) const { return run_job(request_, job(), observer); }

}  // namespace launch
