#include "snapshot/live_code.hpp"
#include <fmt/core.h>
#include "base/paths.hpp"
#include "snapshot/named_paths.hpp"

namespace launch {
namespace {

/// The path below the root that an absolute path leads to; nothing where it leads elsewhere.
std::optional<std::string> place_in_project(const Project& project, const std::string& path) {
  const std::string real = sys::real_path(path);
  if (real.empty() || !is_within(real, project.root)) return std::nullopt;
  return path_below(real, project.root);
}

bool is_directory_with_code(const Project& project, const std::string& place) {
  if (place.empty()) return true;
  const auto last = project.files.lower_bound(place + "0");  // "0" follows "/".
  const auto is_code = [](const auto& entry) {
    return is_source_name(entry.first) || (entry.second.mode & 0100U) != 0;
  };
  return std::any_of(project.files.lower_bound(place + "/"), last, is_code);
}

bool leads_to_live_code(const Project& project, const TextWord& word, const std::string& place) {
  const auto file = project.files.find(place);
  if (file != project.files.end()) return is_source_name(place) || (file->second.mode & 0100U) != 0;
  const bool is_for_scheduler = word.first.starts_with('#') || word.first.starts_with('-');
  const bool is_option_to_enter = (is_for_scheduler && contains(Words{"-D", "-d", "-cwd", "--cwd"}, word.before)) ||
                                  (word.before == "-C" && contains(Words{"make", "ninja", "env"}, word.first));
  const bool may_enter =
      contains(Words{"cd", "pushd", "--chdir"}, word.before) || is_option_to_enter || is_search_path(word.before);
  return may_enter && is_directory_with_code(project, place);
}

/// As in: SRC=/path; cd $SRC
bool is_used_for_code(const std::string& text, const std::string& variable) {
  const auto uses_it = [&](const TextWord& word) {
    const bool is_entered = word.before == "cd" || word.before == "pushd" || is_search_path(word.before);
    const std::string start = split_once(word.text, '/').first;
    const bool is_variable = start == "$" + variable || start == "${" + variable + "}";
    return is_variable && (is_entered || is_source_name(word.text));
  };
  const std::vector<TextWord> words = words_in_text(text);
  return std::any_of(words.begin(), words.end(), uses_it);
}

std::set<std::string> python_prefixes(const Project& project, const Words& paths, const Environment& environment) {
  std::set<std::string> prefixes = {value_of(environment, "PYTHONUSERBASE"), value_of(environment, "HOME") + "/.local"};
  for (const char* name : {"python3", "python"}) {
    const std::string python = sys::on_path(name, environment);
    if (!python.empty()) prefixes.insert(sys::parent_of(sys::parent_of(python)));
  }
  for (const std::string& path : paths) {
    const std::string name = base_name(path);
    // As in: source .venv/bin/activate, and: uv run.
    if (contains(path, "/bin/")) prefixes.insert(environment_holding(path));
    if (name == "uv" || name == "poetry") prefixes.insert(path_in(project.root, ".venv"));
    // As in: conda activate NAME.
    for (const char* envs : {"/.conda/envs/", "/miniconda3/envs/", "/miniforge3/envs/", "/anaconda3/envs/"}) {
      const std::string prefix = value_of(environment, "HOME") + envs + name;
      if (sys::parent_of(path) == project.working_directory && sys::exists(prefix)) prefixes.insert(prefix);
    }
  }
  prefixes.erase("");
  return prefixes;
}

Words package_directories(const std::string& prefix) {
  Words directories;
  for (const std::string& library : {prefix + "/lib", prefix + "/local/lib"}) {
    for (const std::string& name : sys::list_directory(library)) {
      if (!name.starts_with("python")) continue;
      for (const char* last : {"site-packages", "dist-packages"})
        directories.push_back(fmt::format("{}/{}/{}", library, name, last));
    }
  }
  return directories;
}

/// The directory of the project that this file of an installation puts on Python's path; nothing for none.
std::optional<std::string> installed_place(const Project& project, const std::string& file) {
  const std::string text = sys::head_of_text(file);
  Words words = split(text, '\n');
  for (const TextWord& word : words_in_text(text)) words.push_back(word.text);
  for (const std::string& word : words) {
    if (!word.starts_with('/')) continue;
    // A finder names each package or module, and a .pth file their directory.
    std::optional<std::string> place = place_in_project(project, file.ends_with(".py") ? sys::parent_of(word) : word);
    if (place && is_directory_with_code(project, *place)) return place;
  }
  return std::nullopt;
}

/// PYTHONPATH comes before any installation, and is made to lead to the frozen files.
bool is_on_python_path(const Project& project, const std::string& place, const Environment& environment) {
  const Words entries = split(value_of(environment, "PYTHONPATH"), ':');
  return std::any_of(entries.begin(), entries.end(), [&](const std::string& entry) {
    return !entry.empty() &&
           place_in_project(project, path_named_by(entry, project.working_directory, environment)) == place;
  });
}

}  // namespace

void refuse_live_paths(const Project& project, const std::vector<JobText>& texts, const Environment& environment) {
  for (const auto& [origin, text] : texts) {
    for (const TextWord& word : words_in_text(text)) {
      const std::string path = path_named_by(word.text, "/nowhere", environment);
      const std::optional<std::string> place =
          is_within(path, "/nowhere") ? std::nullopt : place_in_project(project, path);
      if (!place) continue;
      const bool is_entered_later = is_variable_name(word.before) && is_directory_with_code(project, *place) &&
                                    is_used_for_code(text, word.before);
      if (!is_entered_later && !leads_to_live_code(project, word, *place)) continue;
      throw Error(
          fmt::format("{} has {}, so the job would run the live code and not the snapshot", origin,
                      in_quotes(word.text)),
          "use a relative path, since the job starts in its copy of this directory; or run it without a snapshot");
    }
  }
}

void refuse_live_build(const Project& project, const Words& paths) {
  for (const std::string& path : paths) {
    const std::string cache = path_in(path, "CMakeCache.txt");
    if (!contains(sys::try_read(cache).value_or(""), "CMAKE_HOME_DIRECTORY:INTERNAL=" + project.root)) continue;
    throw Error(cache + " names the live sources, so a build in the job would compile those and not the snapshot",
                "build before you submit, or have the job configure a new directory");
  }
}

void refuse_editable_install(const Project& project, const Words& paths, const Environment& environment) {
  Words files;
  for (const std::string& prefix : python_prefixes(project, paths, environment)) {
    for (const std::string& directory : package_directories(prefix)) {
      for (const std::string& name : sys::list_directory(directory)) {
        const bool is_finder = contains(name, "editable") && name.ends_with(".py");
        if (is_finder || name.ends_with(".pth") || name.ends_with(".egg-link"))
          files.push_back(path_in(directory, name));
      }
    }
  }
  for (const std::string& file : files) {
    const std::optional<std::string> place = installed_place(project, file);
    if (!place || is_on_python_path(project, *place, environment)) continue;
    const std::string directory = path_in(project.root, *place);
    throw Error(
        fmt::format("{} is an editable install of {}, so the job would import the live code and not the snapshot", file,
                    directory),
        fmt::format("give --env PYTHONPATH={}, which then leads to the snapshot; or give --no-snapshot",
                    shell_word(directory)));
  }
}

}  // namespace launch
