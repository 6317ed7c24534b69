#include "adapters/runtime/runtime.hpp"

namespace launch {

const std::vector<const Runtime*>& all_runtimes() {
  static const std::vector<const Runtime*> runtimes = {&plain_runtime(), &legate_runtime(), &upcxx_runtime(),
                                                       &torch_runtime(), &jax_runtime(),    &ray_runtime(),
                                                       &no_runtime()};
  return runtimes;
}

const Runtime& plain_runtime() {
  static const Runtime runtime({.name = "plain", .runs_tasks = true});
  return runtime;
}

const Runtime& no_runtime() {
  static const Runtime runtime({.name = "none", .has_ranks = false});
  return runtime;
}

Words Runtime::wrap(const StepWords& step, const RuntimeContext& /*context*/) const {
  Words words = step.wrapper;
  append(words, step.program);
  append(words, step.extra_args);
  return words;
}

Words runtime_names() {
  Words names;
  for (const Runtime* runtime : all_runtimes()) names.emplace_back(runtime->traits.name);
  return names;
}

const Runtime* find_runtime(std::string_view name) {
  for (const Runtime* runtime : all_runtimes()) {
    if (runtime->traits.name == name) return runtime;
  }
  return nullptr;
}

const Runtime& choose_runtime(std::string_view name, const Words& program,
                              const std::function<bool(const std::string&)>& is_installed) {
  if (const Runtime* named = find_runtime(name)) return *named;
  for (const Runtime* runtime : all_runtimes()) {
    const std::string tool(runtime->traits.tool);
    if (is_python(program) && !tool.empty() && is_installed(tool)) return *runtime;
  }
  return plain_runtime();
}

}  // namespace launch
