#pragma once

#include <optional>
#include <string>

/// Looking for files that another host makes, renames or removes.
///
/// An NFS client remembers which names a directory has and lacks, for up to a minute. It asks the server sooner only
/// when the directory itself is opened.
namespace launch::sys {

/// Makes this host forget whether `path` was there, and likewise the missing directories above it.
void forget_lookup(const std::string& path);

/// As `exists`, with the file server's answer.
bool exists_now(const std::string& path);

/// As `try_read`, but a file is missing only if the file server says so.
std::optional<std::string> try_read_now(const std::string& path);

}  // namespace launch::sys
