#include "adapters/scheduler/slurm_options.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>
#include "adapters/scheduler/scheduler.hpp"
#include "base/limits.hpp"

namespace launch {
namespace {

struct SlurmOption {
  std::string_view name;
  char letter = 0;
  std::string_view variable;  ///< After SBATCH_ or SALLOC_.
  bool takes_value = true;
};

constexpr std::array<SlurmOption, 28> slurm_options = {{{"account", 'A', "ACCOUNT"},
                                                        {"partition", 'p', "PARTITION"},
                                                        {"qos", 'q', "QOS"},
                                                        {"constraint", 'C', "CONSTRAINT"},
                                                        {"job-name", 'J', "JOB_NAME"},
                                                        {"clusters", 'M', "CLUSTERS"},
                                                        {"reservation", 0, "RESERVATION"},
                                                        {"time", 't', "TIMELIMIT"},
                                                        {"mem", 0, "MEM_PER_NODE"},
                                                        {"mem-per-cpu", 0, "MEM_PER_CPU"},
                                                        {"mem-per-gpu", 0, "MEM_PER_GPU"},
                                                        {"exclusive", 0, "EXCLUSIVE", false},
                                                        {"exclude", 'x', "EXCLUDE"},
                                                        {"oversubscribe", 's', "OVERSUBSCRIBE", false},
                                                        {"cpus-per-task", 'c'},
                                                        {"cpus-per-gpu", 0, "CPUS_PER_GPU"},
                                                        {"core-spec", 'S', "CORE_SPEC"},
                                                        {"thread-spec", 0, "THREAD_SPEC"},
                                                        {"hint", 0, "HINT"},
                                                        {"threads-per-core", 0, "THREADS_PER_CORE"},
                                                        {"extra-node-info", 'B'},
                                                        {"gres", 0, "GRES"},
                                                        {"gpus", 'G', "GPUS"},
                                                        {"gpus-per-node", 0, "GPUS_PER_NODE"},
                                                        {"gpus-per-task", 0, "GPUS_PER_TASK"},
                                                        {"gpus-per-socket", 0, "GPUS_PER_SOCKET"},
                                                        {"ntasks-per-gpu", 0, "NTASKS_PER_GPU"},
                                                        {"tres-per-task", 0, "TRES_PER_TASK"}}};

/// Slurm takes any unambiguous beginning of a long option.
const SlurmOption* find_slurm_option(const std::string& flag) {
  const SlurmOption* found = nullptr;
  int beginnings = 0;
  for (const auto& option : slurm_options) {
    if (flag == "--" + std::string(option.name) || flag == std::string{'-', option.letter}) return &option;
    if (flag.size() < 5 || !flag.starts_with("--") || !option.name.starts_with(flag.substr(2))) continue;
    found = &option;
    ++beginnings;
  }
  return beginnings == 1 ? found : nullptr;
}

/// "M", "M:S", "H:M:S", "D-H", "D-H:M" or "D-H:M:S", rounded up. 0 for no limit, and for what Slurm will refuse.
std::int64_t slurm_minutes(const std::string& text) {
  const auto [days, clock] = contains(text, "-") ? split_once(text, '-') : std::pair{std::string("0"), text};
  Words fields = split(clock, ':');
  if (!contains(text, "-") && fields.size() < 3) fields.insert(fields.begin(), "0");
  fields.resize(3, "0");
  fields.push_back(days);
  const auto number = [&](int at) { return std::min<std::int64_t>(decimal(fields[at]).value_or(0), limits::minutes); };
  return std::min<std::int64_t>(number(3) * 1440 + number(0) * 60 + number(1) + (number(2) + 59) / 60, limits::minutes);
}

/// The count that ends "4", "a100:4" or "gres/gpu=4".
int last_count(const std::string& text) {
  return static_cast<int>(
      std::min<std::int64_t>(decimal(text.substr(text.find_last_of(":=") + 1)).value_or(1), limits::total_ranks));
}

void take_gpus(Wishes& wishes, std::string_view name, const Wishes::Value& value) {
  using Gpus = Wishes::Gpus;
  if (name == "gres") wishes.other_resources.clear();
  int count = 0;
  for (const auto& item : split(value.text, ',')) {
    const bool is_gpu = item.starts_with("gpu") || item.starts_with("gres/gpu") || item.starts_with("gres:gpu");
    if (is_gpu || (name != "gres" && name != "tres-per-task")) {
      count += last_count(item);
    } else if (name == "gres" && item != "none") {
      wishes.other_resources.push_back(item);
    } else if (item.starts_with("cpu")) {
      wishes.left_out.insert(Extra::cpus);
    }
  }
  const Gpus::Per per = name == "gres" || name == "gpus-per-node" ? Gpus::node
                        : name == "gpus"                          ? Gpus::job
                        : name.ends_with("-per-task")             ? Gpus::task
                                                                  : Gpus::other;
  if (count > 0 || value.text == "0" || value.text == "none") wishes.gpus = {per, count, value.variable};
}

void take_wish(Wishes& wishes, std::string_view name, const Wishes::Value& value) {
  static const std::map<std::string_view, const char*> settings = {
      {"account", "account"},        {"partition", "queue"},   {"qos", "qos"},
      {"constraint", "constraint"},  {"job-name", "job-name"}, {"clusters", "cluster"},
      {"reservation", "reservation"}};
  if (settings.contains(name)) {
    wishes.settings[settings.at(name)] = value;
  } else if (name == "time") {
    wishes.settings["time"] = {std::to_string(slurm_minutes(value.text)), value.variable};
    wishes.seconds = 60 * static_cast<int>(slurm_minutes(value.text));
    wishes.left_out.insert(Extra::time);
  } else if (name == "exclude") {
    wishes.excluded = {value.text};
  } else if (name.starts_with("mem")) {
    wishes.left_out.insert(Extra::memory);
  } else if (name == "exclusive" || name == "oversubscribe") {
    wishes.left_out.insert(Extra::exclusive);
  } else if (name == "hint" || name == "threads-per-core") {
    const bool wants_one = contains(value.text, "nomultithread") || contains(value.text, "_bound");
    wishes.threads_per_core = name == "hint" ? (wants_one ? 1 : 0) : last_count(value.text);
    if (contains(value.text, "memory_bound")) wishes.left_out.insert(Extra::cpus);
  } else if (name.starts_with("cpus-per") || name.ends_with("-spec") || name == "extra-node-info") {
    wishes.left_out.insert(Extra::cpus);
  } else {
    take_gpus(wishes, name, value);
  }
}

}  // namespace

Wishes slurm_wishes(const Words& arguments, const Environment& environment, bool interactive) {
  Wishes wishes;
  const auto take_variable = [&](std::string_view option, const std::string& variable) {
    if (const std::string text = value_of(environment, variable); !text.empty())
      take_wish(wishes, option, {text, variable});
  };
  take_variable("clusters", "SLURM_CLUSTERS");
  take_variable("hint", "SLURM_HINT");
  for (const auto& option : slurm_options) {
    if (!option.variable.empty())
      take_variable(option.name, (interactive ? "SALLOC_" : "SBATCH_") + std::string(option.variable));
  }
  for (auto word = arguments.begin(); word != arguments.end(); ++word) {
    if (word->size() < 2 || !word->starts_with('-')) continue;
    auto [flag, value] =
        word->starts_with("--") ? split_once(*word, '=') : std::pair{word->substr(0, 2), word->substr(2)};
    const SlurmOption* option = find_slurm_option(flag);
    if (option == nullptr) continue;
    if (option->takes_value && flag == *word && word + 1 != arguments.end()) value = *++word;
    take_wish(wishes, option->name, {value});
  }
  return wishes;
}

std::string_view setting_instead_of_slurms(const std::string& word) {
  // Short options without a value may be bundled before one that has one.
  const auto letter_at = std::min(word.size(), word.find_first_not_of("vHOks", 1));
  const std::string flag =
      word.starts_with("--") ? split_once(word, '=').first : word.substr(0, 1) + word.substr(letter_at, 1);
  // sbatch takes any unambiguous beginning of a long option.
  const auto is = [&](const char* letter, std::string_view whole) {
    return flag == letter || (flag.size() > 3 && whole.starts_with(flag));
  };
  if (is("-a", "--array")) return "array";
  if (is("-o", "--output") || is("-e", "--error") || is("--op", "--open-mode")) return "output";
  if (flag == "--requeue" || flag == "--no-requeue") return "requeue";
  if (is("-d", "--dependency")) return "after";
  if (is("-D", "--chdir")) return instead::directory;
  if (is("-i", "--input")) return "input";
  if (flag == "--test-only") return "dry-run";
  // The batch shell, which B: would signal, is our driver.
  if (lower_case(word).starts_with("b:") || (is("--si", "--signal") && contains(upper_case(word), "B:")))
    return "signal";
  // Our srun line gives these anew.
  if (flag == "-N" || flag == "--nodes" || is("-n", "--ntasks-per-node") || word == ":") return instead::spec;
  if (is("-m", "--distribution")) return "distribution";
  if (contains(Words{"--gpu-bind", "--mem-bind", "--tres-bind", "--ntasks-per-core", "--ntasks-per-socket"}, flag))
    return instead::placement;
  if (flag == "--wait" || flag == "-W" || flag == "--quiet" || flag == "-Q") return "no-wait";
  return {};
}

void add_slurm_labels(Command& command, const Submission& job) {
  command.add_if_set("-J", job.name);
  command.add_if_set("--clusters", job.cluster);
  command.add_if_set("-A", job.account);
  command.add_if_set("-p", job.queue.partition);
  command.add_if_set("-q", job.queue.qos);
  command.add_if_set("--reservation", job.reservation);
  if (!job.mail.empty()) command.append({"--mail-user", job.mail, "--mail-type=END,FAIL"});
  command.add_if_set("-t", job.minutes);
}

bool add_slurm_memory(Command& command, const Resources& resources) {
  if (resources.memory_per_cpu_mib > 0) {
    command.add("--mem-per-cpu", fmt::format("{}M", resources.memory_per_cpu_mib));
  } else if (resources.memory_mib > 0) {
    command.add("--mem", fmt::format("{}M", resources.memory_mib));
  }
  return resources.memory_per_cpu_mib > 0 || resources.memory_mib > 0;
}

void add_slurm_conditions(Command& command, const Submission& job) {
  command.add_if_set("-C", job.constraint);
  Words conditions;
  if (!job.after.empty()) conditions.push_back("afterok:" + join(job.after, ":"));
  if (!job.after_any.empty()) conditions.push_back("afterany:" + join(job.after_any, ":"));
  command.add_if_set("--dependency", join(conditions, ","));
  if (job.interactive) return;
  if (!conditions.empty()) command.add("--kill-on-invalid-dep=yes");
  command.add_if_set("--array", job.array.to_string());
}

}  // namespace launch
