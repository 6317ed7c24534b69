#include <algorithm>

#include "adapters/starter/starter.hpp"
#include "base/units.hpp"
#include "cli/verbs.hpp"
#include "model/wrapper_flags.hpp"
#include "settings/options.hpp"
#include "sys/log.hpp"

namespace launch {
namespace {

const std::vector<Option>& hand_options() {
  static const std::vector<Option> options = {
      {"launcher", "NAME", "Whose variables give the rank: auto, local, mpirun,\nsrun, jsrun, pals, flux or fork"},
      {"cpus", "TABLE", "CPUs, as in 0-3/4-7"},
      {"mems", "TABLE", "NUMA nodes, to which memory is bound strictly"},
      {"gpus", "TABLE", "GPUs, among those of the inherited mask"},
      {"nics", "TABLE", "NICs, as in mlx5_0/mlx5_1,mlx5_2"},
      {"debug", "", "Say what is done, on standard error"},
      {"help", "", "Show this", 'h'}};
  return options;
}

}  // namespace

int bind_verb(const Words& arguments, int (*run)(const RankSetup&)) {
  const auto asks_for_help = [](const std::string& word) { return word == "--help" || word == "-h"; };
  const auto dashes = std::find(arguments.begin(), arguments.end(), "--");
  // Without "--", only CLI11 can tell our --help from the program's.
  if (std::any_of(arguments.begin(), dashes, asks_for_help) && parse_words(hand_options(), arguments).has("help")) {
    log::result(
        "Usage: launch bind [OPTIONS] -- PROGRAM [ARG...]\n\n"
        "Binds one rank and becomes its program. A TABLE has one group for each rank of a\n"
        "node, joined by /. In the arguments, %%RANK%% becomes the rank.\n\n" +
        describe_options(hand_options()) +
        "\nExample:\n  mpirun -n 2 --bind-to none launch bind --cpus 0-3/4-7 --gpus 0/1 -- ./app\n");
    return 0;
  }
  RankSetup setup = parse_wrapper_words(arguments);
  setup.launcher =
      launcher_names()[from_origin("--launcher", [&] { return parse_choice(setup.launcher, launcher_names()); })];
  return run(setup);
}

}  // namespace launch
