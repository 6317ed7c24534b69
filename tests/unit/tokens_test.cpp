#include "model/tokens.hpp"

#include <gtest/gtest.h>

#include "compose/token_check.hpp"
#include "support.hpp"
#include "sys/process.hpp"

namespace launch {
namespace {

std::string printed_by(const Words& command, const std::string& value) {
  return sys::capture({command_with_values(command, {{"VALUE", value}})}, 60).output;
}

TEST(ValueInShellText, StaysTextWhereverItsTokenStands) {
  const Words texts = {"printf %s %%VALUE%%",
                       "printf %s \"%%VALUE%%\"",
                       "printf %s '%%VALUE%%'",
                       "x=%%VALUE%%; printf %s \"$x\"",
                       "printf %s \"$(printf %s \"$(printf %s '%%VALUE%%')\")\"",
                       "case a in a) printf %s %%VALUE%% ;; esac # it's %%VALUE%%",
                       ": \"it's\" \\' '\"'; printf %s %%VALUE%%",
                       ": <<'END'\nit's\nEND\nprintf %s %%VALUE%%"};
  const std::string value = R"(a  b;'c'"d" $HOME `id` $(id) \ * ~ #)";
  for (const char* shell : {"sh", "bash"}) {
    for (const auto& text : texts) EXPECT_EQ(printed_by({shell, "-c", text}, value), value) << shell << ": " << text;
  }
}

TEST(ValueInShellText, DoesNotJoinItsNeighbours) {
  EXPECT_EQ(printed_by({"sh", "-c", "p=a; echo $p%%VALUE%% \"$p%%VALUE%%\""}, "2"), "a2 a2\n");
  EXPECT_EQ(printed_by({"sh", "-c", "echo %%VALUE%%>&1"}, "2"), "2\n");
}

TEST(ValueInShellText, FindsTheTextBehindOptionsAndWrappers) {
  for (Words command : std::vector<Words>{{"bash", "-euc"},
                                          {"/bin/bash", "-o", "pipefail", "-c"},
                                          {"bash", "--norc", "-c", "-e", "--"},
                                          {"env", "A=1", "timeout", "60", "sh", "-c"},
                                          {"sh", "-c", "exec \"$@\"", "sh", "bash", "-c"}}) {
    command.emplace_back("printf %s %%VALUE%%");
    EXPECT_EQ(printed_by(command, "a;b  c"), "a;b  c") << join(command, " ");
  }
}

TEST(ValueInShellText, IsTheCommandWhereItsTokenIsTheWholeText) {
  EXPECT_EQ(printed_by({"bash", "-c", "%%VALUE%%"}, "echo a; echo b"), "a\nb\n");
}

TEST(ValueInShellText, IsLeftAloneAmongTheShellsArguments) {
  EXPECT_EQ(printed_by({"sh", "-c", "printf %s \"$1\"", "sh", "%%VALUE%%"}, "it's"), "it's");
}

TEST(ValueInShellText, IsRefusedWhereNoQuotesWouldDo) {
  for (const char* text :
       {"echo $((%%VALUE%%))", "echo `echo %%VALUE%%`", "echo ${x:-%%VALUE%%}", "cat <<END\n%%VALUE%%\nEND",
        "eval echo %%VALUE%%", "ssh host echo '%%VALUE%%'", "sh -c 'echo %%VALUE%%'", "echo $'%%VALUE%%'",
        "echo \\%%VALUE%%", "echo $%%VALUE%%", "[[ %%VALUE%% -eq 1 ]]", "echo 'open %%VALUE%%",
        "command eval echo %%VALUE%%", "timeout 5 ssh host echo %%VALUE%%", "echo \"echo %%VALUE%%\" | sh"}) {
    const auto fill = [&](const char* value) {
      return refusal([&] { command_with_values({"sh", "-c", text}, {{"VALUE", value}}); });
    };
    EXPECT_TRUE(contains(fill("a b"), "$LAUNCH_VALUE")) << text;
    EXPECT_EQ(fill("data/a-1.5"), "") << text;
  }
  EXPECT_TRUE(contains(refusal([] {
                         command_with_values({"tcsh", "-c", "echo %%x%%"}, {{"x", "a b"}});
                       }),
                       "--env x=%%x%%"));
}

std::string refusal_of_value(const Words& command, const std::string& value) {
  return refusal([&] { command_with_values(command, {{"VALUE", value}}); });
}

TEST(ValueInCode, IsRefusedWhereItWouldNotStayInItsString) {
  const std::vector<std::pair<Words, const char*>> cases = {
      {{"python3", "-c", "print('%%VALUE%%')"}, "a' + 'b"},
      {{"env", "A=1", "/usr/bin/python3.11", "-u", "-c", "print(\"it's %%VALUE%%\")"}, R"(a\tb)"},
      {{"python", "-uc", "print(f'%%VALUE%%')"}, "{1}"},
      {{"perl", "-le", "print \"%%VALUE%%\""}, "me@example.org"},
      {{"perl", "-e", "1;", "-E", "say \"%%VALUE%%\""}, "me@example.org"},
      {{"python3", "-W", "ignore", "-c", "print('''%%VALUE%%''')"}, "5'"},
      {{"julia", "-e", "println(\"%%VALUE%%\")"}, "$x"},
      {{"Rscript", "-e", "cat(\"%%VALUE%%\")"}, "5\""}};
  for (const auto& [command, value] : cases)
    EXPECT_TRUE(contains(refusal_of_value(command, value), "as an argument")) << join(command, " ");
}

TEST(ValueInCode, IsTakenWhereItStaysTextOrIsMeantAsCode) {
  EXPECT_EQ(printed_by({"python3", "-c", "print('%%VALUE%%')"}, R"(a "b" $c {d})"), "a \"b\" $c {d}\n");
  EXPECT_EQ(printed_by({"python3", "-c", "print('n', %%VALUE%%)"}, "'a' * 2"), "n aa\n");
  EXPECT_EQ(printed_by({"python3", "-c", "import sys; print(sys.argv[1])", "%%VALUE%%"}, "it's"), "it's\n");
  EXPECT_EQ(printed_by({"python3", "-c", R"(print("""%%VALUE%%"""))"}, R"({"lr": 1})"), "{\"lr\": 1}\n");
  EXPECT_EQ(refusal_of_value({"python3", "fit.py", "-c", "'%%VALUE%%'"}, "it's"), "");
}

TEST(UndefinedTokens, AreFound) {
  EXPECT_EQ(undefined_tokens("%%lr%% out.%%sed%%.txt %%lr%%%%n%%", {"lr"}), (Words{"sed", "n"}));
  EXPECT_EQ(undefined_tokens("out_%%bs%%x %%batch-size%%", {"batch_size"}), (Words{"bs", "batch-size"}));
}

TEST(UndefinedTokens, AreNotFormatsOrPatterns) {
  for (const char* text :
       {"date +%%Y%%m", "+%%Y%%m%%d_%%H%%M%%S", "%%Y-%%m-%%dT%%H", "name LIKE '%%smith%%'", "100%% of 5%%",
        "select * from t where a like concat('%%smith%%')", "${file%%.*} ${other%%.*}", "%%:sed%%", "%%%%"})
    EXPECT_EQ(undefined_tokens(text, {}), Words{}) << text;
}

std::string token_refusal(JobRequest request, const Words& tokens = {}) {
  request.traits.tokens = tokens;
  return refusal([&] { with_checked_tokens(request); });
}

TEST(TokenCheck, NamesTheNearestTokenAndTheEscape) {
  const std::string said = token_refusal({.program = {"echo", "%%sed%%"}}, {"lr", "seed"});
  EXPECT_TRUE(contains(said, "did you mean %%seed%%?")) << said;
  EXPECT_TRUE(contains(said, "write %%:sed%%")) << said;
}

TEST(TokenCheck, TurnsAnEscapeIntoText) {
  EXPECT_EQ(with_checked_tokens({.program = {"echo", "a%%:sed%%b"}, .traits = {.tokens = {"seed"}}}).program.back(),
            "a%%sed%%b");
}

TEST(TokenCheck, RefusesOurOwnNamesInARunWithoutValues) {
  for (const char* word : {"%%VALUE%%", "%%value%%", "%%VALEU%%", "%%rank%%"})
    EXPECT_TRUE(contains(token_refusal({.program = {"echo", word}}), "nothing defines")) << word;
}

TEST(TokenCheck, LeavesOtherWordsOfARunWithoutValues) {
  EXPECT_EQ(token_refusal({.program = {"echo", "%%DATE%%", "%%RANK%%"}}), "");
}

TEST(TokenCheck, LeavesTheTokensOfAnInnerLaunch) {
  EXPECT_EQ(token_refusal({.program = {"sh", "-c", "launch 1 --sweep 1,2 echo %%VALUE%%"}}), "");
  EXPECT_EQ(token_refusal({.program = {"launch", "1", "--grid", "b=1,2", "echo", "%%a%%", "%%b%%"}}, {"a"}), "");
}

TEST(TokenCheck, RefusesATokenWhereItIsNotFilledIn) {
  const TaskArray array = TaskArray::parse("1-2");
  EXPECT_TRUE(contains(token_refusal({.asks = {.array = array}, .around = {.setup = {"mkdir %%VALUE%%"}}}, {"VALUE"}),
                       "$LAUNCH_TASK"));
  EXPECT_TRUE(contains(token_refusal({.around = {.env = {{"LOG", "%%RANK%%"}}}}), "$LAUNCH_RANK"));
  EXPECT_TRUE(contains(token_refusal({.runs = {{"a"}}, .around = {.container = {.image = "%%VALUE%%.sif"}}}, {"VALUE"}),
                       "not filled in"));
}

}  // namespace
}  // namespace launch
