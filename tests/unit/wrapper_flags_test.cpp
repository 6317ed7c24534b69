#include "model/wrapper_flags.hpp"

#include <gtest/gtest.h>

#include "support.hpp"

namespace launch {
namespace {

TEST(WrapperFlags, AreWrittenAsTheyAreRead) {
  for (const char* line :
       {"--", "--size 8 --local-size 4 --gpus-per-rank 0 --ranks-per-core 8 --oversubscribe --no-bind --",
        "--size 84 --set-size 7 --reserved-cpus 84,172 --gpu-vendor amd --hcas 2 --hca-policy bandwidth --",
        "--size 2 --expect f --cpus 0-3/4-7 --mems 0/1 --gpus 3/2 --nics cxi0/cxi1 --spare-gpus 0 "
        "--threads 4 --all-gpus --variables-of torch --preload a.so --preload b.so --container shifter --"}) {
    const RankSetup setup = parse_wrapper_words(split_on_space(std::string(line) + " app --size"));
    EXPECT_EQ(join(wrapper_words(setup), " "), line);
    EXPECT_EQ(setup.program, (Words{"app", "--size"}));
  }
}

TEST(WrapperFlags, NameAMistake) {
  const auto said = [](const char* line) { return refusal([&] { parse_wrapper_words(split_on_space(line)); }); };
  EXPECT_TRUE(contains(said("--cpu 0 -- app"), "did you mean --cpus?"));
  EXPECT_TRUE(contains(said("--cpus"), "--cpus needs a value"));
  EXPECT_TRUE(contains(said("--gpus=x -- app"), "--gpus: 'x'"));
  EXPECT_TRUE(contains(said("--debug --"), "no program"));
}

}  // namespace
}  // namespace launch
