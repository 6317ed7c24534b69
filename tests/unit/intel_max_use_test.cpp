// The i915 driver that Intel ships for its Max GPUs has no counters in fdinfo, but lists each card's clients in sysfs.
#include "fake_root.hpp"
#include "sys/hardware/gpu_use.hpp"

namespace launch {
namespace {

class IntelMaxUse : public FakeRoot {
 protected:
  GpuReading read() { return reader.read({card}, 2).at(0); }

  const Gpu card{.vendor = GpuVendor::intel, .id = "0", .pci = "0000:18:00.0"};
  const std::string clients = "/sys/bus/pci/devices/0000:18:00.0/drm/card0/clients";
  IntelGpuReader reader{root};
};

TEST_F(IntelMaxUse, TheWorkOfAllClientsAddsUp) {
  write(clients + "/3/busy/4", "0");
  write(clients + "/4/busy/4", "0");
  read();
  write(clients + "/3/busy/4", "1000000000");
  write(clients + "/4/busy/4", "500000000");
  EXPECT_EQ(read().busy_share, 0.75);
}

TEST_F(IntelMaxUse, OneReadingOfAClientTellsNothing) {
  write(clients + "/3/busy/4", "1000000000");
  EXPECT_FALSE(read().busy_share);
}

TEST_F(IntelMaxUse, ACardWithoutClientsIsIdle) {
  sys::make_directories(root + clients);
  EXPECT_EQ(read().busy_share, 0);
}

TEST_F(IntelMaxUse, MemoryIsWhatTheClientsHaveCreated) {
  write(clients + "/3/total_device_memory_buffer_objects/created_bytes", "2097152");
  write(clients + "/4/total_device_memory_buffer_objects/created_bytes", "1048576");
  EXPECT_EQ(read().memory_mib, 3);
}

}  // namespace
}  // namespace launch
