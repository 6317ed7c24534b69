// Paths as text. Nothing here looks at a file, so links are not followed.

#pragma once

#include <string>
#include <string_view>

namespace launch {

/// Without "." parts, and with each ".." taking the part before it away. `path` is absolute.
std::string plain_path(std::string_view path);

/// `name` in `directory`; either may be empty, and `directory` may be "/".
std::string path_in(std::string_view directory, std::string_view name);

/// What stands before the last slash; empty where there is none, or nothing before it.
std::string_view directory_part(std::string_view path);

/// Whether `path` is `directory`, or lies below it.
bool is_within(std::string_view path, std::string_view directory);

/// `path` from `directory` on; empty for the directory itself. It must lie within it.
std::string path_below(std::string_view path, std::string_view directory);

/// Whether it is relative, and has no part that is empty, "." or "..". So it cannot leave its directory but by a link.
bool is_plain_relative(std::string_view path);

}  // namespace launch
