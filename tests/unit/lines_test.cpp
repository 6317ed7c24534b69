#include "base/lines.hpp"

#include <gtest/gtest.h>

#include <random>

#include "base/error.hpp"

namespace launch {
namespace {

TEST(Lines, AnUnfinishedLastLineIsNotRead) {
  struct Row {
    std::string_view text;
    Words lines;
    std::string_view left;
  };
  const std::vector<Row> rows = {
      {"", {}, ""}, {"end 1", {}, "end 1"}, {"a\n", {"a"}, ""}, {"\na b\n\nend 1", {"", "a b", ""}, "end 1"}};
  for (const Row& row : rows) {
    SCOPED_TRACE(row.text);
    std::string_view text = row.text;
    Words lines;
    while (const auto line = take_whole_line(text)) {
      lines.emplace_back(*line);
    }
    EXPECT_EQ(lines, row.lines);
    EXPECT_EQ(text, row.left);
    EXPECT_EQ(whole_lines(row.text), row.text.substr(0, row.text.size() - row.left.size()));
  }
}

TEST(LineWriter, WritesEachTypeOfField) {
  const std::vector<std::pair<std::string, std::string>> rows = {
      {LineWriter().line(), "\n"},
      {LineWriter().word("").word("a").word("").line(), " a \n"},
      {LineWriter('\t').words({"a b", "", "c"}).line(), "a b\t\tc\n"},
      {LineWriter().name(" my\thost\n").name("").name(" ").line(), "my-host - -\n"},
      {LineWriter().number(0).number(-3).number(INT64_MAX).line(), "0 -3 9223372036854775807\n"},
      {LineWriter().flag(true).flag(false).line(), "1 0\n"},
      {LineWriter().fixed(1.5, 3).fixed(2.75, 0).line(), "1.500 3\n"},
      {LineWriter().word("a").rest(" two\n lines ").line(), "a two lines\n"},
      {LineWriter().word("a").quoted({"b c", "", "it's"}).line(), "a 'b c' '' 'it'\\''s'\n"},
      {LineWriter().word("a").quoted({}).line(), "a \n"},
      {LineWriter().word("a").closed_line(), "a .\n"},
      {LineWriter('\t').word("a").word("b").sealed_line(), "a\tb 16d9a\n"}};
  for (const auto& [written, expected] : rows) {
    EXPECT_EQ(written, expected);
  }
}

TEST(LineReader, SplitsAtItsSeparator) {
  struct Row {
    std::string_view line;
    char separator;
    Words fields;
    std::string_view rest;
  };
  const std::vector<Row> rows = {{"", LineReader::any_space, {}, ""},
                                 {" \t\r", LineReader::any_space, {}, ""},
                                 {" a \t b\r\n", LineReader::any_space, {"a", "b"}, "a b"},
                                 {"", ' ', {""}, ""},
                                 {"a  b ", ' ', {"a", "", "b", ""}, "a  b "},
                                 {"a b\tc", '\t', {"a b", "c"}, "a b\tc"}};
  for (const Row& row : rows) {
    SCOPED_TRACE(row.line);
    EXPECT_EQ(LineReader(row.line, row.separator).words(), row.fields);
    EXPECT_EQ(LineReader(row.line, row.separator).rest(), row.rest);
  }
}

TEST(LineReader, MissingFieldsAreEmpty) {
  for (const char separator : {LineReader::any_space, ' '}) {
    LineReader fields("a", separator);
    fields.skip();
    EXPECT_EQ(fields.word(), "");
    EXPECT_EQ(fields.number(), std::nullopt);
    EXPECT_EQ(fields.rest(), "");
    EXPECT_TRUE(fields.at_end());
  }
}

TEST(LineReader, ReadsOnlyWholeNumbersThatFit) {
  struct Row {
    std::string_view word;
    std::optional<std::int64_t> number;
    std::optional<int> up_to_255;
    std::optional<std::int64_t> signed_number;
  };
  const std::vector<Row> rows = {{"0", 0, 0, 0},      {"0255", 255, 255, 255}, {"256", 256, {}, 256},
                                 {"-1", {}, {}, -1},  {"+1", {}, {}, {}},      {"1x", {}, {}, {}},
                                 {"1.5", {}, {}, {}}, {"", {}, {}, {}},        {"9223372036854775808", {}, {}, {}}};
  for (const Row& row : rows) {
    SCOPED_TRACE(row.word);
    EXPECT_EQ(LineReader(row.word).number(), row.number);
    EXPECT_EQ(LineReader(row.word).number_up_to(255), row.up_to_255);
    EXPECT_EQ(LineReader(row.word).signed_number(), row.signed_number);
  }
}

TEST(LineReader, AnInvalidFieldIsTakenAllTheSame) {
  LineReader fields("x 7");
  EXPECT_EQ(fields.number(), std::nullopt);
  EXPECT_EQ(fields.number(), 7);
}

TEST(LineReader, AClosedLineEndsWithADotOfItsOwn) {
  struct Row {
    std::string_view line;
    bool with_any_space;
    bool with_one_space;
  };
  const std::vector<Row> rows = {{"a 1 .", true, true},  {"a 1\t.", true, false}, {"a 1 .\r\n", true, false},
                                 {"a 1.", false, false}, {"a 1 ", false, false},  {"a . 1", false, false},
                                 {".", false, false},    {"", false, false}};
  for (const Row& row : rows) {
    SCOPED_TRACE(row.line);
    EXPECT_EQ(LineReader::closed(row.line).has_value(), row.with_any_space);
    EXPECT_EQ(LineReader::closed(row.line, ' ').has_value(), row.with_one_space);
  }
}

TEST(LineReader, ASealedLineMayBePadded) {
  EXPECT_EQ(LineReader::sealed("a\tb 16d9a    \n", '\t').value().words(), (Words{"a", "b"}));
}

TEST(LineReader, ASealedLineWithAnyByteChangedIsRefused) {
  const std::string line = LineWriter().word("r").number(12).name("n1").sealed_line();
  for (std::size_t i = 0; i + 1 < line.size(); ++i) {
    std::string damaged = line;
    damaged[i] = '#';
    EXPECT_FALSE(LineReader::sealed(damaged, ' ')) << damaged;
  }
}

TEST(QuotedLines, LeaveOutBlankLines) {
  const std::vector<QuotedLine> lines = read_quoted_lines("\na 'b\nc' d\n \nend\n");
  ASSERT_EQ(lines.size(), 2);
  EXPECT_EQ(lines[0].kind, "a");
  EXPECT_EQ(lines[0].words, (Words{"b\nc", "d"}));
  EXPECT_FALSE(lines[0].is_just("a"));
  EXPECT_TRUE(lines[1].is_just("end"));
}

TEST(QuotedLines, AnOpenQuoteIsAnError) { EXPECT_THROW(read_quoted_lines("a 'b\n"), Error); }

/// Random fields come back as they were written. The parameter is the seed.
class LineRoundTrip : public testing::TestWithParam<int> {
 protected:
  static constexpr int rounds = 500;
  static constexpr std::string_view word_letters = "ab025%.-'\"\\$#=\xff";
  static constexpr std::string_view all_letters = "ab025%.-'\"\\$#=\xff  \t\n\r";

  std::string text_of(std::string_view letters, int least_size) {
    std::string text(least_size + random_() % 8, ' ');
    for (char& c : text) {
      c = letters[random_() % letters.size()];
    }
    return text;
  }

  Words words_of(std::string_view letters, int least_size) {
    Words words(1 + random_() % 5);
    for (std::string& word : words) {
      word = text_of(letters, least_size);
    }
    return words;
  }

  std::mt19937_64 random_{static_cast<std::uint64_t>(GetParam())};
};

TEST_P(LineRoundTrip, TypedFields) {
  for (int round = 0; round < rounds; ++round) {
    const std::string word = text_of(word_letters, 1);
    const auto number = static_cast<std::int64_t>(random_());
    const std::string rest = text_of(all_letters, 0);
    const std::string written = LineWriter().word(word).number(number).name(rest).rest(rest).closed_line();
    SCOPED_TRACE(written);
    std::string_view text = written;
    LineReader fields = LineReader::closed(take_whole_line(text).value()).value();
    ASSERT_EQ(text, "");
    ASSERT_EQ(fields.word(), word);
    ASSERT_EQ(fields.signed_number(), number);
    fields.skip();
    ASSERT_EQ(fields.rest(), join(split_on_space(rest), " "));
  }
}

TEST_P(LineRoundTrip, SealedFieldsThatMayBeEmpty) {
  for (int round = 0; round < rounds; ++round) {
    const Words words = words_of("ab .0", 0);
    const std::string written = LineWriter('\t').word("s").words(words).sealed_line();
    LineReader fields = LineReader::sealed(written, '\t').value();
    fields.skip();
    ASSERT_EQ(fields.words(), words) << written;
  }
}

TEST_P(LineRoundTrip, QuotedWords) {
  for (int round = 0; round < rounds; ++round) {
    const Words words = words_of(all_letters, 0);
    const std::string written = LineWriter().word("kind").quoted(words).line();
    const std::vector<QuotedLine> lines = read_quoted_lines(written + written);
    ASSERT_EQ(lines.size(), 2) << written;
    ASSERT_EQ(lines[1].words, words) << written;
  }
}

TEST_P(LineRoundTrip, EscapedSpaces) {
  for (int round = 0; round < rounds; ++round) {
    const std::string text = text_of("% 205", 0);
    ASSERT_FALSE(contains(escape_spaces(text), " "));
    ASSERT_EQ(unescape_spaces(escape_spaces(text)), text);
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, LineRoundTrip, testing::Values(1, 2, 3));

}  // namespace
}  // namespace launch
