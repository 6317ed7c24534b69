#include <fmt/core.h>

#include <algorithm>

#include "launch/base/limits.hpp"
#include "launch/base/units.hpp"
#include "launch/runtime/rank_environment.hpp"
#include "log.hpp"
#include "options.hpp"
#include "verbs.hpp"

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

/// Those that compose/wrapper.cpp writes, for RankSetup's fields of like names.
std::vector<Option> bind_options() {
  std::vector<Option> options = hand_options();
  for (const char* name :
       {"size",       "local-size", "set-size",      "cores-per-rank", "gpus-per-rank", "ranks-per-core",
        "part-cores", "part-gpus",  "planned-cores", "planned-gpus",   "reserved-cpus", "gpu-vendor",
        "hcas",       "hca-policy", "expect",        "spare-gpus",     "threads",       "reserved-cores",
        "preload",    "container",  "watch",         "signal",         "lead",          "deadline"}) {
    options.push_back({name, "VALUE"});
  }
  for (const char* name : {"oversubscribe", "no-bind", "strict-memory", "all-gpus", "pin-threads", "single-thread",
                           "torch", "cyclic", "report", "stop-at-deadline"}) {
    options.push_back({name});
  }
  return options;
}

/// The option's value as `read` makes it out; where it is not given, that type's default.
template <typename Read>
auto value(const ParsedWords& words, const char* name, Read read) -> decltype(read(std::string())) {
  const std::string* text = words.find(name);
  if (text == nullptr) return {};
  return from_origin(std::string("--") + name, [&] { return read(*text); });
}

int count(const ParsedWords& words, const char* name) {
  return value(words, name, [](const std::string& text) { return parse_count(text, 0, limits::total_ranks); });
}

std::string text(const ParsedWords& words, const char* name) {
  return value(words, name, [](std::string given) { return given; });
}

int choice(const ParsedWords& words, const char* name, const Words& names) {
  return value(words, name, [&](const std::string& given) { return parse_choice(given, names); });
}

template <typename Predicate>
std::vector<Words> names_column(const ParsedWords& words, const char* name, Predicate is_valid, const char* example) {
  return value(words, name, [&](const std::string& given) {
    auto column = parse_name_column(given);
    for (const auto& group : column) {
      const auto junk = std::find_if_not(group.begin(), group.end(), is_valid);
      if (junk != group.end())
        throw Error(in_quotes(*junk) + " does not name such a device", fmt::format("write names such as {}", example));
    }
    return column;
  });
}

BindingTable read_table(const ParsedWords& words) {
  const auto is_gpu = [](const std::string& name) {
    return fraction(name) || name.starts_with("GPU-") || name.starts_with("MIG-");
  };
  const auto is_nic = [](const std::string& name) {
    const auto [device, port] = split_once(name, ':');
    return is_variable_name(device.substr(0, 1)) && (device == name || decimal(port));
  };
  return {value(words, "cpus", parse_id_column), value(words, "mems", parse_id_column),
          names_column(words, "gpus", is_gpu, "0, GPU-UUID or MIG-UUID"),
          names_column(words, "nics", is_nic, "mlx5_0 or mlx5_0:1"),
          split_on_space(replace_all(text(words, "spare-gpus"), ",", " "))};
}

RankSetup read_setup(const ParsedWords& words) {
  RankSetup setup{.launcher = launcher_names()[choice(words, "launcher", launcher_names())],
                  .table = read_table(words),
                  .size = count(words, "size"),
                  .placement = {.ranks = std::max(count(words, "local-size"), count(words, "set-size")),
                                .cores_per_rank = count(words, "cores-per-rank"),
                                .max_ranks_per_core = std::max(1, count(words, "ranks-per-core")),
                                .oversubscribe = words.has("oversubscribe"),
                                .part_cores = count(words, "part-cores"),
                                .part_gpus = count(words, "part-gpus"),
                                .interleave = words.has("all-gpus")},
                  .shared_grant = words.has("set-size"),
                  .fingerprint = text(words, "expect"),
                  .reserved_cpus = value(words, "reserved-cpus", IdSet::parse),
                  .planned_cores = count(words, "planned-cores"),
                  .planned_gpus = count(words, "planned-gpus"),
                  .threads = count(words, "threads"),
                  .hcas = count(words, "hcas"),
                  .hca_policy = static_cast<HcaPolicy>(choice(words, "hca-policy", names_of(HcaPolicy{}))),
                  .bind = !words.has("no-bind"),
                  .strict_memory = words.has("strict-memory"),
                  .all_gpus_visible = words.has("all-gpus"),
                  .pin_threads = words.has("pin-threads"),
                  .single_thread = words.has("single-thread"),
                  .torch = words.has("torch"),
                  .cyclic = words.has("cyclic"),
                  .reserved_cores = count(words, "reserved-cores"),
                  .engine = static_cast<Engine>(choice(words, "container", names_of(Engine{}))),
                  .watch = {text(words, "watch"), text(words, "signal"), count(words, "lead"), text(words, "deadline"),
                            words.has("stop-at-deadline")},
                  .report = words.has("report"),
                  .debug = words.has("debug"),
                  .program = words.rest};
  if (words.has("gpus-per-rank")) setup.placement.gpus_per_rank = count(words, "gpus-per-rank");
  if (words.has("gpu-vendor"))
    setup.gpu_vendor = static_cast<GpuVendor>(choice(words, "gpu-vendor", gpu_vendor_names()));
  for (const auto& option : words.options) {
    if (option.name == "preload") append(setup.preload, option.values);
  }
  return setup;
}

}  // namespace

int bind_verb(const Words& arguments, int (*run)(const RankSetup&)) {
  const ParsedWords words = parse_words(bind_options(), arguments);
  if (words.has("help")) {
    log::result(
        "Usage: launch bind [OPTIONS] -- PROGRAM [ARG...]\n\n"
        "Binds one rank and becomes its program. A TABLE has one group for each rank of a\n"
        "node, joined by /. In the arguments, %%RANK%% becomes the rank.\n\n" +
        describe_options(hand_options()) +
        "\nExample:\n  mpirun -n 2 --bind-to none launch bind --cpus 0-3/4-7 --gpus 0/1 -- ./app\n");
    return 0;
  }
  words.program();
  return run(read_setup(words));
}

}  // namespace launch
