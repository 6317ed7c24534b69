// Which of a node's RDMA ports the ranks use.
#include <fmt/core.h>

#include "fake_root.hpp"
#include "plan/nics.hpp"
#include "sys/hardware/probe.hpp"

namespace launch {
namespace {

class PortChoice : public FakeRoot {
 protected:
  /// An active port of a ConnectX-7, or of whatever has `device_id`.
  void add_port(const std::string& name, const std::string& address, const std::string& layer, int gbps,
                const std::string& device_id = "0x1021") const {
    const std::string pci = "/sys/bus/pci/devices/" + address;
    write(pci + "/vendor", "0x15b3");
    write(pci + "/device", device_id);
    write(pci + "/class", layer == "InfiniBand" ? "0x020700" : "0x020000");
    const std::string device = "/sys/class/infiniband/" + name;
    write(device + "/ports/1/state", "4: ACTIVE");
    write(device + "/ports/1/link_layer", layer);
    write(device + "/ports/1/rate", fmt::format("{} Gb/sec", gbps));
    write(device + "/ports/1/gids/2", "fc00:0200:0000:0000:0000:0000:0000:0001");
    sys::make_link(root + pci, root + device + "/device");
  }

  std::string chosen() const {
    Words names;
    for (const auto& nic : fastest_nics(glance_at_node(IdSet::parse("0"), false, root).nics)) {
      names.push_back(nic.name);
    }
    return join(names, " ");
  }
};

TEST_F(PortChoice, TheBridgeToNvlinkSwitchesIsNoNetwork) {
  for (int function = 0; function < 4; ++function) {
    add_port(fmt::format("mlx5_{}", function), fmt::format("0000:05:00.{}", function), "InfiniBand", 100);
  }
  add_port("mlx5_4", "0000:18:00.0", "Ethernet", 100);
  EXPECT_EQ(chosen(), "mlx5_4");
}

TEST_F(PortChoice, ACardWithVirtualFunctionsIsANetwork) {
  add_port("mlx5_0", "0000:05:00.0", "InfiniBand", 400);
  add_port("mlx5_1", "0000:05:00.3", "InfiniBand", 400, "0x101e");
  EXPECT_EQ(chosen(), "mlx5_0 mlx5_1");
}

TEST_F(PortChoice, ADeviceForSubnetManagementIsNoNetwork) {
  add_port("mlx5_0", "0000:05:00.0", "InfiniBand", 800, "0x1023");
  add_port("smi0", "0000:05:00.0", "InfiniBand", 800, "0x1023");
  EXPECT_EQ(chosen(), "mlx5_0");
}

TEST_F(PortChoice, FasterRoceBeatsInfiniband) {
  add_port("mlx5_0", "0000:05:00.0", "InfiniBand", 100);
  add_port("mlx5_1", "0000:18:00.0", "Ethernet", 400);
  EXPECT_EQ(chosen(), "mlx5_1");
}

TEST_F(PortChoice, InfinibandWinsATie) {
  add_port("mlx5_0", "0000:05:00.0", "Ethernet", 400);
  add_port("mlx5_1", "0000:18:00.0", "InfiniBand", 400);
  EXPECT_EQ(chosen(), "mlx5_1");
}

}  // namespace
}  // namespace launch
