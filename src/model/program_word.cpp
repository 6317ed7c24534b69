#include "model/program_word.hpp"

#include <cctype>

#include "base/command.hpp"
#include "base/command_words.hpp"

namespace launch {
namespace {

bool is_interpreter(const std::string& word) {
  static const Words names = {"python", "pypy", "legate", "sh",      "bash", "dash",  "zsh",  "ksh",  "csh",   "tcsh",
                              "perl",   "ruby", "lua",    "Rscript", "R",    "julia", "node", "java", "octave"};
  return contains(names, plain_name(word));
}

bool is_environment_manager(const std::string& word) {
  return contains(Words{"uv", "conda", "mamba", "micromamba", "pixi", "poetry"}, plain_name(word));
}

/// A command, or a subcommand of one, that only runs the program after it.
bool is_wrapper(const std::string& word) {
  static const Words names = {"env",     "nice",   "ionice", "timeout", "time",      "numactl",
                              "taskset", "stdbuf", "nohup",  "setarch", "apptainer", "singularity"};
  return contains(names, plain_name(word)) || is_environment_manager(word);
}

/// Options whose value may be a file or a command, and yet is not the program.
bool takes_value(const std::string& tool, const std::string& option) {
  static const Words of_any = {"-o", "--output", "-J", "--sysimage", "--env-file", "--overlay", "--bind"};
  static const Words of_managers = {
      "-n", "--name", "-p", "--python", "-e", "--environment", "--with", "--with-requirements", "--manifest-path"};
  return contains(of_any, option) || (is_environment_manager(tool) && contains(of_managers, option));
}

/// Options that take no value, so the next word may be a program that only the set-up puts on PATH.
bool is_switch(const std::string& tool, const std::string& option) {
  return contains(Words{"time -p", "time -v", "numactl -l", "numactl --localalloc", "env -i", "setarch -R",
                        "conda --no-capture-output", "conda --live-stream"},
                  plain_name(tool) + " " + option);
}

bool is_runner_module(const std::string& word) {
  return matches_any({"mpi4py", "mpi4py.*", "cProfile", "profile", "pdb", "trace", "coverage", "torch.distributed.*"},
                     word);
}

bool is_script(const std::string& word) {
  return contains(word, ".") &&
         contains(Words{"py", "sh", "jl", "R", "pl", "rb", "js", "jar"}, split(word, '.').back());
}

/// A wrapper's own argument, as in "timeout 1h", "env A=1" and "conda run".
bool is_wrappers_word(const std::string& word) {
  return word.empty() || contains(Words{"run", "exec", "CMD", "BATCH", "x86_64", "aarch64", "ppc64le"}, word) ||
         word.starts_with('-') || word.starts_with("0x") || word.ends_with(".sif") || contains(word, "://") ||
         (contains(word, "=") && is_variable_name(split_once(word, '=').first)) ||
         (std::isdigit(static_cast<unsigned char>(word[0])) != 0 &&
          word.find_first_not_of("0123456789.,-smhd") == std::string::npos);
}

}  // namespace

std::string program_word(const Words& program, const std::function<bool(const std::string&)>& exists) {
  bool is_interpreted = program.at(0) == "-m";
  std::string tool;  // The latest interpreter or wrapper.
  for (std::size_t i = 0; i < program.size(); ++i) {
    const std::string& word = program[i];
    const std::string before = i > 0 ? program[i - 1] : "";
    if (takes_value(tool, before)) continue;
    if (is_interpreted && before == "-m") {
      if (!is_runner_module(word)) return "-m " + word;
    } else if (is_interpreted && (before == "-c" || before == "-e") && !word.starts_with('-')) {
      return word;
    } else if (is_interpreter(word) || is_wrapper(word)) {
      tool = word;
      is_interpreted = is_interpreted || is_interpreter(word);
    } else if (!is_wrappers_word(word) || (i == 0 && !is_interpreted)) {
      const bool may_be_value =
          before.starts_with('-') && before != "--" && !contains(before, "=") && !is_switch(tool, before);
      if (!may_be_value || is_script(word) || exists(word)) return word;
    }
  }
  return shell_words(program);
}

}  // namespace launch
