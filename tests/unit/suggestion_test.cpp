#include <gtest/gtest.h>

#include "base/text.hpp"

namespace launch {
namespace {

struct Slip {
  const char* typed;
  Words choices;
  const char* offered;  ///< Empty for no suggestion.
};

void expect_offers(const std::vector<Slip>& slips) {
  for (const Slip& slip : slips) {
    const std::string* nearest = nearest_choice(slip.typed, slip.choices);
    EXPECT_EQ(nearest == nullptr ? "" : *nearest, slip.offered) << "for " << slip.typed;
  }
}

TEST(Suggestion, IsOfferedForASlip) {
  expect_offers({
      {"lsit", {"logs", "list"}, "list"},
      {"log", {"list", "logs"}, "logs"},
      {"LIST", {"list"}, "list"},
      {"staus", {"stacks", "status"}, "status"},
      {"cleanup", {"clean"}, "clean"},
      {"sumit", {"summit"}, "summit"},
      {"pearlmuter", {"perlmutter"}, "perlmutter"},
      {"--dryrun", {"--dry-run"}, "--dry-run"},
      {"--tiem", {"--time"}, "--time"},
      {"--cores_per_rank", {"--gpus-per-rank", "--cores-per-rank"}, "--cores-per-rank"},
  });
}

TEST(Suggestion, IsOfferedForTheStartOfAChoice) {
  expect_offers({
      {"stat", {"stacks", "status"}, "status"},
      {"--dry", {"--dry-run"}, "--dry-run"},
      {"Time", {"time-limit", "time"}, "time"},
  });
}

TEST(Suggestion, IsNotOfferedForAnotherWord) {
  expect_offers({
      {"run", {"tune", "rerun"}, ""},
      {"test", {"list"}, ""},
      {"init", {"wait", "list"}, ""},
      {"jobs", {"logs"}, ""},
      {"kill", {"list", "help"}, ""},
      {"--name", {"--time"}, ""},
      {"--np", {"--mpi", "--gpu"}, ""},
      {"--gres", {"--grid"}, ""},
      {"--no", {"--node-type"}, ""},
      {"--tasks-per-node", {"--sets-per-rank", "--threads-per-core"}, ""},
      {"ofi", {"ucx", "off-line"}, ""},
      {"mpi", {"pbs", "lsf"}, ""},
      {"3", {"1", "2", "4"}, ""},
      {"", {"on", "off"}, ""},
      {"--", {"--gpu"}, ""},
  });
}

TEST(Suggestion, FallsBackOnTheChoices) {
  EXPECT_EQ(suggest("bsah", {"bash", "zsh"}), "did you mean bash?");
  EXPECT_EQ(suggest("python", {"bash", "zsh"}), "choose from bash, zsh");
  EXPECT_EQ(suggest("python", {"bash", "zsh"}, "name a shell"), "name a shell");
}

}  // namespace
}  // namespace launch
