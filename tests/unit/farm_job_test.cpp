#include "work/farm/farm_job.hpp"

#include <gtest/gtest.h>

#include "model/job_file.hpp"
#include "sites.hpp"
#include "support.hpp"

namespace launch {
namespace {

Composition composed_farm(const char* platform, const char* spec, const FarmTasks& tasks, const Change& change = {}) {
  const auto as_farm = [&](JobRequest& request, Site& site) {
    request.work = "farm";
    request.traits.input = InputUse::refused;
    if (change) change(request, site);
  };
  return composed(platform, spec, as_farm, [&](const Target& target, const Layout& layout, const Booking& booking) {
    return compose_farm(target, layout, booking, tasks);
  });
}

std::string farm_refusal(const FarmTasks& tasks, const Change& change = {}) {
  return refusal([&] { composed_farm("local", "1", tasks, change); });
}

TEST(FarmJob, RefusesDirectivesInAFileOfCommands) {
  const FarmTasks tasks{{.file = "list", .is_shell = true}, {.lines = 1, .head = "#SBATCH -t 5\ntrue"}};
  EXPECT_TRUE(contains(farm_refusal(tasks), "'list', line 1"));
}

TEST(FarmJob, RefusesAnAxisThatMakesNoDifference) {
  EXPECT_TRUE(contains(farm_refusal({{.grid = {"lr=0.1,0.01"}}}), "no argument has %%lr%%"));
}

TEST(FarmJob, RefusesInputThatNoTaskWouldGet) {
  const auto with_pipe = [](JobRequest&, Site& site) { site.input.piped_bytes = 5; };
  EXPECT_TRUE(contains(farm_refusal({{.grid = {"n=1-2"}}}, with_pipe), "standard input has data"));
}

TEST(FarmJob, NeedsTheNumberOfNumaDomainsAtSubmission) {
  const Site site = made_up_site("perlmutter");
  Target target = choose_target({.spec = parse_spec("1:numa"), .program = {"./app"}, .asks = {.account = "x"}}, site);
  const Layout layout = lay_out(target);
  target.type.knowledge = Knowledge::counted;
  const std::string said = refusal([&] { compose_farm(target, layout, {"/out/run"}, {{.grid = {"n=1-2"}}}); });
  EXPECT_TRUE(contains(said, "does not say how many NUMA domains")) << said;
}

TEST(FarmJob, DoesNotCallNoWaitUselessWhenItIsQueued) {
  const Composition made =
      composed_farm("perlmutter", "1:2", {{.grid = {"n=1-4"}, .ranks = 2}}, [](JobRequest& request, Site&) {
        request.output.no_wait = true;
        request.origins["no-wait"] = {Source::flag, "--no-wait"};
      });
  EXPECT_FALSE(contains(join(made.notes, "\n"), "--no-wait"));
}

TEST(FarmJob, RunsEachTaskAsAPlainJobAndNotAsAnotherFarm) {
  const Composition made = composed_farm("local", "1:4", {{.grid = {"n=1-4"}, .ranks = 2}});
  EXPECT_EQ(parse_job_file(made.files.at(job_file_name), "/out/run").work, "farm");
  EXPECT_EQ(parse_job_file(made.files.at(farm_file::world), "/out/run").work, plain_work);
}

}  // namespace
}  // namespace launch
