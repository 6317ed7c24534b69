#include "snapshot/named_paths.hpp"
#include <climits>
#include "base/lines.hpp"
#include "base/paths.hpp"

namespace launch {
namespace {

bool is_comment_line(std::string_view line) {
  const auto starts_it = [&](const char* mark) { return line.starts_with(mark); };
  const auto directives = {"#SBATCH", "#PBS", "#BSUB", "#flux:", "# flux:", "#FLUX:", "# FLUX:"};
  return line.starts_with('#') && std::none_of(directives.begin(), directives.end(), starts_it);
}

void add_words_of_line(std::string_view line, std::vector<TextWord>& words) {
  constexpr std::string_view breaks = " \t\r\"'`;|&()<>=:,[]";
  const std::string first(line.substr(0, line.find_first_of(" \t")));
  if (!line.starts_with('#')) line = line.substr(0, line.find(" # "));
  std::string before;

  for (std::size_t at = line.find_first_not_of(breaks); at != std::string_view::npos;) {
    const std::size_t end = std::min(line.size(), line.find_first_of(breaks, at));
    const char opener = at > 0 ? line[at - 1] : ' ';
    const std::size_t closer = opener == '"' || opener == '\'' ? line.find(opener, at) : std::string_view::npos;
    if (closer != std::string_view::npos && closer > end)
      words.push_back({std::string(line.substr(at, closer - at)), before, first});
    words.push_back({std::string(line.substr(at, end - at)), before, first});
    // Each directory of a search path has the variable before it.
    if (line.substr(end, 1) != ":") before = words.back().text;
    at = line.find_first_not_of(breaks, end);
  }
}

}  // namespace

std::vector<TextWord> words_in_text(std::string_view text) {
  std::vector<TextWord> words;
  while (!text.empty()) {
    const std::string_view line = trim(take_until(text, '\n'));
    if (!is_comment_line(line)) add_words_of_line(line, words);
  }
  return words;
}

std::string path_named_by(const std::string& word, const std::string& directory, const Environment& environment) {
  if (word.empty() || word.size() >= PATH_MAX) return "";
  std::string path = word;
  for (const std::string_view home : {"~", "$HOME", "${HOME}"}) {
    if (is_within(word, home)) path.replace(0, home.size(), value_of(environment, "HOME"));
  }
  for (const std::string_view here : {"$PWD", "${PWD}", "$SLURM_SUBMIT_DIR", "$PBS_O_WORKDIR"}) {
    if (is_within(word, here)) path.replace(0, here.size(), ".");
  }
  return plain_path(path.starts_with('/') ? path : path_in(directory, path));
}

bool is_source_name(std::string_view path) {
  static const Words endings = {"py", "pyx", "sh", "bash", "csh", "R",  "r",   "jl",  "pl", "pm",  "rb", "lua",
                                "js", "m",   "so", "c",    "h",   "cc", "cpp", "hpp", "cu", "f90", "F90"};
  const std::string name = base_name(path);
  return contains(name, ".") && contains(endings, name.substr(name.rfind('.') + 1));
}

bool is_object_name(std::string_view path) {
  return path.ends_with(".o") || path.ends_with(".a") || path.ends_with(".so") || contains(base_name(path), ".so.");
}

bool is_search_path(std::string_view name) {
  static const Words names = {"PATH",          "PYTHONPATH", "LD_LIBRARY_PATH", "JULIA_LOAD_PATH",
                              "JULIA_PROJECT", "PERL5LIB",   "R_LIBS",          "R_LIBS_USER",
                              "RUBYLIB",       "NODE_PATH",  "MATLABPATH",      "CLASSPATH"};
  return contains(names, name);
}

}  // namespace launch
