// Stacks as py-spy prints them.
#include <gtest/gtest.h>

#include "usage/stacks.hpp"

namespace launch {
namespace {

TEST(PySpy, TheSourceOfPythonDashCIsNoStack) {
  const std::string output =
      "Process 7: python -c import time\n"
      "def wait():\n"
      "    time.sleep(3)\n"
      "wait()\n"
      "Python v3.12.15 (/usr/bin/python3.12)\n"
      "\n"
      "Thread 7 (idle)\n"
      "    wait (<string>:3)\n"
      "    <module> (<string>:4)\n";
  const StackTool& py_spy = stack_tools().front();
  EXPECT_EQ(frames_in(py_spy, output), (Words{"wait (<string>:3)", "<module> (<string>:4)"}));
}

}  // namespace
}  // namespace launch
