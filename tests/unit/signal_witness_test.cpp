#include "sys/signal_witness.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>

#include "sys/children.hpp"
#include "sys/process_facts.hpp"
#include "sys/signals.hpp"

namespace launch {
namespace {

/// Runs `body` in a process of its own, since signals stay held for good. Returns what it does.
bool holds_with_witness(const std::function<bool(sys::SignalWitness&)>& body) {
  sys::Children process(sys::Children::Reach::children);
  const int pid = process.fork([&] {
    alarm(60);
    const sys::SignalQueue held({SIGTERM, SIGUSR1});
    sys::SignalWitness witness;
    return body(witness) ? 0 : 1;
  });
  return sys::wait_for(pid).status() == 0;
}

TEST(SignalWitness, HasMissedASignalThatOnlyWeGot) {
  EXPECT_TRUE(holds_with_witness([](sys::SignalWitness& witness) {
    sys::send_signal(sys::own_pid(), SIGTERM);
    sys::send_signal(witness.pid(), SIGUSR1);
    return witness.has_missed(SIGTERM);
  }));
}

TEST(SignalWitness, CountsEachSignalOnce) {
  EXPECT_TRUE(holds_with_witness([](sys::SignalWitness& witness) {
    for (int i = 0; i < 100; ++i) {
      sys::send_signal(witness.pid(), SIGTERM);
      if (witness.has_missed(SIGTERM)) return false;
    }
    return witness.has_missed(SIGTERM);
  }));
}

TEST(SignalWitness, HasNotMissedARepeatThatCameBeforeItForgotTheFirst) {
  EXPECT_TRUE(holds_with_witness([](sys::SignalWitness& witness) {
    sys::SignalQueue ours({SIGTERM});
    const auto send_to_both = [&] {
      sys::send_signal(witness.pid(), SIGTERM);
      sys::send_signal(sys::own_pid(), SIGTERM);
    };
    send_to_both();
    ours.next();
    send_to_both();
    if (witness.has_missed(SIGTERM)) return false;
    ours.next();
    if (witness.has_missed(SIGTERM)) return false;
    return witness.has_missed(SIGTERM);
  }));
}

TEST(SignalWitness, KeepsNoPipeOpenAndLeavesNoChild) {
  EXPECT_TRUE(holds_with_witness([](sys::SignalWitness& /*other*/) {
    sys::Channel pipe = sys::open_channel();
    std::optional<sys::SignalWitness> witness(std::in_place);
    const int pid = witness->pid();
    pipe.writer = {};
    const bool has_ended = !sys::wait_to_read({pipe.reader.get()}, 30).empty();
    witness.reset();
    return has_ended && sys::process_name(pid).empty();
  }));
}

}  // namespace
}  // namespace launch
