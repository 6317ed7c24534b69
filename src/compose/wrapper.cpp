#include "launch/compose/wrapper.hpp"

#include <fmt/core.h>

#include <array>

namespace launch {
namespace {

std::array<std::pair<const char*, std::optional<std::string>>, 4> columns_of(const BindingTable& table) {
  return {{{"--cpus", column_text(table.cpus)},
           {"--mems", column_text(table.numa)},
           {"--gpus", column_text(table.gpus)},
           {"--nics", column_text(table.nics)}}};
}

}  // namespace

bool fits_in_words(const BindingTable& table) {
  constexpr std::size_t longest = 30'000;  // Linux caps one argument at 128 KiB, and Legate joins several.
  for (const auto& [flag, text] : columns_of(table)) {
    if (!text || text->size() > longest) return false;
  }
  return true;
}

Words watch_words(const WatchSetup& watch) {
  Command command;
  command.add_if_set("--watch", watch.failure_file);
  if (!watch.signal.empty()) {
    command.append(
        {"--signal", watch.signal, "--lead", std::to_string(watch.lead_seconds), "--deadline", watch.deadline});
    if (watch.stop_at_deadline) command.add("--stop-at-deadline");
  }
  return command.argv;
}

Words wrapper_words(const RankSetup& setup) {
  const Placement& placement = setup.placement;
  Command command;
  const auto add_switch = [&](const char* flag, bool on) {
    if (on) command.add(flag);
  };
  command.add("--size", setup.size);
  command.add_if_set(setup.shared_grant ? "--set-size" : "--local-size", placement.ranks);
  command.add_if_set("--cores-per-rank", placement.cores_per_rank);
  if (placement.gpus_per_rank) command.add("--gpus-per-rank", *placement.gpus_per_rank);
  if (placement.max_ranks_per_core > 1) command.add("--ranks-per-core", placement.max_ranks_per_core);
  add_switch("--oversubscribe", placement.oversubscribe);
  command.add_if_set("--part-cores", placement.part_cores);
  command.add_if_set("--part-gpus", placement.part_gpus);
  command.add_if_set("--planned-cores", setup.planned_cores);
  command.add_if_set("--planned-gpus", setup.planned_gpus);
  command.add_if_set("--reserved-cpus", setup.reserved_cpus.to_string());
  if (setup.gpu_vendor) command.add("--gpu-vendor", gpu_vendor_names().at(static_cast<std::size_t>(*setup.gpu_vendor)));
  if (setup.hcas > 0) command.append({"--hcas", std::to_string(setup.hcas), "--hca-policy", name_of(setup.hca_policy)});
  if (!setup.fingerprint.empty()) {
    command.add("--expect", setup.fingerprint);
    for (const auto& [flag, text] : columns_of(setup.table)) command.add_if_set(flag, text.value_or(""));
    if (setup.all_gpus_visible) command.add_if_set("--spare-gpus", join(setup.table.spare_gpus, ","));
    command.add("--threads", setup.threads);
  }
  add_switch("--no-bind", !setup.bind);
  add_switch("--strict-memory", setup.strict_memory);
  add_switch("--all-gpus", setup.all_gpus_visible);
  add_switch("--pin-threads", setup.pin_threads);
  add_switch("--single-thread", setup.single_thread);
  add_switch("--torch", setup.torch);
  add_switch("--cyclic", setup.torch && setup.cyclic);
  add_switch("--report", setup.report);
  add_switch("--debug", setup.debug);
  command.add_if_set("--reserved-cores", setup.reserved_cores);
  for (const auto& library : setup.preload) command.add("--preload", library);
  if (setup.engine != Engine::none) command.add("--container", name_of(setup.engine));
  command.append(watch_words(setup.watch));
  command.add("--");
  return command.argv;
}

}  // namespace launch
