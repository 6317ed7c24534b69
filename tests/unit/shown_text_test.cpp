// Text that is not ASCII in pictures and charts, and numbers in CSV.
#include <gtest/gtest.h>

#include "base/text.hpp"
#include "base/unicode.hpp"
#include "record/task_csv.hpp"
#include "usage/chart.hpp"

namespace launch {
namespace {

TEST(DisplayWidth, CountsColumnsAndNotBytes) {
  EXPECT_EQ(display_width("cafe"), 4);
  EXPECT_EQ(display_width("caf\u00e9"), 4);
  EXPECT_EQ(display_width("\u8a08\u7b97"), 4);
  EXPECT_EQ(display_width("caf\xe9"), 4);
}

TEST(DisplayWidth, ACutNeverSplitsACharacter) {
  EXPECT_EQ(first_columns("a\u8a08\u7b97", 4), "a\u8a08");
  EXPECT_EQ(last_columns("\u8a08\u7b97a", 4), "\u7b97a");
}

TEST(SvgText, KeepsCharactersOutsideAscii) {
  EXPECT_TRUE(contains(charts_svg("caf\u00e9 \u8a08 \U0001F680", {}), "<title>caf&#233; &#35336; &#128640;</title>"));
}

TEST(SvgText, ReplacesWhatXmlCannotHold) {
  EXPECT_TRUE(contains(charts_svg("a\xff<\x01\uffff\xc3", {}),
                       "<title>a?&#60;?"
                       "??"
                       "</title>"));
}

TEST(BarLabels, LineUpWhateverTheirCharacters) {
  const Bars bars{"t", {{"\u8a08\u7b97", 1, 0, "1"}, {"abcde", 1, 0, "1"}}};
  const Words lines = split(bars_text(bars), '\n');
  EXPECT_TRUE(lines[1].starts_with("\u8a08\u7b97  |")) << lines[1];
  EXPECT_TRUE(lines[2].starts_with("abcde |")) << lines[2];
}

std::string csv_cell_of(const std::string& value) { return split(csv_line({.values = {{"x", value}}}), ',').at(1); }

TEST(CsvCells, APlainNumberIsNoFormula) {
  for (const std::string number : {"-1", "+1", "-0.5", "-.5", "-1e-3", "-1E+400"})
    EXPECT_EQ(csv_cell_of(number), '"' + number + '"');
}

TEST(CsvCells, AnythingElseThatStartsLikeAFormulaBecomesText) {
  for (const std::string text : {"-", "-.", "-1+2", "--1", "-inf", "-1e", "+A1", "=1", "@1"})
    EXPECT_EQ(csv_cell_of(text), "\"'" + text + '"');
}

}  // namespace
}  // namespace launch
