// The program runs once. This is every request that asks for no other kind, and the interfaces' defaults are its parts.

#include "work/kind.hpp"

namespace launch {

const Kind& once_kind() {
  static const Kind kind{.name = plain_work,
                         .asked_by = [](const Request& /*request*/) { return std::string("a plain run"); },
                         .build = build_work<Work>};
  return kind;
}

}  // namespace launch
