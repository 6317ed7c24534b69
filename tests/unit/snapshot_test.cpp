#include <fmt/core.h>
#include <gtest/gtest.h>

#include "base/paths.hpp"
#include "fake_root.hpp"
#include "model/snapshot_paths.hpp"
#include "snapshot/content_id.hpp"
#include "snapshot/freeze.hpp"
#include "snapshot/live_code.hpp"
#include "snapshot/results_list.hpp"
#include "snapshot/return_results.hpp"
#include "snapshot/workspace.hpp"
#include "support.hpp"
#include "sys/process.hpp"

namespace launch {
namespace {

TEST(SnapshotPaths, TellTheSnapshotAndTheLiveFile) {
  const std::string snapshot = "/out/.launch-snapshots-7/runs/a";
  EXPECT_EQ(snapshot_holding(workspace_path(snapshot, "/home/p")), snapshot);
  EXPECT_EQ(live_path(workspace_path(snapshot, "/home/p")), "/home/p");
  EXPECT_EQ(live_path(workspace_path(snapshot, "/")), "/");
  for (const std::string& other : Words{"/home/p", snapshot, snapshot + "/sent/x", snapshot + "/workspaces/x"}) {
    EXPECT_EQ(live_path(other), other);
  }
}

TEST(Paths, AreComparedByWholeParts) {
  EXPECT_TRUE(is_within("/a/b", "/a"));
  EXPECT_TRUE(is_within("/a", "/"));
  EXPECT_FALSE(is_within("/ab", "/a"));
  EXPECT_EQ(plain_path("/a/./b/../../../c//"), "/c");
  for (const char* odd : {"", "/a", "a/", "a/../b", "./a", ".."}) EXPECT_FALSE(is_plain_relative(odd)) << odd;
}

FrozenFiles numbered_files(int count) {
  FrozenFiles files;
  for (int i = 0; i < count; ++i)
    files[fmt::format("one directory/{}\n", i)] = {.size = i, .id = id_of_bytes(std::to_string(i))};
  return files;
}

TEST(Pages, HoldEveryFile) {
  const FrozenFiles files = numbered_files(1000);
  FrozenFiles read;
  for (const std::string& page : pages_of(files)) ASSERT_TRUE(read_page(page, read));
  EXPECT_EQ(read, files);
}

TEST(Pages, StayAsTheyWereAroundAFileThatComesOrGoes) {
  const FrozenFiles files = numbered_files(3000);
  const Words before = pages_of(files);
  ASSERT_GT(before.size(), 10U);
  Dice dice(23);
  for (int trial = 0; trial < 10; ++trial) {
    FrozenFiles changed = files;
    changed.erase(std::next(changed.begin(), dice.between(0, 2999)));
    Words fresh = pages_of(changed);
    std::erase_if(fresh, [&](const std::string& page) { return contains(before, page); });
    EXPECT_LE(fresh.size(), 1U);
  }
}

TEST(Pages, MayNotLeaveTheProject) {
  FrozenFiles read;
  EXPECT_FALSE(read_page(pages_of({{"../a", {.id = id_of_bytes("")}}}).front(), read));
}

/// What users have stored must open in every later release.
TEST(SnapshotFormats, AreAsFirstWritten) {
  const std::string id = "06b05ab6733a618578af5f94892f3950";
  EXPECT_EQ(id_of_bytes("abc"), id);
  EXPECT_EQ(pages_of({{"a b", {FrozenFile::built, 0755, 3, id}}}), Words{"b 493 3 " + id + " a b" + '\0'});
  const std::string text = "launch-snapshot-1\nroot /p\ndirectory /p/d\ntree " + id +
                           "\ntaken 5\nrevision ''\ncheckout\noutside b 493 3 " + id + " /app\nignored 'a b'\nend\n";
  EXPECT_EQ(snapshot_text(parse_snapshot(text).value()), text);
  const std::string results = "launch-results-1\nbegan 5\nwrote /p/a\nwrote /p/b /r/kept-results/b\nremoved /p/c\n";
  EXPECT_EQ(results_text(parse_results(results)), results);
  EXPECT_EQ(parse_results(results).kept(), Words{"/p/b"});
}

class FrozenProject : public FakeRoot {
 protected:
  void SetUp() override {
    write("/up/up/p/train.py", "code");
    write("/up/up/p/src/lib.py", "code");
    write("/up/up/p/notes/a.txt", "text");
    project_root = sys::real_path(root + "/up/up/p");
  }

  Project project() const {
    Project found{project_root, project_root};
    list_project(found, {});
    return found;
  }

  /// Files that are written after this, and before `start`, count as ignored.
  void choose_files() { chosen = project(); }

  void start() {
    snapshot = freeze(chosen ? *chosen : project(), Store::in(sys::real_path(root)), new_snapshot_name());
    fill_workspace(snapshot.directory, {});
  }

  void run_in_workspace(const std::string& text) const {
    const Reply reply =
        sys::capture({.argv = {"sh", "-ec", text}, .directory = workspace_path(snapshot.directory, project_root)}, 30);
    ASSERT_EQ(reply.status, 0) << reply.errors;
  }

  void finish() const { return_results(snapshot.directory, root + "/run", WhereUnwritable::keep); }
  std::string live(const std::string& name) const { return sys::read_line(path_in(project_root, name)); }
  std::string kept(const std::string& name) const { return sys::read_line(root + "/run/kept-results/" + name); }

  std::string project_root;
  std::optional<Project> chosen;
  Snapshot snapshot;
};

TEST_F(FrozenProject, AChangeThatKeepsSizeAndTimeIsAResult) {
  write("/up/up/p/other.py", "CODE");
  start();
  run_in_workspace("mv other.py train.py");
  finish();
  EXPECT_EQ(live("train.py"), "CODE");
}

TEST_F(FrozenProject, AResultWhosePlaceHasBecomeADirectoryIsKept) {
  start();
  run_in_workspace("echo result >out; mkdir deep; echo result >deep/out");
  write("/up/up/p/out/mine", "mine");
  write("/up/up/p/deep", "mine");
  finish();
  EXPECT_EQ(kept("out"), "result");
  EXPECT_EQ(kept("deep/out"), "result");
  EXPECT_EQ(live("deep"), "mine");
}

TEST_F(FrozenProject, DataThatTheJobSwapsIsSwapped) {
  choose_files();
  write("/up/up/p/a", "first");
  write("/up/up/p/b", "second");
  start();
  run_in_workspace("mv a t; mv b a; mv t b");
  finish();
  EXPECT_EQ(live("a"), "second");
  EXPECT_EQ(live("b"), "first");
}

TEST_F(FrozenProject, DataIsNotRenamedOverAFileThatTheJobNeverSaw) {
  choose_files();
  write("/up/up/p/ckpt", "old");
  start();
  run_in_workspace("mv ckpt ckpt.1; echo new >ckpt");
  write("/up/up/p/ckpt.1", "mine");
  finish();
  EXPECT_EQ(live("ckpt.1"), "mine");
  EXPECT_EQ(kept("ckpt.1"), "old");
  EXPECT_EQ(live("ckpt"), "new");
}

TEST_F(FrozenProject, ARenamedLogKeepsOneName) {
  choose_files();
  write("/up/up/p/log", "first");
  start();
  run_in_workspace("echo more >>log; mv log log.1; rm train.py src/lib.py");
  finish();
  EXPECT_EQ(live("log.1"), "first");
  EXPECT_FALSE(sys::exists(project_root + "/log"));
}

TEST_F(FrozenProject, APurgeIsNotTakenForTheJobsRemoval) {
  choose_files();
  write("/up/up/p/data", "precious");
  sys::set_modified(project_root + "/data", 1'000'000'000);
  start();
  ASSERT_EQ(sys::capture({{"find", snapshot.directory, "-type", "f", "-mtime", "+30", "-delete"}}, 30).status, 0);
  finish();
  EXPECT_EQ(live("data"), "precious");
}

TEST_F(FrozenProject, RemovedDataStaysWithTheSnapshot) {
  choose_files();
  write("/up/up/p/out", "stale");
  start();
  run_in_workspace("rm out; mkdir -m 700 out; echo new >out/a");
  finish();
  EXPECT_EQ(live("out/a"), "new");
  EXPECT_EQ(sys::file_facts(project_root + "/out").mode, 0700U);
  EXPECT_EQ(sys::read_line(snapshot.file(snapshot_file::removed) + "/out"), "stale");
}

TEST_F(FrozenProject, DataThatIsWrittenAndRemovedOrReplacedByALinkGoes) {
  choose_files();
  write("/up/up/p/log", "first");
  write("/up/up/p/d/a", "data");
  start();
  run_in_workspace("echo more >>log; rm log; mv d n; ln -s n d");
  finish();
  EXPECT_FALSE(sys::exists(project_root + "/log"));
  EXPECT_EQ(sys::link_target(project_root + "/d"), "n");
  EXPECT_EQ(live("n/a"), "data");
}

TEST_F(FrozenProject, ADirectoryInThePlaceOfALinkGetsNothingThroughIt) {
  write("/elsewhere/a", "old");
  sys::make_link(root + "/elsewhere", project_root + "/out");
  start();
  run_in_workspace("rm out; mkdir out; echo new >out/a");
  finish();
  EXPECT_EQ(live("out/a"), "new");
  EXPECT_EQ(sys::read_line(root + "/elsewhere/a"), "old");
}

TEST_F(FrozenProject, ALateResultDoesNotReplaceNewerData) {
  choose_files();
  write("/up/up/p/model", "first");
  start();
  run_in_workspace("echo second >part; touch -d '1 hour ago' part; mv part model");
  sys::append_to_file(project_root + "/model", "third\n");
  finish();
  EXPECT_EQ(live("model"), "first");
  EXPECT_EQ(kept("model"), "second");
}

TEST_F(FrozenProject, AReturnThatWasCutShortRemovesNoData) {
  choose_files();
  write("/up/up/p/data", "precious");
  start();
  sys::write_atomically(snapshot.file(snapshot_file::emptying), "");
  run_in_workspace("rm data");
  finish();
  EXPECT_EQ(live("data"), "precious");
}

TEST_F(FrozenProject, ResultsComeHomeAfterTheStoreIsPurged) {
  start();
  run_in_workspace("echo result >out");
  write("/up/up/p/train.py", "edited");
  sys::remove_tree(snapshot.store().directory() + "/objects");
  finish();
  EXPECT_EQ(live("out"), "result");
  EXPECT_EQ(live("train.py"), "edited");
}

TEST_F(FrozenProject, AnAttemptAfterTheResultsHaveGoneHomeGoesOnFromThem) {
  start();
  run_in_workspace("echo 1 >notes/a.txt; echo 1 >new");
  finish();
  fill_workspace(snapshot.directory, {});
  run_in_workspace("echo $(cat notes/a.txt new) >both");
  finish();
  EXPECT_EQ(live("both"), "1 1");
}

TEST_F(FrozenProject, ASweepLeavesWhatAnotherSnapshotNeeds) {
  start();
  const Snapshot first = snapshot;
  write("/up/up/p/train.py", "second");
  start();
  remove_snapshot(first.directory);
  sweep_store(snapshot.store());
  for (const auto& [path, file] : snapshot.files()) EXPECT_TRUE(snapshot.store().has(file)) << path;
  EXPECT_FALSE(snapshot.store().has_bytes(first.tree));
}

TEST_F(FrozenProject, TextThatLeadsToTheLiveCodeIsRefused) {
  const auto refuses = [&](const std::string& text) {
    const std::string filled = replace_all(text, "@", project_root);
    return !refusal([&] { refuse_live_paths(project(), {{"it", filled}}, {{"HOME", project_root}}); }).empty();
  };
  for (const char* text :
       {"cd @", "cd \"@/src\" && make", "python @/train.py", "#SBATCH --chdir=@", "cd ~/src", "make -C @",
        "export PYTHONPATH=/x:@/src:$PYTHONPATH", "P=@\ncd $P", "P=$HOME; python ${P}/train.py"}) {
    EXPECT_TRUE(refuses(text)) << text;
  }
  for (const char* text :
       {"cd src", "# cd @", "cp out @", "cd @/notes", "cat @/notes/a.txt", "#SBATCH -o @/log", "OUT=@\ncp a $OUT",
        "python train.py # was @/train.py", "python train.py -d @", "git -C @ log", "cd $SLURM_SUBMIT_DIR"}) {
    EXPECT_FALSE(refuses(text)) << text;
  }
}

TEST(SentPaths, BecomeThoseOfTheProjectThere) {
  const Snapshot snapshot{.root = "/there", .sent_from = {"/real/p", "/link"}};
  EXPECT_EQ(with_own_root(snapshot, "PYTHONPATH=/real/p/a:/link:/linked"), "PYTHONPATH=/there/a:/there:/linked");
  EXPECT_EQ(with_own_root(snapshot, "text about /link"), "text about /link");
}

TEST(ProjectSize, IsRefusedByItsLargestDirectory) {
  Project project{.root = "/p"};
  for (int i = 0; i < 3; ++i) project.files[fmt::format("data/{}", i)] = {.size = 500 << 20};
  EXPECT_TRUE(
      contains(refusal([&] { check_project_size(project); }), "the largest are data/ (1.5 GiB), data/2 (500.0 MiB)"));
}

}  // namespace
}  // namespace launch
