// Discovery, against trees that stand in for /proc, /sys and /dev as the drivers lay them out.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include "machines.hpp"
#include "plan/gpu_mask.hpp"
#include "plan/settle.hpp"
#include "sys/files.hpp"
#include "sys/process.hpp"

namespace launch {
namespace {

/// Two packages of two cores, each a NUMA domain.
class Discovery : public testing::Test {
 protected:
  void SetUp() override {
    write("/proc/cpuinfo", "");
    write("/sys/devices/system/cpu/online", "0-3");
    write("/sys/devices/system/node/online", "0-1");
    write("/sys/devices/system/node/has_cpu", "0-1");
    for (int cpu = 0; cpu < 4; ++cpu) {
      const std::string topology = fmt::format("/sys/devices/system/cpu/cpu{}/topology/", cpu);
      write(topology + "thread_siblings", fmt::format("{:x}", 1 << cpu));
      write(topology + "thread_siblings_list", std::to_string(cpu));
      write(topology + "core_siblings", cpu < 2 ? "3" : "c");
      write(topology + "physical_package_id", std::to_string(cpu / 2));
      write(topology + "core_id", std::to_string(cpu));
      const std::string node = fmt::format("/sys/devices/system/node/node{}/", cpu / 2);
      write(node + "cpumap", cpu < 2 ? "3" : "c");
      write(node + "cpulist", cpu < 2 ? "0-1" : "2-3");
      write(node + "meminfo", fmt::format("Node {} MemTotal: 8388608 kB", cpu / 2));
    }
  }
  void TearDown() override { sys::remove_tree(root); }

  void write(const std::string& path, const std::string& text) {
    sys::make_directories(sys::parent_of(root + path));
    sys::write_atomically(root + path, text + "\n");
  }

  void add_pci(const std::string& address, const char* vendor, const char* kind, int package) {
    const std::string device = "/sys/bus/pci/devices/" + address;
    write(device + "/vendor", vendor);
    write(device + "/class", kind);
    write(device + "/local_cpus", package == 0 ? "3" : "c");
    write(device + "/local_cpulist", package == 0 ? "0-1" : "2-3");
  }

  void add_nvidia(const std::string& address, int package, int minor, bool accessible) {
    add_pci(address, "0x10de", "0x030200", package);
    write("/proc/driver/nvidia/gpus/" + address + "/information",
          fmt::format("Model: \t H100\nGPU UUID: \t GPU-{0}{0}\nDevice Minor: \t {0}", minor));
    write("/dev/nvidiactl", "");
    if (accessible) write(fmt::format("/dev/nvidia{}", minor), "");
  }

  void add_port(const std::string& name, const char* state, const char* layer, int package) {
    const std::string device = "/sys/class/infiniband/" + name;
    write(device + "/ports/1/state", state);
    write(device + "/ports/1/link_layer", layer);
    write(device + "/ports/1/rate", "200 Gb/sec (4X HDR)");
    write(device + "/device/local_cpulist", package == 0 ? "0-1" : "2-3");
  }

  /// Each GPU as NAME@CPUS.
  std::string gpus(const Environment& inherited = {}) const {
    Words found;
    for (const auto& gpu : visible_gpus(probe_node(root).gpus, inherited))
      found.push_back(gpu.id + "@" + gpu.near.to_string());
    return join(found, " ");
  }

  const std::string root = fmt::format("{}launch-root-{}", testing::TempDir(), sys::own_pid());
};

TEST_F(Discovery, FindsBarePciGpusButNoConsoleOrIntegratedGraphics) {
  add_pci("0000:00:02.0", "0x8086", "0x030000", 0);
  add_pci("0000:03:00.0", "0x1a03", "0x030000", 0);
  EXPECT_EQ(gpus(), "");
  add_pci("0000:b3:00.0", "0x10de", "0x030200", 1);
  add_pci("0000:17:00.0", "0x10de", "0x030200", 0);
  EXPECT_EQ(gpus(), "0@0-1 1@2-3");
}

TEST_F(Discovery, NumbersOnlyTheGpusThatWeMayOpen) {
  add_nvidia("0000:18:00.0", 0, 0, false);
  add_nvidia("0000:e7:00.0", 1, 6, true);
  add_nvidia("0000:f4:00.0", 1, 4, true);
  EXPECT_EQ(gpus({{"CUDA_VISIBLE_DEVICES", "0,1"}}), "0@2-3 1@2-3");
  EXPECT_EQ(gpus({{"CUDA_VISIBLE_DEVICES", "GPU-4"}}), "GPU-4@2-3");
}

TEST_F(Discovery, FindsMigInstances) {
  add_nvidia("0000:e7:00.0", 1, 0, true);
  for (const char* instance : {"gi1", "gi2"})
    write(fmt::format("/proc/driver/nvidia/capabilities/gpu0/mig/{}/ci0/access", instance), "DeviceFileMinor: 13");
  EXPECT_EQ(gpus(), "MIG-GPU-00/1/0@2-3 MIG-GPU-00/2/0@2-3");
  EXPECT_EQ(gpus({{"CUDA_VISIBLE_DEVICES", "MIG-abc"}}), "MIG-abc@2-3");
}

TEST_F(Discovery, NumbersAmdGpusAndPartitionsAsRocmDoes) {
  add_pci("0000:13:00.0", "0x1002", "0x038000", 0);
  add_pci("0000:c1:00.0", "0x1002", "0x120000", 1);
  write("/sys/class/kfd/kfd/topology/nodes/0/properties", "simd_count 0");
  for (const auto& [node, location] : {std::pair{2, 0xc100}, {3, 0xc101}, {10, 0x1300}}) {
    write(fmt::format("/sys/class/kfd/kfd/topology/nodes/{}/properties", node),
          fmt::format("simd_count 440\nlocation_id {}\ndomain 0\ndrm_render_minor {}", location, 128 + node));
    write(fmt::format("/dev/dri/renderD{}", 128 + node), "");
  }
  EXPECT_EQ(gpus(), "0@2-3 1@2-3 2@0-1");
}

TEST_F(Discovery, FindsIntelCardsAndTheirTiles) {
  add_pci("0000:9a:00.0", "0x8086", "0x038000", 1);
  for (const char* path : {"/sys/bus/pci/drivers/i915/0000:9a:00.0", "/sys/bus/pci/devices/0000:9a:00.0/drm/renderD128",
                           "/dev/dri/renderD128", "/sys/bus/pci/devices/0000:9a:00.0/drm/card0/gt/gt0",
                           "/sys/bus/pci/devices/0000:9a:00.0/drm/card0/gt/gt1"}) {
    write(path, "");
  }
  EXPECT_EQ(gpus(), "0@2-3");
  EXPECT_EQ(gpus({{"ZE_AFFINITY_MASK", "0.1"}}), "0.1@2-3");
  EXPECT_EQ(gpus({{"ZE_FLAT_DEVICE_HIERARCHY", "FLAT"}}), "0@2-3 1@2-3");
}

TEST_F(Discovery, UsesActivePortsOfTheFastFabric) {
  add_port("mlx5_0", "4: ACTIVE", "InfiniBand", 0);
  add_port("mlx5_1", "4: ACTIVE", "Ethernet", 0);
  add_port("mlx5_2", "1: DOWN", "InfiniBand", 1);
  add_port("mlx5_3", "4: ACTIVE", "InfiniBand", 1);
  EXPECT_EQ(nics_text(make_plan(probe_node(root), {.ranks = 2})), "mlx5_0/mlx5_3");
  sys::remove_tree(root + "/sys/class/infiniband");
  write("/sys/class/cxi/cxi0/device/local_cpulist", "2-3");
  write("/sys/class/cxi/cxi1/device/local_cpulist", "0-1");
  EXPECT_EQ(nics_text(make_plan(probe_node(root), {.ranks = 2})), "cxi1/cxi0");
}

TEST_F(Discovery, OnlyRocePortsThatAreSetUpCount) {
  for (const char* name : {"iw0", "mlx5_0", "mlx5_1"}) add_port(name, "4: ACTIVE", "Ethernet", 0);
  write("/sys/class/infiniband/iw0/node_type", "4: RNIC");
  write("/sys/class/infiniband/mlx5_0/ports/1/gids/0", "fe80:0000:0000:0000:0202:c9ff:fe00:0001");
  for (const char* name : {"iw0", "mlx5_1"})
    write(fmt::format("/sys/class/infiniband/{}/ports/1/gids/2", name), "0000:0000:0000:0000:0000:ffff:0a00:0001");
  EXPECT_EQ(nics_text(make_plan(probe_node(root), {})), "mlx5_1");
}

TEST_F(Discovery, APortSharesItsGpusSwitch) {
  const auto hang = [&](const std::string& link, const std::string& place) {
    const std::string device = root + "/sys/devices/pci0000:10/" + place;
    sys::make_directories(sys::parent_of(device));
    ASSERT_TRUE(sys::rename_file(root + link, device));
    sys::make_link(device, root + link);
  };
  add_nvidia("0000:1b:00.0", 0, 0, true);
  add_nvidia("0000:2b:00.0", 0, 1, true);
  hang("/sys/bus/pci/devices/0000:1b:00.0", "port1/switch/a/gpu");
  hang("/sys/bus/pci/devices/0000:2b:00.0", "port2/switch/a/gpu");
  // The first is for storage.
  const Words places = {"port3/nic", "port2/switch/b/nic", "port1/switch/b/nic"};
  for (int i = 0; i < size_of(places); ++i) {
    add_port(fmt::format("mlx5_{}", i), "4: ACTIVE", "InfiniBand", 0);
    hang(fmt::format("/sys/class/infiniband/mlx5_{}/device", i), places[i]);
  }
  EXPECT_EQ(nics_text(make_plan(probe_node(root), {.ranks = 2})), "mlx5_2/mlx5_1");
  EXPECT_EQ(nics_text(make_plan(probe_node(root), {})), "mlx5_1,mlx5_2");
}

TEST_F(Discovery, ThreadsFollowTheLeastCpuQuota) {
  write("/proc/self/cgroup", "0::/pod/box");
  write("/sys/fs/cgroup/pod/box/cpu.max", "max 100000");
  EXPECT_EQ(make_plan(probe_node(root), {}).threads, 4);
  write("/sys/fs/cgroup/pod/cpu.max", "350000 100000");
  EXPECT_EQ(make_plan(probe_node(root), {}).threads, 3);
  EXPECT_EQ(make_plan(probe_node(root), {.ranks = 2}).threads, 1);
  write("/proc/self/cgroup", "4:cpu,cpuacct:/docker/id");
  write("/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000");
  write("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1");
  EXPECT_EQ(cgroup_cpu_quota(root), 0);
  write("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000");
  EXPECT_EQ(cgroup_cpu_quota(root), 1);
}

TEST_F(Discovery, AGlanceGivesTheFingerprintOfAProbe) {
  add_nvidia("0000:e7:00.0", 1, 0, true);
  add_port("mlx5_0", "4: ACTIVE", "InfiniBand", 0);
  for (const char* cpus : {"0-3", "1-2", "3"}) {
    const Grant grant{IdSet::parse(cpus), {0, 1}, {}};
    EXPECT_EQ(fingerprint_of(granted_part(glance_at_node(grant.cpus, true, root), grant, {})),
              fingerprint_of(granted_part(probe_node(root), grant, {})));
  }
}

TEST_F(Discovery, ReservedHugePagesAreNoPartOfABudget) {
  write("/sys/devices/system/node/node0/hugepages/hugepages-2048kB/nr_hugepages", "512");
  write("/sys/devices/system/node/node0/hugepages/hugepages-1048576kB/nr_hugepages", "2");
  EXPECT_EQ(probe_node(root).domains.at(0).memory_mib, 8192 - 1024 - 2048);
}

TEST_F(Discovery, TheMemoryLimitMayBeOnAnyAncestor) {
  write("/proc/self/cgroup", "0::/step_0/user/task_0");
  write("/sys/fs/cgroup/step_0/user/memory.max", "4194304000");
  write("/sys/fs/cgroup/step_0/user/task_0/memory.max", "max");
  EXPECT_EQ(make_plan(probe_node(root), {.ranks = 2}).ranks[0].memory_mib, 2000);
  write("/proc/self/cgroup", "4:memory:/slurm/job\n3:cpuset:/");
  write("/sys/fs/cgroup/memory/slurm/job/memory.limit_in_bytes", "9223372036854771712");
  EXPECT_EQ(make_plan(probe_node(root), {.ranks = 2}).ranks[0].memory_mib, 8192);
  write("/sys/fs/cgroup/memory/slurm/memory.limit_in_bytes", "1073741824");
  EXPECT_EQ(cgroup_memory_limit_mib(root), 1024);
}

}  // namespace
}  // namespace launch
