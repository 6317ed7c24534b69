// How plain LSF is asked for GPUs.
#include <gtest/gtest.h>

#include "sites.hpp"

namespace launch {
namespace {

TEST(LsfGpus, AreNotSharedWithOtherJobs) {
  const std::string submit =
      submit_text(composed("lsf", "1:2", [](JobRequest& request, Site& /*site*/) { request.shape.gpus_per_rank = 1; }));
  EXPECT_TRUE(contains(submit, " -gpu num=2/host:j_exclusive=yes ")) << submit;
}

}  // namespace
}  // namespace launch
