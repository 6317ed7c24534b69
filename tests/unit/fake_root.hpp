#pragma once

#include <gtest/gtest.h>

#include "sys/files.hpp"
#include "sys/host.hpp"

namespace launch {

/// For tests against a tree that stands in for /proc and /sys.
class FakeRoot : public testing::Test {
 protected:
  void TearDown() override { sys::remove_tree(root); }

  void write(const std::string& path, const std::string& text) const {
    sys::make_directories(sys::parent_of(root + path));
    sys::write_atomically(root + path, text + "\n");
  }

  const std::string root = testing::TempDir() + "launch-root-" + sys::random_name();
};

}  // namespace launch
