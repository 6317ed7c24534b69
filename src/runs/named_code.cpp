#include "runs/named_code.hpp"
#include <fmt/core.h>
#include <algorithm>
#include "base/command_words.hpp"
#include "base/limits.hpp"
#include "base/paths.hpp"
#include "model/program_word.hpp"
#include "model/snapshot_paths.hpp"
#include "site/libraries.hpp"
#include "snapshot/named_paths.hpp"
#include "sys/streams.hpp"

namespace launch {
namespace {

std::vector<Words> commands_in(const JobRequest& job) {
  std::vector<Words> commands;
  for (const JobRequest& part : job.parts) commands.push_back(part.program);
  if (job.parts.empty() && !job.program.empty()) commands.push_back(job.program);
  return commands;
}

/// The script or binary that a command runs; empty where that is no file.
std::string program_file_of(const Words& command, const Environment& environment) {
  const auto is_found = [&](const std::string& word) {
    return sys::is_regular_file(word) || !sys::on_path(word, environment).empty();
  };
  const std::string word = program_word(command, is_found);
  const std::string path = sys::is_regular_file(word) ? word : sys::on_path(word, environment);
  return path.empty() ? "" : sys::absolute_path(path);
}

bool is_shell_script(const std::string& path, const std::string& text) {
  const Words first = split_on_space(split_once(text, '\n').first);
  const bool has_interpreter = text.starts_with("#!");
  return has_interpreter ? std::any_of(first.begin(), first.end(), is_shell) : path.ends_with(".sh");
}

/// Of other programs, only the lines that say where to look for code are understood. They are given as a shell's cd.
std::string shell_text_in(const std::string& path, const std::string& text) {
  if (is_shell_script(path, text)) return text;
  std::string entering;
  for (const std::string& line : split(text, '\n')) {
    if (!contains(line, "sys.path") && !contains(line, "chdir") && !contains(line, "setwd")) continue;
    for (const TextWord& word : words_in_text(line)) entering += "cd " + shell_word(word.text) + "\n";
  }
  return entering;
}

struct NamedCode {
  Words programs;
  std::vector<JobText> shell_texts;
  std::string other_text;  ///< That of programs which are no shell scripts, and their words.
};

/// What has come so far, which stays where it is.
std::string head_of_list(const std::string& named) {
  if (named != "-") return sys::head_of_text(named);
  const InputStream input = sys::describe_input(0);
  if (input.kind == InputStream::file) return sys::head_of_text("/proc/self/fd/0");
  sys::await_last_writer(0, input.kind == InputStream::other ? 0 : limits::pipe_wait_seconds);
  return input.kind == InputStream::other ? "" : sys::peek_input(0);
}

/// The shell scripts of the project that the texts source or run, and those that these do in turn.
void add_called_scripts(const Project& project, const Environment& environment, NamedCode& code) {
  constexpr int most_texts = 50;
  std::set<std::string> read(code.programs.begin(), code.programs.end());
  for (int i = 0; i < std::min(most_texts, size_of(code.shell_texts)); ++i) {
    for (const TextWord& word : words_in_text(code.shell_texts[i].text)) {
      const std::string path = path_named_by(word.text, project.working_directory, environment);
      const bool is_sourced = word.before == "source" || word.before == ".";
      if ((!is_sourced && !path.ends_with(".sh")) || !is_within(path, project.root) || !read.insert(path).second)
        continue;
      if (!environment_holding(path).empty()) continue;
      code.shell_texts.push_back({path_below(path, project.root), sys::head_of_text(path)});
      code.programs.push_back(path);
    }
  }
}

/// A program that git ignores needs what lies with it: a script the modules beside it, and a binary its libraries.
void include_with_its_parts(Project& project, const std::string& program) {
  include_program(project, program);
  const std::string real = sys::real_path(program);
  if (!is_within(real, project.root)) return;
  const std::string directory = sys::parent_of(real);
  const bool is_ignored_script = is_source_name(real) && project.built.contains(path_below(real, project.root));
  for (const std::string& name : is_ignored_script ? sys::list_directory(directory) : Words{}) {
    if (is_source_name(name) && !is_object_name(name)) include_program(project, path_in(directory, name));
  }
  for (const std::string& library : library_paths(real)) {
    if (library.starts_with('/') && is_within(sys::real_path(library), project.root)) include_program(project, library);
  }
}

/// The other machine has no such file, or another of that name.
void refuse_unsent_program(const Request& request, const Project& project) {
  for (const Words& command : commands_in(request.job)) {
    const std::string word = program_word(command, sys::is_regular_file);
    if (word.starts_with('/') || !contains(word, "/") || !project.outside.contains(sys::real_path(word))) continue;
    throw Error(fmt::format("{} lies outside the project {}, so it would not be sent", in_quotes(word), project.root),
                "copy it into the project, or give the absolute path that it has on the other machine");
  }
}

NamedCode code_named_in(const Request& request, const Environment& environment) {
  const JobRequest& job = request.job;
  NamedCode code;
  for (const Words& command : commands_in(job)) {
    code.other_text += join(command, "\n") + "\n";
    for (const ShellText& shell : find_shell_texts(command))
      code.shell_texts.push_back({"the command", command[shell.position]});
    const std::string path = program_file_of(command, environment);
    if (path.empty()) continue;
    const std::string text = sys::head_of_text(path);
    code.programs.push_back(path);
    code.shell_texts.push_back({base_name(path), shell_text_in(path, text)});
    code.other_text += text + "\n";
  }
  for (const std::string& setup : job.around.setup) code.shell_texts.push_back({job.origin_of("setup"), setup});
  for (const char* setting : {"tasks", "table"}) {
    if (request.given.contains(setting))
      code.shell_texts.push_back({job.origin_of(setting), head_of_list(request.value(setting))});
  }
  for (const char* setting : {"grid", "sweep", "extra-args"}) {
    for (const std::string& value : request.list(setting)) code.shell_texts.push_back({job.origin_of(setting), value});
  }
  if (!job.asks.scheduler_args.empty())
    code.shell_texts.push_back({job.origin_of("scheduler-arg"), shell_words(job.asks.scheduler_args)});
  return code;
}

/// On some file systems every file is executable.
bool is_program_file(const std::string& path) {
  if (!sys::is_executable(path)) return false;
  const std::string start = sys::first_bytes(path, 4);
  return start == "\177ELF" || start.starts_with("#!");
}

void add_named_paths(std::string_view text, const std::string& directory, const Environment& environment,
                     std::set<std::string>& paths) {
  for (const TextWord& word : words_in_text(text)) paths.insert(path_named_by(word.text, directory, environment));
  paths.erase("");
}

/// Shell text may run any command of an environment.
bool may_use_python(const std::string& all_text, const NamedCode& code, const Environment& environment) {
  const auto is_there = [](const JobText& one) { return !one.text.empty(); };
  const bool has_environment = environment.contains("VIRTUAL_ENV") || environment.contains("CONDA_PREFIX");
  if (has_environment && std::any_of(code.shell_texts.begin(), code.shell_texts.end(), is_there)) return true;
  const auto is_named = [&](const char* word) { return contains(all_text, word); };
  const auto signs = {"python", ".py", "activate", "conda", "uv\nrun", "uv run", "env/bin/"};
  return all_text.starts_with("-m\n") || std::any_of(signs.begin(), signs.end(), is_named);
}

bool runs_a_build(const NamedCode& code, const JobRequest& job) {
  std::string text = shell_words(job.program);
  for (const JobText& one : code.shell_texts) text += "\n" + one.text;
  const std::vector<TextWord> words = words_in_text(text);
  const auto builds = [](const TextWord& word) { return contains(Words{"make", "ninja", "--build"}, word.text); };
  return std::any_of(words.begin(), words.end(), builds);
}

/// With what the job's own text adds to PYTHONPATH.
Environment with_python_path(Environment environment, const std::vector<JobText>& texts) {
  for (const JobText& text : texts) {
    for (const TextWord& word : words_in_text(text.text)) {
      if (word.before == "PYTHONPATH") environment["PYTHONPATH"] += ":" + word.text;
    }
  }
  return environment;
}

}  // namespace

Words paths_named_in(const Request& request, const std::string& working_directory) {
  Words words = request.invocation.program;
  for (const auto& [name, values] : request.values) append(words, values);
  for (const SettingText& flag : request.invocation.verb_flags) append(words, flag.values);
  for (const Words& command : commands_in(request.job)) {
    const std::string program = program_file_of(command, job_environment(request.job, request.environment));
    if (program.empty()) continue;
    // Its libraries tell which MPI it needs, and it may look for them beside itself.
    const std::string directory = sys::parent_of(live_path(program));
    append(words, {live_path(program), directory + "/lib", directory + "/../lib", directory + "/../lib64"});
    for (const std::string& name : is_within(directory, "/usr") ? Words{} : sys::list_directory(directory)) {
      if (contains(name, ".so")) words.push_back(path_in(directory, name));
    }
  }
  std::set<std::string> paths;
  for (const std::string& word : words) {
    paths.insert(path_named_by(word, working_directory, request.environment));
    add_named_paths(word, working_directory, request.environment, paths);
  }
  return {paths.begin(), paths.end()};
}

Project project_for(const Request& request, RunsOn where, const std::function<void(Project&)>& trim) {
  const Environment environment = job_environment(request.job, request.environment);
  Project project = find_project(sys::current_directory(), request.environment);
  list_project(project, request.environment);
  if (trim) trim(project);

  NamedCode code = code_named_in(request, environment);
  add_called_scripts(project, environment, code);
  std::string all_text = code.other_text;
  for (const JobText& text : code.shell_texts) all_text += text.text + "\n";
  std::set<std::string> named;
  add_named_paths(all_text + shell_words(request.job.around.wrapper), project.working_directory, environment, named);
  for (const std::string& program : code.programs) include_with_its_parts(project, program);
  for (const std::string& path : named) {
    if (is_program_file(path) && is_within(sys::real_path(path), project.root)) include_with_its_parts(project, path);
  }
  if (where == RunsOn::another_machine) {
    refuse_unsent_program(request, project);
    project.outside.clear();
    include_config(project);
  }
  check_project_size(project);

  refuse_live_paths(project, code.shell_texts, environment);
  if (where == RunsOn::this_machine && runs_a_build(code, request.job)) {
    named.insert(project.working_directory);
    refuse_live_build(project, {named.begin(), named.end()});
  }
  if (may_use_python(all_text, code, environment) && where == RunsOn::this_machine) {
    named.insert(code.programs.begin(), code.programs.end());
    refuse_editable_install(project, {named.begin(), named.end()}, with_python_path(environment, code.shell_texts));
  }
  return project;
}

}  // namespace launch
