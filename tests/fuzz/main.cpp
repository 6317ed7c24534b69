// libFuzzer's entry. FUZZ_TARGET names the parser; without it, every one gets each input.
#include <cstdint>
#include <cstdio>
#include <cstdlib>

#include "sys/files.hpp"
#include "targets.hpp"

// NOLINTBEGIN(readability-identifier-naming): libFuzzer chooses these names

/// With FUZZ_SEEDS set, writes each target's sample into that directory.
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  const char* directory = std::getenv("FUZZ_SEEDS");
  if (directory == nullptr) return 0;
  for (const auto& target : launch::fuzz_targets()) {
    launch::sys::make_directories(directory + ("/" + target.name));
    launch::sys::write_atomically(directory + ("/" + target.name + "/sample"), target.sample);
  }
  std::exit(0);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const char* const name = std::getenv("FUZZ_TARGET");
  for (const auto& target : launch::fuzz_targets()) {
    if (name != nullptr && target.name != name) continue;
    try {
      target.run({reinterpret_cast<const char*>(data), size});
    } catch (const launch::Error&) {
      continue;  // A refusal is a fine answer.
    }
  }
  return 0;
}

// NOLINTEND(readability-identifier-naming)
