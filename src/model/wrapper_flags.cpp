#include "model/wrapper_flags.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/units.hpp"

namespace launch {
namespace {

/// Calls `flag` with the name and the field of every flag.
template <typename Setup, typename Flag>
void each_flag(Setup& setup, Flag flag) {
  flag("--launcher", setup.launcher);
  flag("--size", setup.size);
  flag("--local-size", setup.placement.ranks);
  flag("--slots", setup.slots);
  flag("--first-slot", setup.first_slot);
  flag("--set-size", setup.set_size);
  flag("--cores-per-rank", setup.placement.cores_per_rank);
  flag("--threads-per-core", setup.placement.threads_per_core);
  flag("--gpus-per-rank", setup.placement.gpus_per_rank);
  flag("--ranks-per-core", setup.placement.max_ranks_per_core);
  flag("--oversubscribe", setup.placement.oversubscribe);
  flag("--part-cores", setup.placement.part_cores);
  flag("--part-gpus", setup.placement.part_gpus);
  flag("--planned-cores", setup.planned_cores);
  flag("--planned-gpus", setup.planned_gpus);
  flag("--asked-gpus", setup.asked_gpus);
  flag("--rank-per-gpu", setup.rank_per_gpu);
  flag("--share-cores", setup.share_cores);
  flag("--reserved-cpus", setup.reserved_cpus);
  flag("--gpu-vendor", setup.gpu_vendor);
  flag("--hcas", setup.hcas);
  flag("--hca-policy", setup.hca_policy);
  flag("--expect", setup.fingerprint);
  flag("--cpus", setup.table.cpus);
  flag("--mems", setup.table.numa);
  flag("--gpus", setup.table.gpus);
  flag("--nics", setup.table.nics);
  flag("--spare-gpus", setup.table.spare_gpus);
  flag("--threads", setup.threads);
  flag("--leave-ucx", setup.leaves_ucx);
  flag("--observe", setup.observes);
  flag("--sizing", setup.sizing);
  flag("--no-bind", setup.unbound);
  flag("--strict-memory", setup.strict_memory);
  flag("--all-gpus", setup.placement.interleave);
  flag("--pin-threads", setup.pin_threads);
  flag("--single-thread", setup.single_thread);
  flag("--variables-of", setup.runtime);
  flag("--cyclic", setup.cyclic);
  flag("--report", setup.report);
  flag("--debug", setup.debug);
  flag("--reserved-cores", setup.reserved_cores);
  flag("--preload", setup.preload);
  flag("--rank-token", setup.rank_token);
  flag("--container", setup.engine);
  flag("--container-variable", setup.container_variables);
  flag("--part", setup.parts);
  flag("--together", setup.together);
  flag("--part-number", setup.part);
  flag("--first-rank", setup.first_rank);
  flag("--claim", setup.claims);
  flag("--reports", setup.watch.reports);
  flag("--one-world", setup.watch.one_world);
  flag("--no-usage", setup.watch.is_unmeasured);
  flag("--input", setup.watch.input);
  flag("--input-offset", setup.watch.input_offset);
  flag("--input-size", setup.watch.input_size);
  flag("--input-piped", setup.watch.input_is_piped);
  flag("--starts-steps", setup.watch.starts_steps);
  flag("--terminal", setup.watch.terminal);
  flag("--temporary-binary", setup.watch.temporary_binary);
  flag("--check-node", setup.watch.check.tells_driver);
  flag("--check-off", setup.watch.check.is_off);
  flag("--check-directory", setup.watch.check.directory);
  flag("--check-program", setup.watch.check.program);
  flag("--needs-directory", setup.watch.check.needs_directory);
  flag("--independent", setup.watch.check.is_independent);
  flag("--node-check", setup.watch.check.commands);
  flag("--check-seconds", setup.watch.check.seconds);
  flag("--check-patience", setup.watch.check.patience_seconds);
  flag("--signal", setup.watch.signal);
  flag("--lead", setup.watch.lead_seconds);
  flag("--deadline", setup.watch.deadline);
  flag("--stop-at-deadline", setup.watch.stop_at_deadline);
}

// A field as its flag's values. The flag is given once for each.
Words values_of(bool on) { return on ? Words{""} : Words{}; }
Words values_of(int count) { return {std::to_string(count)}; }
Words values_of(const std::string& text) { return {text}; }
Words values_of(const Words& words) { return words; }
Words values_of(const IdSet& ids) { return {ids.to_string()}; }
Words values_of(GpuVendor vendor) { return {gpu_vendor_names().at(static_cast<std::size_t>(vendor))}; }
Words values_of(HcaPolicy policy) { return {name_of(policy)}; }
Words values_of(Engine engine) { return {name_of(engine)}; }
template <typename Group>
Words values_of(const std::vector<Group>& column) {
  return {column_text(column).value_or("")};
}
template <typename Value>
Words values_of(const std::optional<Value>& value) {
  return value ? values_of(*value) : Words{};
}

void read_value(bool& on, const std::string& text) { on = parse_switch(text); }
void read_value(int& count, const std::string& text) { count = parse_count(text, 0, limits::total_ranks); }
void read_value(std::string& field, const std::string& text) { field = text; }
void read_value(Words& words, const std::string& text) { words.push_back(text); }
void read_value(IdSet& ids, const std::string& text) { ids = IdSet::parse(text); }
void read_value(GpuVendor& vendor, const std::string& text) {
  vendor = static_cast<GpuVendor>(parse_choice(text, gpu_vendor_names()));
}
void read_value(HcaPolicy& policy, const std::string& text) {
  policy = static_cast<HcaPolicy>(parse_choice(text, names_of(policy)));
}
void read_value(Engine& engine, const std::string& text) {
  engine = static_cast<Engine>(parse_choice(text, names_of(engine)));
}
void read_value(std::vector<IdSet>& column, const std::string& text) { column = parse_id_column(text); }
void read_value(std::vector<Words>& column, const std::string& text) { column = parse_name_column(text); }
template <typename Value>
void read_value(std::optional<Value>& value, const std::string& text) {
  read_value(value.emplace(), text);
}

/// Reads the flag at `word`, and leaves `word` at its value if that is a word of its own.
void read_flag(RankSetup& setup, Words::const_iterator& word, Words::const_iterator end) {
  const auto parts = split_once(*word, '=');
  const bool is_attached = parts.first != *word;
  bool is_known = false;
  each_flag(setup, [&](std::string_view name, auto& field) {
    if constexpr (std::is_same_v<decltype(field), bool&>) {
      const bool negated = parts.first.starts_with("--no-") && parts.first.substr(5) == name.substr(2);
      if (name != parts.first && !negated) return;
      from_origin(parts.first, [&] { read_value(field, is_attached ? parts.second : "on"); });
      field = field != negated;
    } else {
      if (name != parts.first) return;
      if (!is_attached && ++word == end) throw Error(parts.first + " needs a value", "see launch bind --help");
      from_origin(parts.first, [&] { read_value(field, is_attached ? parts.second : *word); });
    }
    is_known = true;
  });
  if (is_known) return;
  Words names;
  each_flag(setup, [&](const char* name, const auto& /*field*/) { names.emplace_back(name); });
  throw Error(fmt::format("unknown option {} on the command line", in_quotes(parts.first)),
              suggest(parts.first, names, "see launch bind --help"));
}

template <typename Predicate>
void check_device_names(const char* flag, const std::vector<Words>& column, Predicate is_valid, const char* example) {
  for (const auto& group : column) {
    const auto junk = std::find_if_not(group.begin(), group.end(), is_valid);
    if (junk == group.end()) continue;
    throw Error(fmt::format("{}: {} does not name such a device", flag, in_quotes(*junk)),
                fmt::format("write names such as {}", example));
  }
}

}  // namespace

Words wrapper_words(const RankSetup& setup) {
  RankSetup sent = setup;
  sent.launcher = RankSetup{}.launcher;
  // Without a fingerprint the node cannot tell whether the table holds, and plans for itself.
  if (sent.fingerprint.empty()) {
    sent.table = {};
    sent.threads = 0;
  }
  if (!sent.placement.interleave) sent.table.spare_gpus.clear();
  std::vector<Words> defaults;
  const RankSetup unset;
  each_flag(unset, [&](const char* /*name*/, const auto& field) { defaults.push_back(values_of(field)); });
  Words words;
  auto by_default = defaults.begin();
  each_flag(sent, [&](const char* name, const auto& field) {
    const Words values = values_of(field);
    if (values == *by_default++) return;
    for (const auto& value : values) append(words, value.empty() ? Words{name} : Words{name, value});
  });
  words.emplace_back("--");
  return words;
}

RankSetup parse_wrapper_words(const Words& words) {
  RankSetup setup;
  auto word = words.begin();
  for (; word != words.end() && word->starts_with('-') && *word != "--"; ++word) read_flag(setup, word, words.end());
  setup.program.assign(word != words.end() && *word == "--" ? word + 1 : word, words.end());
  if (setup.program.empty()) throw Error("no program is given", "name it after the options and --");

  const auto is_gpu = [](const std::string& name) {
    return fraction(name) || name.starts_with("GPU-") || name.starts_with("MIG-");
  };
  const auto is_nic = [](const std::string& name) {
    const auto [device, port] = split_once(name, ':');
    return is_variable_name(device.substr(0, 1)) && (device == name || decimal(port));
  };
  check_device_names("--gpus", setup.table.gpus, is_gpu, "0, GPU-UUID or MIG-UUID");
  check_device_names("--nics", setup.table.nics, is_nic, "mlx5_0 or mlx5_0:1");
  return setup;
}

bool fits_in_words(const BindingTable& table) {
  constexpr std::size_t longest = 30'000;  // Linux caps one argument at 128 KiB, and Legate joins several.
  const auto fits = [&](const auto& column) {
    const auto text = column_text(column);
    return text && text->size() <= longest;
  };
  return fits(table.cpus) && fits(table.numa) && fits(table.gpus) && fits(table.nics);
}

bool is_watcher_command(const Words& argv) { return argv.size() > 1 && (argv[1] == "bind" || argv[1] == "watch"); }

}  // namespace launch
