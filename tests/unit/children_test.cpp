#include "sys/children.hpp"

#include <gtest/gtest.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/error.hpp"
#include "sys/descendants.hpp"
#include "sys/host.hpp"
#include "sys/signals.hpp"

namespace launch {
namespace {

using Reach = sys::Children::Reach;

constexpr int killed_status = exit_status::signal_base + SIGKILL;

/// Runs `body` in a process that has no other children, and returns its status. It is ended if it hangs.
int status_of_own_process(const std::function<int()>& body) {
  sys::Children process(Reach::children);
  return sys::wait_for(process.fork([&] {
           alarm(60);
           return body();
         }))
      .status();
}

/// The loop of an owner.
sys::Ending next_ending(sys::Children& children) {
  while (true) {
    if (const auto ending = children.reap()) {
      return *ending;
    }
    sys::wait_to_read({}, children.longest_wait(0.01));
  }
}

/// Returns once the child is deaf to SIGTERM.
int start_deaf_child(sys::Children& children) {
  const sys::Channel ready = sys::open_channel();
  const int pid = children.fork([&] {
    signal(SIGTERM, SIG_IGN);
    sys::write_all(ready.writer.get(), "!");
    return static_cast<int>(sleep(60));
  });
  sys::wait_to_read({ready.reader.get()}, 60);
  return pid;
}

TEST(Children, AForkedChildExitsWithWhatItReturns) {
  EXPECT_EQ(status_of_own_process([] { return 7; }), 7);
}

TEST(Children, AnErrorEndsAForkedChildWithItsStatus) {
  const auto fail = []() -> int {
    sys::redirect({.errors = sys::open_to_write("/dev/null").get()});
    throw Error("it fails", "", exit_status::not_found);
  };
  EXPECT_EQ(status_of_own_process(fail), exit_status::not_found);
}

TEST(Children, ReapsWhicheverHasEnded) {
  const auto owner = [] {
    sys::Children children(Reach::children);
    children.spawn({{"sleep", "60"}});
    children.fork([] { return 5; });
    const int first = next_ending(children).status();
    children.kill();
    return first;
  };
  EXPECT_EQ(status_of_own_process(owner), 5);
}

TEST(Children, SendsTheSignalBeforeSigkill) {
  sys::Children children(Reach::children);
  const int pid = children.spawn_tied({"sleep", "60"});
  children.end(SIGTERM, 60);
  EXPECT_EQ(children.await(pid).signal, SIGTERM);
  EXPECT_FALSE(children.any_running());
}

TEST(Children, KillsOnlyAfterTheGraceTime) {
  sys::Children children(Reach::children);
  const int pid = start_deaf_child(children);
  const double began = sys::steady_seconds();
  children.end(SIGTERM, 0.2);
  EXPECT_EQ(children.await(pid).signal, SIGKILL);
  EXPECT_GE(sys::steady_seconds() - began, 0.2);
}

TEST(Children, ALaterEndDoesNotPutOffSigkill) {
  sys::Children children(Reach::children);
  const int pid = start_deaf_child(children);
  children.end(SIGTERM, 0.05);
  children.end(SIGTERM, 600);
  EXPECT_EQ(children.await(pid).signal, SIGKILL);
}

TEST(Children, BoundsTheOwnersSleepOnlyWhileEnding) {
  sys::Children children(Reach::children);
  EXPECT_EQ(children.longest_wait(-1), -1);
  children.end(0, 60);
  EXPECT_EQ(children.longest_wait(-1), 0.1);
  EXPECT_EQ(children.longest_wait(0.02), 0.02);
}

TEST(Children, ReapingOneLeavesTheOthersToTheirOwners) {
  const int other = sys::spawn({{"false"}});
  sys::Children children(Reach::children);
  const int pid = children.spawn({{"sleep", "0.1"}});
  children.end(0, 60);
  EXPECT_EQ(children.await(pid).status(), 0);
  EXPECT_EQ(sys::wait_for(other).pid, other);
}

TEST(Children, AChildThatSomethingElseReapedHasFailed) {
  const auto owner = [] {
    sys::Children children(Reach::children);
    sys::wait_for(children.spawn({{"true"}}));
    return next_ending(children).status();
  };
  EXPECT_EQ(status_of_own_process(owner), exit_status::failed);
}

TEST(Children, EndsAdoptedOrphans) {
  const auto owner = [] {
    sys::adopt_orphans();
    sys::Children children(Reach::descendants);
    children.spawn({{"sh", "-c", "sleep 60 & exit 0"}});
    next_ending(children);
    children.kill();
    return next_ending(children).status();
  };
  EXPECT_EQ(status_of_own_process(owner), killed_status);
}

/// A parent cannot reap a child that another process traces, so to it the child never ends, like one stuck in a driver.
TEST(Children, GivesUpAChildThatNeverEndsAndCallsItKilled) {
  const sys::Channel stuck_id = sys::open_channel();
  const sys::Channel go = sys::open_channel();
  sys::Children processes(Reach::children);
  const int owner = processes.fork([&] {
    alarm(60);
    sys::Children children(Reach::trees, 0.1);
    sys::write_all(stuck_id.writer.get(), std::to_string(children.spawn({{"sleep", "600"}})));
    sys::wait_to_read({go.reader.get()}, 60);
    children.end(0, 0.05);
    const int status = next_ending(children).status();
    const bool is_over = !children.reap() && !children.any_left();
    return is_over ? status : 0;
  });
  std::string buffer;
  sys::wait_to_read({stuck_id.reader.get()}, 60);
  const int stuck = static_cast<int>(decimal(sys::read_some(stuck_id.reader.get(), buffer)).value());
  const bool is_traced = ptrace(PTRACE_SEIZE, stuck, nullptr, nullptr) == 0;
  sys::write_all(go.writer.get(), "!");
  const int status = sys::wait_for(owner).status();
  if (!is_traced) {
    GTEST_SKIP() << "this kernel does not let us trace a descendant";
  }
  waitpid(stuck, nullptr, 0);
  EXPECT_EQ(status, killed_status);
}

}  // namespace
}  // namespace launch
