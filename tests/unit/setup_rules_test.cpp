// The real bash runs each piece.

#include "compose/setup_rules.hpp"

#include <gtest/gtest.h>

#include "sys/process.hpp"

namespace launch {
namespace {

struct PieceCase {
  const char* piece;
  int status;
  const char* output;
};

void expect_pieces(const std::vector<PieceCase>& cases) {
  for (const auto& [piece, status, output] : cases) {
    const Reply reply = sys::capture({{"bash", "--norc", "-c", with_failures_shown(piece)}}, 60);
    EXPECT_EQ(reply.status, status) << piece << "\n" << reply.errors;
    EXPECT_EQ(reply.output, output) << piece;
  }
}

TEST(SetupPiece, ComesBackAsItIsWithoutPipesOrAWait) {
  for (const char* piece : {"module load x && source env.sh", "./server &", "echo 'a | b' # wait"})
    EXPECT_EQ(with_failures_shown(piece), piece);
}

TEST(SetupPiece, FailsWithAnyStageOfAPipe) {
  expect_pieces({{"(exit 3) | cat # a comment", 3, ""},
                 {"f() { (exit 3) | cat; }; export -f f; bash -c f", 3, ""},
                 {"x=$(false | cat)", 1, ""},
                 {"set -u; false | cat || echo fallback", 0, "fallback\n"},
                 {"(exit 3) | cat <<END\na\nEND", 3, "a\n"},
                 {"if true; then (exit 3) | cat; fi", 3, ""},
                 {"(exit 3) | cat # without PIPESTATUS", 3, ""},
                 {"true | cat; echo ${PIPESTATUS[0]}; (exit 3) | cat", 3, "0\n"},
                 {"(exit 3) | cat && echo never", 3, ""}});
}

TEST(SetupPiece, TakesTheSameBranchAsInPlainBash) {
  expect_pieces({{"if (echo a; exit 2) | grep -q a; then echo found; fi", 0, "found\n"},
                 {"if false; then :; elif false | cat; then echo second; fi", 0, "second\n"},
                 {"until false | cat; do echo never; break; done", 0, ""},
                 {"(echo a; exit 2) | grep -q a && echo found", 0, "found\n"},
                 {"trap 'exit 9' ERR; ! echo a | grep -q b; echo after", 0, "after\n"},
                 {"set -u; (exit 3) | cat; echo ${PIPESTATUS[0]} ${PIPESTATUS[1]}", 0, "3 0\n"},
                 {"f() { echo ${PIPESTATUS[*]}; }; (exit 3) | cat && f", 0, "3 0\n"}});
}

TEST(SetupPiece, ForgivesAStageThatWasCutOff) {
  expect_pieces(
      {{"yes | head -n 1 && echo then", 0, "y\nthen\n"}, {"python3 -c 'while 1: print(1)' | head -n 1", 0, "1\n"}});
}

TEST(SetupPiece, LeavesThePipesOfASourcedScriptAsTheyAre) {
  expect_pieces({{"true | cat; source <(echo 'false | cat')", 0, ""}});
}

TEST(SetupPiece, FailsAtAWaitForAJobThatHasFailed) {
  expect_pieces({{"(exit 4) & sleep 0.1 & sleep 0.1; wait", 4, ""},
                 {"set -u; for i in 0 4 0; do (exit $i) & done\nwait 2>/dev/null", 4, ""},
                 {"false & wait || echo fallback; true &wait", 0, "fallback\n"},
                 {"set -eu; IFS=$'\\n\\t'; true & true & wait", 0, ""},
                 {"(exit 4) | cat & true & wait # skill scores", 4, ""},
                 {"(exit 4) & echo kill; wait", 4, "kill\n"},
                 {"trap 'kill $(jobs -p) 2>&-' EXIT; (exit 4) & wait", 4, ""},
                 {"false & wait $! || echo optional; true & wait", 0, "optional\n"},
                 {"true & (true & wait) && wait", 0, ""},
                 {"(exit 4) | cat & pid=$!; wait", 4, ""},
                 {"f() { kill $(jobs -p) 2>&-; }; trap f EXIT; (exit 4) & wait", 4, ""},
                 {"(exit 4) & sleep 600 & sleep 0.2; eval kill $!; wait", 4, ""},
                 {"sleep 600 & sleep 0.2; eval kill $!; wait", 0, ""},
                 {"set -eu; (trap 'exit 1' TERM; while sleep 0.05; do :; done) & sleep 0.2; kill $!; wait", 0, ""},
                 {"sleep 600 & kill $!; wait", 0, ""}});
}

}  // namespace
}  // namespace launch
