// The readers of what processes and GPUs use, against trees that stand in for /proc and /sys.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <filesystem>

#include "sys/files.hpp"
#include "sys/hardware/gpu_use.hpp"
#include "sys/hardware/process_use.hpp"
#include "sys/host.hpp"

namespace launch {
namespace {

class UseReaders : public testing::Test {
 protected:
  void TearDown() override { sys::remove_tree(root); }

  void write(const std::string& path, const std::string& text) const {
    sys::make_directories(sys::parent_of(root + path));
    sys::write_atomically(root + path, text + "\n");
  }

  void add_process(int pid, int parent, const char* name) const {
    write(fmt::format("/proc/{}/stat", pid),
          fmt::format("{} ({}) S {} 1 1 0 -1 0 0 0 0 0 150 50 100 0 20 0 3 0 9", pid, name, parent));
    write("/proc/loadavg", fmt::format("0.1 0.1 0.1 1/80 {}", pid));
  }

  const std::string root = testing::TempDir() + "launch-use-" + sys::random_name();
  const Gpu card{.id = "0", .pci = "0000:c1:00.0"};
  const std::string device = "/sys/bus/pci/devices/0000:c1:00.0";
};

TEST_F(UseReaders, AFamilyHasDescendantsButNoHelpersOrStrangers) {
  add_process(900, 1, "launch");
  add_process(901, 900, "a) S (b");
  add_process(902, 900, "nvidia-smi");
  add_process(903, 1, "stranger");
  ProcessFamily family(900, root);
  const auto first = family.read({902});
  ASSERT_EQ(first.size(), 1U);
  EXPECT_EQ(first[0].name, "a) S (b");
  EXPECT_EQ(first[0].cpu_seconds, 3);
  add_process(300, 901, "after the ids wrap");
  EXPECT_EQ(family.read({902}).size(), 2U);
}

TEST_F(UseReaders, AThreadThatEndsWhileWeReadWasReady) {
  write("/proc/900/task/900/stat", "900 (app) S 1");
  write("/proc/900/task/901/stat", "901 (app) R 1");
  sys::make_directories(root + "/proc/900/task/902");
  EXPECT_EQ(ready_threads(900, root), (std::vector<int>{901, 902}));
}

TEST_F(UseReaders, WhatIsMissingIsUnknown) {
  std::map<int, ThreadTimes> threads;
  write("/proc/7/task/7/schedstat", "0 0 0");
  read_thread_times(7, threads, root);
  EXPECT_TRUE(threads.empty() && ProcessFamily(7, root).read({}).empty());
  EXPECT_FALSE(proportional_kib(7, root) || machine_memory_mib(root) || read_amd_gpu(card, root).busy_share);
  EXPECT_FALSE(IntelGpuReader(root).read({card}, 1).at(0).busy_share);
}

TEST(ThreadTimes, AWaitThatSpansASampleIsSpreadAndNotLost) {
  const ThreadTimes first = ThreadTimes{1.25, 2.75}.fitted_after({1, 2}, 0.5);
  EXPECT_EQ(first.run_seconds, 1.25);
  EXPECT_EQ(first.wait_seconds, 2.25);
  EXPECT_EQ((ThreadTimes{1.25, 2.75}.fitted_after(first, 1).wait_seconds), 2.75);
  EXPECT_EQ((ThreadTimes{3, 2.75}.fitted_after(first, 1).wait_seconds), 2.25);
}

TEST_F(UseReaders, OnlyPrivatePagesThatAreNotInterleavedCount) {
  write("/proc/7/numa_maps",
        "1000 prefer:0 file=/bin/a mapped=9 N1=9 kernelpagesize_kB=4\n"
        "2000 prefer (many):0-1 heap anon=3 dirty=3 N0=1 N2=2 kernelpagesize_kB=4\n"
        "3000 bind=static:3 anon=5 N3=5 kernelpagesize_kB=2048\n4000 interleave:0-3 anon=8 N2=8 kernelpagesize_kB=4");
  NumaPages pages;
  read_numa_pages(7, IdSet::parse("0-1"), pages, root);
  EXPECT_EQ(pages.kib, (std::map<int, double>{{0, 4}, {2, 8}, {3, 10240}}));
  EXPECT_EQ(pages.forced_kib, 10240);
}

TEST_F(UseReaders, Amd) {
  write(device + "/gpu_busy_percent", "75");
  write(device + "/mem_info_vram_used", "2147483648");
  write(device + "/hwmon/hwmon4/power1_average", "91000000");
  const GpuReading reading = read_amd_gpu(card, root);
  EXPECT_TRUE(reading.busy_share == 0.75 && reading.memory_mib == 2048 && reading.watts == 91 && !reading.total_mib);
}

TEST_F(UseReaders, IntelCountsAClientOnceHoweverManyDescriptorsItHas) {
  const auto count = [&](const char* counters, const char* energy) {
    for (const char* fd : {"4", "5"})
      write(fmt::format("/proc/7/fdinfo/{}", fd),
            fmt::format("drm-pdev:\t{}\ndrm-client-id:\t3\ndrm-resident-vram0:\t2048 KiB\n{}", card.pci, counters));
    write(device + "/hwmon/hwmon0/energy1_input", energy);
  };
  sys::make_directories(root + "/proc/7/fd");
  for (const char* fd : {"4", "5"}) std::filesystem::create_symlink("/dev/dri/renderD128", root + "/proc/7/fd/" + fd);
  for (const auto& [before, after] :
       {std::pair{"drm-engine-compute:\t0 ns", "drm-engine-compute:\t1000000000 ns"},
        {"drm-cycles-ccs:\t10\ndrm-total-cycles-ccs:\t100", "drm-cycles-ccs:\t60\ndrm-total-cycles-ccs:\t200"}}) {
    IntelGpuReader reader(root);
    reader.find_clients();
    count(before, "0");
    EXPECT_FALSE(reader.read({card}, 2).at(0).busy_share);
    count(after, "600000000");
    const GpuReading reading = reader.read({card}, 2).at(0);
    EXPECT_TRUE(reading.busy_share == 0.5 && reading.memory_mib == 2 && reading.watts == 300) << after;
  }
}

TEST_F(UseReaders, NvidiaIsMatchedByAddressBeforeIndex) {
  const auto reading = parse_nvidia_line("3, 00000000:C1:00.0, GPU-ab, 40, 512, 81559, [N/A]\r", card).value();
  EXPECT_TRUE(reading.busy_share == 0.4 && reading.memory_mib == 512 && !reading.watts);
  EXPECT_FALSE(parse_nvidia_line("0, 00000000:03:00.0, GPU-cd, 40, 512, 81559, 70.1", card));
  EXPECT_FALSE(parse_nvidia_line("Failed to initialize NVML: Unknown Error", card));
}

}  // namespace
}  // namespace launch
