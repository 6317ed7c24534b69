#include "sys/shared_files.hpp"

#include "sys/files.hpp"

namespace launch::sys {

void forget_lookup(const std::string& path) {
  std::string place = path;
  for (std::string parent = parent_of(place); parent != place; parent = parent_of(place)) {
    // With the slash, nothing but a directory is opened.
    if (open_to_read(parent + "/")) return;
    place = parent;
  }
}

bool exists_now(const std::string& path) {
  forget_lookup(path);
  return exists(path);
}

std::optional<std::string> try_read_now(const std::string& path) {
  if (auto text = try_read(path)) return text;
  forget_lookup(path);
  return try_read(path);
}

}  // namespace launch::sys
