#include <gtest/gtest.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "support.hpp"
#include "sys/descendants.hpp"
#include "sys/process.hpp"
#include "sys/signals.hpp"
#include "sys/streams.hpp"

namespace launch {
namespace {

/// A parent cannot reap a child that another process traces, so to it the child never ends, like one stuck in a driver.
/// `parent` says its child's id, and is then told to go on.
void expect_to_end_beside_stuck_child(int parent, const sys::Channel& stuck_id, const sys::Channel& go) {
  std::string buffer;
  sys::wait_to_read({stuck_id.reader.get()}, 60);
  const int stuck = static_cast<int>(decimal(sys::read_some(stuck_id.reader.get(), buffer)).value());
  const bool is_traced = ptrace(PTRACE_SEIZE, stuck, nullptr, nullptr) == 0;
  sys::write_all(go.writer.get(), "!");
  const int status = sys::wait_for(parent).status();
  if (!is_traced) GTEST_SKIP() << "this kernel does not let us trace a descendant";
  waitpid(stuck, nullptr, 0);
  EXPECT_EQ(status, 0);
}

TEST(KillDescendants, ReturnsThoughAProcessNeverEnds) {
  const sys::Channel stuck_id = sys::open_channel();
  const sys::Channel go = sys::open_channel();
  const int killer = sys::fork_process();
  if (killer == 0) {
    const int stuck = sys::spawn({{"sleep", "600"}});
    sys::write_all(stuck_id.writer.get(), std::to_string(stuck));
    sys::wait_to_read({go.reader.get()}, 60);
    alarm(60);
    sys::kill_descendants();
    sys::leave(0);
  }
  expect_to_end_beside_stuck_child(killer, stuck_id, go);
}

TEST(Capture, ReturnsThoughItsCommandNeverEnds) {
  const sys::Channel stuck_id = sys::open_channel();
  const sys::Channel go = sys::open_channel();
  const int caller = sys::fork_process();
  if (caller == 0) {
    alarm(60);
    const auto await_tracer = [&] {
      sys::write_all(stuck_id.writer.get(), std::to_string(sys::descendants().at(0)));
      sys::wait_to_read({go.reader.get()}, 60);
      return false;
    };
    sys::capture({{"sleep", "600"}}, 600, await_tracer);
    sys::leave(0);
  }
  expect_to_end_beside_stuck_child(caller, stuck_id, go);
}

TEST(RunDetached, RunsInAnotherGroupAndLetsNoErrorOut) {
  sys::Channel said = sys::open_channel();
  const int group = getpgrp();
  const std::string refused = refusal([&] {
    sys::run_detached([&] {
      sys::write_all(said.writer.get(), getpgrp() == group ? "same" : "other");
      throw Error("it fails", "");
    });
  });
  if (!refused.empty()) sys::write_all(said.writer.get(), " and went on");
  said.writer = {};
  sys::set_blocking(said.reader.get(), true);
  std::string text;
  for (std::size_t known = 1; known != text.size(); sys::read_little(said.reader.get(), text)) known = text.size();
  EXPECT_EQ(text, "other");
}

TEST(CloseOtherDescriptors, LeavesOnlyTheStandardStreams) {
  const sys::Channel channel = sys::open_channel();
  const int child = sys::fork_process();
  if (child == 0) {
    sys::close_other_descriptors();
    sys::leave(!sys::write_all(channel.writer.get(), "!") && sys::exists("/proc/self/fd/2") ? 0 : 1);
  }
  EXPECT_EQ(sys::wait_for(child).status(), 0);
}

TEST(Capture, SaysWhyACommandCannotRun) {
  const Reply reply = sys::capture({{"no-such-command"}}, 60);
  EXPECT_EQ(reply.status, 127);
  EXPECT_TRUE(contains(reply.errors, "no-such-command")) << reply.errors;
}

}  // namespace
}  // namespace launch
