#include "cli/named_files.hpp"
#include <algorithm>
#include "compose/script_check.hpp"
#include "sys/files.hpp"
#include "sys/host.hpp"

namespace launch {

namespace {

bool has_directive_line(const std::string& path) {
  std::string buffer;
  std::string head(sys::read_some(sys::open_to_read(path).get(), buffer));
  // One in UTF-16 counts, so that its refusal names the cause. A binary may hold such lines as text.
  const bool is_utf16 = head.starts_with("\xFF\xFE") || head.starts_with("\xFE\xFF");
  if (std::erase(head, '\0') > 0 && !is_utf16) return false;
  head.erase(0, head.find_first_not_of("\xEF\xBB\xBF\xFF\xFE"));
  const Words lines = split(replace_all(head, "\r", "\n"), '\n');
  return std::any_of(lines.begin(), lines.end(), [](const std::string& line) { return is_directive(trim(line)); });
}

}  // namespace

Named what_it_names(const std::string& word) {
  if (sys::is_regular_file(word) && has_directive_line(word)) return Named::batch_script;
  const bool is_found = sys::exists(word) || !sys::on_path(word, sys::current_environment()).empty();
  return is_found ? Named::program : Named::nothing;
}

}  // namespace launch
