// Names bytes by their hash.

#pragma once

#include <memory>
#include <string>
#include <string_view>
#include "sys/file_tree.hpp"

namespace launch {

/// An id is the 128 bits of XXH3, in hexadecimal. It guards against accidents, and not against forgery.
bool is_content_id(std::string_view text);
std::string id_of_bytes(std::string_view bytes);
/// Of a file's bytes, or a link's target. Throws where it cannot be read.
std::string id_of_file(const std::string& path, sys::FileKind kind);

/// The id of bytes that come in pieces.
class ContentId {
 public:
  ContentId();
  ~ContentId();

  void add(std::string_view bytes);
  std::string text() const;

 private:
  struct HashState;
  std::unique_ptr<HashState> state_;
};

}  // namespace launch
