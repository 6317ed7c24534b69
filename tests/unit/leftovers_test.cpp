#include "sys/leftovers.hpp"
#include <gtest/gtest.h>
#include "sys/files.hpp"
#include "sys/host.hpp"
#include "sys/signals.hpp"

namespace launch {
namespace {

/// The status that a program's leftovers give it, where its one job ends before they are waited for.
int status_after_late_look(const std::string& directory) {
  sys::adopt_orphans();
  const std::string job = "sh -c ': >up; until [ -e end ]; do sleep 0.02; done; exit 4'";
  const std::string script = "cd \"$0\"; (cd . && " + job + ") & until [ -e up ]; do sleep 0.02; done";
  sys::wait_for(sys::spawn_tied({"bash", "-c", script, directory}, {}));
  sys::Leftovers leftovers(sys::Leftovers::Scope::all);
  leftovers.reap();
  sys::append_to_file(directory + "/end", "");
  while (!sys::ended_child(nullptr)) sys::wait_to_read({}, 0.02);
  return leftovers.finish([](double /*seconds*/) { return true; }, true).value_or(sys::LeftoverFault{}).status;
}

TEST(Leftovers, RememberAJobThatItsZombieNoLongerShows) {
  const std::string directory = testing::TempDir() + sys::random_name();
  sys::try_make_directories(directory);
  const int pid = sys::fork_process();
  if (pid == 0) sys::leave(status_after_late_look(directory));
  EXPECT_EQ(sys::wait_for(pid).status(), 4);
  sys::remove_tree(directory);
}

}  // namespace

}  // namespace launch
