#include <gtest/gtest.h>

#include "../fuzz/targets.hpp"
#include "support.hpp"
#include "sys/process.hpp"

namespace launch {
namespace {

std::string random_text(Dice& dice, int longest) {
  constexpr std::string_view special = " \t\n\r'\"\\$`*?[](){}<>|&;#~=!%:,-./019x";
  std::string text;
  for (int length = dice.between(0, longest); length > 0; --length) {
    text += dice.one_in(4) ? static_cast<char>(dice.between(1, 255)) : special[dice.between(0, size_of(special) - 1)];
  }
  return text;
}

TEST(Parsers, TakeGoodInputAndRefuseOrSurviveAnyChangeToIt) {
  for (const auto& target : fuzz_targets()) {
    if (target.name != "table") {
      EXPECT_EQ(refusal([&] { target.run(target.sample); }), "") << target.name;
    }
    Dice dice(1);
    for (int round = 0; round < 1000; ++round) {
      std::string text = target.sample;
      for (int changes = dice.between(1, 3); changes > 0; --changes)
        text.replace(dice.between(0, size_of(text)), dice.between(0, 3), random_text(dice, 2));
      EXPECT_NO_THROW(refusal([&] { target.run(text); })) << target.name << ": " << text;
    }
  }
}

TEST(ShellWords, SurviveARealShell) {
  Dice dice(2);
  Words words = {"printf", "%s\\0"};
  std::string expected;
  for (int i = 0; i < 3000; ++i) {
    words.push_back(random_text(dice, 8));
    expected += words.back() + '\0';
  }
  for (const char* shell : {"sh", "bash"})
    EXPECT_EQ(sys::capture({.argv = {shell, "-c", shell_words(words)}}, 60).output, expected) << shell;
}

}  // namespace
}  // namespace launch
