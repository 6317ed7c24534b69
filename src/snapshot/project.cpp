#include "snapshot/project.hpp"
#include <fmt/core.h>
#include <algorithm>
#include "base/limits.hpp"
#include "base/lines.hpp"
#include "base/paths.hpp"
#include "base/units.hpp"
#include "model/own_files.hpp"
#include "model/snapshot_paths.hpp"
#include "sys/process.hpp"
#include "sys/streams.hpp"

namespace launch {
namespace {

constexpr double listing_patience_seconds = 300;

/// It reads the index, and never writes it.
Command git_in(const std::string& directory, const Words& words) {
  Command command{{"git", "-C", directory, "--no-optional-locks", "-c", "core.fsmonitor=false"}};
  command.append(words);
  command.env.unset = {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"};  // A hook has them, for its own repository.
  return command;
}

std::string ask_git(const std::string& directory, const Words& words) {
  Reply reply = sys::capture(git_in(directory, words), listing_patience_seconds);
  if (reply.status == 0) return std::move(reply.output);
  throw Error(fmt::format("git cannot tell which files belong to {}: {}", directory, trim(reply.errors)),
              "see that git status works there, or give --no-snapshot");
}

bool has_repository(const std::string& directory) {
  const std::string git = path_in(directory, ".git");
  return sys::is_regular_file(git) || sys::exists(git + "/HEAD");
}

bool is_environment(const std::string& directory) {
  return sys::exists(directory + "/pyvenv.cfg") || sys::exists(directory + "/conda-meta");
}

/// Python environments in git's listing, each with a last slash. Before 3.13, venv did not tell git to ignore its own.
Words environments_among(std::string_view listing) {
  Words directories;
  while (!listing.empty()) {
    const std::string_view name = take_until(listing, '\0');
    for (const std::string_view mark : {"/pyvenv.cfg", "/conda-meta/history"}) {
      if (name.ends_with(mark)) directories.emplace_back(name.substr(0, name.size() - mark.size() + 1));
    }
  }
  return directories;
}

bool has_part_never_frozen(std::string_view path) {
  while (!path.empty()) {
    const std::string_view part = take_until(path, '/');
    // It holds the copies of launch.
    if (is_never_frozen(part) || (part == ".launch" && path.starts_with("launch-"))) return true;
    if (part == ".launch" && path == ".gitignore") return true;
  }
  return false;
}

/// "data/ (1200 files), a.h5 (3.0 GiB)".
std::string largest_text(std::vector<std::pair<std::int64_t, std::string>> sizes,
                         const std::function<std::string(std::int64_t)>& size_in_words) {
  constexpr int most_named = 5;
  const auto end = sizes.begin() + std::min(most_named, size_of(sizes));
  std::partial_sort(sizes.begin(), end, sizes.end(), std::greater());
  Words named;
  for (auto entry = sizes.begin(); entry != end; ++entry)
    named.push_back(fmt::format("{} ({})", shell_word(entry->second), size_in_words(entry->first)));
  return join(named, ", ");
}

const char* way_to_shrink(const Project& project) {
  if (project.is_checkout)
    return "list data in .gitignore, and git rm --cached it if it is tracked; jobs can still read it";
  return "run git init and list data in .gitignore, or move it elsewhere and link to it; jobs can still read it";
}

Error too_many_files(const Project& project) {
  std::map<std::string, std::int64_t> counts;
  for (const auto& [path, facts] : project.files)
    ++counts[contains(path, "/") ? split_once(path, '/').first + "/" : "./"];
  std::vector<std::pair<std::int64_t, std::string>> sizes;
  sizes.reserve(counts.size());
  for (const auto& [name, count] : counts) sizes.emplace_back(count, name);
  return {fmt::format("{} has more than the {} files that a snapshot may hold; the largest directories so far are {}",
                      project.root, limits::snapshot_files,
                      largest_text(sizes, [](std::int64_t count) { return count_of(count, "file"); })),
          way_to_shrink(project)};
}

class ProjectLister {
 public:
  ProjectLister(Project& project, bool is_home) : project_(project), is_home_(is_home) {}

  /// `directory` is below the root, here and in the next.
  void add_checkout(const std::string& directory) {
    const std::string listing =
        ask_git(path_in(project_.root, directory), {"ls-files", "-z", "--cached", "--others", "--exclude-standard"});
    const Words environments = environments_among(listing);
    for (std::string_view rest = listing; !rest.empty();) {
      std::string_view name = take_until(rest, '\0');
      const auto holds_it = [&](const std::string& environment) { return name.starts_with(environment); };
      if (std::any_of(environments.begin(), environments.end(), holds_it)) continue;
      if (name.ends_with('/')) name.remove_suffix(1);
      const std::string path = path_in(directory, name);
      if (is_left_out(path)) continue;
      const sys::FileFacts facts = sys::file_facts(path_in(project_.root, path));
      add_file(path, facts);
      // A submodule, or a checkout that only lies in this one.
      if (facts.kind == sys::FileKind::directory && has_repository(path_in(project_.root, path))) add_checkout(path);
    }
  }

  void add_directory(const std::string& directory) {
    for (const std::string& name : sys::names_in(path_in(project_.root, directory))) {
      const std::string path = path_in(directory, name);
      if (name == ".git" || is_left_out(path)) continue;
      const std::string whole = path_in(project_.root, path);
      const sys::FileFacts facts = sys::file_facts(whole);
      add_file(path, facts);
      if (facts.kind != sys::FileKind::directory || is_environment(whole)) continue;
      if (has_repository(whole)) {
        add_checkout(path);
      } else {
        add_directory(path);
      }
    }
  }

 private:
  bool is_left_out(const std::string& path) const {
    // Keys and caches lie there.
    const bool is_homes_own = is_home_ && path.starts_with('.') && path != ".launch.toml";
    return is_homes_own || has_part_never_frozen(path) || is_in_run_directory(path_in(project_.root, path));
  }

  void add_file(const std::string& path, const sys::FileFacts& facts) {
    if (facts.kind != sys::FileKind::file && facts.kind != sys::FileKind::link) return;
    project_.files.emplace_hint(project_.files.end(), path, facts);
    if (size_of(project_.files) > limits::snapshot_files) throw too_many_files(project_);
  }

  Project& project_;
  bool is_home_;
};

/// Git still lists the files of a directory that has become a link.
void drop_files_behind_links(Project& project) {
  auto& files = project.files;
  for (auto file = files.begin(); file != files.end(); ++file) {
    if (file->second.kind != sys::FileKind::link) continue;
    files.erase(files.lower_bound(file->first + "/"), files.lower_bound(file->first + "0"));  // "0" follows "/".
  }
}

bool is_installed_software(const std::string& path) {
  const auto holds_it = [&](const char* directory) { return is_within(path, directory); };
  const auto system = {"/usr", "/bin", "/sbin", "/lib", "/lib64", "/opt", "/etc", "/dev", "/proc"};
  return std::any_of(system.begin(), system.end(), holds_it) || !sys::file_facts(path).is_ours;
}

}  // namespace

std::string Project::source_of(const std::string& name) const {
  return !outer_config.empty() && name == ".launch.toml" ? outer_config : path_in(root, name);
}

bool is_never_frozen(std::string_view name) { return name == "__pycache__" || name.starts_with(snapshot_store_prefix); }

bool is_placeholder(std::string_view name) { return name == ".gitkeep" || name == ".keep" || name == ".gitignore"; }

bool is_in_run_directory(const std::string& path) {
  constexpr std::string_view shape = "0000/00/00/000000";
  const auto fits = [](char wanted, char found) { return wanted == '/' ? found == '/' : found >= '0' && found <= '9'; };
  for (std::string_view rest = path; rest.size() >= shape.size(); take_until(rest, '/')) {
    if (!std::equal(shape.begin(), shape.end(), rest.begin(), fits)) continue;
    // Data may be filed by date and time too.
    const std::string directory = path.substr(0, path.find('/', path.size() - rest.size() + shape.size()));
    if (sys::exists(directory + "/job.json") || sys::exists(path_in(directory, kept_results_directory))) return true;
  }
  return false;
}

std::string environment_holding(const std::string& path) {
  for (std::string_view above = directory_part(path); !above.empty(); above = directory_part(above)) {
    if (is_environment(std::string(above))) return std::string(above);
  }
  return "";
}

Project find_project(const std::string& working_directory, const Environment& environment) {
  std::string top = working_directory;
  while (top != "/" && !has_repository(top)) top = sys::parent_of(top);
  // Some people keep their dot files in a repository at the top of their home.
  const bool is_of_dot_files = top != working_directory && top == sys::real_path(value_of(environment, "HOME"));
  if (!has_repository(top) || is_of_dot_files) return {working_directory, working_directory};

  while (sys::is_regular_file(path_in(top, ".git"))) {
    std::string outer = ask_git(top, {"rev-parse", "--show-superproject-working-tree"});
    if (outer.empty()) break;
    outer.pop_back();
    top = outer;
  }
  return {top, working_directory, true};
}

void list_project(Project& project, const Environment& environment) {
  ProjectLister lister(project, project.root == sys::real_path(value_of(environment, "HOME")));
  if (project.is_checkout) {
    lister.add_checkout("");
  } else {
    lister.add_directory("");
  }
  drop_files_behind_links(project);
}

void include_program(Project& project, const std::string& path) {
  const std::string real = sys::real_path(path);
  const std::string named = path_in(sys::real_path(sys::parent_of(path)), base_name(path));
  if (!sys::is_regular_file(real) || !environment_holding(named).empty() || !environment_holding(real).empty()) return;
  // Where the name is a link, both it and its target.
  for (const std::string& one : {named, real}) {
    if (!is_within(one, project.root)) {
      if (!is_installed_software(real)) project.outside[one] = sys::file_facts(one);
    } else if (project.files.emplace(path_below(one, project.root), sys::file_facts(one)).second) {
      project.built.insert(path_below(one, project.root));
    }
  }
}

void include_config(Project& project) {
  for (std::string directory = project.working_directory;; directory = sys::parent_of(directory)) {
    const std::string path = path_in(directory, ".launch.toml");
    if (sys::is_regular_file(path) && sys::is_private(path)) {
      const bool is_inside = is_within(directory, project.root);
      const std::string name = is_inside ? path_below(path, project.root) : base_name(path);
      if (project.files.contains(name)) return;
      if (!is_inside) project.outer_config = sys::real_path(path);
      project.files[name] = sys::file_facts(is_inside ? path : project.outer_config);
      project.built.insert(name);
      return;
    }
    if (directory == "/") return;
  }
}

std::map<std::string, std::int64_t> sizes_in(const Project& project) {
  std::map<std::string, std::int64_t> sizes;
  for (const auto& [path, facts] : project.files) sizes[path] = facts.size;
  for (const auto& [path, facts] : project.outside) sizes[path] = facts.size;
  return sizes;
}

void check_project_size(const Project& project) {
  std::int64_t bytes = 0;
  for (const auto& [path, facts] : project.files) bytes += facts.size;
  for (const auto& [path, facts] : project.outside) bytes += facts.size;
  if (bytes <= limits::snapshot_bytes) return;

  std::vector<std::pair<std::int64_t, std::string>> sizes;
  std::map<std::string, std::int64_t> by_directory;
  for (const auto& [path, facts] : project.outside) sizes.emplace_back(facts.size, path);
  for (const auto& [path, facts] : project.files) {
    sizes.emplace_back(facts.size, path);
    if (contains(path, "/")) by_directory[split_once(path, '/').first + "/"] += facts.size;
  }
  for (const auto& [name, size] : by_directory) sizes.emplace_back(size, name);
  throw Error(fmt::format("{} has {} to freeze, and a snapshot may hold {}; the largest are {}", project.root,
                          bytes_text(bytes), bytes_text(limits::snapshot_bytes), largest_text(sizes, bytes_text)),
              way_to_shrink(project));
}

std::set<std::string, std::less<>> ignored_in(const Project& project) {
  std::set<std::string, std::less<>> directories = {""};
  const auto add_with_parents = [&](std::string_view directory) {
    for (; !directories.contains(directory); directory = directory_part(directory)) directories.emplace(directory);
  };
  add_with_parents(path_below(project.working_directory, project.root));
  for (const auto& [path, facts] : project.files) {
    if (!is_placeholder(base_name(path))) add_with_parents(directory_part(path));
    if (contains(path, "/")) add_with_parents(directory_part(directory_part(path)));
  }

  std::set<std::string, std::less<>> ignored;
  for (const std::string& directory : directories) {
    const std::string whole = path_in(project.root, directory);
    for (const std::string& name : sys::is_directory(whole) ? sys::names_in(whole) : Words{}) {
      std::string path = path_in(directory, name);
      if (!project.files.contains(path) && !directories.contains(path)) ignored.insert(std::move(path));
    }
  }
  return ignored;
}

std::set<std::string> tracked_in(const Project& project) {
  if (!project.is_checkout) return {};
  const Words names = split(ask_git(project.root, {"ls-files", "-z", "--recurse-submodules"}), '\0');
  return {names.begin(), names.end()};
}

Words ignored_by_git(const std::string& root, const Words& paths) {
  constexpr double patience_seconds = 30;
  const sys::Descriptor list = sys::open_memory_file();
  for (const std::string& path : paths) sys::write_all(list.get(), "./" + path + '\0');
  Command command = git_in(root, {"check-ignore", "-z", "--stdin"});
  command.input_file = fmt::format("/proc/self/fd/{}", list.get());
  Words ignored = split(sys::capture(command, patience_seconds).output, '\0');
  ignored.pop_back();
  for (std::string& path : ignored) path.erase(0, path.starts_with("./") ? 2 : 0);
  return ignored;
}

}  // namespace launch
