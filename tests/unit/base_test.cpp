#include <gtest/gtest.h>

#include "base/error.hpp"
#include "base/hosts.hpp"
#include "base/id_set.hpp"
#include "base/task_range.hpp"
#include "base/units.hpp"
#include "model/job_request.hpp"
#include "support.hpp"

namespace launch {
namespace {

std::string hosts_text(const std::vector<Host>& hosts) {
  Words entries;
  for (const auto& host : hosts)
    entries.push_back(host.slots == 0 ? host.name : host.name + ":" + std::to_string(host.slots));
  return join(entries, " ");
}

TEST(Times, AreReadAsTypedAndRoundedUp) {
  const std::vector<std::pair<const char*, int>> cases = {
      {"90", 90},         {"90m", 90},       {"1h30m", 90},  {"1.5h", 90}, {"1:30:00", 90},
      {"0-01:30:00", 90}, {"1-00:00", 1440}, {"1-12", 2160}, {"29s", 1},   {"0:01:01", 2},
      {" 2 Hours ", 120}, {"1h 30min", 90},  {"1.1h", 66},   {"010", 10},  {"2d", 2880}};
  for (const auto& [text, minutes] : cases) EXPECT_EQ(parse_minutes(text), minutes) << text;
  for (const char* text : {"", "0", "0s", "-5", "01:abc:00", "1:60:00", "30m1h", "1h30", "1,5h", "1e3", "400d",
                           "99999999999999999999", "1:2:3:4", "h"}) {
    EXPECT_THROW(parse_minutes(text), Error) << text;
  }
  EXPECT_TRUE(contains(refusal([] { parse_minutes("01:30"); }), "1h30m, 1:30:00 or 1m30s"));
}

TEST(Sizes, NeedAUnit) {
  for (const auto& [text, mib] :
       {std::pair{"100M", 100}, {"32g", 32768}, {" 1.5 GiB", 1536}, {"1kb", 1}, {"1T", 1 << 20}})
    EXPECT_EQ(parse_mib(text), mib) << text;
  for (const char* text : {"32", "G", "0M", "-1G", "1GG", "1G 2", "1,5G", "99999999T"})
    EXPECT_THROW(parse_mib(text), Error) << text;
}

TEST(Switches, AreReadInAnyCase) {
  for (const char* text : {"1", "TRUE", " Yes", "on\r"}) EXPECT_TRUE(parse_switch(text));
  for (const char* text : {"0", "False", "no", "OFF"}) EXPECT_FALSE(parse_switch(text));
  EXPECT_THROW(parse_switch("2"), Error);
}

TEST(HostLists, KeepTheirZeros) {
  EXPECT_EQ(hosts_text(parse_host_list("b04-[09-10]")), "b04-09 b04-10");
  EXPECT_EQ(hosts_text(parse_host_list("nid[001-003,007]")), "nid001 nid002 nid003 nid007");
  EXPECT_EQ(hosts_text(parse_host_list("nodeA,nodeB[001,003],nodeC")), "nodeA nodeB001 nodeB003 nodeC");
  EXPECT_EQ(hosts_text(parse_host_list("n[9-11]")), "n9 n10 n11");
  EXPECT_EQ(hosts_text(parse_host_list(" r[1-2]n[1-2]-ib:4, x ")), "r1n1-ib:4 r1n2-ib:4 r2n1-ib:4 r2n2-ib:4 x");
  for (const char* text : {"", "n[3-1]", "n[1-", "n]", "-oProxyCommand", "a;b", "a:0", "a[1-1000]b[1-1000]c[1-2]"}) {
    EXPECT_THROW(parse_host_list(text), Error) << text;
  }
}

TEST(Hostfiles, AreReadInEveryToolsForm) {
  const auto read = [](const char* text) { return hosts_text(parse_hostfile(text, "f")); };
  EXPECT_EQ(read("# rack 1\r\nhost1-10 slots=4 # a\r\n\r\nhost1-11:4\r\nhost2-10"), "host1-10:4 host1-11:4 host2-10");
  EXPECT_EQ(read("\xEF\xBB\xBF"
                 "a\tSlots = 2 max_slots=8\nb[01-02] 3"),
            "a:2 b01:3 b02:3");
  EXPECT_EQ(read("a\na\nb\na\rb\r"), "a:3 b:2");
  EXPECT_TRUE(contains(refusal([&] { read("ok\nh lots=8"); }), "f:2: 'lots'"));
  EXPECT_TRUE(contains(refusal([&] { read("# nothing\n"); }), "no host"));
}

TEST(RepeatCounts, AreExpanded) {
  EXPECT_EQ(parse_repeat_counts("72(x2),36"), (std::vector{72, 72, 36}));
  EXPECT_EQ(parse_repeat_counts("2(x2),1"), (std::vector{2, 2, 1}));
  EXPECT_THROW(parse_repeat_counts("2(x99999999999)"), Error);
}

TEST(HostNames, AreFolded) {
  EXPECT_EQ(fold_host_names({"n10", "n2", "n1", "login", "n9", "x007", "x008"}), "login,n[1-2,9,10],x[007-008]");
}

TEST(HostName, LosesItsDomainButAnAddressStaysWhole) {
  EXPECT_EQ(short_host_name("nid001.site.org"), "nid001");
  EXPECT_EQ(short_host_name("10.0.0.2"), "10.0.0.2");
}

TEST(IdSets, AreReadAndWrittenAsTheKernelDoes) {
  EXPECT_EQ(IdSet::parse("8, 0-3,2\n").to_string(), "0-3,8");
  EXPECT_EQ(IdSet::parse("0-12:4").to_string(), "0,4,8,12");
  for (const char* text : {"3-1", "a", "1,,2", "-1", "70000", "1-2:0"}) EXPECT_THROW(IdSet::parse(text), Error) << text;
}

TEST(TaskArrays, AreCountedWithoutExpansion) {
  EXPECT_EQ(TaskArray::parse("1-15%4").to_string(), "1-15%4");
  EXPECT_EQ(TaskArray::parse("9, 0-7:3").indices(), (std::vector{0, 3, 6, 9}));
  EXPECT_EQ(TaskArray::parse("1-1000000").count(), 1000000);
  for (const char* text : {"", "1-1000001", "1,1", "1-3%0", "1-3:0", "0-9223372036854775807", "a"})
    EXPECT_THROW(TaskArray::parse(text), Error) << text;
}

TEST(Specs, AreDecimal) {
  EXPECT_EQ(parse_spec("010:08").nodes, 10);
  EXPECT_EQ(parse_spec("1/4:2").node_divisor, 4);
  EXPECT_EQ(parse_spec("1/1").node_divisor, 1);
  EXPECT_EQ(parse_spec(" 2:GPUs").per, RanksPer::gpu);
}

TEST(ShellText, IsSplitButNeverExpanded) {
  EXPECT_EQ(split_shell_words(R"(a 'b c' "d\"e" f\ g '' * $x)"), (Words{"a", "b c", "d\"e", "f g", "", "*", "$x"}));
  EXPECT_EQ(split_shell_groups("-a 1;;'x;y';"), (std::vector<Words>{{"-a", "1"}, {}, {"x;y"}}));
}

}  // namespace
}  // namespace launch
