// The real bash runs each line.

#include "work/farm/task_line.hpp"

#include <gtest/gtest.h>

#include "base/line_kills.hpp"
#include "base/shell_syntax.hpp"
#include "model/tokens.hpp"
#include "sys/process.hpp"

namespace launch {
namespace {

struct LineCase {
  const char* line;
  int status;
  const char* output;
};

void expect_lines(const std::vector<LineCase>& cases) {
  for (const auto& [line, status, output] : cases) {
    // The last word shows what had been printed when bash ended.
    Words command = {"sh", "-c", "\"$@\"; status=$?; echo .; exit $status", "sh"};
    append(command, command_with_values(line_command(), {{line_name, line_script(line)}}));
    const Reply reply = sys::capture({command}, 60);
    EXPECT_EQ(reply.status, status) << line << "\n" << reply.errors;
    EXPECT_EQ(reply.output, std::string(output) + ".\n") << line;
  }
}

TEST(TaskLine, ComesBackAsItIsWithoutPipesOrJobs) {
  for (const char* line :
       {"./app in.dat", "a && b || c", "a &>log 2>&1", "curl 'x?a=1&b=2' # a | b &", "echo $((1 | 2 & 3))"})
    EXPECT_EQ(line_script(line), line);
}

TEST(TaskLine, FailsWithAnyStageOfAPipe) {
  expect_lines({{"(exit 3) | cat", 3, ""},
                {"false | cat && echo never", 1, ""},
                {"true | false | cat || echo fallback", 0, "fallback\n"},
                {"x=$(false | cat)", 1, ""},
                {"(echo a; exit 3) | head", 3, "a\n"},
                {"(exit 3) | true", 3, ""},
                {"echo a | (exit 141)", 141, ""},
                {"! false | cat", 0, ""}});
}

TEST(TaskLine, SucceedsWholeWhereALaterStageHasReadEnough) {
  expect_lines({{"yes | head -n 1 && echo then", 0, "y\nthen\n"},
                {"yes | cat | head -n 1 && echo then; echo end", 0, "y\nthen\nend\n"},
                {"if yes | grep -q y; then echo found; fi", 0, "found\n"},
                {"set -e; yes | head -n 1; echo then", 0, "y\nthen\n"},
                {"sh -c yes | head -n 1 || true; echo then", 0, "y\nthen\n"},
                {"diff <(echo a) <(echo b) | head -n 1; echo then", 0, "1c1\nthen\n"},
                {"{ sh -c yes || true; } | head -n 1", 0, "y\n"},
                {"x=$(yes | head -n 1) && echo \"$x$(yes|head -n1)\"", 0, "yy\n"},
                {"time yes |& head -n 1", 0, "y\n"},
                {"f() { yes | head -n 1; }; export -f f; bash -o pipefail -c f", 0, "y\n"}});
}

TEST(TaskLine, EndsWhereAStageWithOtherWorkWasCutOff) {
  expect_lines({{"yes | tee /dev/null | head -n 1 >/dev/null; echo never", 141, ""},
                {"(yes && echo never >&2) | head -n 1 >/dev/null; echo never", 141, ""},
                {"python3 -c 'while 1: print()' | head -n 1 >/dev/null && echo never; echo never", 141, ""},
                {"while :; do echo y; done | grep -q y || echo never", 141, ""},
                {"if sh -c yes | grep -q y; then echo never; else echo never; fi", 141, ""}});
}

TEST(TaskLine, KeepsSetEInBackgroundJobs) {
  expect_lines({{"(set -e; false; echo never) & wait $!", 1, ""},
                {"set -e; f() { false; echo never; }; f & wait", 1, ""},
                {"set -eu; for i in 1; do { false; echo never; } & done; wait", 1, ""},
                {"! true && echo never &time false &", 1, ""}});
}

TEST(TaskLine, FailsWithAProcessSubstitution) {
  expect_lines({{"paste <(exit 3) <(echo a)", 3, "\ta\n"},
                {"echo a | tee >(cat >/dev/null; exit 3)", 3, "a\n"},
                {"head -n 1 <(yes)", 0, "y\n"}});
}

TEST(TaskLine, IsAlsoWhatAnyBashWithOnlyTheTokenRuns) {
  for (const Words& program : std::vector<Words>{{"/bin/bash", "-c", "%%VALUE%%"},
                                                 {"bash", "-euc", "--", "%%VALUE%%"},
                                                 {"env", "--", "A=1", "bash", "-c", "%%VALUE%%"}}) {
    const Words command = command_with_values(line_command(program), {{line_name, line_script("(exit 3) | cat &")}});
    EXPECT_EQ(sys::capture({command}, 60).status, 3) << join(program, " ");
  }
  EXPECT_EQ(line_command({"sh", "-c", "%%VALUE%%"}), Words{});
  EXPECT_EQ(line_command({"bash", "script", "%%VALUE%%"}), Words{});
}

TEST(TaskLine, KeepsTheMeaningOfOtherBars) {
  expect_lines({{"case b in a|b) echo one | cat ;; *) echo other ;; esac | cat", 0, "one\n"},
                {"[[ b =~ ^(a|b)$ && 1 -lt 2 ]] && echo '|' \"|\" \\| | cat", 0, "| | |\n"},
                {"for i in 1 2; do echo $i | cat; done | tr -d '\\n'; a=(x y); echo ${a[1]} >|/dev/null", 0, "12"},
                {"cat <(echo a | cat) | cat; ((1 | 2)) && echo `echo b | cat`", 0, "a\nb\n"},
                {"{ echo a >&2; } |& cat", 0, "a\n"}});
}

TEST(TaskLine, WaitsForItsBackgroundJobs) {
  expect_lines({{"(sleep 0.1; echo a) &", 0, "a\n"},
                {"nohup sh -c 'sleep 0.1; echo a' & # a comment", 0, "a\n"},
                {"( (sleep 0.1; echo a) & )", 0, "a\n"},
                {"(sleep 0.1; echo a) & disown", 0, "a\n"},
                {"(sleep 0.1; echo a) & exit", 0, "a\n"},
                {"(sleep 0.1; echo a) & exec true", 0, "a\n"},
                {"(sleep 0.1; echo a) & pid=$!", 0, "a\n"},
                {"trap 'echo b' EXIT; (sleep 0.1; echo a) &", 0, "a\nb\n"},
                {"echo a | while read x; do (sleep 0.1; echo $x) & done", 0, "a\n"},
                {"sh -c '(sleep 0.1; echo a) &'", 0, "a\n"}});
}

TEST(TaskLine, FailsWithAnyBackgroundJob) {
  expect_lines({{"(exit 4) &", 4, ""},
                {"(exit 4) & sleep 0.1; true & wait", 4, ""},
                {"true & false | cat & true & wait", 1, ""},
                {"( (exit 4) & )", 4, ""},
                {"sh -c 'kill -SEGV $$' & sleep 0.1", 139, ""},
                {"no-such-command & exit 0", 127, ""},
                {"(exit 4) & pid=$!; sleep 0.1", 4, ""},
                {"(exit 4) & echo $! >/dev/null; sleep 0.1; true & echo $! >/dev/null", 4, ""},
                {"(exit 4) & false", 1, ""},
                {"(exit 4) & sleep 600 & kill $!", 4, ""},
                {"sleep 600 & (sleep 0.2; exit 4) & sleep 0.1; kill %1", 4, ""},
                {"sleep 600 & no-such-command & sleep 0.2; kill %1", 127, ""},
                {"sleep 600 & sh -c 'kill -s $0 $$' $((3 * 3)) & sleep 0.2; kill %1", 137, ""},
                {"(sleep 0.2; exit 4) & kill -CONT $!; true", 4, ""},
                {"(exit 4) & p=$!; while kill -0 $p 2>&-; do sleep 0.05; done", 4, ""},
                {"sleep 600 & m=$!; (exit 4) & w=$!; sleep 0.2; kill $m; wait", 4, ""}});
}

TEST(TaskLine, ExcusesAJobOnlyForASignalThatItSends) {
  expect_lines({{"sh -c 'kill $$' & sleep 0.1; echo kill", 143, "kill\n"},
                {"sh -c 'kill -9 $$' & sleep 600 & sleep 0.2; kill $!; gzip -9 </dev/null >/dev/null", 137, ""},
                {"sh -c 'kill -KILL $$' & sleep 600 & sleep 0.2; kill $!", 137, ""},
                {"trap 'echo skill tested' EXIT; (sleep 0.1; exit 4) &", 4, "skill tested\n"},
                {"(sleep 0.3; exit 4) & sleep 600 & trap 'echo end' EXIT; sleep 0.1; kill $!", 4, "end\n"}});
}

TEST(TaskLine, DoesNotExcuseAJobThatItsKillHasNotEnded) {
  expect_lines({{"(exit 4) & p=$!; while [ -e /proc/$p ]; do sleep 0.05; done; kill $p 2>&- || true", 4, ""},
                {"(exit 4) & p=$!; sleep 600 & while [ -e /proc/$p ]; do sleep 0.05; done; kill $p $!; true", 4, ""},
                {"(exit 4) & p=$!; trap 'kill $p' EXIT; while [ -e /proc/$p ]; do sleep 0.05; done", 4, ""},
                {"(sleep 0.2; exit 4) & p=$!; while kill -s 0 $p 2>&-; do sleep 0.05; done", 4, ""},
                {"(sleep 0.2; exit 4) & kill -WINCH $!; wait", 4, ""},
                {"(sleep 0.2; exit 4) & kill -n $(kill -l CONT) $!; true", 4, ""}});
}

TEST(TaskLine, WaitsForTheJobsThatItsExitTrapLeavesAlone) {
  expect_lines(
      {{"sleep 600 & m=$!; trap 'kill $m' EXIT; (sleep 0.3; echo a) & sleep 0.1", 0, "a\n"},
       {"sleep 600 & m=$!; trap 'kill $m; exit' EXIT; (sleep 0.3; exit 4) & sleep 0.1; exit 0", 4, ""},
       {"f() { echo b; }; sleep 600 & m=$!; trap f EXIT; (sleep 0.3; echo a) & sleep 0.1; kill $m", 0, "a\nb\n"}});
}

TEST(TaskLine, WaitsBeforeAnExitTrapThatKillsNothing) {
  expect_lines({{"(sleep 0.1; echo a) & trap 'kill -0 $! 2>&- || echo b' EXIT", 0, "a\nb\n"},
                {"(sleep 0.1; echo a) & trap 'kill -s 0 $! 2>&- || echo b' EXIT", 0, "a\nb\n"},
                {"(sleep 0.1; echo a) & trap 'kill -n 0 $! 2>&- || echo b' EXIT", 0, "a\nb\n"},
                {"(sleep 0.1; echo a) & trap 'echo b.kill' EXIT", 0, "a\nb.kill\n"},
                {"trap 'echo b' EXIT; (sleep 0.1; echo a) & exit 0", 0, "a\nb\n"},
                {"trap 'echo $?' EXIT; (exit 4) & wait; exit $?", 4, "4\n"},
                {"trap 'true' EXIT; timeout --preserve-status 0.1 sleep 600 & exit 0", 143, ""},
                {"trap 'exit 0' EXIT; (exit 4) & wait", 4, ""}});
}

TEST(TaskLine, LeavesItsVariablesToItsExitTrap) {
  for (const std::string action : {"", "kill $!; "}) {
    for (const std::string end : {"", "; exit 0"}) {
      const std::string line = "status=a job=b options=c waits=d; trap '" + action +
                               "echo $status$job$options$waits' EXIT; true & wait" + end;
      expect_lines({{line.c_str(), 0, "abcd\n"}});
    }
  }
}

TEST(TaskLine, LeavesItsArgumentsToItsExitTrap) {
  expect_lines({{"f() { trap 'echo \"$1,$#\"' EXIT; true & wait; exit 0; }; f 'a b' c", 0, "a b,2\n"},
                {"f() { trap 'echo ${1:-none}' EXIT; true & (exit 3); exit; }; set -u; f", 3, "none\n"},
                {"set -- a; sleep 600 & trap 'kill $!; echo $1' EXIT; sleep 0.1", 0, "a\n"}});
}

TEST(TaskLine, KeepsTheStatusThatItsTrapsWouldGiveInPlainBash) {
  expect_lines({{"source <(echo \"trap 'true; exit' EXIT\"); set -e; true & (exit 3)", 3, ""},
                {"trap 'true; exit' EXIT; true & (exit 3)", 3, ""},
                {"sleep 600 & trap 'echo $?; kill $!; exit' EXIT; sleep 0.2; (exit 3)", 3, "3\n"},
                {"(exit 4) & wait; sleep 600 & trap 'echo $?; kill $!' EXIT; sleep 0.2", 4, "4\n"},
                {"sleep 600 & trap 'kill $!; exit 5' EXIT; sleep 0.2", 5, ""},
                {"set -eu; sleep 600 & trap 'kill $!; false; echo never' EXIT; sleep 0.2", 1, ""},
                {"set -e; trap 'false; echo never' EXIT; true &", 1, ""},
                {"sleep 600 & trap 'sh -c \"$c\"' EXIT; c=\"kill $!\"; sleep 0.2; exit 3", 3, ""},
                {"true & exit 'no input'", 2, ""}});
}

TEST(TaskLine, MayEndItsJobsFromAnyExitTrap) {
  expect_lines(
      {{"sleep 600 & stop=\"kill $!\"; trap \"$stop\" EXIT; sleep 0.2", 0, ""},
       {"sleep 600 & export m=$!; trap 'sh -c \"kill $m\"' EXIT; sleep 0.2", 0, ""},
       {"sleep 600 & m=$!; builtin trap $'kill $m' 0; sleep 0.2", 0, ""},
       {"sleep 600 & m=$!; source <(echo 'g() { kill $m; }; f() { g; }; trap f EXIT'); sleep 0.2", 0, ""},
       {"setsid sh -c 'trap \"exit 1\" TERM; while sleep 0.05; do :; done' & "
        "until kill -0 -- -$! 2>&-; do sleep 0.05; done; sleep 0.1; kill -- -$!",
        0, ""},
       {"while kill -0 $$ 2>&-; do sleep 0.05; done | cat & f() { jobs -p | xargs kill; }; trap f EXIT; sleep 0.1", 0,
        ""},
       {"while sleep 0.05; do echo; done | cat >/dev/null & trap 'kill $!' EXIT; sleep 0.2", 0, ""}});
}

TEST(TaskLine, KillsItsOwnJobOnlyByACommandThatKills) {
  for (const std::string command :
       {"kill $!", "/bin/kill -s INT $!", "pgrep a | xargs -r kill", "timeout $t pkill -f a", "trap 'killall a' EXIT",
        "eval kill $pid", "sh -c 'kill $pid'", "f() { kill %1; }", "flock lock kill $(cat pid)", "command -p kill $m"})
    EXPECT_TRUE(may_kill_own_job("a & " + command)) << command;
  for (const std::string command : {"./skill_score.sh", "grep kill $log", "./app --mode kill", "./app # kill it later",
                                    "echo kill $m", "kill -0 $pid", "kill -s 0 $pid", "kill -l", "sh -c './overkill'"})
    EXPECT_FALSE(may_kill_own_job("a & " + command)) << command;
  EXPECT_TRUE(may_kill_own_job("sh -c 'a & kill $!'"));
  EXPECT_FALSE(may_kill_own_job("./script; kill $(cat stale.pid)"));
}

TEST(TaskLine, NamesSigkillInAnyOfItsSpellings) {
  const auto excuses_sigkill = [](const char* line) {
    return contains(LineKills(scan_shell_text(line)).excused_statuses(), "137");
  };
  for (const char* line : {"kill -9 1", "kill -SIGKILL 1", "kill -s kill 1", "kill -n 9 1", "pkill --signal=KILL a",
                           "s=KILL; /bin/kill -s $s 1"})
    EXPECT_TRUE(excuses_sigkill(line)) << line;
  for (const char* line : {"kill 9", "kill -- -9", "pkill -P 9", "pkill KILL", "kill 1; xz -9 a", "n=9; kill 1"})
    EXPECT_FALSE(excuses_sigkill(line)) << line;
}

TEST(TaskLine, MayEndItsOwnJobs) {
  expect_lines({{"end() { kill $pid; }; trap end EXIT; sleep 600 & pid=$!; sleep 0.2", 0, ""},
                {"s=INT; sleep 600 & sleep 0.2; kill -$s $!; wait", 0, ""},
                {"s=-INT; sleep 600 & sleep 0.2; kill $s $!; wait", 0, ""},
                {"t=60; sleep 600 & sleep 0.2; timeout $t kill $!; wait", 0, ""},
                {"sleep 600 & pid=$!; sleep 0.2; kill $pid", 0, ""},
                {"sleep 600 & sleep 0.2; kill %1", 0, ""},
                {"sleep 600 & sleep 0.2; kill -INT $!; wait", 0, ""},
                {"(trap 'exit 1' TERM; while sleep 0.05; do :; done) & sleep 0.2; kill $!; wait", 0, ""},
                {"(trap 'exit 1' TERM; while sleep 0.05; do :; done) & sleep 0.2; kill %%; wait", 0, ""},
                {"sleep 600 & sleep 0.2; jobs -p | xargs kill", 0, ""},
                {"sleep 600 & pid=$!; trap 'kill $pid' EXIT; sleep 0.2", 0, ""},
                {"trap 'kill $(jobs -p)' EXIT; sleep 600 & sleep 0.2", 0, ""},
                {"exec > >(cat); sleep 0.1 & exec >&2", 0, ""},
                {"timeout 0.1 sleep 600 || true &", 0, ""}});
}

TEST(TaskLine, FailsWhereItWasMeantToGoOnInTheNextLine) {
  expect_lines({{"echo a \\", 2, ""}, {"echo a\\\\", 0, "a\\\n"}, {"echo a # \\", 0, "a\n"}});
}

TEST(TaskLine, LeavesASyntaxErrorToBash) { expect_lines({{"echo a | (cat &", 2, ""}, {"echo 'a | b", 2, ""}}); }

TEST(ShellSyntax, GivesUpOnTextThatIsNestedTooDeeply) {
  for (const char* opener : {"( ", "$(", "{ ", "\"${", "f() ", "a=($(", "<("}) {
    std::string text;
    for (int i = 0; i < 20000; ++i) text += opener;
    EXPECT_FALSE(scan_shell_text(text).is_whole) << opener;
  }
}

}  // namespace
}  // namespace launch
