#include "snapshot/content_id.hpp"
#include <fmt/core.h>
#include <algorithm>

#define XXH_INLINE_ALL
#define XXH_NO_INLINE_HINTS 1  // GCC refuses its forced inlining under -Og.
#include <xxhash.h>

namespace launch {
namespace {

std::string id_text(XXH128_hash_t hash) { return fmt::format("{:016x}{:016x}", hash.high64, hash.low64); }

}  // namespace

struct ContentId::HashState {
  XXH3_state_t hash;
};

bool is_content_id(std::string_view text) {
  const auto is_digit = [](char c) { return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'f'); };
  return text.size() == 32 && std::all_of(text.begin(), text.end(), is_digit);
}

std::string id_of_bytes(std::string_view bytes) { return id_text(XXH3_128bits(bytes.data(), bytes.size())); }

std::string id_of_file(const std::string& path, sys::FileKind kind) {
  ContentId id;
  sys::each_block(path, kind, [&](std::string_view bytes) { id.add(bytes); });
  return id.text();
}

ContentId::ContentId() : state_(std::make_unique<HashState>()) { XXH3_128bits_reset(&state_->hash); }

ContentId::~ContentId() = default;

void ContentId::add(std::string_view bytes) { XXH3_128bits_update(&state_->hash, bytes.data(), bytes.size()); }

std::string ContentId::text() const { return id_text(XXH3_128bits_digest(&state_->hash)); }

}  // namespace launch
