#include "site/appnum.hpp"

#include <algorithm>
#include <set>

#include "base/shell_syntax.hpp"
#include "site/libraries.hpp"
#include "sys/files.hpp"

namespace launch {
namespace {

/// The words of a script that could name files.
Words names_in(std::string text) {
  const auto separates = [](char c) { return contains("\"'`;&|()<>=,[]", std::string_view(&c, 1)); };
  std::replace_if(text.begin(), text.end(), separates, ' ');
  return split_on_space(text);
}

/// By its symbols, in C or Fortran.
bool reads_attributes(const std::string& path) {
  if (!sys::open_to_read(path)) return false;
  const sys::MappedFile file(path);
  const Words symbols = {"MPI_Comm_get_attr", "MPI_Attr_get", "mpi_comm_get_attr", "mpi_attr_get"};
  return std::any_of(symbols.begin(), symbols.end(),
                     [&](const auto& symbol) { return contains(file.bytes(), symbol); });
}

std::string reader_in_binary(const std::string& path) {
  const Words libraries = library_paths(path);
  const MpiLibrary mpi = mpi_among(libraries);
  if (mpi.family == MpiFamily::none || takes_number_from_watcher(mpi)) return "";
  if (reads_attributes(path)) return path;
  for (const auto& library : libraries) {
    const bool is_mpis_own = base_name(library).starts_with("libmpi");
    if (!is_mpis_own && reads_attributes(library)) return library;
  }
  return "";
}

class AppnumSearch {
 public:
  explicit AppnumSearch(const Environment& environment) : environment_(environment) {}

  /// `depth` is how many scripts have led to this text.
  std::string in_text(const std::string& text, const std::string& source, int depth) {
    constexpr int deepest = 2;
    constexpr std::size_t most_names = 2000;
    if (contains(text, "APPNUM")) return source;
    if (depth > deepest) return "";
    for (const auto& name : names_in(text)) {
      if (seen_.size() >= most_names) break;
      for (const auto& path : paths_meant_by(name, source)) {
        if (std::string reader = in_file(path, depth); !reader.empty()) return reader;
      }
    }
    return "";
  }

  std::string in_file(const std::string& name, int depth) {
    if (!seen_.insert(name).second) return "";
    const std::string path = sys::is_regular_file(name) ? sys::absolute_path(name) : sys::on_path(name, environment_);
    if (path.empty()) return "";
    std::string head;
    sys::read_little(sys::open_to_read(path).get(), head);
    if (head.starts_with("\177ELF")) return reader_in_binary(path);
    const bool is_script = head.starts_with("#!") || path.ends_with(".py") || path.ends_with(".sh");
    return is_script ? in_text(sys::try_read(path).value_or(""), path, depth + 1) : "";
  }

 private:
  /// A script may compute the start of a path, as in $APPS/solver or $(dirname $0)/solver.
  Words paths_meant_by(const std::string& name, const std::string& script) const {
    const std::string word = without_braces(name);
    const auto [first, rest] = split_once(word, '/');
    if (!first.empty() && !first.starts_with('$')) return {name};
    const std::string value = first.empty() ? "" : value_of(environment_, first.substr(1));
    if (rest.empty()) return {value};
    return {value + "/" + rest, sys::parent_of(script) + "/" + rest, "./" + rest};
  }

  const Environment& environment_;
  std::set<std::string> seen_;
};

}  // namespace

std::string appnum_reader(const Words& program, const Environment& environment) {
  AppnumSearch search(environment);
  for (const auto& word : program) {
    // A word is a file's name, or a script as after `sh -c`.
    std::string reader = search.in_file(word, 0);
    if (reader.empty()) reader = search.in_text(word, word, 0);
    if (!reader.empty()) return reader;
  }
  return "";
}

}  // namespace launch
