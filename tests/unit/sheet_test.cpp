#include "work/farm/sheet.hpp"

#include <gtest/gtest.h>

#include "support.hpp"

namespace launch {
namespace {

/// The tasks of a sheet whose bytes come `piece` at a time, as "a/b" for each row.
Words sheet_tasks(std::string_view text, const char* command = "%%a%% %%b%%", std::size_t piece = 1000) {
  SheetCheck check(command, {"seed"});
  for (std::size_t at = 0; at < text.size(); at += piece) check.add(text.substr(at, piece));
  check.finish();
  const Farm farm = parse_farm(farm_text({.lines = check.rows(), .sheet = check.sheet()}));
  const Sheet& sheet = farm.sheet;

  Words tasks;
  RowScanner scanner(sheet.separator, RowScanner::Quotes::strict, {sheet.rows_offset}, [&](const SheetRow& row) {
    Words values;
    for (const auto& [name, value] : farm.values(1, text.substr(row.offset, row.text.size()))) values.push_back(value);
    tasks.push_back(join(values, "/"));
  });
  for (std::size_t at = sheet.rows_offset; at < text.size(); at += piece) scanner.add(text.substr(at, piece));
  scanner.finish();
  EXPECT_EQ(size_of(tasks), check.rows());
  return tasks;
}

TEST(Sheet, GivesTheSameTasksHoweverItWasSaved) {
  for (const char* text : {
           "a,b\n1,x y\n2,z\n",
           "a,b\r\n1,x y\r\n2,z",
           "a,b\r1,x y\r2,z\r",
           "\xEF\xBB\xBF\"a\";\"b\"\r\n\"1\";\"x y\"\r\n\"2\";\"z\"\r\n",
           "a\tb\n1\tx y\n2\tz\n",
           "sep=;\na;b\n1;x y\n2;z\n",
           "\n a , b ,,\n\n1, x y,,\n,,,\n2 ,z,,\n \n",
           "Samples of May;\na;b\n1;x y\n2;z\n",
           "Run 5, \"May\", lab 3\n\na,b\n1,x y\n2,z\n",
           "A,B\xC2\xA0\n1,x y\n2,z\n",
           "[Header],\nDate,May\n[Data],\na,b\n1,x y\n2,z\n",
           "a\na,b\n1,x y\n2,z\n",
           "# made by hand, in May\n#a,b\n1,x y\n2,z\n",
           ",a,b\n0,1,x y\n1,2,z\n",
       }) {
    for (const std::size_t piece : {1, 1000}) {
      EXPECT_EQ(sheet_tasks(text, "%%a%% %%b%%", piece), (Words{"1/x y", "2/z"})) << text;
    }
  }
}

TEST(Sheet, KeepsValuesAsTheyAre) {
  EXPECT_EQ(sheet_tasks("a,b\n\"1,\"\"2\"\"\",\"x\ny\"\n#3,\n007;8,\" z \"\n"),
            (Words{"1,\"2\"/x\ny", "#3/", "007;8/ z "}));
  EXPECT_EQ(sheet_tasks("a;b\n\"0,1\";x,y\n"), Words{"0,1/x,y"});
  EXPECT_EQ(sheet_tasks("a,b\nmax,1\nsum,2\n"), (Words{"max/1", "sum/2"}));
  EXPECT_EQ(sheet_tasks("Sample ID\ns;1\n", "%%Sample ID%%.bam"), Words{"s;1"});
}

TEST(Sheet, IsRefusedWithTheLineAndTheCause) {
  const std::vector<std::pair<std::string, const char*>> rows = {
      {"", "no rows"},
      {"a,b\n", "no rows below"},
      {"a,b\n1,2\n\n3\n", "line 4 has 1 value, and the header has 2 columns"},
      {"a,b\r\n\"1\r\n\",2\r\n3,4,5\r\n", "line 4 has 3 values"},
      {"title\na,b,a\n1,2,3\n", "line 2 has two columns called 'a'"},
      {"a,bb\n1,2\n", "line 1 has no column 'b'"},
      {"\"a\" \"b\"\n1 2\n", "spaces between its columns"},
      {"1,2,\na,b,c\n3,4,5\n", "line 1 stands above"},
      {"1,2\n,\na,b\n3,4\n", "line 1 stands above"},
      {"a,b\n1,2\n[Cloud_Data],\n", "line 3 starts another section"},
      {"a,b\n1,2\nB,A\n", "line 3 repeats the header"},
      {"a,b\n1,2\n,\nMade in May,\n", "line 4 has one value below an empty row"},
      {"a\tb\tc\n1\tx\ty\t\n", "row.names=FALSE"},
      {"a,b,c\nx,1,y\nTotal,1,\n", "line 3 may be a total"},
      {"a,b\n,mg\nx,1\n", "line 2 may hold units"},
      {"1,2\na,b\n3,4\n", "line 1 stands above the header in line 2"},
      {"a,b\n1,2\n\xEF\xBB\xBF"
       "a,b\n",
       "line 3 repeats the header"},
      {"a,b,c\n,,total\n", "line 2 has no value for %%a%%"},
      {"a,b\n1,\"2\n3,4\n", "line 2 opens a quote"},
      {"a,b\n\"1,2\n\"3,4\n", "line 3 has a quote inside"},
      {"a;b\n0,01;x\n", "decimal comma"},
      {"a,b\n1,M\xFCnchen\n", "line 2 is not text in UTF-8"},
      {std::string("\xFF\xFE"
                   "a\0,\0",
                   6),
       "UTF-16"},
      {"PK\3\4", "workbook"},
  };
  for (const auto& row : rows) {
    const std::string said = refusal([&] { sheet_tasks(row.first); });
    EXPECT_TRUE(contains(said, row.second)) << row.first << said;
  }
}

TEST(Sheet, IsRefusedWhereItsTokensWouldDoNothingOrTwoThings) {
  const auto said_of = [](const char* command) {
    return refusal([&] { sheet_tasks("Sample ID,seed\n1,2\n", command); });
  };
  EXPECT_TRUE(contains(said_of("./app"), "every row would run the same"));
  EXPECT_TRUE(contains(said_of("%%Smaple ID%%"), "did you mean %%Sample ID%%?"));
  EXPECT_TRUE(contains(said_of("%%Sample ID%% %%read 1%%"), "no column 'read 1'"));
  EXPECT_EQ(said_of("%%Sample ID%% ${a%%_1} ${b%%_2} +%%Y/%%m"), "");
  EXPECT_TRUE(contains(said_of("%%Sample ID%% %%seed%%"), "rename the column"));
}

}  // namespace
}  // namespace launch
