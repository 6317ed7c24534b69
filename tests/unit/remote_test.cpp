#include <gtest/gtest.h>

#include "base/hosts.hpp"
#include "fake_root.hpp"
#include "remote/connection.hpp"
#include "remote/pull_target.hpp"
#include "remote/transfer.hpp"
#include "remote/which_run.hpp"
#include "snapshot/content_id.hpp"
#include "support.hpp"

namespace launch {
namespace {

TEST(SshHost, IsNeverAnOptionOrShellText) {
  for (const char* host : {"perlmutter", "ada@login-1.example.org", "ssh://ada@10.0.0.1:2222", "::1"}) {
    EXPECT_EQ(refusal([&] { check_ssh_host(host); }), "") << host;
  }
  for (const char* host : {"", "-v", "ada@-oProxyCommand", "a b", "a;b", "$(id)", "a\n", "%h"}) {
    EXPECT_NE(refusal([&] { check_ssh_host(host); }), "") << host;
  }
}

TEST(SshCommand, SurvivesAnyLoginShellAndLeavesSshsChecksAlone) {
  const Words words = ssh_command("host", "mark").argv;
  const std::string& script = words.back();
  EXPECT_EQ(script.find_first_of("!\\\n"), std::string::npos);
  EXPECT_EQ(std::count(script.begin(), script.end(), '\''), 2);
  EXPECT_EQ(words[words.size() - 3], "--");
  for (const char* option : {"HostKey", "KnownHosts", "BatchMode", "Control"})
    EXPECT_FALSE(contains(join(words, " "), option));
}

TEST(Messages, ArriveWholeInAnyPiecesAndPastChatter) {
  Dice dice(23);
  const Words words = {"", std::string("a\0\n", 3), encoded_message("inner", {"x"})};
  const std::string all =
      "Welcome\n" + encoded_message("first", words) + "mail has come" + encoded_message("second", {});
  for (int trial = 0; trial < 50; ++trial) {
    std::string held;
    std::vector<Message> messages;
    for (std::size_t at = 0, size = 0; at < all.size(); at += size) {
      size = dice.between(1, 20);
      held += all.substr(at, size);
      std::string_view rest = held;
      while (auto message = take_message(rest)) messages.push_back(*message);
      held = std::string(rest);
    }
    ASSERT_EQ(messages.size(), 2U);
    EXPECT_EQ(messages[0].words, words);
    EXPECT_EQ(messages[1].kind, "second");
  }
}

TEST(Messages, WithChatterInsideAreRefused) {
  const std::string damaged = replace_all(encoded_message("block", {"some data"}), "some", "some chatter");
  std::string_view rest = damaged;
  EXPECT_THROW(take_message(rest), Error);
}

TEST(RemoteDirectory, IsUnderScratchAndApartForEachProject) {
  const Environment site = {{"HOME", "/h"}, {"SCRATCH", "/s"}};
  EXPECT_TRUE(remote_project_directory("", "/a/model", site).starts_with("/s/launch-projects/model-"));
  EXPECT_TRUE(remote_project_directory("", "/a/model", {{"HOME", "/h"}}).starts_with("/h/launch-projects/model-"));
  EXPECT_NE(remote_project_directory("", "/a/model", site), remote_project_directory("", "/b/model", site));
  EXPECT_EQ(remote_project_directory("${SCRATCH}/x", "/a", site), "/s/x");
  EXPECT_EQ(remote_project_directory("~/x", "/a", site), "/h/x");
  EXPECT_EQ(remote_project_directory("x", "/a", site), "/h/x");
  EXPECT_THROW(remote_project_directory("$UNSET/x", "/a", site), Error);
}

TEST(SentRunMeant, IsTheLatestAndNeverOneOfTwoWithAnId) {
  const std::vector<SentRun> runs = {{.key = "4", .host = "a", .last = {"s4", "7", "train"}},
                                     {.key = "2", .host = "b", .last = {"s2", "7", "eval"}},
                                     {.key = "1", .host = "b", .last = {"s1", "8.server", "train"}}};
  const auto key_of = [&](const std::string& word, const std::optional<Record>& own = std::nullopt) {
    return sent_run_meant(word, runs, own).value_or(SentRun{.key = "own"}).key;
  };
  EXPECT_EQ(key_of(""), "4");
  EXPECT_EQ(key_of("", Record{.key = "5"}), "own");
  EXPECT_EQ(key_of("eval", Record{.key = "3", .name = "eval"}), "own");
  EXPECT_EQ(key_of("train"), "4");
  EXPECT_EQ(key_of("8"), "1");
  EXPECT_EQ(key_of("b:7"), "2");
  EXPECT_EQ(key_of("s2"), "2");
  EXPECT_TRUE(contains(refusal([&] { key_of("7"); }), "a:7, b:7"));
  EXPECT_THROW(key_of("8", Record{.job = {"8"}}), Error);
}

TEST(SentRunFormat, IsAsFirstWritten) {
  const std::string text =
      "launch-sent-1\nkey 1-2\nhost h\nnode-binary ''\nroot /p\ndirectory /p/d\nremote-root /r\nremote-snapshot /r/s\n"
      "snapshot s\nid 7\nname 'a b'\nplatform slurm\nscheduler slurm\nspec 1\nremote-directory /o\nstate failed\n"
      "status 3\nseconds 1.500\nprogram a 'b c'\nend\n";
  EXPECT_EQ(sent_run_text(parse_sent_run(text).value()), text);
  EXPECT_EQ(view_of_sent(parse_sent_run(text).value()).outcome->status, 3);
}

TEST(ProgramArchitecture, IsReadFromItsHeader) {
  EXPECT_EQ(architecture_of_program(sys::MappedFile("/proc/self/exe").bytes()), sys::architecture());
  EXPECT_EQ(architecture_of_program(std::string("\177ELF") + std::string(14, '\0') + "\xB7" + '\0'), "aarch64");
  EXPECT_EQ(architecture_of_program("#!/bin/sh\nexec launch \"$@\"\n"), "");
}

class Pulling : public FakeRoot {
 protected:
  void SetUp() override {
    write("/p/sent", "as sent");
    write("/p/.git/config", "");
    write("/outside/file", "outside");
  }

  PullTarget target() const {
    return {sys::real_path(root + "/p"), {{"sent", {.id = id_of_bytes("as sent\n")}}}, PulledFiles(root + "/pulled")};
  }

  std::string put(const std::string& name, const std::string& text) const {
    PullTarget here = target();
    std::string taken = here.put(
        name, {sys::FileKind::file, 0644}, [&](const sys::TakeBlock& take) { take(text); }, ".7");
    here.save_list();
    return taken;
  }
};

TEST_F(Pulling, RefusesEveryNameThatLeavesTheProject) {
  sys::make_link(root + "/outside", root + "/p/out");
  sys::make_link(".git", root + "/p/repository");
  sys::make_link("nowhere", root + "/p/dangling");
  for (const std::string& name : Words{"", "/etc/passwd", "../a", "a/../../b", std::string("a\0b", 3), ".git/config",
                                       "a/.GIT/b", "out/a", "out/new/a", "repository/config", "dangling/a", "sent/a"}) {
    EXPECT_NE(target().objection(name), "") << name;
  }
  EXPECT_EQ(target().objection("new/deep/a b\n"), "");
}

TEST_F(Pulling, TakesOnlyLinksThatStayInside) {
  for (const char* inside : {"b", "./b", "../b", "c/d/"})
    EXPECT_EQ(PullTarget::objection_to_link("a/link", inside), "") << inside;
  for (const char* other : {"/etc", "../../b", "b/../../..", "b/.."})
    EXPECT_NE(PullTarget::objection_to_link("a/link", other), "") << other;
}

TEST_F(Pulling, ReplacesOnlyWhatWasSentOrPulled) {
  EXPECT_EQ(put("sent", "first"), "sent");
  EXPECT_EQ(put("sent", "second"), "sent");
  write("/p/sent", "edited");
  EXPECT_EQ(put("sent", "third"), "sent.7");
  write("/p/sent.7", "edited too");
  EXPECT_EQ(put("sent", "third"), "sent.7-2");
  EXPECT_EQ(sys::read_line(root + "/p/sent"), "edited");
}

TEST_F(Pulling, NeverWritesThroughALinkOfThatName) {
  sys::make_link(root + "/outside/file", root + "/p/link");
  EXPECT_EQ(put("link", "new"), "link.7");
  EXPECT_EQ(sys::read_line(root + "/outside/file"), "outside");
}

}  // namespace
}  // namespace launch
