#include "snapshot/frozen_files.hpp"
#include "base/lines.hpp"
#include "base/paths.hpp"
#include "snapshot/content_id.hpp"

namespace launch {
namespace {

bool ends_page(std::string_view path) { return id_of_bytes(path) < "02"; }

}  // namespace

bool has_files_below(const FrozenFiles& files, std::string_view directory) {
  std::string start(directory);
  if (!start.ends_with('/')) start += '/';
  const auto first = files.lower_bound(start);
  return first != files.end() && first->first.starts_with(start);
}

Words words_of_frozen(const FrozenFile& file) {
  return {std::string(1, file.kind), std::to_string(file.mode), std::to_string(file.size), file.id};
}

std::optional<FrozenFile> frozen_from_words(const Words& words) {
  if (words.size() < 4 || words[0].size() != 1 || !contains("flb", words[0])) return std::nullopt;
  const auto mode = decimal(words[1]);
  const auto size = decimal(words[2]);
  if (!mode || *mode > 0777 || !size || !is_content_id(words[3])) return std::nullopt;
  return FrozenFile{static_cast<FrozenFile::Kind>(words[0][0]), static_cast<unsigned>(*mode), *size, words[3]};
}

Words pages_of(const FrozenFiles& files) {
  Words pages;
  bool is_page_open = false;
  for (const auto& [path, file] : files) {
    if (!is_page_open) pages.emplace_back();
    pages.back().append(LineWriter().words(words_of_frozen(file)).text()).append(" ").append(path).push_back('\0');
    is_page_open = !ends_page(path);
  }
  return pages;
}

bool read_page(std::string_view page, FrozenFiles& files, std::string_view directory) {
  if (!page.ends_with('\0')) return false;
  Words fields(4);
  while (!page.empty()) {
    std::string_view entry = take_until(page, '\0');
    for (std::string& field : fields) field = take_until(entry, ' ');
    std::optional<FrozenFile> file = frozen_from_words(fields);
    if (!file || !is_plain_relative(entry)) return false;
    files.emplace_hint(files.end(), path_in(directory, entry), std::move(*file));
  }
  return true;
}

}  // namespace launch
